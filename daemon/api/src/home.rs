//! The SDK's client for one home. Registering replaces the client, suspending closes it until the
//! home is resumed, and stopping closes it for good.

use std::{ops::Deref, sync::Arc};

use sheaf_proto::{Invite, Name};
use sheaf_sdk::{Client, Connection, Error, Passphrase, Profile, RecoveryPhrase};
use tokio::sync::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard, watch};
use tokio_util::{
    sync::CancellationToken,
    task::{TaskTracker, task_tracker::TaskTrackerToken},
};

use crate::{
    config::{Config, WebLink},
    linking::Links,
    order::Order,
};

pub(crate) struct Home {
    pub(crate) temporary: bool,
    pub(crate) version: String,
    pub(crate) web_link: Option<WebLink>,
    pub(crate) links: Links,
    pub(crate) order: Order,
    /// Never hold this lock while waiting for the relay. It is fair, so that would hold up a writer,
    /// and the writer would hold up every later call.
    state: RwLock<State>,
    /// Calls that wait for the relay or the outbox. Only stopping waits for them.
    requests: TaskTracker,
    /// Calls that move a file or a history. Nothing waits for them.
    transfers: TaskTracker,
    /// Held by the `Init` that is at work.
    enrolling: Mutex<()>,
    /// Held while the home is being suspended, resumed or closed.
    changing: Mutex<()>,
    /// It changes only under the state's write lock.
    suspended: watch::Sender<bool>,
    stop: CancellationToken,
}

struct State {
    config: Config,
    client: Option<Client>,
    /// Whether the home has an account, but its client could not be opened again.
    lost: bool,
    /// Cancelled when the home is suspended. Resuming replaces it.
    suspension: CancellationToken,
    /// The last invite with which `Init` reached the relay.
    invite: Option<Invite>,
}

/// The client, for a call that may wait for the relay or the outbox. Stopping waits for the lease.
pub(crate) struct Lease {
    client: Client,
    _token: TaskTrackerToken,
}

impl Deref for Lease {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// The client, for a call that moves a file or a history. Stopping does not wait for the lease, but
/// `Init` avoids closing the client under it.
pub(crate) struct TransferLease {
    lease: Lease,
    /// Cancelled when the home is suspended, after which nothing may be written to its folder.
    pub(crate) suspension: CancellationToken,
}

impl Deref for TransferLease {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.lease
    }
}

/// What a handler can take as its first parameter.
pub(crate) trait FromHome: Sized + Send + 'static {
    fn from_home(home: &Arc<Home>) -> impl Future<Output = Result<Self, Error>> + Send;
}

impl FromHome for Arc<Home> {
    async fn from_home(home: &Arc<Home>) -> Result<Self, Error> {
        Ok(home.clone())
    }
}

impl FromHome for Lease {
    async fn from_home(home: &Arc<Home>) -> Result<Self, Error> {
        home.request_client().await
    }
}

