//! Everything that a device stores, and what it hands to a device that it links.
//!
//! A record is CBOR in which each field and each variant has the number given here. Names are not
//! stored, so they may change, but a number keeps its meaning for good.
//!
//! - A new field takes a new number and is an `Option`, so that older rows still decode.
//! - Any other change raises the version that each row begins with (`store/record.rs`), and needs a
//!   migration.
//!
//! The parts of a device keep these records in memory, and have their methods. The types that apps
//! see are converted from and to them in [`event`].

pub(crate) mod account;
pub(crate) mod archive;
pub(crate) mod conversation;
pub(crate) mod event;
pub(crate) mod group;
pub(crate) mod handover;
pub(crate) mod history;
pub(crate) mod key_log;
pub(crate) mod membership;
pub(crate) mod outbox;
pub(crate) mod people;
pub(crate) mod recovery;
pub(crate) mod v1;
pub(crate) mod wire;
