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

mod client;
mod device;
mod error;
mod event;
mod files;
#[cfg_attr(not(feature = "testing"), allow(unreachable_pub))]
mod group;
mod linking;
mod message;
mod notice;
mod phrase;
#[cfg_attr(not(feature = "testing"), allow(unreachable_pub))]
mod store;
#[cfg(feature = "testing")]
pub mod testing;
mod view;

pub use client::{Client, Events, Notices, Options, OwnDevice, Reader, ReaderInfo};
pub use error::Error;
pub use event::{Change, Event, EventKind, Gap, GapCause};
pub use files::AttachmentReader;
pub use linking::{LinkOffer, Pairing};
pub use message::{Attachment, Custom, Draft, Message, MessageState, Page, Reaction};
pub use notice::{Connection, Notice, Progress};
pub use phrase::{Passphrase, RecoveryPhrase};
#[doc(inline)]
pub use sheaf_proto::{AccountId, DeviceId, GroupId, MessageId, ParseIdError};
pub use view::{
    Contact, Created, Direct, Distrust, Exported, GroupInfo, Member, MemberDevice, Outcome,
    Profile, Sent, SkipReason, Skipped, Status, Traffic, Update,
};
