//! The command line.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use clap::{
    CommandFactory, Parser, ValueEnum,
    builder::{PathBufValueParser, PossibleValuesParser, RangedU64ValueParser, TypedValueParser},
    error::ErrorKind,
};
use sheaf_proto::{Invite, limits, path::expand_home};

use super::{
    program::{Program, parse_program},
    workload::{Family, Workload},
};

/// Past this many members, stores are in memory and the relay is a process, unless told otherwise.
const LARGE: usize = 100;
/// How many devices send in the relay's workloads, unless `--senders` says otherwise.
pub(super) const CAPACITY_SENDERS: usize = 64;
/// How many requests the SDK lets wait in one group's outbox.
const OUTBOX_LIMIT: usize = 10_000;

/// Runs real SDK clients against a real relay, and measures their bytes, time and disk space.
#[derive(Parser)]
#[command(name = "sheaf-load", version, allow_negative_numbers = true)]
pub(super) struct Args {
    /// What to run [default: from bytes to absence]
    #[arg(value_name = "WORKLOAD")]
    pub(super) workloads: Vec<Workload>,
    /// The sizes of group to run each workload at
    #[arg(
        long,
        value_name = "N,...",
        value_delimiter = ',',
        default_value = "2,10,100"
    )]
    #[arg(value_parser = within(2, limits::GROUP_DEVICES as usize))]
    pub(super) members: Vec<usize>,
    /// How many members stay connected, are metered and do the full checks
    #[arg(long, value_name = "N", default_value_t = 16)]
    #[arg(value_parser = within(2, limits::GROUP_DEVICES as usize))]
    pub(super) sample: usize,
    /// Use the relay of this invite. The run's accounts and groups stay there
    #[arg(long, conflicts_with = "relay")]
    pub(super) invite: Option<String>,
    /// The suite of the run's own relay
    #[arg(
        long,
        value_name = "NAME",
        default_value = "mm768",
        conflicts_with = "invite"
    )]
    #[arg(value_parser = PossibleValuesParser::new(sheaf_crypto::suite::NAMES))]
    pub(super) suite: String,
    /// Where to run a relay [default: in-process up to 100 members, else process]
    #[arg(long, value_name = "WHERE")]
    relay: Option<Place>,
    /// Where members keep their state [default: disk up to 100 members, else memory]
    #[arg(long, value_name = "WHERE")]
    stores: Option<Stores>,
    /// The folder for the tables, the JSON and the plots
    #[arg(long, value_name = "DIR", default_value = "target/load")]
    #[arg(value_parser = PathBufValueParser::new().try_map(expand_home))]
    pub(super) out: PathBuf,
    /// Fail after this long without progress
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = within(1, 86_400))]
    pub(super) timeout: usize,

    /// bytes: leave out the full tree, for which up to 62 more members must join
    #[arg(long)]
    pub(super) fresh_only: bool,
    /// How many messages are sent [default: 200 in chat, 2000 a round in fan-out, 100000 in stored, 10000 in disk, 100000 in search, 1000 a round in throughput, 3000 in costs, 100000 in calls]
    #[arg(long, value_name = "N", value_parser = within(1, 1_000_000))]
    pub(super) messages: Option<usize>,
    /// chat: messages a second, from all senders together
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = within(1, 100_000))]
    pub(super) rate: usize,
    /// chat, senders, fan-out, cluster, stored: how many members send [default: 8 in chat, else 64]
    #[arg(long, value_name = "N", value_parser = within(1, 1_024))]
    pub(super) senders: Option<usize>,
    /// Bytes of each text. The workloads from stored to offline always send 40
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = within(8, limits::TEXT_BYTES))]
    pub(super) text_bytes: usize,
    /// churn: how many members are replaced
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = within(1, 10_000))]
    pub(super) rounds: usize,
    /// absence: how many updates the member misses
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = within(1, 1_000_000))]
    pub(super) missed: usize,
    /// devices: how many are connected
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = within(2, 99_999))]
    pub(super) devices: usize,
    /// devices: the target for the relay's memory
    #[arg(long, value_name = "MIB", default_value_t = 1_024, value_parser = within(1, 1 << 20))]
    pub(super) memory_mib: usize,
    /// senders, cluster: for how long they send. throughput: for how long a round may last
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = within(1, 60))]
    pub(super) seconds: usize,
    /// fan-out: how many members follow the group
    #[arg(long, value_name = "N", default_value_t = 1_000)]
    #[arg(value_parser = within(1, limits::GROUP_DEVICES as usize))]
    pub(super) followers: usize,
    /// open: how many messages each home has
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    #[arg(default_value = "3000,30000,300000", value_parser = within(1, 10_000_000))]
    pub(super) history: Vec<usize>,
    /// outbox: how many messages are sent at once
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = within(1, OUTBOX_LIMIT))]
    pub(super) burst: usize,
    /// offline: how many messages are queued
    #[arg(long, value_name = "N", default_value_t = OUTBOX_LIMIT)]
    #[arg(value_parser = within(2, OUTBOX_LIMIT))]
    pub(super) queued: usize,
    /// How many conversations the home has [default: 300 in costs, 1000 in calls]
    #[arg(long, value_name = "N", value_parser = within(1, 5_000))]
    pub(super) conversations: Option<usize>,
    /// calls: how many members the large home's main group has
    #[arg(long, value_name = "N", default_value_t = 1_000)]
    #[arg(value_parser = within(2, limits::GROUP_DEVICES as usize - 2))]
    pub(super) large_group: usize,
    /// calls: a client to time beside Rust and the command line, as `make bench-calls` gives them
    #[arg(long = "client", value_name = "LANGUAGE=PROGRAM", value_parser = parse_program)]
    pub(super) clients: Vec<Program>,
    /// transfer, costs: the size of the file
    #[arg(long, value_name = "MIB", default_value_t = 20, value_parser = within(1, 1_024))]
    pub(super) file_mib: usize,
    /// outbox, connect, transfer: the time of a round trip to the relay
    #[arg(long, value_name = "MS", default_value_t = 150, value_parser = within(1, 2_000))]
    round_trip_ms: usize,
    /// outbox, throughput, connect, transfer, costs, calls: how often each measurement is made
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = within(1, 100))]
    pub(super) trials: usize,
    /// The folder with the sheafd to measure [default: the folder of this program]
    #[arg(long, value_name = "DIR")]
    #[arg(value_parser = PathBufValueParser::new().try_map(expand_home))]
    programs: Option<PathBuf>,
    /// throughput, costs: a folder with another build's sheafd and sheaf-relay, to compare with
    #[arg(long, value_name = "DIR")]
    #[arg(value_parser = PathBufValueParser::new().try_map(expand_home))]
    pub(super) baseline: Option<PathBuf>,

    /// Serve as the relay of the run that started this process, with its data in this folder.
    #[arg(long, hide = true)]
    pub(super) serve_relay: Option<PathBuf>,
    /// Serve as the bare server of the run that started this process.
    #[arg(long, hide = true)]
    pub(super) serve_bare: bool,
    /// Serve as a relay in the cluster of the run that started this process.
    #[arg(long, hide = true)]
    pub(super) serve_cluster: bool,
}

