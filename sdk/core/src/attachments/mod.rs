//! Attachments: how a file is encrypted and named, and what is left to do about it.

mod blob;
mod file;
mod id;
mod limit;
mod name;
mod tasks;

pub use blob::{Blob, CHUNK, Checker, Sealer, blob_len};
pub(crate) use blob::{new_blob_id, open_chunk, seal_chunk};
pub use file::File;
pub use id::{FileId, Scope};
pub use limit::SizeLimit;
pub use name::{numbered, safe_name};
pub use tasks::Task;
pub(crate) use tasks::{finish_tasks, has_task, note_arrival, note_removal, release, tasks};

pub use crate::api::message::{check_media_type, is_well_formed};
