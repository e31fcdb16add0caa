//! Means, medians and percentiles of measurements.

use std::time::Duration;

use super::report::Figure;

pub(super) fn mean<T>(items: &[T], value: impl Fn(&T) -> f64) -> f64 {
    items.iter().map(value).sum::<f64>() / items.len().max(1) as f64
}

/// The median and the 99th percentile, as figures with these two names.
pub(super) fn percentiles(names: [&'static str; 2], mut times: Vec<Duration>) -> [Figure; 2] {
    [(names[0], 50), (names[1], 99)]
        .map(|(name, percent)| Figure::time(name, percentile(&mut times, percent)))
}

pub(super) fn median(mut times: Vec<Duration>) -> Duration {
    percentile(&mut times, 50)
}

/// Takes the nearest rank, so the result is always one of the measured times.
fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort_unstable();
    let index = (times.len() * percent).div_ceil(100).saturating_sub(1);
    times.get(index).copied().unwrap_or_default()
}
