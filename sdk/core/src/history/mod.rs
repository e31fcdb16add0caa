//! The stored messages and events. A conversation's id here is always that of one part.

mod erasing;
mod events;
mod expiry;
mod messages;
pub(crate) mod reactions;
pub(crate) mod readers;
pub(crate) mod receipts;
mod retention;
mod room;
mod search;
mod showing;
#[cfg(test)]
mod tests;
mod undecoded;

pub use messages::post_id;
pub(crate) use messages::{History, QUEUED, shorten};
pub(crate) use room::Band;
pub(crate) use search::Query;
pub(crate) use showing::Viewer;
pub(crate) use undecoded::undecoded_key;
