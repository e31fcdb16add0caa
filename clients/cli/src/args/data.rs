//! The arguments of the commands that keep, move and erase the history.

use std::path::PathBuf;

use clap::Subcommand;

use super::Target;
use crate::show::duration;

#[derive(Subcommand)]
pub(crate) enum DataCommand {
    /// Write the history to an encrypted archive, with a passphrase from a prompt or stdin
    ///
    /// The archive has no keys. To use it on a new device, link or recover that device, and then run
    /// `sheaf restore`.
    Backup {
        /// The file to make, a folder, or - for stdout
        file: PathBuf,
        /// Leave out the files that came with messages
        #[arg(long)]
        without_files: bool,
        /// Replace FILE
        #[arg(long)]
        force: bool,
    },
    /// Add an archive to this device's history, with its passphrase from a prompt or stdin
    Restore {
        /// What `sheaf backup` wrote on a device of this account
        file: PathBuf,
    },
    /// Print the history as one JSON document, which is not encrypted
    Export {
        /// The group's title, its id or the start of that, or @NAME [default: all groups]
        group: Option<String>,
        /// Write it to this file, or in this folder
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Replace FILE
        #[arg(long, requires = "output")]
        force: bool,
    },
    /// Erase a conversation's messages on your devices; the other members keep them
    Clear(Erasure),
    /// Erase a conversation that you are no longer in, so that it is not listed
    Forget(Erasure),
    /// Show or set the age at which this home erases messages
    Retention {
        /// Such as 30d or "12 weeks", or off to keep them
        #[arg(value_parser = duration::parse)]
        time: Option<u64>,
        /// Confirm that older messages are erased now
        #[arg(long, requires = "time")]
        yes: bool,
    },
}

#[derive(clap::Args)]
pub(crate) struct Erasure {
    #[command(flatten)]
    pub(crate) target: Target,
    /// Confirm that this cannot be undone
    #[arg(long)]
    pub(crate) yes: bool,
}
