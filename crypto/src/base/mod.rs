//! The lowest layer: errors, secrets, parameters and limits. It does no cryptography.

pub(crate) mod error;
pub(crate) mod level;
pub(crate) mod limits;
pub(crate) mod sealed;
pub(crate) mod secret;
pub(crate) mod signatures;
pub(crate) mod suite_names;
pub(crate) mod threads;
pub(crate) mod wipe;

pub(crate) use error::Error;
pub(crate) use level::Level;
pub(crate) use secret::{Secret, SecretBytes};