/// Where a run's own relay is.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Place {
    InProcess,
    Process,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Stores {
    Disk,
    Memory,
}

impl Args {
    /// Exits with status 2 if the arguments are wrong.
    pub(super) fn read() -> Self {
        let mut args = Self::parse();
        // This is not a value parser, since clap's error would repeat the invite's secret token.
        if let Some(Err(why)) = args.invite.as_deref().map(str::parse::<Invite>) {
            let problem = format!("invalid value for '--invite': {why}");
            Self::command()
                .error(ErrorKind::InvalidValue, problem)
                .exit();
        }
        if args.invite.is_some() && args.starts_own_relays() {
            let problem = "'--invite' cannot be used with week, or the workloads from cluster to calls, \
                           which need a relay on this machine";
            Self::command()
                .error(ErrorKind::ArgumentConflict, problem)
                .exit();
        }
        if args.workloads.is_empty() {
            let all = Workload::value_variants().iter().copied();
            args.workloads = all.filter(|it| !it.takes_the_machine()).collect();
        }
        args.workloads.sort_unstable();
        args.workloads.dedup();
        args.members.sort_unstable();
        args.members.dedup();
        args.history.sort_unstable();
        args.history.dedup();
        args
    }

    fn largest(&self) -> usize {
        self.members.iter().copied().max().unwrap_or(0)
    }

