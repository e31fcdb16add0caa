//! Commits: how one public state leads to the next.
//!
//! The committer, the relay and each receiver all go through a [`Draft`], so they cannot disagree.

mod additions;
mod body;
mod draft;
mod header;
mod links;
mod operations;
mod size;
mod verified;

pub use draft::Draft;
pub(crate) use header::check_header_signature;
pub use header::{decode_core, header_message};
pub(crate) use links::Admissions;
pub use operations::Changes;
pub use verified::Verified;
