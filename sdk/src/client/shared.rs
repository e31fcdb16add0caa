//! What a client's handles and its driver share: the device, and those who wait on it.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::{Notify, OnceCell, broadcast, oneshot, watch},
    time::timeout,
};

use super::{Options, dial::Dialer, options::Home, rpc::Rpc, waiters::Waiters};
use crate::{
    Connection, Error, GroupId, MessageId, Notice, Outcome, Passphrase, Profile,
    device::{Device, Receipt, Settled},
    files::Files,
    group::Identity,
    store::{Backing, Vault},
};

/// How far a reader of notices may fall behind.
const NOTICES: usize = 256;
/// How long messages that seem to be due wait for the relay to tell the time.
const TIME_CHECK: Duration = Duration::from_secs(3);

pub(crate) type SyncWaiter = oneshot::Sender<Result<(), Error>>;

pub(crate) struct Shared {
    pub(crate) me: Arc<Identity>,
    pub(crate) profile: Profile,
    pub(crate) opened_at: u64,
    pub(crate) dialer: Dialer,
    pub(crate) files: Files,
    pub(crate) connection: watch::Sender<Connection>,
    pub(crate) notices: broadcast::Sender<Notice>,
    /// Tells the driver that there may be something to do about an attachment.
    pub(crate) chores: Notify,
    /// Tells the driver that a message disappears sooner than it thought.
    pub(super) expiry: Notify,
    pub(crate) inline: bool,
    state: Mutex<State>,
    /// Empty while messages must not disappear before the relay has been asked the time.
    time_checked: OnceCell<()>,
    /// `None` once the client is closed.
    syncs: Mutex<Option<Vec<SyncWaiter>>>,
    /// Tells the driver that there may be something to do.
    wake: Notify,
    /// The last event that is durable, and whether the client is closed.
    last_event: watch::Sender<(u64, bool)>,
}

struct State {
    options: Options,
    /// `None` once the client is closed.
    backing: Option<Backing>,
    /// `None` after an error of the store, until it has been loaded again.
    device: Option<Device>,
    waiters: Waiters,
}

/// Runs work that computes or waits for the disk off the runtime's own threads.
pub(crate) async fn blocking<T: Send + 'static>(
    inline: bool,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    if inline {
        return work();
    }
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| error.try_into_panic())
    {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_)) => Err(Error::Closed),
    }
}

impl Shared {
    pub(crate) fn new(mut options: Options, device: Device) -> Result<Self, Error> {
        let backing = Some(device.vault().backing().clone());
        let files = Files::new(&options)?;
        // The backing holds the store from here on, so that closing can let go of it.
        options.home = Home::Folder(Default::default());
        Ok(Self {
            me: device.identity().clone(),
            profile: device.profile(),
            opened_at: device.last_event(),
            dialer: Dialer::new(&options, device.invite()?),
            files,
            connection: watch::Sender::new(Connection::Connecting),
            notices: broadcast::Sender::new(NOTICES),
            chores: Notify::new(),
            expiry: Notify::new(),
            inline: options.world.inline,
            syncs: Mutex::new(Some(Vec::new())),
            wake: Notify::new(),
            last_event: watch::Sender::new((device.last_event(), false)),
            time_checked: OnceCell::new_with((!device.expiry_is_guess()).then_some(())),
            state: Mutex::new(State {
                options,
                backing,
                device: Some(device),
                waiters: Waiters::default(),
            }),
        })
    }

