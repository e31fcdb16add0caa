//! The part of Sheaf's client that has no I/O, clock or runtime. It builds for WebAssembly.
//!
//! A host, such as `sheaf-sdk`, gives a [`Device`] a [`Store`] and an [`Environment`], and then
//! repeats four steps:
//!
//! 1. It hands in what has happened: a request of the user, a [delivery](Device::deliver) or a
//!    [reply](Device::take_reply) of the relay.
//! 2. It asks for a [`Plan`], which says what to send to the relay.
//! 3. It [commits](Device::commit), so that all this is on disk before anybody hears of it.
//! 4. It carries out the plan and the [`Effect`]s.
//!
//! The modules below are in layers, from the bottom up. None uses a later layer.
//!
//! This crate is internal to Sheaf. Only the items that `sheaf-sdk` exports again are stable.

// What apps see.
mod api;

// What is stored, and how.
mod records;
mod store;

// What every part works with.
mod clock;
mod transaction;

// The parts of a device. Each owns its state, and its tables in the store.
mod account;
pub mod archive;
pub mod attachments;
mod choices;
mod contacts;
mod conversations;
pub mod group;
mod history;
mod images;
mod invite_link;
mod key_log;
pub mod linking;
mod membership;
mod outbox;
mod people;
mod recovery;
mod session;

// What takes several parts.
mod device;
mod migration;

pub use account::{Authority, parse_name};
pub use api::{
    error::{Error, check_limit, printable},
    event::{Change, Event, EventKind, Gap, GapCause},
    list::{Conversation, ConversationPage, ListCursor, Preference, Preferences},
    message::{
        Attachment, Custom, Draft, Matches, Message, MessageState, Page, Reaction, check_key,
    },
    people::{Card, Image, InviteLink, JoinRequest, LinkTerms},
    phrase::{Passphrase, RecoveryPhrase},
    protection::{HomeKey, ProtectedBy, Protection},
    status::{Distrust, SkipReason, Status},
    timeline::{Anchor, Timeline, TimelineRow},
    view::{
        Contact, Exported, GroupInfo, Member, MemberDevice, Notification, Notifications, Profile,
        ReaderInfo, Restored, Skipped, Update,
    },
};
pub use conversations::is_own_group;
pub use device::{
    ArchiveMark, ArchivePage, Bookmark, Device, ExportMark, FoundImage, GroupChange, Knocking,
    Original, Posted, Restoration, Upload,
};
#[cfg(feature = "testing")]
pub use device::{KeyChange, StandIn};
pub use history::post_id;
pub use migration::migrate;
pub use records::outbox::Role;
pub use session::{Call, Lane, Plan, RelayInfo, Reply};
pub use sheaf_proto::{AccountId, DeviceId, GroupId, MessageId};
pub use store::{
    Backing, Changes, HOME_FORMAT, MemoryStore, Order, Record, Row, SLOT_BYTES, Slot, Slots, Store,
    Vault,
};
pub use transaction::{Completion, Effect, Environment, Rng};
