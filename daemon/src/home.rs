//! The daemon's one client, which registering replaces and stopping closes.

use std::sync::Arc;

use sheaf_proto::Name;
use sheaf_sdk::{Client, Error, Passphrase, Profile, RecoveryPhrase};
use tokio::sync::{RwLock, RwLockReadGuard};
use tokio_util::sync::CancellationToken;

use crate::Config;

pub(crate) struct Home {
    /// Calls hold it for reading, so whoever holds it for writing knows that none is under way.
    state: RwLock<State>,
    stop: CancellationToken,
}

struct State {
    config: Config,
    client: Option<Client>,
}

/// What `Init` asks for.
pub(crate) struct Enrolment {
    pub(crate) name: Name,
    pub(crate) invite: String,
    pub(crate) phrase: Option<RecoveryPhrase>,
    pub(crate) passphrase: Option<Passphrase>,
}

impl Home {
    pub(crate) async fn open(config: Config) -> Result<Self, Error> {
        let client = match Client::open(config.options()).await {
            Err(Error::NotRegistered) if !config.require_account => None,
            opened => Some(opened?),
        };
        Ok(Self {
            state: RwLock::new(State { config, client }),
            stop: CancellationToken::new(),
        })
    }

    /// The client, for one call. Stopping waits for the guard.
    pub(crate) async fn client(&self) -> Result<RwLockReadGuard<'_, Client>, Error> {
        let state = self.until_stopping(self.state.read()).await?;
        RwLockReadGuard::try_map(state, |it| it.client.as_ref()).map_err(|_| Error::NotRegistered)
    }

    pub(crate) async fn stopping(&self) {
        self.stop.cancelled().await;
    }

    /// For work that is safe to drop and to repeat.
    pub(crate) async fn until_stopping<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, Error> {
        tokio::select! {
            biased;
            () = self.stopping() => Err(Error::Closed),
            result = work => Ok(result),
        }
    }

    pub(crate) async fn init(self: &Arc<Self>, enrolment: Enrolment) -> Result<Profile, Error> {
        // On a task, so that a caller who hangs up cannot leave a registered home without a client.
        let home = self.clone();
        let task = tokio::spawn(async move {
            let enrol = async { home.state.write().await.enrol(enrolment).await };
            home.until_stopping(enrol).await?
        });
        task.await
            .map_err(|error| Error::Storage(format!("registering failed: {error}")))?
    }

    pub(crate) async fn set_passphrase(&self, passphrase: Option<Passphrase>) -> Result<(), Error> {
        let mut state = self.until_stopping(self.state.write()).await?;
        let client = state.client.as_ref().ok_or(Error::NotRegistered)?;
        client.set_passphrase(passphrase.clone()).await?;
        state.config.passphrase = passphrase;
        Ok(())
    }

    pub(crate) async fn close(&self, patience: impl Future<Output = ()>) -> Result<(), Error> {
        self.stop.cancel();
        tokio::select! {
            _idle = self.state.write() => {}
            () = patience => {}
        }
        match &self.state.read().await.client {
            Some(client) => client.close().await,
            None => Ok(()),
        }
    }
}

impl State {
    async fn enrol(&mut self, enrolment: Enrolment) -> Result<Profile, Error> {
        let Enrolment {
            name,
            invite,
            phrase,
            passphrase,
        } = enrolment;
        let mut config = self.config.clone();
        if let Some(client) = &self.client {
            if client.profile().name != name.as_str() {
                return Err(Error::AlreadyRegistered(client.profile().name.clone()));
            }
            client.close().await?;
            self.client = None;
        } else if passphrase.is_some() {
            config.passphrase = passphrase;
        }
        let options = config.options();
        let enrolled = match phrase {
            Some(phrase) => Client::recover(options, name.as_str(), &invite, phrase).await,
            None => Client::register(options, name.as_str(), &invite).await,
        };
        let profile = enrolled
            .as_ref()
            .map(|it| it.profile().clone())
            .map_err(Error::clone);
        // The home may have had its account before, or have got it just before the failure.
        self.client = match enrolled {
            Ok(client) => Some(client),
            Err(_) => Client::open(config.options()).await.ok(),
        };
        if self.client.is_some() {
            self.config = config;
        }
        profile
    }
}
