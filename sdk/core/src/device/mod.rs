//! One device: what happens when a request, a delivery or a reply concerns several of its parts.

mod account;
mod account_keys;
mod attachments;
mod directs;
mod dormancy;
mod erasing;
mod handover;
mod heirs;
mod history;
mod incoming;
mod invitations;
mod key_log;
mod list;
mod missed;
mod notifications;
mod outgoing;
mod own_group;
mod pinning;
mod preferences;
mod private_state;
mod profile;
mod reading;
mod resending;
mod search;
mod signals;
mod state;
mod succession;
mod timeline;
mod trust;
mod views;

pub use attachments::Upload;
pub use handover::Bookmark;
pub(crate) use handover::import;
pub use outgoing::{GroupChange, Posted};
#[cfg(feature = "testing")]
pub use outgoing::{KeyChange, StandIn};
pub use state::Device;
