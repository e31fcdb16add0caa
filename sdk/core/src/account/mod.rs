//! The device's own keys, its registration, its account's keys and revocations, and its key packages.

pub(crate) mod key_packages;
mod keys;
mod registration;
mod revocations;

pub use keys::Authority;
pub(crate) use registration::Account;
pub use registration::parse_name;
