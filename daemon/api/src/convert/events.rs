//! Events and notices.

use sheaf_proto::daemon::{self as api, event, event::Kind};
use sheaf_sdk::{self as sdk, Connection, EventKind, GapCause, Notice};

use super::{
    groups::{distrust, skipped},
    messages,
};
use crate::error::Error;

pub(crate) fn event(event: sdk::Event) -> api::Event {
    api::Event {
        cursor: event.cursor,
        group: match matches!(event.kind, EventKind::AccountChanged { .. }) {
            true => String::new(),
            false => event.group.to_string(),
        },
        seq: event.seq,
        time: event.time,
        kind: kind(event.kind),
    }
}

/// `cursor` is the one that the stream has reached.
pub(crate) fn notice(notice: Notice, cursor: u64) -> Option<api::Event> {
    let (group, kind) = match notice {
        Notice::Connection(state) => (String::new(), Kind::Connection(connection(state))),
        Notice::Typing {
            group,
            name,
            typing,
            ..
        } => (
            group.to_string(),
            Kind::Typing(event::Typing { name, typing }),
        ),
        Notice::Transfer {
            group,
            message,
            upload,
            progress,
            ..
        } => {
            let transfer = event::Transfer {
                message: message.to_string(),
                upload,
                progress: Some(messages::progress(progress)),
            };
            (group.to_string(), Kind::Transfer(transfer))
        }
        Notice::Queued {
            group,
            message,
            idempotency_key,
            ..
        } => {
            let queued = event::Queued {
                message: message.to_string(),
                idempotency_key: idempotency_key.unwrap_or_default(),
            };
            (group.to_string(), Kind::Queued(queued))
        }
        _ => return None,
    };
    let now = sheaf_sdk::runtime::SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default();
    Some(api::Event {
        cursor,
        group,
        seq: 0,
        time: now.as_secs(),
        kind: Some(kind),
    })
}

fn connection(state: Connection) -> event::Connection {
    event::Connection {
        online: state == Connection::Online,
        reason: match state {
            Connection::Offline(error) => Error::from(error).message(),
            Connection::Connecting | Connection::Online => String::new(),
            _ => String::new(),
        },
    }
}

fn kind(kind: EventKind) -> Option<Kind> {
    Some(match kind {
        EventKind::Message(message) => Kind::Message(messages::message(message)),
        EventKind::Edited(message) => Kind::Edited(event::Edited {
            message: Some(messages::message(message)),
        }),
        EventKind::Deleted { message, by, .. } => Kind::Deleted(event::Deleted {
            message: message.to_string(),
            by,
        }),
        EventKind::Disappeared { message, .. } => Kind::Disappeared(event::Disappeared {
            message: message.to_string(),
        }),
        EventKind::Reacted {
            message,
            by,
            emoji,
            removed,
            ..
        } => Kind::Reacted(event::Reacted {
            message: message.to_string(),
            by,
            emoji,
            removed,
        }),
        EventKind::Read { message, by, .. } => Kind::Read(event::Read {
            message: message.to_string(),
            by,
        }),
        EventKind::Joined { by, .. } => Kind::Joined(event::Joined { by }),
        EventKind::Changed(change) => Kind::Changed(changed(change)),
        EventKind::Leaving { name, .. } => Kind::Leaving(event::Leaving { name }),
        EventKind::Updated {
            by,
            title,
            description,
            disappear_after,
            image,
            state,
            shares_history,
            ..
        } => Kind::Updated(event::Updated {
            by,
            title,
            description,
            disappear_after,
            image,
            state,
            shares_history,
        }),
        EventKind::Gap(missing) => Kind::Gap(gap(missing)),
        EventKind::Unreadable { sender, newer, .. } => {
            Kind::Unreadable(event::Unreadable { sender, newer })
        }
        EventKind::CannotOpen { by, .. } => Kind::CannotOpen(event::CannotOpen { by }),
        EventKind::Restored => Kind::Restored(event::Restored {}),
        EventKind::Cloned => Kind::Cloned(event::Cloned {}),
        EventKind::Copied {
            name,
            device,
            revoked,
            ..
        } => Kind::Copied(event::Copied {
            name,
            device: device.to_string(),
            revoked,
        }),
        EventKind::Untrusted {
            name,
            account,
            reason,
            ..
        } => Kind::Untrusted(event::Untrusted {
            name,
            account: account.to_string(),
            reason: distrust(reason).into(),
        }),
        EventKind::RolledBack { reported_by, .. } => {
            Kind::RolledBack(event::RolledBack { reported_by })
        }
        EventKind::Continued { by, .. } => Kind::Continued(event::Continued { by }),
        EventKind::Split { name, .. } => Kind::Split(event::Split { name }),
        EventKind::RelayFault { detail, .. } => Kind::RelayFault(event::RelayFault { detail }),
        EventKind::KeyLogRestored => Kind::KeyLogRestored(event::KeyLogRestored {}),
        EventKind::PreferencesChanged => Kind::PreferencesChanged(event::PreferencesChanged {}),
        EventKind::ProfileChanged { name, .. } => {
            Kind::ProfileChanged(event::ProfileChanged { name })
        }
        EventKind::AccountChanged { state, .. } => {
            Kind::AccountChanged(event::AccountChanged { state })
        }
        EventKind::JoinRequested { name, waiting, .. } => {
            Kind::JoinRequested(event::JoinRequested { name, waiting })
        }
        EventKind::HistoryChanged {
            erased, forgotten, ..
        } => Kind::HistoryChanged(event::HistoryChanged {
            erased: erased.iter().map(ToString::to_string).collect(),
            forgotten,
        }),
        EventKind::NotAdded(left_out) => Kind::NotAdded(skipped(left_out)),
        EventKind::Failed {
            request,
            reason,
            message,
            ..
        } => Kind::Failed(event::Failed {
            request,
            reason,
            message: message.map(messages::message),
        }),
        _ => return None,
    })
}

fn changed(change: sdk::Change) -> event::Changed {
    event::Changed {
        by: change.by,
        epoch: change.epoch,
        added: change.added,
        removed: change.removed,
        left: change.left,
        linked: change.linked,
        revoked: change.revoked,
        rekeyed: change.rekeyed,
        evicted: change.evicted,
        heir: change.heir,
        promoted: change.promoted,
        demoted: change.demoted,
        anyone_may_add: change.anyone_may_add,
        rotated: change.rotated,
        repair_after: change.repair_after,
        uploaded: change.uploaded,
        downloaded: change.downloaded,
        by_link: change.by_link,
        links_changed: change.links_changed,
    }
}

fn gap(gap: sdk::Gap) -> event::Gap {
    use event::gap::Cause;
    let (cause, sender) = match gap.cause {
        GapCause::Closed => (Cause::Closed, None),
        GapCause::Expired => (Cause::Expired, None),
        GapCause::Skipped(sender) => (Cause::Skipped, Some(sender)),
        GapCause::RolledBack(sender) => (Cause::RolledBack, Some(sender)),
        GapCause::Away => (Cause::Away, None),
        _ => (Cause::Unspecified, None),
    };
    event::Gap {
        first: gap.first,
        last: gap.last,
        messages: gap.messages,
        cause: cause.into(),
        sender,
    }
}
