//! The states and reasons that both errors and results name.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a device can do in a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// Everything.
    Active,
    /// Everything, but its user has yet to accept the invitation. Sending accepts it.
    Request,
    /// Queue requests, until its repair is in the log, or until it is back after a long absence.
    Repairing,
    /// Queue requests, until an admin's device has founded a successor.
    RolledBack,
    /// Read its history; it has left.
    Left,
    /// Read its history; it was removed.
    Removed,
    /// Read its history; a copy of the device was active in the group, so it has revoked itself.
    Cloned,
    /// Nothing; the invitation was declined, and the group is not listed.
    Declined,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Active => "active",
            Self::Request => "request",
            Self::Repairing => "repairing",
            Self::RolledBack => "rolled back",
            Self::Left => "left",
            Self::Removed => "removed",
            Self::Cloned => "cloned",
            Self::Declined => "declined",
        })
    }
}

/// Why somebody was not added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message is its documentation")]
pub enum SkipReason {
    #[error("there is no account of this name")]
    UnknownAccount,
    #[error("all its devices are in the group already")]
    AlreadyMember,
    #[error("it has no usable key package, or is in too many groups")]
    NoKeyPackage,
    #[error("its account key is not the one that this device trusts")]
    KeyChanged,
    #[error("upgrade needed: its devices run an older release than the group's rules need")]
    UpgradeNeeded,
}

/// Why a member blocks sending.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message is its documentation")]
pub enum Distrust {
    #[error("this name, or one that looks like it, was first seen with another account key")]
    KeyChanged,
    #[error("its name has characters that could deceive")]
    DeceptiveName,
    #[error(
        "it was removed before the relay was rolled back, or may have been added by one who was"
    )]
    WasRemoved,
    #[error("it is a third account in a direct conversation")]
    Outsider,
    #[error("the trust in its account key has been withdrawn")]
    Withdrawn,
    #[error(
        "its account key has been replaced without a device that was known here, or twice over"
    )]
    Replaced,
    #[error("the relay's log of keys does not list this account key under its name")]
    NotLogged,
}
