//! Attachments on their way from and to the file system, a piece at a time.

mod destination;
mod upload;

pub(crate) use destination::Destination;
pub(crate) use upload::Upload;
