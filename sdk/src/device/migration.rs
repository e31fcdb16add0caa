//! Bringing the rows of an older home up to the present format.
//!
//! Most fields that version 2 adds have a default that is right for version 1's rows. The changes
//! here are written with the first transaction, so a kill leaves the home as it was.

use super::Device;
use crate::Error;

/// The format of the rows. Version 1 stored none.
const FORMAT: u32 = 2;

impl Device {
    pub(super) fn migrate(&mut self) -> Result<(), Error> {
        if self.counters.format >= FORMAT {
            return Ok(());
        }
        for id in Vec::from_iter(self.conversations.keys().rev().copied()) {
            self.merge_direct(id);
        }
        self.keep_latest_trusted_keys()?;
        self.counters.format = FORMAT;
        self.save_counters();
        Ok(())
    }
}
