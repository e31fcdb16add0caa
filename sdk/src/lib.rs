//! Post-quantum group messaging: the client library of Sheaf.
//!
//! A [`Client`] is one device of one account. It keeps its state in a home folder, follows the
//! relay in the background, and looks after epochs, key packages, retries and repairs by itself.
//!
//! ```no_run
#![doc = include_str!("../examples/echo.rs")]
//! ```
//!
//! Every request is stored before it is tried and takes effect at most once. Every message that the
//! device is entitled to is in its [history](Client::group_events) once, in the log's order, or lies in
//! a [`Gap`] that the history reports.

// This crate is the host of `sheaf-core`: it adds tasks, files and sockets, on tokio or in a browser.
mod client;
mod driver;
mod files;
mod home;
#[cfg(feature = "kemtls")]
mod kemtls;
mod net;
mod notice;
mod options;
mod outcome;
#[doc(hidden)]
pub mod runtime;
#[cfg(feature = "testing")]
pub mod testing;

pub use client::{
    Backup, Client, CreatedLink, Events, Export, Joining, LinkOffer, Notices, OwnDevice, Pairing,
    Reader,
};
pub use files::AttachmentReader;
pub use notice::{Connection, Notice, Progress, Traffic};
pub use options::Options;
pub use outcome::{Created, Direct, Outcome, Sent};
#[doc(inline)]
pub use sheaf_core::{
    Anchor, Attachment, Card, Change, Contact, Conversation, ConversationPage, Custom, Distrust,
    Draft, Error, Event, EventKind, Exported, Gap, GapCause, GroupInfo, HomeKey, Image, InviteLink,
    JoinRequest, LinkTerms, ListCursor, Matches, Member, MemberDevice, Message, MessageState,
    Notification, Notifications, Page, Passphrase, Preference, Preferences, Profile, ProtectedBy,
    Reaction, ReaderInfo, RecoveryPhrase, Restored, SkipReason, Skipped, Status, Timeline,
    TimelineRow, Update,
};
#[doc(inline)]
pub use sheaf_proto::{AccountId, DeviceId, GroupId, MessageId, ParseIdError};
