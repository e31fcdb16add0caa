//! The device's own keys, its registration, its account's revocations and its key packages.

pub(crate) mod key_packages;
mod registration;

pub(crate) use registration::Account;
pub use registration::parse_name;
