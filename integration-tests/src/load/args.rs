//! The command line.

use std::path::PathBuf;

use clap::{
    CommandFactory, Parser, ValueEnum,
    builder::{PathBufValueParser, PossibleValuesParser, RangedU64ValueParser, TypedValueParser},
    error::ErrorKind,
};
use sheaf_proto::{Invite, limits, path::expand_home};

use super::workloads::Workload;

/// Past this many members, stores are in memory and the relay is a process, unless told otherwise.
const LARGE: usize = 100;

/// Runs real SDK clients against a real relay, and counts their bytes at the socket.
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
    /// chat, fan-out: how many messages are sent [default: 200, and 2000 in each round of fan-out]
    #[arg(long, value_name = "N", value_parser = within(1, 1_000_000))]
    pub(super) messages: Option<usize>,
    /// chat: messages a second, from all senders together
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = within(1, 100_000))]
    pub(super) rate: usize,
    /// chat, senders, fan-out: how many members send [default: 8 in chat, else 64]
    #[arg(long, value_name = "N", value_parser = within(1, 1_024))]
    pub(super) senders: Option<usize>,
    /// Bytes of each text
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
    /// senders: for how long they send
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = within(1, 60))]
    pub(super) seconds: usize,
    /// fan-out: how many members follow the group
    #[arg(long, value_name = "N", default_value_t = 1_000)]
    #[arg(value_parser = within(1, limits::GROUP_DEVICES as usize))]
    pub(super) followers: usize,

    /// Be the relay of another run, in this folder.
    #[arg(long, hide = true)]
    pub(super) serve_relay: Option<PathBuf>,
    /// Be the bare stream of another run.
    #[arg(long, hide = true)]
    pub(super) serve_bare: bool,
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
        // Not as a value parser, whose error would repeat the invite's token.
        if let Some(Err(why)) = args.invite.as_deref().map(str::parse::<Invite>) {
            let problem = format!("invalid value for '--invite': {why}");
            Self::command()
                .error(ErrorKind::InvalidValue, problem)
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
        args
    }

    pub(super) fn largest(&self) -> usize {
        self.members.iter().copied().max().unwrap_or(0)
    }

    /// `None` if the relay is the invite's.
    pub(super) fn relay(&self) -> Option<Place> {
        let default = self.by_size(Place::InProcess, Place::Process);
        self.invite.is_none().then(|| self.relay.unwrap_or(default))
    }

    pub(super) fn stores(&self) -> Stores {
        self.stores
            .unwrap_or(self.by_size(Stores::Disk, Stores::Memory))
    }

    /// How many uses of the invite the run takes.
    pub(super) fn accounts(&self) -> usize {
        self.workloads.iter().map(|it| it.accounts(self)).sum()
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

/// A choice as it is typed.
pub(super) fn word(choice: &impl ValueEnum) -> String {
    let value = choice.to_possible_value();
    value.map_or_else(String::new, |it| it.get_name().to_owned())
}

fn within(least: usize, most: usize) -> RangedU64ValueParser<usize> {
    (least as u64..=most as u64).into()
}
