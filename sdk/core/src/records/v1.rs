//! Version 1's rows, as today's records. Those that a linked device is sent too are in
//! [`super::handover`]. Each function gives `None` for a row that is malformed.

use std::collections::BTreeMap;

use sheaf_proto::{AccountId, DeviceId, GroupId, Hash};

use super::{
    account::{KeyPackage, Registration},
    event::{StoredEvent, What},
    group::{CommitLayout, Counter, KeyLayout, Layout},
    handover::Json,
    history::Seen,
    membership::{
        Arrivals, MembershipState, Missed, Progress, Repair, RepairState, Rivalry, Rollback,
        StoredMembership,
    },
    outbox::{Action, Addition, Intent, Role},
    wire::Wire,
};
use crate::api::{event::EventKind, status::Distrust, view::Skipped};

/// The part of a message's row that stands in for the post of one that will disappear.
#[derive(prost::Message)]
pub(crate) struct LockedMessage {
    #[prost(message, optional, tag = "10")]
    pub(crate) locked: Option<LockedPost>,
}

#[derive(prost::Message)]
pub(crate) struct LockedPost {
    /// Names the row that has its key.
    #[prost(uint64, tag = "1")]
    pub(crate) key: u64,
    #[prost(bytes = "vec", tag = "2")]
    pub(crate) ciphertext: Vec<u8>,
}

pub(crate) fn registration(it: Json) -> Option<Registration> {
    Some(Registration {
        realm: it.get("realm")?,
        suite: it.get("suite")?,
        certificate: wire(it.field("certificate"))?,
        invite: it.get("invite")?,
        registered: it.get("registered")?,
        revocations: it.field("revocations").each(wire)?,
        linked: it.get::<Option<_>>("linked")?.unwrap_or_default(),
        unfinished: it
            .field("unfinished")
            .optional(|all| all.each(wire))?
            .unwrap_or_default(),
        histories: Default::default(),
    })
}

pub(crate) fn key_package(it: Json) -> Option<KeyPackage> {
    Some(KeyPackage {
        last_resort: it.get("last_resort")?,
        replace_at: it.get("replace_at")?,
        erase_at: it.get("erase_at")?,
        made: None,
        features: 0,
    })
}

pub(crate) fn layout(it: Json) -> Option<Layout> {
    let path = |it: &Json| {
        it.field("path").each(|key| {
            Some(KeyLayout {
                position: key.get("position")?,
                hash: hash(key.field("hash"))?,
            })
        })
    };
    let commit = |it: Json| {
        Some(CommitLayout {
            tag: hash(it.field("tag"))?,
            label: it.get("label")?,
            path: path(&it)?,
        })
    };
    Some(Layout {
        open: it.get("open")?,
        last_open: it.get("last_open")?,
        path: path(&it)?,
        own_commits: it.field("own_commits").each(commit)?,
        forgot_commits: it.get("forgot_commits")?,
        own_renewals: Vec::new(),
    })
}

pub(crate) fn counter(it: Json) -> Option<Counter> {
    Some(Counter {
        next: it.get("next")?,
        epoch: it.get("epoch")?,
    })
}

pub(crate) fn seen(it: Json) -> Option<Seen> {
    Some(Seen {
        seq: it.get("seq")?,
        position: it.get("position")?,
    })
}

