//! What names and texts need of Unicode's tables.
//!
//! The libraries' tables are laid out for speed, and would be a tenth of a page's download. So a
//! browser gets them packed. The tests pack them, and show that both forms give the same answers.

#[cfg(not(target_family = "wasm"))]
mod libraries;
#[cfg(any(test, target_family = "wasm"))]
mod packed;
#[cfg(any(test, target_family = "wasm"))]
mod table;
#[cfg(test)]
mod tests;

#[cfg(not(target_family = "wasm"))]
use libraries as form;
#[cfg(target_family = "wasm")]
use packed as form;

pub(crate) use form::{fold_case, is_ignorable, nfkd, skeleton};
pub use form::{nfc, nfkc};
