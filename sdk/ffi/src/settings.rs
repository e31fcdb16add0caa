//! What an app says about its home.

use std::time::Duration;

use sheaf_api::Config;
use sheaf_sdk::{Error, HomeKey, Options, Passphrase};
use zeroize::Zeroizing;

/// Where a home is, what unlocks it, and how it reaches the relay.
#[derive(uniffi::Record)]
pub struct Settings {
    /// The folder with the device's keys and history.
    pub home: String,
    /// 32 random bytes from the platform's keystore. They lock a new home, and open it from then on.
    #[uniffi(default = None)]
    pub key: Option<Vec<u8>>,
    /// In place of a key. Hashing it takes 64 MiB, which is more than an iOS extension has.
    #[uniffi(default = None)]
    pub passphrase: Option<String>,
    /// The authorities that may certify a relay, in DER. Android needs them; elsewhere the default is
    /// to ask the platform.
    #[uniffi(default = None)]
    pub certificate_roots: Option<Vec<Vec<u8>>>,
    /// How long the relay may stay silent: 20 seconds by default.
    #[uniffi(default = None)]
    pub timeout_ms: Option<u32>,
    /// Attachments of up to this many bytes are fetched as they arrive: 10 MiB by default.
    #[uniffi(default = None)]
    pub auto_download: Option<u64>,
    /// How long opening and resuming wait for another process to let go of the home: 30 seconds by
    /// default, and at least one.
    #[uniffi(default = None)]
    pub home_wait_ms: Option<u32>,
}

impl Settings {
    pub(crate) fn home_wait(&self) -> Duration {
        Duration::from_millis(self.home_wait_ms.unwrap_or(30_000).into())
    }

    pub(crate) fn into_config(self) -> Result<Config, Error> {
        // The secrets come first, so that they are wiped whatever else is wrong.
        let (key, passphrase) = (
            self.key.map(Zeroizing::new),
            self.passphrase.map(Zeroizing::new),
        );
        if self.home.is_empty() {
            return Err(Error::Invalid("the home's path is empty".into()));
        }
        let mut options = Options::home(self.home);
        if let Some(roots) = self.certificate_roots {
            options = options.certificate_roots(roots);
        }
        if let Some(timeout) = self.timeout_ms {
            options = options.timeout(Duration::from_millis(timeout.into()));
        }
        if let Some(bytes) = self.auto_download {
            options = options.auto_download(bytes);
        }
        let mut config = Config::new(options);
        config.key = key.map(|it| HomeKey::from_slice(&it)).transpose()?;
        config.passphrase = passphrase.map(|it| Passphrase::new(&it)).transpose()?;
        Ok(config)
    }
}