pub(crate) fn membership(row: Json) -> Option<StoredMembership> {
    let it = row.field("notes");
    let state = match it.get::<String>("standing").as_deref() {
        Some("member") => MembershipState::Member,
        Some("leaving") => MembershipState::Leaving,
        Some("left") => MembershipState::Left,
        Some("removed") => MembershipState::Removed,
        Some("cloned") => MembershipState::Cloned,
        Some("retired") => MembershipState::Retired,
        _ => MembershipState::Superseded {
            since: it.field("standing").field("superseded").get("since")?,
        },
    };
    let blocked: BTreeMap<DeviceId, (AccountId, Distrust)> = it.get("blocked")?;
    let progress = Progress {
        conversation: it.get("conversation")?,
        state,
        seq: it.get("seq")?,
        chain: hash(it.field("chain"))?,
        joined_seq: it.get("joined_seq")?,
        joined_at: it.get("joined_at")?,
        founding: it.field("founding").optional(wire)?,
        requests_since: it.get("requests_since")?,
        arrivals: Arrivals {
            devices: it.get("arrivals")?,
            since: it.get("arrivals_since")?,
        },
        blocked: blocked
            .into_iter()
            .map(|(device, (account, why))| (device, (account, why.into())))
            .collect(),
        ended_blocked: it.get("ended_blocked")?,
        missed: Missed {
            gap: it.get("gap")?,
            reported: 0,
        },
        sent_seq: 0,
        last_committer: it.get("last_committer")?,
        upload: it.get("upload")?,
        must_update: it.get("must_update")?,
        acceptance_shown: false,
        profile_owed: it.get("profile_owed")?,
        repair: Repair {
            state: if it.get("saw_double")? {
                RepairState::RepairDue
            } else {
                RepairState::Sound
            },
            repaired_at: it.get("repaired_double_at")?,
            unrecognised: it.get("doubles")?,
        },
        rollback: match (
            it.get("rolled_back")?,
            it.get("reported_rollback")?,
            it.get("successor_wanted")?,
        ) {
            (true, true, _) => Rollback::Reported,
            (true, false, _) => Rollback::Unreported,
            (false, _, true) => Rollback::Heard,
            (false, _, false) => Rollback::Intact,
        },
        rivalry: match (it.get("outranked")?, it.get("split")?) {
            (true, true) => Rivalry::OutrankedAndAnnounced,
            (true, false) => Rivalry::Outranked,
            (false, true) => Rivalry::Announced,
            (false, false) => Rivalry::Unrivalled,
        },
        fault_at: it.get("fault_at")?,
        pending_since: None,
        put_off_since: None,
        stay_at_relay: None,
        head_shown: None,
        head_refused: false,
        rolled_back_at: None,
        card_shown: 0,
        knockers: Default::default(),
        history_room: None,
        last_repair: None,
        asked_at: None,
        inviter: None,
    };
    Some(StoredMembership {
        leaf: row.get("leaf")?,
        requests: row.field("requests").each(wire)?,
        progress,
    })
}

pub(crate) fn intent(row: Json) -> Option<Intent> {
    let it = row.field("action");
    let action = match it.get::<String>("type")?.as_str() {
        "found" => Action::Found,
        "send" => Action::Send {
            content: Box::new(wire(it.field("content"))?),
            uploaded: it.get("uploaded")?,
            copy_of: None,
        },
        "send_profile" => Action::SendProfile,
        "add" => Action::Add(Addition {
            names: it.get("names")?,
            later: it.get::<Option<_>>("later")?.unwrap_or_default(),
            carried: it.get("carried")?,
            members_only: it.get("members_only")?,
            revision: it.get("revision")?,
            skipped: it
                .field("skipped")
                .each(|it| it.read::<Skipped>().map(Into::into))?,
            ..Addition::default()
        }),
        "set_role" => Action::SetRole {
            accounts: it.get("accounts")?,
            role: match it.get::<String>("role")?.as_str() {
                "removed" => Role::Removed,
                "member" => Role::Member,
                "admin" => Role::Admin,
                _ => return None,
            },
        },
        "set_policy" => Action::SetPolicy {
            anyone_may_add: it.get("anyone_may_add")?,
        },
        "rotate" => Action::Rotate,
        "leave" => Action::Leave,
        _ => return None,
    };
    // Version 1 stored whether it had submitted a message only if that had a file, and never where.
    let has_file = action.post().is_some_and(|it| it.attachment.is_some());
    let is_unsent = has_file && !row.get::<bool>("tried")?;
    Some(Intent {
        id: row.get("id")?,
        submission: row.get("submission")?,
        action,
        attempt: (!is_unsent).then_some((GroupId::from([0; 16]), 0)),
        edited: false,
    })
}

pub(crate) fn event(row: Json) -> Option<StoredEvent> {
    let (it, failed) = (row.field("what"), row.field("what").field("failed"));
    // Version 1 stored the JSON that apps get of an event, which is stable.
    let what = match it.get::<Option<EventKind>>("plain")? {
        Some(EventKind::Message(_) | EventKind::Edited(_) | EventKind::Failed { .. }) => {
            return None;
        }
        Some(kind) => kind.into(),
        None => match (it.get("posted")?, it.get("edited")?) {
            (Some(message), _) => What::Posted(message),
            (_, Some(message)) => What::Edited(message),
            (None, None) => What::Failed {
                request: failed.get("request")?,
                reason: failed.get("reason")?,
                message: failed.get("message")?,
            },
        },
    };
    Some(StoredEvent {
        conversation: row.get("group")?,
        seq: row.get("seq")?,
        time: row.get("time")?,
        what,
    })
}

fn wire<T: prost::Message + Default>(it: Json) -> Option<Wire<T>> {
    T::decode(&hex::decode(it.read::<String>()?).ok()?[..])
        .ok()
        .map(Wire)
}

fn hash(it: Json) -> Option<Hash> {
    hex::decode(it.read::<String>()?).ok()?.try_into().ok()
}
