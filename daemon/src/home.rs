//! The daemon's one client, which registering replaces and stopping closes.

use std::sync::Arc;

use sheaf_proto::{Invite, Name};
use sheaf_sdk::{Client, Connection, Error, Passphrase, Profile, RecoveryPhrase};
use tokio::sync::{RwLock, RwLockReadGuard};
use tokio_util::sync::CancellationToken;

use crate::{Config, links::Links};

pub(crate) struct Home {
    pub(crate) temporary: bool,
    pub(crate) links: Links,
    /// Calls hold it for reading, so whoever holds it for writing knows that none is under way.
    state: RwLock<State>,
    stop: CancellationToken,
}

struct State {
    config: Config,
    client: Option<Client>,
    /// The last invite with which `Init` reached the relay.
    invite: Option<Invite>,
}

/// What `Init` asks for.
pub(crate) struct Enrolment {
    pub(crate) name: Name,
    pub(crate) invite: Invite,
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
            temporary: config.temporary,
            links: Links::default(),
            state: RwLock::new(State {
                config,
                client,
                invite: None,
            }),
            stop: CancellationToken::new(),
        })
    }

    /// The client, for one call. Stopping waits for the guard.
    pub(crate) async fn client(&self) -> Result<RwLockReadGuard<'_, Client>, Error> {
        let state = self.until_stopping(self.state.read()).await?;
        RwLockReadGuard::try_map(state, |it| it.client.as_ref()).map_err(|_| Error::NotRegistered)
    }

    /// The client, for a call that lasts as long as its caller likes. Nothing waits for that,
    /// so the client may be closed under it.
    pub(crate) async fn lasting_client(&self) -> Result<Client, Error> {
        Ok(self.client().await?.clone())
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
        // Apps call it whenever they attach, which must not disturb those that are there.
        let known = self
            .until_stopping(self.state.read())
            .await?
            .known(&enrolment)?;
        if let Some(profile) = known {
            return Ok(profile);
        }
        // On a task, so that a caller who hangs up cannot leave a registered home without a client.
        let home = self.clone();
        let task = tokio::spawn(async move {
            let enrol = async {
                let _turn = home.links.take_turn().await;
                home.state.write().await.enrol(enrolment).await
            };
            home.until_stopping(enrol).await?
        });
        task.await
            .map_err(|error| Error::Storage(format!("registering failed: {error}")))?
    }

    /// How a new account is to be set up here, unless the home has one.
    pub(crate) async fn vacancy(&self, passphrase: Option<Passphrase>) -> Result<Config, Error> {
        let state = self.until_stopping(self.state.read()).await?;
        match &state.client {
            Some(client) => Err(Error::AlreadyRegistered(client.profile().name.clone())),
            None => Ok(state.locked_with(passphrase)),
        }
    }

    /// Takes over what came of a [vacancy](Self::vacancy). The caller must have kept the turn.
    pub(crate) async fn adopt(
        &self,
        config: Config,
        joined: Result<Client, Error>,
    ) -> Result<Profile, Error> {
        self.state.write().await.adopt(config, joined).await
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
        let _turn = self.links.take_turn().await;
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
    /// The profile, if enrolling would change nothing.
    fn known(&self, enrolment: &Enrolment) -> Result<Option<Profile>, Error> {
        let Some(profile) = self.client.as_ref().map(Client::profile) else {
            return Ok(None);
        };
        if profile.name != enrolment.name.as_str() {
            return Err(Error::AlreadyRegistered(profile.name.clone()));
        }
        let same = enrolment.phrase.is_none() && self.invite.as_ref() == Some(&enrolment.invite);
        Ok(same.then(|| profile.clone()))
    }

    async fn enrol(&mut self, enrolment: Enrolment) -> Result<Profile, Error> {
        if let Some(profile) = self.known(&enrolment)? {
            return Ok(profile);
        }
        let config = match self.client.take() {
            Some(client) => client.close().await.map(|()| self.config.clone())?,
            None => self.locked_with(enrolment.passphrase),
        };
        let (options, name) = (config.options(), enrolment.name.as_str());
        let invite = enrolment.invite.to_string();
        let enrolled = match enrolment.phrase {
            Some(phrase) => Client::recover(options, name, &invite, phrase).await,
            None => Client::register(options, name, &invite).await,
        };
        let reached = enrolled
            .as_ref()
            .is_ok_and(|it| it.connection() == Connection::Online);
        self.invite = reached.then_some(enrolment.invite);
        self.adopt(config, enrolled).await
    }

    async fn adopt(
        &mut self,
        config: Config,
        enrolled: Result<Client, Error>,
    ) -> Result<Profile, Error> {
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

    fn locked_with(&self, passphrase: Option<Passphrase>) -> Config {
        let mut config = self.config.clone();
        config.passphrase = passphrase.or(config.passphrase);
        config
    }
}