impl FromHome for TransferLease {
    async fn from_home(home: &Arc<Home>) -> Result<Self, Error> {
        home.transfer_client().await
    }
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
        let client = config.open().await?;
        Ok(Self {
            temporary: config.temporary,
            version: config.version.clone(),
            web_link: config.web_link.clone(),
            links: Links::default(),
            order: Order::default(),
            state: RwLock::new(State {
                config,
                client,
                lost: false,
                suspension: CancellationToken::new(),
                invite: None,
            }),
            requests: TaskTracker::new(),
            transfers: TaskTracker::new(),
            enrolling: Mutex::new(()),
            changing: Mutex::new(()),
            suspended: watch::Sender::new(false),
            stop: CancellationToken::new(),
        })
    }

    /// The client, for a call that needs only the store. Whoever changes the state waits for it.
    pub(crate) async fn client(&self) -> Result<RwLockReadGuard<'_, Client>, Error> {
        let state = self.read().await?;
        RwLockReadGuard::try_map(state, |it| it.client.as_ref()).map_err(|_| Error::NotRegistered)
    }

    pub(crate) async fn request_client(&self) -> Result<Lease, Error> {
        self.read().await?.lease(&self.requests)
    }

    pub(crate) async fn transfer_client(&self) -> Result<TransferLease, Error> {
        let state = self.read().await?;
        Ok(TransferLease {
            lease: state.lease(&self.transfers)?,
            suspension: state.suspension.clone(),
        })
    }

    /// The client, for a call that lasts as long as its caller likes. Nothing waits for that,
    /// so the client may be closed under it.
    pub(crate) async fn lasting_client(&self) -> Result<Client, Error> {
        Ok(self.client().await?.clone())
    }

    pub(crate) async fn stopping(&self) {
        self.stop.cancelled().await;
    }

    /// Runs `work` unless the daemon stops first. The work must be safe to drop and to repeat.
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
        let known = self.read().await?.known(&enrolment)?;
        if let Some(profile) = known {
            return Ok(profile);
        }
        // This runs on a task, so that a caller who hangs up cannot leave a registered home without a client.
        let home = self.clone();
        let task =
            sheaf_sdk::runtime::spawn(
                async move { home.until_stopping(home.enrol(enrolment)).await? },
            );
        task.await
            .map_err(|error| Error::Storage(format!("registering failed: {error}")))?
    }

    /// The settings for a new account in this home. It fails if the home has an account.
    pub(crate) async fn config_for_new_account(
        &self,
        passphrase: Option<Passphrase>,
    ) -> Result<Config, Error> {
        let state = self.read().await?;
        match &state.client {
            Some(client) => Err(Error::AlreadyRegistered(client.profile().name.clone())),
            None => state.config.locked_with(passphrase),
        }
    }

    /// Takes over the client that was made with [`Self::config_for_new_account`]. The caller must
    /// have kept its turn at linking since then.
    pub(crate) async fn adopt(
        &self,
        config: Config,
        joined: Result<Client, Error>,
    ) -> Result<Profile, Error> {
        self.state.write().await.adopt(config, joined).await
    }

    pub(crate) async fn set_passphrase(&self, passphrase: Option<Passphrase>) -> Result<(), Error> {
        let mut state = self.write().await?;
        state.restore().await?;
        let client = state.client.as_ref().ok_or(Error::NotRegistered)?;
        state.config.allow_passphrase()?;
        client.set_passphrase(passphrase.clone()).await?;
        state.config.passphrase = passphrase;
        Ok(())
    }

    pub(crate) async fn suspend(&self, patience: impl Future<Output = ()>) -> Result<(), Error> {
        let _alone = self.changing.lock().await;
        if *self.suspended.borrow() {
            return Ok(());
        }
        let _turn = self.links.take_turn().await;
        let mut state = self.state.write().await;
        self.suspended.send_replace(true);
        state.suspension.cancel();
        let client = state.client.take();
        drop(state);
        self.finish_requests(patience).await;
        match client {
            Some(client) => client.close().await,
            None => Ok(()),
        }
    }

    pub(crate) async fn resume(&self) -> Result<(), Error> {
        let _alone = self.until_stopping(self.changing.lock()).await?;
        if !*self.suspended.borrow() {
            return Ok(());
        }
        let mut state = self.state.write().await;
        state.client = state.config.open().await?;
        (state.lost, state.suspension) = (false, CancellationToken::new());
        self.order.reset();
        self.suspended.send_replace(false);
        Ok(())
    }

    pub(crate) async fn close(&self, patience: impl Future<Output = ()>) -> Result<(), Error> {
        self.stop.cancel();
        let _alone = self.changing.lock().await;
        let _turn = self.links.take_turn().await;
        self.finish_requests(patience).await;
        match &self.state.read().await.client {
            Some(client) => client.close().await,
            None => Ok(()),
        }
    }

    /// Waits for the leases of a home that gives no further ones.
    async fn finish_requests(&self, patience: impl Future<Output = ()>) {
        let idle = async {
            // Leases are taken under the lock, so none comes after this.
            drop(self.state.write().await);
            self.requests.close();
            self.requests.wait().await;
        };
        tokio::select! {
            () = idle => {}
            () = patience => {}
        }
    }

    /// The state, which has a client if the home has an account.
    async fn read(&self) -> Result<RwLockReadGuard<'_, State>, Error> {
        let state = self.when_resumed(|| self.state.read()).await?;
        if !state.lost {
            return Ok(state);
        }
        drop(state);
        let mut state = self.write().await?;
        state.restore().await?;
        Ok(state.downgrade())
    }

    async fn write(&self) -> Result<RwLockWriteGuard<'_, State>, Error> {
        self.when_resumed(|| self.state.write()).await
    }

    /// Locks the state at a moment when the home is not suspended.
    async fn when_resumed<F: Future>(&self, lock: impl Fn() -> F) -> Result<F::Output, Error> {
        self.until_stopping(async move {
            loop {
                let state = lock().await;
                if !*self.suspended.borrow() {
                    return state;
                }
                drop(state);
                // The sender lives as long as `self`.
                let _ = self.suspended.subscribe().wait_for(|it| !it).await;
            }
        })
        .await
    }

    async fn enrol(&self, enrolment: Enrolment) -> Result<Profile, Error> {
        let _alone = self.enrolling.lock().await;
        let state = self.read().await?;
        if let Some(profile) = state.known(&enrolment)? {
            return Ok(profile);
        }
        let client = state.client.clone();
        drop(state);
        let _turn = match client {
            None => self.links.take_turn().await,
            Some(client) if self.is_at_work(&client).await => return Ok(client.profile().clone()),
            Some(client) => match self.links.free_turn() {
                Some(turn) => turn,
                None => return Ok(client.profile().clone()),
            },
        };
        let mut state = self.write().await?;
        let enrolled = state.enrol(enrolment).await;
        // The lock is still held, so no call has the new client yet.
        self.order.reset();
        enrolled
    }

    /// Whether the client has work, and reaches the relay at the addresses that it has.
    ///
    /// Taking over an invite reopens the client. That would interrupt the work, and would keep the
    /// lock until every queued upload has ended.
    async fn is_at_work(&self, client: &Client) -> bool {
        let groups = client.groups().await.unwrap_or_default();
        let idle = groups.iter().all(|it| it.queued == 0)
            && self.requests.is_empty()
            && self.transfers.is_empty();
        // The state of the connection says nothing yet just after a start, so this asks the relay.
        !idle && client.devices().await.is_ok()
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
            Some(client) => {
                self.lost = true;
                // Closing releases the home even if it fails.
                if let Err(error) = client.close().await {
                    return self.adopt(self.config.clone(), Err(error)).await;
                }
                self.config.clone()
            }
            None => self.config.locked_with(enrolment.passphrase)?,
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
            (self.config, self.lost) = (config, false);
        }
        profile
    }

    async fn restore(&mut self) -> Result<(), Error> {
        if self.lost {
            self.client = Some(Client::open(self.config.options()).await?);
            self.lost = false;
        }
        Ok(())
    }

    fn lease(&self, tracker: &TaskTracker) -> Result<Lease, Error> {
        Ok(Lease {
            client: self.client.clone().ok_or(Error::NotRegistered)?,
            _token: tracker.token(),
        })
    }
}
