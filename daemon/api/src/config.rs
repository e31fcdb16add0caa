//! Which home is served, and what unlocks it.

use std::sync::Arc;

use sheaf_sdk::{Client, Error, HomeKey, Options, Passphrase};

/// How an [`Api`](crate::Api) is set up.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// Where the home is and how it reaches the relay. Give the passphrase in the next field, since
    /// calls can change it.
    pub options: Options,
    /// What the home is locked with, or what registering is to lock it with.
    pub passphrase: Option<Passphrase>,
    /// The same, for an app that keeps a key in its keystore. No call then takes a passphrase.
    pub key: Option<HomeKey>,
    /// Whether to refuse a home without an account, instead of waiting for `Init` or `JoinLink`.
    pub require_account: bool,
    /// What `GetStatus` gives as `temporary`.
    pub temporary: bool,
    /// What `GetStatus` gives as `version`.
    pub version: String,
    /// What answers `CreateWebLink`, where there is a web chat.
    pub web_link: Option<WebLink>,
}

/// Makes a new link to a web chat.
pub(crate) type WebLink = Arc<dyn Fn() -> String + Send + Sync>;

impl Config {
    /// Serves the home in `options`, whether or not it is registered.
    pub fn new(options: Options) -> Self {
        Self {
            options,
            passphrase: None,
            key: None,
            require_account: false,
            temporary: false,
            version: env!("CARGO_PKG_VERSION").into(),
            web_link: None,
        }
    }

    pub(crate) fn options(&self) -> Options {
        let options = self.options.clone();
        match (&self.key, &self.passphrase) {
            (Some(key), _) => options.key(key.clone()),
            (None, Some(passphrase)) => options.passphrase(passphrase.clone()),
            (None, None) => options,
        }
    }

    /// Gives no client if the home has no account, and need not have one.
    pub(crate) async fn open(&self) -> Result<Option<Client>, Error> {
        if self.passphrase.is_some() {
            self.allow_passphrase()?;
        }
        match Client::open(self.options()).await {
            Err(Error::NotRegistered) if !self.require_account => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// The settings for a new account, whose caller may have given a passphrase.
    pub(crate) fn locked_with(&self, passphrase: Option<Passphrase>) -> Result<Self, Error> {
        let mut config = self.clone();
        if passphrase.is_some() {
            self.allow_passphrase()?;
            config.passphrase = passphrase;
        }
        Ok(config)
    }

    /// Fails if the app has a key, which would no longer open the home.
    pub(crate) fn allow_passphrase(&self) -> Result<(), Error> {
        match self.key {
            Some(_) => Err(Error::Invalid(
                "the app locks this home with a key, so it takes no passphrase".into(),
            )),
            None => Ok(()),
        }
    }
}
