//! The attachments in a home. Each is kept as the relay has it, encrypted under the key in its
//! message, so it can be read no longer than the message can.

mod home;
mod reader;
mod spool;
mod store;

pub(crate) use home::Files;
pub use reader::AttachmentReader;
#[cfg(feature = "testing")]
pub(crate) use store::MemoryFile;
pub(crate) use store::{AttachmentStore, InFolder, InMemory};
