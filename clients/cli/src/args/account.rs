//! The arguments of the commands about accounts, devices and the home.

use clap::Subcommand;

use super::StateArgs;

#[derive(clap::Args)]
pub(crate) struct Registration {
    /// The account's name: letters, digits, '.', '_' and '-'
    pub(crate) name: String,
    /// A sheaf:// URL from the relay's operator
    // This takes several arguments, because the shell splits an invite that was pasted with a line
    // break.
    #[arg(required = true)]
    pub(crate) invite: Vec<String>,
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
    /// Withdraw the trust in somebody's key, so that nothing is sent to it
    Distrust {
        /// The account
        name: String,
    },
    /// Decline somebody's invitations, now and in future, and leave your direct conversation
    Block {
        /// The account
        name: String,
    },
    /// Lift a block
    Unblock {
        /// The account
        name: String,
    },
    /// List the blocked accounts
    Blocked,
}

#[derive(Subcommand)]
pub(crate) enum DeviceCommand {
    /// Add a device, with the history: run it on a device you have, then with its LINK on the new one
    ///
    /// Both devices then show a code and ask whether it is the same. A script answers with a line on
    /// stdin: the other device's code, or "yes". With no device left, use `sheaf device recover`.
    Link {
        /// On the new device: what the other one printed
        link: Vec<String>,
    },
    /// Become a device of your account by its recovery phrase, from a prompt or stdin
    Recover(Registration),
    /// List the devices that are not revoked
    List,
    /// Name a device; only your own devices learn the name
    Name {
        /// Up to 128 bytes, or "" for none
        #[arg(value_name = "TEXT")]
        name: String,
        /// The device's id, or the start of it [default: this device]
        #[arg(long)]
        device: Option<String>,
    },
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
    /// Get a new phrase, if somebody else may have the old one; the name, groups and history stay
    ///
    /// Run it on a device that has been in your groups for a week, so that contacts go on trusting
    /// you. If a thief has replaced the key first, this objects to that.
    ReplaceKey {
        /// Another device that stays, by its id or the start of it; all the rest are revoked
        #[arg(long, value_name = "DEVICE")]
        keep: Vec<String>,
        /// Go ahead even if that revokes devices
        #[arg(long)]
        yes: bool,
    },
    /// List, print or change an app's private data, which all your devices have
    State(StateArgs),
    /// Delete the account for good, with all its devices; its groups go on without it
    Delete {
        /// The account's name, as a safeguard
        name: String,
        /// Confirm that this cannot be undone
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum PassphraseCommand {
    /// Lock the home with a new passphrase, from a prompt or stdin
    Set,
    /// Keep the home without a passphrase, and its key in the system's keyring if there is one
    Remove,
}

#[derive(Subcommand)]
pub(crate) enum FolderCommand {
    /// Erase this device's keys and history
    Delete {
        /// Erase its key in the system's keyring too, so that no copy or backup of it opens
        #[arg(long)]
        with_copies: bool,
        /// Confirm that this cannot be undone
        #[arg(long)]
        yes: bool,
    },
}
