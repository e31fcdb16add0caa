//! The names of the workloads, and the families that they belong to.

use std::fmt;

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(super) enum Workload {
    /// The bytes of one update, in a fresh tree and in a full one
    Bytes,
    /// Messages at a steady rate, with their latency
    Chat,
    /// Every member updates once, starting from a fresh tree
    Updates,
    /// Members are removed and others added, one by one
    Churn,
    /// One member adds everybody, and everybody joins
    Join,
    /// A member catches up on the updates that it missed
    Absence,
    /// The time and memory of adding, joining and updating
    Growth,
    /// What a member downloads in a silent week and in an active one, beside MLS
    Week,
    /// The relay's memory with many devices connected
    Devices,
    /// Messages that the relay acknowledges in a second, against the calls that bare tonic answers
    Senders,
    /// Messages that the relay delivers in a second, against a bare tonic stream
    FanOut,
    /// Messages that one group takes through three relays on PostgreSQL, against one relay
    Cluster,
    /// The disk space that a short message takes at the relay
    Stored,
    /// The disk space that a short message takes in a home
    Disk,
    /// The time to open a home, as its history grows
    Open,
    /// The time of a search among many messages, against a page of history
    Search,
    /// Round trips for a burst of messages, and for a send to another group behind it
    Outbox,
    /// Sends a second through one sheafd, against another build's
    Throughput,
    /// Round trips from connecting until online
    Connect,
    /// The speed of a file's upload and download, far from the relay
    Transfer,
    /// The time to queue a message offline, as the outbox grows
    Offline,
    /// What a send, catching up, a file and linking cost through sheafd, against another build's
    Costs,
    /// The time of each call of the API through each interface, on a small home and a large one
    Calls,
}

/// What a workload measures.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    /// A group's operations, at each size in `--members`.
    Groups,
    /// The relay's capacity.
    Relay,
    /// One device with its home on disk.
    Device,
}

impl Workload {
    pub(super) fn family(self) -> Family {
        match self {
            _ if self < Self::Devices => Family::Groups,
            _ if self < Self::Disk => Family::Relay,
            _ => Family::Device,
        }
    }

    /// Whether it needs the machine to itself. Such a workload runs only when it is named, and by
    /// default its relay is a process of its own.
    pub(super) fn takes_the_machine(self) -> bool {
        self >= Self::Growth
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Bytes => "One update",
            Self::Chat => "Steady chat, per message",
            Self::Updates => "Everybody updates, per update",
            Self::Churn => "Churn, per member replaced",
            Self::Join => "Mass join",
            Self::Absence => "Catching up after an absence",
            Self::Growth => "Time and memory",
            Self::Week => "A week, for one member",
            Self::Devices => "Connected devices",
            Self::Senders => "Acknowledged messages",
            Self::FanOut => "Fan-out, in deliveries",
            Self::Cluster => "One busy group on PostgreSQL",
            Self::Stored => "The relay's disk space, per message",
            Self::Disk => "Disk space, per message",
            Self::Open => "Opening a home",
            Self::Search => "Searching",
            Self::Outbox => "A burst of messages",
            Self::Throughput => "Sends through one daemon",
            Self::Connect => "Connecting until online",
            Self::Transfer => "Moving a file",
            Self::Offline => "Queueing offline, per message",
            Self::Costs => "Costs through one daemon",
            Self::Calls => "The calls of the API",
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&word(self))
    }
}

/// The word that selects a choice on the command line.
pub(super) fn word(choice: &impl ValueEnum) -> String {
    let value = choice.to_possible_value();
    value.map_or_else(String::new, |it| it.get_name().to_owned())
}
