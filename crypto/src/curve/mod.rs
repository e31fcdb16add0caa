//! Key agreement and signatures on Curve25519, with the arithmetic of the current back end.

pub(crate) mod ed25519;
pub(crate) mod x25519;
