//! What the rounds have measured.

use std::time::Duration;

use crate::load::stats::median;

/// The times of each call, in the order in which a round first makes them.
#[derive(Default)]
pub(super) struct Times(pub(super) Vec<(&'static str, Vec<Duration>)>);

impl Times {
    pub(super) fn add(&mut self, call: &'static str, time: Duration) {
        match self.0.iter_mut().find(|it| it.0 == call) {
            Some((_, times)) => times.push(time),
            None => self.0.push((call, vec![time])),
        }
    }

    /// `None` if the interface has no such call.
    pub(super) fn median(&self, call: &str) -> Option<Duration> {
        let (_, times) = self.0.iter().find(|it| it.0 == call)?;
        Some(median(times.clone()))
    }
}
