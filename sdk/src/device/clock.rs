//! The time by which messages disappear.
//!
//! The system's clock can be set to anything, so the device keeps a time of its own. While the
//! device runs, a steady clock moves it on. How long the device was off is first taken from the
//! system's clock, and then checked against the relay's.

use serde::{Deserialize, Serialize};

use super::Environment;

/// Seconds by which two clocks may differ on how long the device was off.
const TOLERANCE: u64 = 60;
/// Seconds by which an offset must change to be stored again. Readings are whole seconds and take time.
const JITTER: u64 = 5;

/// What is stored of the device's own time.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Offsets {
    /// Seconds by which it is ahead of the system's clock.
    system: i64,
    /// Seconds by which it is ahead of the relay's clock, if a relay has told the time.
    relay: Option<i64>,
    /// A time that it has certainly reached.
    reached: u64,
    /// At the last start, the relay said that less time had passed than the system did.
    doubted: bool,
}

pub(super) struct Clock {
    offsets: Offsets,
    /// The device's own time when it was loaded, and the steady clock's.
    loaded: (u64, u64),
    /// Whether a relay has been asked the time since then.
    checked: bool,
}

impl Clock {
    pub(super) fn load(offsets: Offsets, env: &Environment) -> Self {
        let guess = (env.clock)().saturating_add_signed(offsets.system);
        Self {
            offsets,
            loaded: (guess.max(offsets.reached), (env.steady_clock)()),
            checked: false,
        }
    }

    pub(super) fn now(&self, env: &Environment) -> u64 {
        self.loaded.0.saturating_add(self.running(env))
    }

    /// Whether [`Self::check`] could still correct the time.
    pub(super) fn is_guess(&self) -> bool {
        !self.checked && self.offsets.relay.is_some()
    }

    /// What the system's clock will show at a time of this one.
    pub(super) fn on_system_clock(&self, time: u64, env: &Environment) -> u64 {
        let ahead = steadied(Some(self.offsets.system), self.now(env), (env.clock)());
        time.saturating_add_signed(ahead.saturating_neg())
    }

    /// Takes the time that a relay gives, if it gives one.
    pub(super) fn check(&mut self, relay_time: Option<u64>, env: &Environment) {
        let first = !std::mem::replace(&mut self.checked, true);
        let Some(relay_time) = relay_time else { return };
        if let Some(ahead) = self.offsets.relay.filter(|_| first) {
            let by_relay = relay_time.saturating_add_signed(ahead);
            let by_relay = by_relay.saturating_sub(self.running(env));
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
        self.offsets.relay = Some(steadied(self.offsets.relay, self.now(env), relay_time));
    }

    /// What to store now, and whether it differs from `stored` by more than the passing of time.
    pub(super) fn for_store(&mut self, stored: Offsets, env: &Environment) -> (Offsets, bool) {
        if !self.is_guess() {
            let (now, offsets) = (self.now(env), &mut self.offsets);
            offsets.system = steadied(Some(offsets.system), now, (env.clock)());
            offsets.reached = now;
        }
        let reached = self.offsets.reached;
        (self.offsets, self.offsets != Offsets { reached, ..stored })
    }

    fn running(&self, env: &Environment) -> u64 {
        (env.steady_clock)().saturating_sub(self.loaded.1)
    }
}

/// How far `own` is ahead of `other`. That stays `known` if it is about the same.
fn steadied(known: Option<i64>, own: u64, other: u64) -> i64 {
    let ahead = own.checked_signed_diff(other).unwrap_or_default();
    (known.filter(|known| known.abs_diff(ahead) <= JITTER)).unwrap_or(ahead)
}
