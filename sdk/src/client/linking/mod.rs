//! Linking a new device to an account.

#[cfg_attr(feature = "swoosh", path = "swoosh.rs")]
#[cfg_attr(not(feature = "swoosh"), path = "plain.rs")]
mod extension;
mod joining;
mod offering;
mod pairing;
#[cfg(feature = "testing")]
mod testing;
mod tunnel;

pub use pairing::{LinkOffer, Pairing};