    /// Where the run starts its relay, or `None` if it uses the one at `--invite`.
    pub(super) fn relay(&self) -> Option<Place> {
        if self.workloads == [Workload::Week] {
            return Some(Place::InProcess);
        }
        let default = self.by_size(Place::InProcess, Place::Process);
        self.invite.is_none().then(|| self.relay.unwrap_or(default))
    }

    /// Where members keep their state. The workloads that measure a device always use the disk.
    pub(super) fn stores(&self) -> Stores {
        if self.families().all(|it| it == Family::Device) {
            return Stores::Disk;
        } else if self.workloads == [Workload::Week] {
            return Stores::Memory;
        }
        self.stores
            .unwrap_or(self.by_size(Stores::Disk, Stores::Memory))
    }

    pub(super) fn round_trip(&self) -> Duration {
        Duration::from_millis(self.round_trip_ms as u64)
    }

    /// The path of the `sheafd` to measure.
    pub(super) fn daemon(&self) -> Result<PathBuf> {
        if let Some(folder) = &self.programs {
            return Ok(folder.join("sheafd"));
        }
        let this = std::env::current_exe().context("cannot find this program's folder")?;
        Ok(this.with_file_name("sheafd"))
    }

    /// The numbers of members that a workload runs with, one after the other.
    pub(super) fn sizes(&self, workload: Workload) -> Vec<usize> {
        match workload {
            Workload::Devices => vec![self.devices],
            Workload::Senders | Workload::Cluster | Workload::Stored => {
                vec![self.senders.unwrap_or(CAPACITY_SENDERS)]
            }
            Workload::FanOut => vec![self.followers],
            _ if workload.family() == Family::Device => vec![2],
            _ => self.members.clone(),
        }
    }

    /// How many uses of an invite the run takes, or `None` if it cannot run with `--invite`.
    pub(super) fn accounts(&self) -> Option<usize> {
        let each = self.workloads.iter().map(|&it| self.accounts_of(it));
        (!self.starts_own_relays()).then(|| each.sum())
    }

    /// About how many connections a workload has open at a time.
    pub(super) fn connections(&self, workload: Workload) -> usize {
        match workload {
            Workload::Devices | Workload::Senders | Workload::Cluster | Workload::Stored => {
                self.accounts_of(workload)
            }
            Workload::FanOut => 2 * self.followers,
            _ => self.sample.min(self.largest()),
        }
    }

    fn accounts_of(&self, workload: Workload) -> usize {
        let accounts = |size| match workload {
            Workload::Churn => size + self.rounds,
            Workload::Senders | Workload::Cluster | Workload::Stored => 2 * size,
            _ => size,
        };
        self.sizes(workload).into_iter().map(accounts).sum()
    }

    fn starts_own_relays(&self) -> bool {
        self.workloads
            .iter()
            .any(|&it| it == Workload::Week || it >= Workload::Cluster)
    }

    fn families(&self) -> impl Iterator<Item = Family> {
        self.workloads.iter().map(|it| it.family())
    }

    fn by_size<T>(&self, small: T, large: T) -> T {
        let heavy = self.workloads.iter().any(|it| it.takes_the_machine());
        if heavy || self.largest() > LARGE {
            large
        } else {
            small
        }
    }
}

fn within(least: usize, most: usize) -> RangedU64ValueParser<usize> {
    (least as u64..=most as u64).into()
}
