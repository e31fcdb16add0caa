//! Files on their way from and to the file system, a piece at a time.

mod destination;
mod download;
mod sink;
mod source;
mod upload;

pub(crate) use destination::Destination;
pub(crate) use download::download;
pub(crate) use sink::Sink;
pub(crate) use source::Source;
pub(crate) use upload::Upload;
