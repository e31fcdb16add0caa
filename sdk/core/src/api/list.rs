//! The list of conversations, and what the user has chosen for each.

use std::{fmt, str::FromStr};

use crate::{Error, GroupId, GroupInfo, Message};

/// What the user has chosen for a conversation. It is the same on all the account's devices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Preferences {
    /// Until this time, in seconds since 1970, only mentions are notified. 0 if it is not muted.
    pub muted_until: u64,
    /// Whether it is listed in the archive.
    pub archived: bool,
    /// Whether it is listed before all that are not.
    pub pinned: bool,
    /// Whether it is to be shown as unread, whatever its count. Marking it as read ends that.
    pub marked_unread: bool,
}

/// A change of one of the [`Preferences`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preference {
    /// `u64::MAX` mutes it for good, and 0 ends that.
    MutedUntil(u64),
    /// See [`Preferences::archived`].
    Archived(bool),
    /// See [`Preferences::pinned`].
    Pinned(bool),
    /// See [`Preferences::marked_unread`].
    MarkedUnread(bool),
}

/// A row of the list.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conversation {
    /// The group.
    pub group: GroupInfo,
    /// Its newest message that is not silent, which may be queued.
    pub last_message: Option<Message>,
}

/// Some of the list: pinned conversations first, and otherwise the one with the latest message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConversationPage {
    /// In the list's order.
    pub conversations: Vec<Conversation>,
    /// Asks for the next page. `None` after the last.
    pub next: Option<ListCursor>,
}

/// A place in the list. It converts to and from a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ListCursor {
    // The list is in descending order of these.
    pub(crate) pinned: bool,
    pub(crate) active_at: u64,
    /// That of the last message, which settles ties within a second.
    pub(crate) position: u64,
    pub(crate) group: GroupId,
}

impl fmt::Display for ListCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            pinned,
            active_at,
            position,
            group,
        } = self;
        write!(f, "{pinned}-{active_at}-{position}-{group}")
    }
}

impl FromStr for ListCursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let mut fields = text.trim().splitn(4, '-');
            Some(Self {
                pinned: fields.next()?.parse().ok()?,
                active_at: fields.next()?.parse().ok()?,
                position: fields.next()?.parse().ok()?,
                group: fields.next()?.parse().ok()?,
            })
        };
        parse().ok_or_else(|| {
            Error::Invalid("that is no cursor that a page of the list has given".into())
        })
    }
}
