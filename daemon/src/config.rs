//! What a daemon is to serve, and where.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use sheaf_sdk::{Options, Passphrase};

use crate::{process::version, tcp::Tcp, web::Web};

/// How a [`Daemon`](crate::Daemon) is set up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The folder with the device's state.
    pub home: PathBuf,
    /// The folder of the further homes that calls may choose by name. They share the next three fields.
    pub homes: Option<PathBuf>,
    /// What the home is locked with, or what registering is to lock it with.
    pub passphrase: Option<Passphrase>,
    /// Whether a home without a passphrase keeps its key in the system's keyring. `sheaf` and `sheafd`
    /// turn it on, and the demo's passing homes do without.
    pub keyring: bool,
    /// How long the relay may stay silent, if not as long as the SDK allows by default.
    pub timeout: Option<Duration>,
    /// Whether to refuse a home without an account and leave it untouched, instead of making it
    /// and waiting for `Init`.
    pub require_account: bool,
    /// Tells callers that the daemon lasts only as long as one command.
    pub temporary: bool,
    /// Where to serve besides the socket.
    pub tcp: Option<Tcp>,
    /// Where to serve the web chat.
    pub web: Option<Web>,
}

impl Config {
    /// Serves `home`, whether or not it is registered.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        Self {
            home: home.into(),
            homes: None,
            passphrase: None,
            keyring: false,
            timeout: None,
            require_account: false,
            temporary: false,
            tcp: None,
            web: None,
        }
    }

    pub(crate) fn for_api(&self, home: &Path) -> sheaf_api::Config {
        let mut options = Options::home(home).keyring(self.keyring);
        if let Some(timeout) = self.timeout {
            options = options.timeout(timeout);
        }
        let mut config = sheaf_api::Config::new(options);
        config.passphrase = self.passphrase.clone();
        config.require_account = self.require_account;
        config.temporary = self.temporary;
        config.version = version().into();
        config
    }
}
