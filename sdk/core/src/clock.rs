//! The time by which messages disappear.
//!
//! The system's clock can be set to anything, so the device keeps a time of its own. While the
//! device runs, a steady clock moves it on. How long the device was off is first taken from the
//! system's clock, and then checked against the relay's.

use crate::records::account::Offsets;

/// Seconds by which two clocks may differ on how long the device was off.
const TOLERANCE: u64 = 60;
/// Seconds by which an offset must change to be stored again. Readings are whole seconds and take time.
const JITTER: u64 = 5;

pub(crate) const HOUR: u64 = 60 * 60;
pub(crate) const DAY: u64 = 24 * HOUR;
pub(crate) const WEEK: u64 = 7 * DAY;

/// What the host's two clocks show at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    /// Seconds since 1970.
    pub(crate) system: u64,
    /// Seconds since any moment, by a clock that nobody can set.
    pub(crate) steady: u64,
}

pub(crate) struct Clock {
    offsets: Offsets,
    stored: Offsets,
    /// The device's own time when it was loaded, and the steady clock's.
    loaded: (u64, u64),
    /// Whether a relay has been asked the time since then.
    checked: bool,
}

impl Clock {
    pub(crate) fn load(offsets: Offsets, at: Reading) -> Self {
        let guess = at.system.saturating_add_signed(offsets.system);
        Self {
            offsets,
            stored: offsets,
            loaded: (guess.max(offsets.reached), at.steady),
            checked: false,
        }
    }

    pub(crate) fn now(&self, at: Reading) -> u64 {
        self.loaded.0.saturating_add(self.running(at))
    }

    /// A time that has been reached even if this one is a guess.
    pub(crate) fn certain(&self, at: Reading) -> u64 {
        match self.is_guess() {
            true => self.offsets.reached.saturating_add(self.running(at)),
            false => self.now(at),
        }
    }

    /// Whether [`Self::check`] could still correct the time.
    pub(crate) fn is_guess(&self) -> bool {
        !self.checked && self.offsets.relay.is_some()
    }

    /// What the system's clock will show at a time of this one.
    pub(crate) fn on_system_clock(&self, time: u64, at: Reading) -> u64 {
        let ahead = steadied(Some(self.offsets.system), self.now(at), at.system);
        time.saturating_add_signed(ahead.saturating_neg())
    }

    /// Takes the time that a relay gives, if it gives one.
    pub(crate) fn check(&mut self, relay_time: Option<u64>, at: Reading) {
        let first = !std::mem::replace(&mut self.checked, true);
        let Some(relay_time) = relay_time else { return };
        if let Some(ahead) = self.offsets.relay.filter(|_| first) {
            let by_relay = relay_time.saturating_add_signed(ahead);
            let by_relay = by_relay.saturating_sub(self.running(at));
            let by_relay = by_relay.max(self.offsets.reached);
            let wrong = by_relay.abs_diff(self.loaded.0) > TOLERANCE;
            let slower = wrong && by_relay < self.loaded.0;
            // A clock is set wrongly once. A relay that is slower at every start could otherwise
            // keep messages on a device that runs only briefly.
            if wrong && !(slower && self.offsets.doubted) {
                self.loaded.0 = by_relay;
            }
            self.offsets.doubted = slower;
        }
        self.offsets.relay = Some(steadied(self.offsets.relay, self.now(at), relay_time));
    }

    /// What to store now, if anything. The mere passing of time is stored only `anyway`, when
    /// something else is written too.
    pub(crate) fn for_store(&mut self, anyway: bool, at: Reading) -> Option<Offsets> {
        if !self.is_guess() {
            let (now, offsets) = (self.now(at), &mut self.offsets);
            offsets.system = steadied(Some(offsets.system), now, at.system);
            offsets.reached = now;
        }
        let reached = self.offsets.reached;
        let adjusted = self.offsets
            != Offsets {
                reached,
                ..self.stored
            };
        (adjusted || anyway && self.offsets != self.stored).then(|| {
            self.stored = self.offsets;
            self.offsets
        })
    }

    fn running(&self, at: Reading) -> u64 {
        at.steady.saturating_sub(self.loaded.1)
    }
}

/// How far `own` is ahead of `other`. That stays `known` if it is about the same.
fn steadied(known: Option<i64>, own: u64, other: u64) -> i64 {
    let ahead = own.checked_signed_diff(other).unwrap_or_default();
    (known.filter(|known| known.abs_diff(ahead) <= JITTER)).unwrap_or(ahead)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(system: u64, steady: u64) -> Reading {
        Reading { system, steady }
    }

    #[test]
    fn neither_a_running_nor_a_closed_device_follows_a_clock_that_is_set_ahead() {
        let mut clock = Clock::load(Offsets::default(), at(1_000, 0));
        clock.check(Some(1_000), at(1_000, 0));
        assert_eq!(clock.now(at(1_010 + DAY, 10)), 1_010);
        let stored = clock.for_store(false, at(1_010, 10)).unwrap();
        assert!(clock.for_store(false, at(1_020, 20)).is_none());

        let mut clock = Clock::load(stored, at(2_000 + DAY, 0));
        assert!(clock.is_guess());
        clock.check(Some(2_000), at(2_000 + DAY, 0));
        assert_eq!(clock.now(at(2_000 + DAY, 0)), 2_000);
    }
}
