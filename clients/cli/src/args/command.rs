//! The global options and the top-level commands.

use clap::{Parser, Subcommand};
use clap_complete::Shell;
use sheaf_daemon::HomeArgs;

use super::{
    account::{
        AccountCommand, ContactCommand, DeviceCommand, FolderCommand, PassphraseCommand,
        Registration,
    },
    data::DataCommand,
    demo::DemoArgs,
    group::GroupCommand,
    invite::{InviteCommand, JoinArgs},
    list::ListCommand,
    message::MessageCommand,
    profile::ProfileCommand,
};

/// Post-quantum group messaging.
#[derive(Parser)]
#[command(name = "sheaf", version = sheaf_daemon::version())]
#[command(
    after_help = "GROUP is a title, an id or the start of one, or @NAME for a direct conversation.\n\
                        MESSAGE is an id or the start of one, as `read` and `history` show it.\n\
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
    Demo(DemoArgs),
    /// Chat in the terminal, with all conversations at hand
    Chat {
        /// The conversation to open
        group: Option<String>,
    },
    /// Print a link that opens the web chat of the running sheafd, once
    Web,
    #[command(flatten)]
    Home(HomeCommand),
    /// Delete this home
    #[command(name = "home", subcommand)]
    Folder(FolderCommand),
    /// Print the script with which a shell completes these commands
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: Shell,
    },
}

/// The commands that work on a home.
#[derive(Subcommand)]
pub(crate) enum HomeCommand {
    /// Register with a relay
    Init {
        #[command(flatten)]
        registration: Registration,
        /// The same as `sheaf device recover`
        #[arg(long)]
        recover: bool,
    },
    /// Create, list and manage groups
    #[command(subcommand)]
    Group(GroupCommand),
    /// Make and revoke links to a group, and answer those who ask to join
    #[command(subcommand)]
    Invite(InviteCommand),
    /// Join a group by a link; exits with 75 if nobody has let you in yet
    Join(JoinArgs),
    #[command(flatten)]
    List(ListCommand),
    #[command(flatten)]
    Message(MessageCommand),
    #[command(flatten)]
    Data(DataCommand),
    /// Catch up with the relay and send what is queued
    Sync,
    /// Show this device's account and relay
    Whoami,
    /// Set your display name and avatar, or see somebody else's
    #[command(subcommand)]
    Profile(ProfileCommand),
    /// Show whether sheafd runs and the relay answers, and what protects the home
    Status,
    /// Compare and accept other people's keys, and block people
    #[command(subcommand)]
    Contact(ContactCommand),
    /// Link, recover, list, name and revoke this account's devices
    #[command(subcommand)]
    Device(DeviceCommand),
    /// Show or erase the recovery phrase, keep an app's state, or delete the account
    #[command(subcommand)]
    Account(AccountCommand),
    /// Lock or unlock this home
    #[command(subcommand)]
    Passphrase(PassphraseCommand),
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_definition_is_consistent() {
        Args::command().debug_assert();
    }
}
