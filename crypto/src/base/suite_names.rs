//! The names of the suites. They are in this layer because an error lists them.

pub(crate) const MM768: &str = "mm768";
pub(crate) const MM1024: &str = "mm1024";
pub(crate) const XWING: &str = "xwing";

/// The names that [`Suite::new`](crate::suite::Suite::new) knows.
pub const NAMES: &[&str] = &[MM768, MM1024, XWING];
