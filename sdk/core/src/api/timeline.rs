//! A conversation as a chat shows it: messages, with what else has happened between them.

use crate::{Event, Message, MessageId};

/// Where a page of the timeline lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Anchor {
    /// At the end, with the messages that are queued.
    #[default]
    Newest,
    /// Just before this position.
    Before(u64),
    /// Just after this position.
    After(u64),
    /// With this message in its middle.
    Around(MessageId),
    /// With the first unread message in its middle, or else at the end.
    FirstUnread,
}

/// One row of the timeline.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimelineRow {
    /// A message as it is now.
    Message(Message),
    /// Something such as a join, a new title or a gap.
    Notice(Event),
}

/// Some of the timeline.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timeline {
    /// Oldest first.
    pub rows: Vec<TimelineRow>,
    /// For [`Anchor::Before`], if there are older rows.
    pub older: Option<u64>,
    /// For [`Anchor::After`], if there are newer rows.
    pub newer: Option<u64>,
    /// The oldest unread message, which need not be on this page.
    pub first_unread: Option<MessageId>,
}
