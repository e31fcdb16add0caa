//! Where the two slots of the vault key lie in a home's key file.

use sheaf_core::{Error, HOME_FORMAT};

/// Each slot has a block to itself, so a torn write cannot reach the other.
pub(super) const SPACING: u64 = 4_096;
pub(super) const KEY_FILE: &str = "key";

pub(super) fn offset(generation: u64) -> u64 {
    generation % 2 * SPACING
}

/// Refuses a home of a later release. Every release keeps its format in the first byte of a slot,
/// whatever else changes.
pub(super) fn check_format(format: u8) -> Result<(), Error> {
    if format > HOME_FORMAT {
        return Err(Error::Incompatible(format!(
            "the home has format {format}, and this release reads format {HOME_FORMAT}; upgrade Sheaf"
        )));
    }
    Ok(())
}
