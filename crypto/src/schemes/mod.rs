//! The public-key schemes, with typed keys. `lib.rs` exports each under its own name.

pub mod combiner;
pub mod dh;
pub(crate) mod dual_signatures;
pub(crate) mod encapsulation;
pub mod hybrid;
pub mod mkem;
#[cfg(feature = "ml-kem-plus")]
pub mod ml_kem_plus;
pub mod mmpke;
pub mod xwing;
