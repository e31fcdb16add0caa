//! What the files of a home lie in.

use std::sync::Arc;

use sheaf_core::{Error, attachments::File};

/// Named files. Renaming and removing are durable when they return.
pub(crate) trait AttachmentStore: Send + Sync {
    /// Makes the file if need be.
    fn open(&self, name: &str) -> Result<Arc<dyn File>, Error>;
    fn rename(&self, from: &str, to: &str) -> Result<(), Error>;
    /// Passes over those that are not there.
    fn remove(&self, names: &[String]) -> Result<(), Error>;
    fn list(&self) -> Result<Vec<String>, Error>;
}

pub(super) fn failed(error: impl std::fmt::Display) -> Error {
    Error::Storage(format!("cannot use the home's attachments: {error}"))
}
