//! The faults and clocks that these tests use.

pub(crate) mod clock;
pub(crate) mod distance;
pub(crate) mod proxy;
pub(crate) mod store;
