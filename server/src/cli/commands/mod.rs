//! The commands, a file for each.

mod account;
mod authority;
mod backup;
#[cfg(feature = "kemtls")]
mod certify;
mod check;
mod health;
mod invite;
#[cfg(feature = "cluster")]
mod migrate;
#[cfg(feature = "cluster")]
mod moving;
mod report;
mod restore;
mod serve;
mod settings;

use std::sync::LazyLock;

use sheaf_crypto::Backend;

use crate::cli::{common::Outcome, settings::Settings};

/// Orders and delivers the messages of Sheaf's groups, without being able to read them.
#[derive(clap::Parser)]
#[command(name = "sheaf-relay", version = VERSION.as_str())]
pub(super) enum Command {
    /// Run the relay. The first start makes the realm.
    Serve,
    /// Print an invite, or list or revoke invites. The relay may be running or not.
    Invite(invite::Args),
    /// List, suspend or delete accounts. The relay may be running or not.
    Account(account::Args),
    /// List, show or dismiss the messages that users have reported. The relay may be running or not.
    Report(report::Args),
    /// Exit with 0 if the relay is running and ready, and with 1 if not.
    Health,
    /// Check the settings, and print those that are set and where.
    Settings,
    /// Print the certificate of the realm's authority in PEM, for callers of the admin API.
    Authority,
    /// Write the relay's folder or database to one encrypted file. The relay may be running or not.
    Backup(backup::Args),
    /// Fill a relay's folder or database from a backup, its key and the journal.
    Restore(restore::Args),
    /// Verify the store and the blobs. The relay may be running or not.
    Check,
    /// Bring a cluster's schema up to this release's, as starting a relay does. Older relays stop
    /// serving.
    #[cfg(feature = "cluster")]
    Migrate,
    /// Copy a stopped relay's folder into an empty PostgreSQL database.
    #[cfg(feature = "cluster")]
    Move,
    /// Experimental: write a certificate and its key for KEMTLS-IBE to --kemtls-folder.
    #[cfg(feature = "kemtls")]
    Certify,
}

static VERSION: LazyLock<String> = LazyLock::new(|| {
    format!(
        "{} ({} back end)",
        env!("CARGO_PKG_VERSION"),
        Backend::current()
    )
});

impl Command {
    pub(super) async fn run(self, settings: Settings) -> Outcome {
        match self {
            Self::Serve => serve::run(settings).await,
            Self::Invite(args) => invite::run(args, settings).await,
            Self::Account(args) => account::run(args, settings).await,
            Self::Report(args) => report::run(args, settings).await,
            Self::Health => health::run(settings).await,
            Self::Settings => settings::run(settings),
            Self::Authority => authority::run(settings).await,
            Self::Backup(args) => backup::run(args, settings).await,
            Self::Restore(args) => restore::run(args, settings).await,
            #[cfg(feature = "kemtls")]
            Self::Certify => certify::run(&settings),
            Self::Check => check::run(settings).await,
            #[cfg(feature = "cluster")]
            Self::Migrate => migrate::run(settings).await,
            #[cfg(feature = "cluster")]
            Self::Move => moving::run(settings).await,
        }
    }
}
