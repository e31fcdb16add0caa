//! Messages and their parts.

use sheaf_proto::daemon as api;
use sheaf_sdk::{self as sdk, MessageState};

use super::{
    events::event,
    groups::{group, outcome},
};

pub(crate) fn message(message: sdk::Message) -> api::Message {
    let (state, failure) = match message.state {
        MessageState::Queued => (api::MessageState::Queued, None),
        MessageState::Failed(reason) => (api::MessageState::Failed, Some(reason)),
        MessageState::Sent => (api::MessageState::Sent, None),
        MessageState::Read => (api::MessageState::Read, None),
        _ => (api::MessageState::Unspecified, None),
    };
    api::Message {
        id: message.id.to_string(),
        sender: message.sender,
        account: message.account.to_string(),
        own: message.own,
        trusted: message.trusted,
        text: message.text,
        group: message.group.to_string(),
        time: message.time,
        position: message.position,
        state: state.into(),
        reply_to: message.reply_to.map(|id| id.to_string()),
        attachment: message.attachment.map(|it| api::Attachment {
            name: it.name,
            media_type: it.media_type,
            size: it.size,
        }),
        custom: message.custom.map(|it| api::Custom {
            content_type: it.content_type,
            data: it.data,
        }),
        edited: message.edited,
        deleted: message.deleted,
        expires: message.expires,
        reactions: message.reactions.into_iter().map(reaction).collect(),
        read_by: message.read_by,
        failure,
        resent: message.resent,
        mentions: message.mentions,
        silent: message.silent,
        display_name: message.display_name,
        avatar: message.avatar,
        forwarded: message.forwarded,
        shared: message.shared,
    }
}

pub(crate) fn conversation(it: sdk::Conversation) -> api::Conversation {
    api::Conversation {
        group: Some(group(&it.group)),
        last_message: it.last_message.map(message),
    }
}

pub(crate) fn row(row: sdk::TimelineRow) -> api::TimelineRow {
    let kind = match row {
        sdk::TimelineRow::Message(it) => Some(api::timeline_row::Kind::Message(message(it))),
        sdk::TimelineRow::Notice(it) => Some(api::timeline_row::Kind::Notice(event(it))),
        _ => None,
    };
    api::TimelineRow { kind }
}

pub(crate) fn sent(sent: sdk::Sent) -> api::SendMessageResponse {
    let (seq, queued) = outcome(sent.seq);
    api::SendMessageResponse {
        id: sent.id.to_string(),
        seq,
        queued,
    }
}

pub(crate) fn progress(progress: sdk::Progress) -> api::Progress {
    api::Progress {
        done: progress.done,
        total: progress.total,
    }
}

fn reaction(reaction: sdk::Reaction) -> api::Reaction {
    api::Reaction {
        emoji: reaction.emoji,
        count: reaction.count,
        own: reaction.own,
        by: reaction.by,
    }
}

pub(crate) fn notification(it: sdk::Notification) -> api::Notification {
    api::Notification {
        group: it.group.to_string(),
        title: it.title,
        direct: it.direct,
        invited_by: it.invited_by,
        message: it.message.map(message),
    }
}
