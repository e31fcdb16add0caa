//! Counts of what really happened.

use std::{collections::BTreeMap, fmt, ops::AddAssign};

use crate::Fault;

/// How often each fault struck and each outcome came about, in one seed or in many.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// A fault counts when it takes effect, not when it is planned.
    pub faults: BTreeMap<Fault, u64>,
    /// Log entries, events and the oracle's findings, by name.
    pub outcomes: BTreeMap<String, u64>,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        for (fault, count) in other.faults {
            *self.faults.entry(fault).or_default() += count;
        }
        for (outcome, count) in other.outcomes {
            *self.outcomes.entry(outcome).or_default() += count;
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for fault in Fault::ALL {
            let count = self.faults.get(&fault).unwrap_or(&0);
            writeln!(f, "{count:>10}  fault: {fault:?}")?;
        }
        for (outcome, count) in &self.outcomes {
            writeln!(f, "{count:>10}  {outcome}")?;
        }
        Ok(())
    }
}
