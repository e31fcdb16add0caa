//! Failures of a home's files, as the SDK's errors.

use std::path::Path;

use sheaf_core::Error;

pub(super) fn failed(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Storage(format!(
        "storage failed: {path:?}: {cause}; check the free space, the permissions and the disk, then retry"
    ))
}

#[cfg(not(target_family = "wasm"))]
pub(super) fn convert(error: sheaf_disk::Error) -> Error {
    match error {
        sheaf_disk::Error::Locked { .. } => Error::InUse(error.to_string()),
        sheaf_disk::Error::NewerFormat { .. } => Error::Incompatible(error.to_string()),
        _ => Error::Storage(error.to_string()),
    }
}
