//! Messages, as apps write them and as they read them.

use serde::{Deserialize, Serialize};
use sheaf_proto::{limits, wire};

use crate::{AccountId, Error, GroupId, MessageId, check_limit, parse_name};

/// Bytes of a content type, and of an idempotency key.
const LABEL_BYTES: usize = 255;
/// Bytes of a file's name as it travels.
const FILE_NAME_BYTES: usize = 1_024;

/// A message as it is now, with later edits and reactions. Its sender's signature has been checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// The same for every member.
    pub id: MessageId,
    /// Where it was sent.
    pub group: GroupId,
    /// The sender's name.
    pub sender: String,
    /// As in [`Member::display_name`](crate::Member::display_name).
    #[serde(default)]
    pub display_name: String,
    /// As in [`Member::avatar`](crate::Member::avatar).
    pub avatar: Option<String>,
    /// The sender's account.
    pub account: AccountId,
    /// Whether that is this device's account.
    pub own: bool,
    /// False if the sender was [untrusted](crate::EventKind::Untrusted) when the message arrived.
    pub trusted: bool,
    /// Seconds since 1970, by the sender's clock. It does not give the order.
    pub time: u64,
    /// Gives the order on this device. It changes once, when the message leaves the outbox.
    pub position: u64,
    /// How far it has come.
    pub state: MessageState,
    /// What it says. May be empty beside an attachment or custom content.
    pub text: String,
    /// The message that it answers, which this device may not have.
    pub reply_to: Option<MessageId>,
    /// Its file; see `Client::open_attachment`.
    pub attachment: Option<Attachment>,
    /// Content of a type that an app defines.
    pub custom: Option<Custom>,
    /// The names of the accounts that it addresses.
    #[serde(default)]
    pub mentions: Vec<String>,
    /// Whether it counts as neither unread nor activity.
    #[serde(default)]
    pub silent: bool,
    /// Whether its sender says that it is a copy of another message.
    #[serde(default)]
    pub forwarded: bool,
    /// Whether it is from before this account joined, and came from the member that added it.
    #[serde(default)]
    pub shared: bool,
    /// Whether its author has replaced the text or the custom content.
    pub edited: bool,
    /// Whether it has been deleted, and so has no content any more.
    pub deleted: bool,
    /// Whether the relay had lost it, or this device could not read it at first. It then comes after
    /// messages that were written later.
    pub resent: bool,
    /// When it disappears, by this device's clock.
    pub expires: Option<u64>,
    /// The 100 most common reactions.
    pub reactions: Vec<Reaction>,
    /// For a message of this account, the names of up to 100 others that have read it.
    pub read_by: Vec<String>,
}

impl Message {
    /// About how many bytes it takes, for bounding a page.
    pub(crate) fn weight(&self) -> usize {
        let reactions = self.reactions.iter();
        let short = reactions.flat_map(|it| it.by.iter().chain([&it.emoji]));
        let short: usize = short
            .chain(&self.read_by)
            .chain(&self.mentions)
            .map(|it| it.len() + 8)
            .sum();
        let file = self.attachment.as_ref();
        let file = file.map_or(0, |it| it.name.len() + it.media_type.len());
        let custom = self.custom.as_ref();
        let custom = custom.map_or(0, |it| it.content_type.len() + it.data.len());
        256 + self.display_name.len() + self.text.len() + custom + file + short
    }
}

/// How far a message has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MessageState {
    /// It waits in this device's outbox.
    Queued,
    /// It has been given up, for this reason.
    Failed(String),
    /// It is in the group's log.
    Sent,
    /// It is this account's, and another has read it.
    Read,
}

/// A file that comes with a message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attachment {
    /// The sender's name for it, made safe to use as one component of a path.
    pub name: String,
    /// The sender's claim, such as `image/png`.
    pub media_type: String,
    /// In bytes.
    pub size: u64,
}

/// Content of a type that an app defines. Sheaf passes it on as it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Custom {
    /// Such as `example.org/poll`.
    pub content_type: String,
    /// The content.
    pub data: Vec<u8>,
}

impl Custom {
    /// As in [`Draft::custom`].
    pub fn new(content_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        let (content_type, data) = (content_type.into(), data.into());
        Self { content_type, data }
    }
}

/// Those who reacted to a message in one way.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reaction {
    /// Any short text.
    pub emoji: String,
    /// How many accounts chose it.
    pub count: u64,
    /// Whether this account is among them.
    pub own: bool,
    /// The names of up to 100 of them.
    pub by: Vec<String>,
}

/// Some of a group's messages.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// Oldest first.
    pub messages: Vec<Message>,
    /// Asks for the page before this one. `None` if there are no older messages.
    pub older: Option<u64>,
}

