//! How many of a suite's keys and signatures fit within the protocol's limits on bytes.

use crate::{limits, realm::Realm};

/// The counts that a realm's suite allows. A commit that exceeds `group_devices` is invalid. The
/// other counts are not checked in validation, but relays and committers stay within them.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Capacity {
    /// Devices in a group.
    pub group_devices: u32,
    /// Devices of an account that are not revoked.
    pub account_devices: usize,
    /// Revocations of an account. Beyond this many, it can revoke only devices that are registered.
    pub account_revocations: usize,
    /// Devices that one commit adds.
    pub adds: usize,
    /// Revocations and leave notices that one commit carries out.
    pub requests: usize,
    /// Knocks that stand in a group, and so admissions in a commit. Each takes the room of two adds.
    pub knocks: usize,
}

const FULL: Capacity = Capacity {
    group_devices: limits::GROUP_DEVICES,
    account_devices: 256,
    account_revocations: 4_096,
    adds: limits::OPERATIONS / 2,
    requests: limits::OPERATIONS,
    knocks: 256,
};

impl Realm {
    /// The counts that the suite allows.
    pub fn capacity(&self) -> Capacity {
        match self.suite().name() {
            // A certificate or a revocation has 7 KB, and a key package or a leaf 11 KB.
            "mm1024" => Capacity {
                group_devices: 4_096,
                account_devices: 32,
                account_revocations: 96,
                adds: 128,
                requests: 64,
                knocks: 64,
            },
            // Each recipient gets a whole ciphertext, and a whole welcome.
            "xwing" => Capacity {
                group_devices: 16_384,
                account_devices: 128,
                adds: 128,
                knocks: 64,
                ..FULL
            },
            _ => FULL,
        }
    }
}
