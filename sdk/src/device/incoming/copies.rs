//! Noticing that a device exists twice.
//!
//! A device that was restored from a backup finds its former self in the log, and so does one of
//! which a thief has a copy. The difference is that a former self stops.

use sheaf_proto::Certificate;

use crate::{
    Error, EventKind,
    device::{
        Device, WEEK,
        seat::{Seat, Standing},
    },
};

impl Device {
    /// For a commit in this device's name that it never made. The first time it repairs. Two copies
    /// that both did so would lock each other out for ever, and one that just stopped would leave
    /// the account to the other, so the second time it revokes them both.
    pub(super) fn after_double(&mut self, seat: &mut Seat) -> Result<(), Error> {
        let repaired = seat.notes.repaired_double_at;
        if repaired.is_some_and(|at| self.now() < at.saturating_add(WEEK)) {
            self.close_gap(seat);
            self.record(seat, EventKind::Cloned);
            seat.end(Standing::Cloned);
            self.revoke_self(None, true)?;
            self.post_revocations()?;
        } else if !std::mem::replace(&mut seat.notes.saw_double, true) {
            self.record(seat, EventKind::Restored);
        }
        Ok(())
    }

    /// For a message in this device's name that it never wrote. It warns, and updates its keys. A
    /// copy must then commit to go on, which leads to [`Self::after_double`].
    pub(super) fn after_foreign_message(&mut self, seat: &mut Seat) {
        let notes = &mut seat.notes;
        if notes.standing == Standing::Member && !std::mem::replace(&mut notes.saw_copy, true) {
            self.record(seat, copied(&self.me.certificate, false));
        }
    }
}

pub(super) fn copied(device: &Certificate, revoked: bool) -> EventKind {
    EventKind::Copied {
        name: device.name().to_owned(),
        device: device.device(),
        revoked,
    }
}
