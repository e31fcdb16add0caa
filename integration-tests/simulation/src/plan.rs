//! What a seed fixes before it starts.

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng, rngs::StdRng};

/// A kind of fault. Races and delays are always on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Fault {
    /// A call never reaches the relay.
    LostRequest,
    /// The relay carries a call out, and the answer never arrives.
    LostReply,
    /// A call fails for its caller, and reaches the relay up to two minutes later.
    LateRequest,
    /// A stream from the relay ends with an error before some delivery.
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

    /// Whether a seed has it on.
    pub fn is_on_in(self, seed: u64) -> bool {
        Plan::draw(&mut StdRng::seed_from_u64(seed)).has(self)
    }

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

/// Something that users do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Habit {
    Send,
    SendFile,
    Edit,
    Delete,
    Open,
    Rotate,
    Accept,
    Leave,
    Add,
    Remove,
    Promote,
    Demote,
    Title,
    Link,
    Recover,
    Revoke,
    LosePhone,
    ReplaceKey,
}

impl Habit {
    const USUAL: [(Self, u64); 18] = [
        (Self::Send, 40),
        (Self::SendFile, 3),
        (Self::Edit, 5),
        (Self::Delete, 3),
        (Self::Open, 2),
        (Self::Rotate, 5),
        (Self::Accept, 2),
        (Self::Leave, 2),
        (Self::Add, 10),
        (Self::Remove, 5),
        (Self::Promote, 5),
        (Self::Demote, 2),
        (Self::Title, 3),
        (Self::Link, 2),
        (Self::Recover, 1),
        (Self::Revoke, 1),
        (Self::LosePhone, 1),
        (Self::ReplaceKey, 1),
    ];
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) faults: BTreeSet<Fault>,
    /// The chance that a fault of the network strikes one call.
    pub(crate) loss: f64,
    /// The longest usual delay of the network, in milliseconds.
    pub(crate) latency: u64,
    pub(crate) accounts: usize,
    /// How many further devices users link or recover on the way, at most.
    pub(crate) further_devices: usize,
    /// How often users do each thing, in relation to the others.
    pub(crate) habits: Vec<(Habit, u64)>,
    /// The chance that a device which is off comes back after a step.
    pub(crate) wakefulness: f64,
    pub(crate) groups: usize,
    pub(crate) children: u32,
    pub(crate) key_packages: usize,
    pub(crate) steps: u32,
}

impl Plan {
    pub(crate) fn draw(rng: &mut StdRng) -> Self {
        let faults = Fault::ALL.into_iter();
        let faults = faults.filter(|it| rng.random_bool(it.share())).collect();
        let further_devices = rng.random_range(0..=2);
        // A seed that does much of a few things gets further than one that does a little of all.
        let stress = |(habit, usual)| match habit {
            Habit::Send => (habit, usual),
            _ => (habit, usual * [0, 1, 1, 1, 4][rng.random_range(0..5)]),
        };
        let habits = Vec::from(Habit::USUAL.map(stress));
        Self {
            faults,
            loss: rng.random_range(0.01..0.08),
            latency: [3, 30, 300][rng.random_range(0..3)],
            accounts: rng.random_range(3..=6 - further_devices),
            further_devices,
            habits,
            wakefulness: [0.06, 0.15, 0.3][rng.random_range(0..3)],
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
