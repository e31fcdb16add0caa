//! Noticing that a device exists twice.
//!
//! A device that was restored from a backup finds its former self in the log, and so does one of
//! which a thief has a copy. The difference is that a former self stops.
//!
//! ```text
//! Sound ── foreign message ──> UpdateDue ── own commit with a path ──> Sound
//! Sound ── foreign commit ───> RepairDue ── own repair ──────────────> Sound, for a week on probation
//! on probation ── foreign commit ──> the device revokes itself
//! ```
//!
//! A foreign renewal counts as a foreign commit.

use crate::{
    clock::WEEK,
    records::membership::{
        Repair,
        RepairState::{BothDue, RepairDue, Sound, UpdateDue},
    },
};

/// What follows from a commit or a renewal in this device's name that it never made.
#[derive(Debug, PartialEq)]
pub(crate) enum AfterForeignCommit {
    /// The device tells its user, and repairs.
    Repair,
    /// It is about to repair anyway.
    Nothing,
    /// It has repaired lately, so a copy is in use. Two copies that both repaired would lock each
    /// other out for ever, and one that just stopped would leave the account to the other. So it
    /// revokes them both.
    Revoke,
}

impl Repair {
    /// Whether the next commit must be a repair.
    pub(crate) fn is_due(&self) -> bool {
        matches!(self.state, RepairDue | BothDue)
    }

    pub(crate) fn needs_commit(&self) -> bool {
        self.state != Sound
    }

    /// For a message in this device's name that it never wrote. Returns whether to warn the user.
    /// After the update that this asks for, a copy must commit to go on.
    pub(crate) fn foreign_message(&mut self) -> bool {
        let next = if self.is_due() { BothDue } else { UpdateDue };
        std::mem::replace(&mut self.state, next) != next
    }

    pub(crate) fn foreign_commit(&mut self, now: u64) -> AfterForeignCommit {
        if self
            .repaired_at
            .is_some_and(|at| now < at.saturating_add(WEEK))
        {
            return AfterForeignCommit::Revoke;
        }
        self.state = match self.state {
            Sound => RepairDue,
            UpdateDue => BothDue,
            RepairDue | BothDue => return AfterForeignCommit::Nothing,
        };
        AfterForeignCommit::Repair
    }

    /// The log shows a commit of this device that gave it new keys.
    pub(crate) fn own_update(&mut self, is_repair: bool, now: u64) {
        if self.is_due() && is_repair {
            self.repaired_at = Some(now);
        }
        self.state = if self.is_due() && !is_repair {
            RepairDue
        } else {
            Sound
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_repair_answers_a_foreign_commit_and_another_within_a_week_shows_a_copy() {
        let mut repair = Repair::default();
        assert!(repair.foreign_message() && !repair.foreign_message() && !repair.is_due());
        assert_eq!(repair.foreign_commit(0), AfterForeignCommit::Repair);
        assert_eq!(repair.foreign_commit(1), AfterForeignCommit::Nothing);
        repair.own_update(false, 2);
        assert!(repair.is_due());
        repair.own_update(true, 3);
        assert!(!repair.needs_commit());
        assert_eq!(repair.foreign_commit(WEEK + 2), AfterForeignCommit::Revoke);
        assert_eq!(repair.foreign_commit(WEEK + 3), AfterForeignCommit::Repair);
    }
}
