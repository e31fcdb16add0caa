//! What the tests of other crates need. No promise of compatibility covers it.

mod config;
pub(crate) mod in_process;
#[cfg(feature = "cluster")]
pub(crate) mod pooler;
#[cfg(feature = "cluster")]
pub(crate) mod postgres;
