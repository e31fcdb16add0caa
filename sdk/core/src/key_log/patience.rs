//! When the relay has owed something for too long.
//!
//! Time alone would accuse an honest relay after an absence or one refusal. So it also takes several
//! checks, hours apart by the device's own time, which setting the system's clock does not move.

use crate::{clock::HOUR, records::key_log::Patience};

/// Seconds between two checks. A relay signs no more than one head in that time.
pub(super) const INTERVAL: u64 = 6 * HOUR;
/// Those of a day, with both its ends.
const CHECKS: u8 = 5;

impl Patience {
    /// Counts a check that has not brought it. Returns whether there have been enough, over `at_least`
    /// so many seconds.
    pub(super) fn runs_out(&mut self, now: u64, at_least: u64) -> bool {
        if self.checks == 0 {
            self.first = now;
        }
        if now.abs_diff(self.last) >= INTERVAL {
            (self.last, self.checks) = (now, self.checks.saturating_add(1));
        }
        self.checks >= CHECKS && now >= self.first.saturating_add(at_least)
    }
}
