//! The calls that apps make.

mod account;
mod account_key;
mod attachments;
mod backup;
mod deletion;
mod export;
mod forwarding;
mod groups;
mod handle;
mod history;
mod home;
mod invite_links;
mod linking;
mod list;
mod messages;
#[cfg(not(target_family = "wasm"))]
mod paths;
mod people;
mod push;
mod readers;
mod reports;
mod restore;
mod streams;

pub use account::OwnDevice;
pub use backup::Backup;
pub use export::Export;
pub use handle::Client;
pub use invite_links::{CreatedLink, Joining};
pub use linking::{LinkOffer, Pairing};
pub use readers::Reader;
pub use streams::{Events, Notices};
