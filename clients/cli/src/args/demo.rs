//! `sheaf demo`, and the parts of it that containers run.

use std::{path::PathBuf, str::FromStr};

use clap::{Args, Subcommand, builder::PossibleValuesParser};
use sheaf_proto::path::expand_home;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct DemoArgs {
    /// The size of the group, from 2 to 1,000 [default: 32, or 4 with --web]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(2..=1_000))]
    pub(crate) members: Option<u16>,

    /// The realm's algorithms
    #[arg(long, value_name = "NAME", default_value = "mm768")]
    #[arg(value_parser = PossibleValuesParser::new(sheaf_crypto::suite::NAMES))]
    pub(crate) suite: String,

    /// Keep running, and serve a web chat for each of the first members
    #[arg(long)]
    pub(crate) web: bool,

    /// Serve the web chats on this port and the next four, instead of on free ones
    #[arg(long, requires = "web")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=65_532))]
    pub(crate) port: Option<u16>,

    /// The static web chat, for visitors [default: what `make web` wrote in the checkout]
    #[arg(long, value_name = "DIR", requires = "web")]
    pub(crate) web_files: Option<PathBuf>,

    #[command(subcommand)]
    pub(crate) part: Option<DemoPart>,
}

impl DemoArgs {
    /// Whether this is the plain demo, which prints its steps in the terminal and then exits.
    pub(crate) fn is_story(&self) -> bool {
        !self.web && self.part.is_none()
    }
}

#[derive(Subcommand)]
pub(crate) enum DemoPart {
    /// Write a random token for the web chats to FILE, unless it has one
    Token {
        /// The file
        file: PathBuf,
    },
    /// Register running daemons, put them in a group unless that is done, and print a link to the first one's web chat
    Setup(SetupArgs),
    /// Print a link for visitors, and have the home's account add them to the group
    Visitors(VisitorsArgs),
    /// Serve the home, and answer direct messages and those that start with the account's name
    Bot,
    /// Succeed if a daemon answers on the home's socket
    Health,
}

#[derive(Args)]
pub(crate) struct SetupArgs {
    /// A member of the group, and its daemon's home. The first founds the group
    #[arg(long = "member", value_name = "NAME=DIR", required = true)]
    pub(crate) members: Vec<NamedHome>,

    /// Somebody who is registered and left out, for a visitor to add
    #[arg(long = "guest", value_name = "NAME=DIR")]
    pub(crate) guests: Vec<NamedHome>,

    /// The member whose home `sheaf demo bot` serves
    #[arg(long, value_name = "NAME=DIR")]
    pub(crate) bot: Option<NamedHome>,

    /// A command that prints an invite. It is run for each account that is still missing
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub(crate) invite: Vec<String>,
}

#[derive(Args)]
pub(crate) struct VisitorsArgs {
    /// The folder of the running relay
    #[arg(long, value_name = "DIR")]
    pub(crate) relay: PathBuf,

    /// The static web chat that the relay serves [default: what `make web` wrote in the checkout]
    #[arg(long, value_name = "DIR")]
    pub(crate) web_files: Option<PathBuf>,
}

/// An account's name, and the home of its daemon.
#[derive(Clone)]
pub(crate) struct NamedHome {
    pub(crate) name: String,
    pub(crate) home: PathBuf,
}

impl FromStr for NamedHome {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=') {
            Some((name, home)) if !name.is_empty() && !home.is_empty() => Ok(Self {
                name: name.into(),
                home: expand_home(home).map_err(|error| error.to_string())?,
            }),
            _ => Err("give NAME=DIR, such as alice=/homes/alice".into()),
        }
    }
}