    /// Runs `work` on the device as one transaction.
    pub(crate) async fn with<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Device) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.check_time().await;
        self.locked(|this, state| {
            this.expire(state);
            Ok(this.transact(state, work)?.0)
        })
        .await
    }

    /// Runs `work`, which stores requests, and waits until each has taken effect or is stuck.
    pub(crate) async fn request<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Device) -> Result<T, Error> + Send + 'static,
    ) -> Result<(T, Outcome<Vec<Receipt>>), Error> {
        self.check_time().await;
        let stored = self.locked(|this, state| {
            this.expire(state);
            let (value, stored) = this.transact(state, work)?;
            let wait = |(group, intent)| state.waiters.wait(group, intent);
            let verdicts: Vec<_> = stored.into_iter().map(wait).collect();
            this.wake();
            Ok((value, verdicts))
        });
        let (value, verdicts) = stored.await?;
        let mut receipts = Vec::new();
        for verdict in verdicts {
            match verdict
                .await
                .unwrap_or(Ok(Outcome::Queued(Error::Closed)))?
            {
                Outcome::Done(receipt) => receipts.push(receipt),
                Outcome::Queued(reason) => return Ok((value, Outcome::Queued(reason))),
            }
        }
        Ok((value, Outcome::Done(receipts)))
    }

    pub(crate) async fn sync(&self) -> Result<(), Error> {
        let (sender, receiver) = oneshot::channel();
        lock(&self.syncs)
            .as_mut()
            .ok_or(Error::Closed)?
            .push(sender);
        self.wake();
        receiver.await.unwrap_or(Err(Error::Closed))
    }

    pub(crate) fn take_syncs(&self) -> Vec<SyncWaiter> {
        lock(&self.syncs)
            .as_mut()
            .map(std::mem::take)
            .unwrap_or_default()
    }

    /// Tells all who wait on requests that the driver cannot get on for now.
    pub(crate) async fn release_waiters(self: &Arc<Self>, reason: Error) {
        let release = self.locked(move |_, state| {
            state.waiters.release(&reason);
            state.device.iter_mut().for_each(Device::end_session);
            Ok(())
        });
        // It fails only if the runtime is shutting down, and then nobody waits.
        let _ = release.await;
    }

    pub(crate) fn wake(&self) {
        self.wake.notify_one();
    }

    pub(crate) async fn woken(&self) {
        self.wake.notified().await;
    }

    pub(super) fn last_event(&self) -> u64 {
        self.last_event.borrow().0
    }

    pub(super) fn set_connection(&self, now: Connection) {
        if now == Connection::Online {
            self.chores.notify_one();
        }
        self.connection
            .send_if_modified(|it| std::mem::replace(it, now.clone()) != now);
    }

    /// Waits until an event after `cursor` is stored, or the client is closed.
    pub(crate) async fn event_after(&self, cursor: u64) {
        let is_after = |&(last, closed): &(u64, bool)| last > cursor || closed;
        // The sender lives as long as `self`.
        let _ = self.last_event.subscribe().wait_for(is_after).await;
    }

    pub(crate) async fn set_passphrase(
        self: &Arc<Self>,
        passphrase: Option<Passphrase>,
    ) -> Result<(), Error> {
        self.locked(move |this, state| {
            this.transact(state, |device| device.relock(passphrase.as_ref()))?;
            state.options.passphrase = passphrase;
            Ok(())
        })
        .await
    }

    pub(crate) async fn close(self: &Arc<Self>) -> Result<(), Error> {
        lock(&self.syncs).take();
        self.locked(|this, state| {
            let erased = state
                .backing
                .is_some()
                .then(|| this.transact(state, Device::erase));
            (state.backing, state.device, state.options.passphrase) = (None, None, None);
            state.waiters = Waiters::default();
            this.last_event.send_modify(|(_, closed)| *closed = true);
            this.set_connection(Connection::Offline(Error::Closed));
            erased.transpose().map(drop)
        })
        .await
    }

    async fn locked<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &mut State) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let this = self.clone();
        blocking(self.inline, move || work(&this, &mut lock(&this.state))).await
    }

    /// A clock that was set ahead while the client was closed would make messages go at once. If
    /// the relay does not answer, there is only that clock to go by.
    async fn check_time(self: &Arc<Self>) {
        let ask = async || {
            if let Ok(Ok(link)) = timeout(TIME_CHECK, Rpc::log_in(self)).await {
                let time = link.relay.time;
                let check = self.locked(move |_, state| {
                    state.device.iter_mut().for_each(|it| it.check_time(time));
                    Ok(())
                });
                // It fails only if the runtime is shutting down.
                let _ = check.await;
            }
        };
        self.time_checked.get_or_init(|| Box::pin(ask())).await;
    }

    /// Makes sure that nobody is shown a message whose time has run out. If the store cannot be
    /// written, it is still to be readable, so that is no error.
    fn expire(&self, state: &mut State) {
        while state.device.as_ref().and_then(Device::until_expiry) == Some(0) {
            if let Err(error) = self.transact(state, Device::expire) {
                tracing::warn!("messages cannot disappear until the store works again: {error}");
                return;
            }
        }
    }

    /// Also returns the requests that `work` stored.
    fn transact<T>(
        &self,
        state: &mut State,
        work: impl FnOnce(&mut Device) -> Result<T, Error>,
    ) -> Result<(T, Vec<(GroupId, MessageId)>), Error> {
        // The device goes back only if it is known to match the store.
        let mut device = state.device.take().map_or_else(|| state.load(), Ok)?;
        let value = match work(&mut device) {
            Ok(value) => value,
            Err(error) => {
                let intact = !device.has_changes() && !matches!(error, Error::Storage(_));
                state.device = intact.then_some(device);
                return Err(error);
            }
        };
        let mut stored = Vec::new();
        let committed = device.commit();
        // The write may have landed and finished their requests, and then no later one tells them.
        let all = committed.inspect_err(|error| state.waiters.release(error))?;
        // This comes first, so that whoever is told of a request's end also sees its events.
        let last = device.last_event();
        self.last_event
            .send_if_modified(|(known, _)| std::mem::replace(known, last) != last);
        for settled in all {
            match settled {
                Settled::Stored(group, intent) => stored.push((group, intent)),
                Settled::Finished(intent, result) => state.waiters.finish(intent, result),
                Settled::Held(group, reason) => state.waiters.hold(group, reason),
                Settled::Plan => self.wake(),
                Settled::Chores => self.chores.notify_one(),
                Settled::Expiry => self.expiry.notify_one(),
                // It fails only if nobody listens.
                Settled::Notice(notice) => drop(self.notices.send(notice)),
            }
        }
        state.device = Some(device);
        Ok((value, stored))
    }
}

impl State {
    fn load(&self) -> Result<Device, Error> {
        let (backing, mut env) = (
            self.backing.clone().ok_or(Error::Closed)?,
            self.options.environment(),
        );
        Device::load(
            Vault::open(backing, self.options.passphrase.as_ref(), &mut env.rng)?,
            env,
        )
    }
}

/// For a client that was dropped and not closed.
impl Drop for State {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.device.as_mut().map(Device::erase) {
            tracing::warn!("old secrets stay recoverable until the home is opened again: {error}");
        }
    }
}

/// A panic leaves no device behind, so what the mutex holds is sound even then.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
