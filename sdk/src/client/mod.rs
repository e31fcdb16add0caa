//! The calls that apps make.

mod account;
mod account_key;
mod attachments;
mod deletion;
mod groups;
mod handle;
mod history;
mod home;
mod linking;
mod list;
mod messages;
#[cfg(not(target_family = "wasm"))]
mod paths;
mod push;
mod readers;
mod streams;

pub use account::OwnDevice;
pub use handle::Client;
pub use linking::{LinkOffer, Pairing};
pub use readers::Reader;
pub use streams::{Events, Notices};
