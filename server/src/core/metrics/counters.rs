//! A family of counters with one label.

use prometheus_client::metrics::{counter::Counter, family::Family};

/// One counter for each value of a label. All exist from the start, so that a rate sees the
/// first step of each.
pub(crate) struct Counters {
    label: &'static str,
    pub(super) family: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Counters {
    pub(super) fn new(label: &'static str, values: &[&'static str]) -> Self {
        let family = Family::default();
        let counters = Self { label, family };
        for value in values {
            counters.of(value);
        }
        counters
    }

    pub(crate) fn of(&self, value: &'static str) -> Counter {
        self.family.get_or_create_owned(&[(self.label, value)])
    }
}
