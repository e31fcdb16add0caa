//! The attachments in a home. Each is kept as the relay has it, encrypted under the key in its
//! message, so it can be read no longer than the message can.

#[cfg(not(target_family = "wasm"))]
mod folder;
mod home;
mod reader;
mod rows;
#[cfg(not(target_family = "wasm"))]
mod save;
mod spool;
mod store;

#[cfg(not(target_family = "wasm"))]
pub(crate) use folder::InFolder;
pub(crate) use home::Files;
pub use reader::AttachmentReader;
pub(crate) use rows::InRows;
pub(crate) use store::AttachmentStore;
