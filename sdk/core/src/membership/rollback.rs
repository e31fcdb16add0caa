//! Where a group stands after the relay was restored from a backup.
//!
//! ```text
//! Intact ── a member's stranded notice ──> Heard
//! Intact, Heard ── the relay rejects the cursor ──> Unreported
//! Unreported ── the own notice is answered ──> Reported ── the relay may have lost it ──> Unreported
//! ```

use crate::records::membership::{Rivalry, Rollback};

impl Rollback {
    /// Whether this device can no longer read the log.
    pub(crate) fn is_stranded(self) -> bool {
        matches!(self, Self::Unreported | Self::Reported)
    }

    /// Whether any member can no longer read it, so that the group needs a successor.
    pub(crate) fn needs_successor(self) -> bool {
        self != Self::Intact
    }

    /// Another member says that it is stranded. Returns whether that is news.
    pub(crate) fn hear(&mut self) -> bool {
        self.step(&[Self::Intact], Self::Heard)
    }

    /// The relay's log does not continue what this device has read. Returns whether that is news.
    pub(crate) fn strand(&mut self) -> bool {
        self.step(&[Self::Intact, Self::Heard], Self::Unreported)
    }

    pub(crate) fn report(&mut self) {
        self.step(&[Self::Unreported], Self::Reported);
    }

    /// Another restore may have lost the report. Returns whether there was one.
    pub(crate) fn doubt_report(&mut self) -> bool {
        self.step(&[Self::Reported], Self::Unreported)
    }

    fn step(&mut self, from: &[Self], to: Self) -> bool {
        let applies = from.contains(self);
        if applies {
            *self = to;
        }
        applies
    }
}

impl Rivalry {
    pub(crate) fn is_announced(self) -> bool {
        matches!(self, Self::Announced | Self::OutrankedAndAnnounced)
    }

    pub(crate) fn is_outranked(self) -> bool {
        matches!(self, Self::Outranked | Self::OutrankedAndAnnounced)
    }

    /// A member says that it has moved on. Returns whether this is the first sign of a rival.
    pub(crate) fn announce(&mut self) -> bool {
        let next = if self.is_outranked() {
            Self::OutrankedAndAnnounced
        } else {
            Self::Announced
        };
        std::mem::replace(self, next) == Self::Unrivalled
    }

    /// The device has joined the rival as a separate conversation. Returns whether that is news.
    pub(crate) fn outrank(&mut self) -> bool {
        let next = if self.is_announced() {
            Self::OutrankedAndAnnounced
        } else {
            Self::Outranked
        };
        std::mem::replace(self, next) != next
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stranded_device_stays_stranded_and_reports_again_when_in_doubt() {
        let mut state = Rollback::Intact;
        state.report();
        assert!(!state.doubt_report() && !state.needs_successor());
        assert!(state.hear() && !state.hear() && state.needs_successor() && !state.is_stranded());
        assert!(state.strand());
        state.report();
        assert!(!state.strand() && !state.hear() && state == Rollback::Reported);
        assert!(state.doubt_report() && state == Rollback::Unreported);
    }

    #[test]
    fn a_rival_is_announced_to_the_user_only_if_nothing_has_told_of_it() {
        let [mut heard, mut joined] = [Rivalry::Unrivalled; 2];
        assert!(heard.announce() && !heard.announce() && heard.outrank());
        assert!(joined.outrank() && !joined.outrank() && !joined.announce());
        assert_eq!(heard, joined);
    }
}
