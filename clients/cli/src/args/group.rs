//! The arguments of `group`.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};

use super::{SavePlace, StateArgs};
use crate::show::duration;

#[derive(Subcommand)]
pub(crate) enum GroupCommand {
    /// Found a group, as its admin
    Create {
        /// What its members see it as
        title: String,
        /// The accounts to add
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// Makes the command safe to repeat: with a key that was used before, it founds nothing more
        #[arg(long)]
        key: Option<String>,
    },
    /// List the groups, direct conversations and requests, with their unread messages
    List,
    /// Show a group and its members
    Show(Target),
    /// Change the title, the description, the image, when messages disappear or what joiners get
    Set {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        settings: Settings,
    },
    /// Save a group's image
    SaveImage {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        place: SavePlace,
    },
    /// List, print or change an app's data, which every member has
    State {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        state: StateArgs,
    },
    /// Add accounts, or the new devices of members
    Add(Names),
    /// Remove members
    Remove(Names),
    /// Make members admins
    Promote(Names),
    /// Make admins ordinary members
    Demote(Names),
    /// Say who may add members
    Policy {
        #[command(flatten)]
        target: Target,
        /// Who may add
        #[arg(long, value_name = "WHO")]
        add: Adders,
    },
    /// Name the member that takes over if no admin can act
    Heir {
        #[command(flatten)]
        target: Target,
        /// The account; trust it as you would an admin
        #[arg(required_unless_present = "nobody")]
        name: Option<String>,
        /// Have no heir
        #[arg(long, conflicts_with = "name")]
        nobody: bool,
    },
    /// Found a new group with the settings and members of one that has no admin left
    Refound(Target),
    /// Replace this device's keys in a group now
    Rotate(Target),
    /// Accept an invitation
    Accept(Target),
    /// Turn an invitation down
    Decline(Target),
    /// Leave a group; its history stays
    Leave(Target),
    /// Print a secret that all members share until the roster or a key next changes
    ExportSecret {
        #[command(flatten)]
        target: Target,
        /// What it is for; different labels give unrelated secrets
        label: String,
    },
}

#[derive(clap::Args)]
#[group(required = true)]
pub(crate) struct Settings {
    /// A new title
    #[arg(long, allow_hyphen_values = true)]
    pub(crate) title: Option<String>,
    /// A new description, - to read it from stdin, or "" for none
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub(crate) description: Option<String>,
    /// How long new messages stay, such as 30s, 1h30m or "7 days", or off
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    pub(crate) disappear: Option<u64>,
    /// A PNG, JPEG, WebP or GIF file under 256 KiB, or - for stdin
    #[arg(long, value_name = "PATH")]
    pub(crate) image: Option<PathBuf>,
    /// Have no image
    #[arg(long, conflicts_with = "image")]
    pub(crate) no_image: bool,
    /// Whether those who join get the recent messages
    #[arg(long, value_name = "on|off", ignore_case = true)]
    pub(crate) share_history: Option<OnOff>,
}

#[derive(clap::Args)]
pub(crate) struct Target {
    /// The group's title, its id or the start of that, or @NAME for a direct conversation
    pub(crate) group: String,
}

#[derive(clap::Args)]
pub(crate) struct Names {
    #[command(flatten)]
    pub(crate) target: Target,
    /// The accounts
    #[arg(value_name = "NAME", required = true)]
    pub(crate) names: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Adders {
    Admins,
    Anyone,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum OnOff {
    On,
    Off,
}
