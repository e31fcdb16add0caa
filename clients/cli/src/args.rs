//! The command line. Scripts rely on these spellings.

use clap::{Parser, Subcommand, ValueEnum};
use sheaf_daemon::HomeArgs;

/// Post-quantum group messaging.
#[derive(Parser)]
#[command(name = "sheaf", version = sheaf_daemon::version())]
#[command(
    after_help = "GROUP is a group's id, the start of its id, or its title.\n\
                        To see it work without any set-up, run `sheaf demo`."
)]
pub(crate) struct Args {
    /// Print results as JSON, one object a line
    #[arg(long, global = true, help_heading = "Global options")]
    pub(crate) json: bool,

    #[command(flatten)]
    pub(crate) home: HomeArgs,

    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Start a relay and a group on this machine, show them at work and measure their bytes
    Demo {
        /// The size of the group, from 2 to 1,000
        #[arg(long, value_name = "N", default_value_t = 32)]
        #[arg(value_parser = clap::value_parser!(u16).range(2..=1_000))]
        members: u16,
    },
    #[command(flatten)]
    Home(HomeCommand),
}

/// The commands that work on a home.
#[derive(Subcommand)]
pub(crate) enum HomeCommand {
    /// Register with a relay
    Init {
        /// The account's name: letters, digits, '.', '_' and '-'
        name: String,
        /// A sheaf:// URL from the relay's operator
        invite: String,
        /// Become a further device of an existing account; its phrase comes from a prompt or stdin
        #[arg(long)]
        recover: bool,
    },
    /// Create, list and manage groups
    #[command(subcommand)]
    Group(GroupCommand),
    /// Send a message; exits with 75 if it had to be queued
    Send {
        /// The group's id, the start of its id, or its title
        group: String,
        /// The message, in quotes if it has spaces, or - to read it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Print a group's history
    Read {
        /// The group's id, the start of its id, or its title
        group: String,
        /// Keep printing what arrives
        #[arg(long, short)]
        follow: bool,
        /// Start after the event that has this "cursor" in the JSON
        #[arg(
            long,
            value_name = "CURSOR",
            default_value_t = 0,
            hide_default_value = true
        )]
        after: u64,
    },
    /// Catch up with the relay and send what is queued
    Sync,
    /// Show this device's account and relay
    Whoami,
    /// Compare and accept other people's keys
    #[command(subcommand)]
    Contact(ContactCommand),
    /// List and revoke this account's devices
    #[command(subcommand)]
    Device(DeviceCommand),
    /// Show or erase the recovery phrase
    #[command(subcommand)]
    Account(AccountCommand),
    /// Lock or unlock this home
    #[command(subcommand)]
    Passphrase(PassphraseCommand),
}

#[derive(Subcommand)]
pub(crate) enum GroupCommand {
    /// Found a group, as its admin
    Create {
        /// What its members see it as
        title: String,
        /// The accounts to add
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// List the groups that this device is or was in
    List,
    /// Show a group and its members
    Show(Target),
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
    /// Replace this device's keys in a group now
    Rotate(Target),
    /// Accept an invitation
    Accept(Target),
    /// Leave a group; its history stays
    Leave(Target),
}

#[derive(clap::Args)]
pub(crate) struct Target {
    /// The group's id, the start of its id, or its title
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

#[derive(Subcommand)]
pub(crate) enum ContactCommand {
    /// Show the safety number to compare with somebody
    Show {
        /// The account
        name: String,
    },
    /// Accept somebody's changed key, after comparing safety numbers
    Trust {
        /// The account
        name: String,
        /// The number that they see; the key is accepted only if it fits
        safety_number: Vec<String>,
    },
}

#[derive(Subcommand)]
pub(crate) enum DeviceCommand {
    /// List the devices that are not revoked
    List,
    /// Shut a device out of the relay and every group, for good
    Revoke {
        /// The device's id, or the start of it
        device: String,
        /// Go ahead even if it is this very device
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum AccountCommand {
    /// Print the 24 words that recover the account; whoever has them is the account
    Phrase,
    /// Erase the phrase from this device, so that a thief cannot take over the account
    ForgetPhrase {
        /// Confirm that the phrase is written down
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum PassphraseCommand {
    /// Lock the home with a new passphrase, from a prompt or stdin
    Set,
    /// Keep the home without a passphrase
    Remove,
}