/// Some of the messages that a search has found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Matches {
    /// Newest first.
    pub messages: Vec<Message>,
    /// Asks for the next page. `None` if there are no older matches.
    pub older: Option<u64>,
}

/// A message to send. A string converts into one.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Draft {
    pub(crate) post: wire::Post,
    pub(crate) key: Option<String>,
}

impl Draft {
    /// A text. With the custom data, it has at most 256 KiB.
    pub fn text(text: impl Into<String>) -> Self {
        let mut draft = Self::default();
        draft.post.text = text.into();
        draft
    }

    /// Adds content of the app's own. The type has 1 to 255 printable ASCII characters and no space.
    /// Apps that do not know the type show the text.
    pub fn custom(mut self, content_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        self.post.custom = Some(wire::Custom {
            content_type: content_type.into(),
            data: data.into(),
        });
        self
    }

    /// Makes it an answer to a message.
    pub fn reply_to(mut self, message: MessageId) -> Self {
        self.post.reply_to = message.to_vec();
        self
    }

    /// Addresses an account, which then hears of the message even if it has muted the conversation.
    /// A message has at most 256 mentions.
    pub fn mention(mut self, name: &str) -> Result<Self, Error> {
        let name = parse_name(name)?.to_string();
        if !self.post.mentions.contains(&name) {
            self.post.mentions.push(name);
        }
        check_limit(self.post.mentions.len(), limits::MENTIONS, "mentions").map(|()| self)
    }

    /// Makes it count as neither unread nor activity, and keeps it out of notifications and of the
    /// history's pages. That suits an app's own data, such as a vote in a poll.
    pub fn silent(mut self) -> Self {
        self.post.silent = true;
        self
    }

    /// Makes sending safe to repeat: a draft with an earlier one's key in the same group, also after
    /// a restart, sends nothing more and gives that message. With other content it gives
    /// [`Error::KeyReused`]. At most 255 bytes; empty means none.
    pub fn idempotency_key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into()).filter(|key| !key.is_empty());
        self
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        self.key.as_deref().map_or(Ok(()), check_key)?;
        check_fields(&self.post)
    }
}

impl From<String> for Draft {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&String> for Draft {
    fn from(text: &String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for Draft {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

/// Checks the length of an idempotency key.
pub fn check_key(key: &str) -> Result<(), Error> {
    check_limit(key.len(), LABEL_BYTES, "bytes of idempotency key")
}

/// What both the sender and every reader demand of a post.
pub(crate) fn check_post(post: &wire::Post) -> Result<(), Error> {
    check_fields(post)?;
    match &post.attachment {
        Some(file) if !is_well_formed(file) => {
            Err(Error::Invalid("the attachment is malformed".into()))
        }
        None if post.text.is_empty() && post.custom.is_none() => {
            Err(Error::Invalid("a message cannot be empty".into()))
        }
        _ => Ok(()),
    }
}

fn check_fields(post: &wire::Post) -> Result<(), Error> {
    if !post.reply_to.is_empty() && MessageId::from_slice(&post.reply_to).is_err() {
        return Err(Error::Invalid("the id that it answers is malformed".into()));
    }
    check_limit(post.mentions.len(), limits::MENTIONS, "mentions")?;
    let longest = post.mentions.iter().map(String::len).max();
    check_limit(
        longest.unwrap_or(0),
        limits::NAME_BYTES,
        "bytes of a mentioned name",
    )?;
    let Some(wire::Custom { content_type, data }) = &post.custom else {
        return check_limit(post.text.len(), limits::TEXT_BYTES, "bytes of text");
    };
    let printable = content_type.bytes().all(|it| it.is_ascii_graphic());
    if !printable || !(1..=LABEL_BYTES).contains(&content_type.len()) {
        return Err(Error::Invalid(format!(
            "a content type has 1 to {LABEL_BYTES} printable ASCII characters and no space"
        )));
    }
    let bytes = post.text.len() + data.len();
    check_limit(bytes, limits::TEXT_BYTES, "bytes of text and data")
}

/// What the sender and every reader demand of an attachment.
pub fn is_well_formed(file: &wire::Attachment) -> bool {
    file.name.len() <= FILE_NAME_BYTES
        && check_media_type(&file.media_type).is_ok()
        && file.size <= limits::ATTACHMENT_BYTES
        && [&file.blob, &file.key, &file.digest].map(Vec::len) == [32; 3]
}

/// Checks the media type of an attachment.
pub fn check_media_type(media_type: &str) -> Result<(), Error> {
    let printable = media_type.bytes().all(|it| matches!(it, b' '..=b'~'));
    if !printable || media_type.len() > LABEL_BYTES {
        return Err(Error::Invalid(format!(
            "a media type has at most {LABEL_BYTES} printable ASCII characters"
        )));
    }
    Ok(())
}
