//! Holding the relay to one log of keys. `heads` follows it and compares it with what members have
//! been shown, and `lookups` checks the keys of contacts against it.

mod heads;
pub(crate) mod lookups;
mod patience;

pub(crate) use heads::{Finding, KeyLog, UNSIGNED};
