//! The record of what users have asked of their devices, and what the devices answered.

use std::ops::Range;

use sheaf_proto::PublicState;
use sheaf_sdk::{Error, GroupId, MessageId, Outcome, Skipped};

use crate::setting::Moment;

/// One call. Its number is its place among all calls.
pub(crate) struct Call {
    /// An index into the devices.
    pub(crate) author: usize,
    pub(crate) ask: Ask,
    /// The conversation, as the device names it.
    pub(crate) group: Option<GroupId>,
    /// The group as the device saw it when it was called.
    pub(crate) seen: Option<PublicState>,
    /// The device's last event at that moment.
    pub(crate) cursor: u64,
    /// From the call to its answer.
    pub(crate) span: Range<Moment>,
    /// The start of `span` on the simulated clock, where several moments can be at the same time.
    pub(crate) began: tokio::time::Instant,
    /// When it was answered, in seconds since 1970.
    pub(crate) time: u64,
    pub(crate) answer: Option<Result<Reply, Error>>,
    /// Made after everything had settled, so that nothing excuses its failure.
    pub(crate) probe: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ask {
    Create(Vec<String>),
    Add(String),
    Remove(String),
    Promote(String),
    Demote(String),
    Rotate,
    Leave,
    Title,
    Accept,
    Trust(String),
    Send,
    SendFile,
    Edit(Target),
    Delete(Target),
    Open(Target),
    Recover,
    /// The old device's side of a link with the device at this index.
    Offer(usize),
    /// The new device's side.
    Join(usize),
    Revoke(usize),
    ReplaceKey,
}

/// A message, and the number of the call that sent it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Target {
    pub(crate) id: MessageId,
    pub(crate) letter: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Reply {
    Done,
    /// The request waits in the outbox.
    Queued(#[expect(dead_code, reason = "the trace shows it")] Error),
    /// The message is in the log at this place.
    Sent(u64),
    /// Done, but for these accounts.
    Skipped(Vec<Skipped>),
}

impl Call {
    pub(crate) fn has_succeeded(&self) -> bool {
        matches!(&self.answer, Some(Ok(reply)) if !matches!(reply, Reply::Queued(_)))
    }
}

impl Ask {
    /// What a `Failed` event calls it, if it goes through the outbox.
    pub(crate) fn description(&self) -> Option<&'static str> {
        Some(match self {
            Self::Create(_) => "create the group",
            Self::Add(_) => "add members",
            Self::Remove(_) => "remove members",
            Self::Promote(_) | Self::Demote(_) => "change roles",
            Self::Rotate => "rotate keys",
            Self::Leave => "leave",
            Self::Title => "update the group",
            Self::Send | Self::SendFile => "send a message",
            Self::Edit(_) => "edit a message",
            Self::Delete(_) => "delete a message",
            _ => return None,
        })
    }

    /// Whether it asks for this account to be added.
    pub(crate) fn adds(&self, name: &str) -> bool {
        match self {
            Self::Create(names) => names.iter().any(|it| it == name),
            Self::Add(it) => it == name,
            _ => false,
        }
    }
}

impl Reply {
    pub(crate) fn of<T>(outcome: Outcome<T>, done: impl FnOnce(T) -> Self) -> Self {
        outcome.done().map_or_else(Self::Queued, done)
    }
}

impl From<Outcome<()>> for Reply {
    fn from(outcome: Outcome<()>) -> Self {
        Self::of(outcome, |()| Self::Done)
    }
}

impl std::fmt::Debug for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "m{}", self.letter)
    }
}

/// A message's text names the call that sent it and the call that wrote this text: `m7`, or `m7/9`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Text {
    pub(crate) letter: usize,
    pub(crate) version: usize,
}

impl Text {
    pub(crate) fn first(letter: usize) -> Self {
        let version = letter;
        Self { letter, version }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let numbers = text.strip_prefix('m')?;
        let (letter, version) = numbers.split_once('/').unwrap_or((numbers, numbers));
        Some(Self {
            letter: letter.parse().ok()?,
            version: version.parse().ok()?,
        })
    }
}

impl std::fmt::Display for Text {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "m{}", self.letter)?;
        if self.version != self.letter {
            write!(f, "/{}", self.version)?;
        }
        Ok(())
    }
}

/// The title that a call sets.
pub(crate) fn title(number: usize) -> String {
    format!("t{number}")
}

/// The bytes of the file that a call sends.
pub(crate) fn file(number: usize) -> Vec<u8> {
    format!("file {number}\n").repeat(number + 1).into_bytes()
}
