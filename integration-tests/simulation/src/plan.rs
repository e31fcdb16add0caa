//! What a seed fixes before it starts.

use std::collections::BTreeSet;

use rand::{RngExt, rngs::StdRng};

/// A kind of fault. Races and delays are always on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// A call never reaches the relay.
    LostRequest,
    /// The relay carries a call out, and the answer never arrives.
    LostReply,
    /// A call fails for its caller, and reaches the relay up to two minutes later.
    LateRequest,
    /// A `Follow` stream ends with an error before some delivery.
    BrokenStream,
    /// A device dies at a write, which lands or does not.
    DeviceCrash,
    /// The relay dies at a write, which lands or does not.
    RelayCrash,
    /// A device's writes fail for a while. The first of them may land.
    DeviceDiskFull,
    /// The same for the relay.
    RelayDiskFull,
    /// A device starts again from an older copy of its store.
    DeviceRestore,
    /// The relay starts again from an older copy of its store.
    RelayRestore,
    /// Days or months go by while some devices are off.
    Absence,
    /// An absence ends with a retention pass that deletes something.
    Expiry,
    /// A device's clock is wrong by seconds, hours or days.
    ClockSkew,
}

impl Fault {
    /// Every kind.
    pub const ALL: [Self; 13] = [
        Self::LostRequest,
        Self::LostReply,
        Self::LateRequest,
        Self::BrokenStream,
        Self::DeviceCrash,
        Self::RelayCrash,
        Self::DeviceDiskFull,
        Self::RelayDiskFull,
        Self::DeviceRestore,
        Self::RelayRestore,
        Self::Absence,
        Self::Expiry,
        Self::ClockSkew,
    ];

    /// The share of seeds that have it on. Those that excuse a gap are rarer, so that over half of
    /// all seeds must show none.
    fn share(self) -> f64 {
        match self {
            Self::DeviceRestore | Self::RelayRestore | Self::Expiry => 0.2,
            Self::Absence | Self::ClockSkew => 0.3,
            _ => 0.5,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) faults: BTreeSet<Fault>,
    /// The chance that a fault of the network strikes one call.
    pub(crate) loss: f64,
    /// The longest usual delay of the network, in milliseconds.
    pub(crate) latency: u64,
    pub(crate) accounts: usize,
    /// Whether one account gets a second device on the way.
    pub(crate) second_device: bool,
    pub(crate) groups: usize,
    pub(crate) children: u32,
    pub(crate) key_packages: usize,
    pub(crate) steps: u32,
}

impl Plan {
    pub(crate) fn draw(rng: &mut StdRng) -> Self {
        let faults = Fault::ALL.into_iter();
        let faults = faults.filter(|it| rng.random_bool(it.share())).collect();
        let second_device = rng.random_bool(0.5);
        Self {
            faults,
            loss: rng.random_range(0.01..0.08),
            latency: [3, 30, 300][rng.random_range(0..3)],
            accounts: rng.random_range(3..=6) - usize::from(second_device),
            second_device,
            groups: rng.random_range(1..=2),
            children: rng.random_range(2..=4),
            key_packages: rng.random_range(1..=2),
            steps: rng.random_range(30..=80),
        }
    }

    pub(crate) fn has(&self, fault: Fault) -> bool {
        self.faults.contains(&fault)
    }
}
