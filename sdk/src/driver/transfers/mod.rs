//! Moving attachments, and cleaning up after them.

mod cleanup;
mod download;
mod lanes;
mod pace;
mod upload;

pub(crate) use cleanup::{clean_home, clean_up};
pub(crate) use download::fetch;
pub(super) use lanes::run;
