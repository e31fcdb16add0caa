//! What a client's handles and its background tasks share, and the ways in which they use it.

use std::sync::Arc;

use futures_util::TryFutureExt;
use sheaf_core::{Completion, Device, Error, Profile, ProtectedBy, Protection, group::Identity};
use sheaf_proto::{Reason, Refusal};
use tokio::sync::{Notify, oneshot};

use super::{
    links::{Link, Links},
    state::{News, State},
    waiters::Verdict,
    worker::{Pending, Worker, Writing},
};
use crate::{
    Options, Outcome,
    files::Files,
    home::Home,
    net::{
        dial::Dialer,
        rpc::{Failure, Rpc},
    },
};

pub(crate) struct Shared {
    pub(crate) me: Arc<Identity>,
    pub(crate) profile: Profile,
    /// The cursor of the last event when the client was opened.
    pub(crate) opened_at: u64,
    pub(crate) protected_by: Arc<parking_lot::Mutex<ProtectedBy>>,
    pub(crate) dialer: Dialer,
    pub(crate) files: Files,
    pub(crate) news: Arc<News>,
    pub(super) worker: Arc<Worker>,
    pub(super) links: Links,
    /// Somebody needs the relay, so a client that is offline tries again at once.
    pub(super) wanted: Notify,
}

impl Shared {
    pub(crate) fn new(mut options: Options, device: Device) -> Result<Self, Error> {
        let (files, news) = (options.files()?, Arc::new(News::new(device.last_event())));
        // The device holds the store from here on, so that closing can let go of it.
        options.home = Home::in_memory();
        // A clock that was set ahead while the client was closed would make messages go at once.
        let (inline, paused) = (options.world.inline, device.expiry_is_guess());
        Ok(Self {
            me: device.identity().clone(),
            profile: device.profile(),
            opened_at: device.last_event(),
            protected_by: Arc::new(device.protected_by().into()),
            dialer: Dialer::new(&options, device.invite()?),
            files,
            worker: Worker::new(State::new(options, news.clone(), device), inline, paused),
            news,
            links: Links::default(),
            wanted: Notify::new(),
        })
    }

    /// Runs `work` on what is durable. It writes nothing, so it works on a full disk.
    pub(crate) fn read<T, W>(&self, work: W) -> impl Pending<T> + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce(&Device) -> Result<T, Error> + Send + 'static,
    {
        self.worker.read(Box::new(work))
    }

    /// Runs `work`, and ends once its changes are durable.
    pub(crate) fn write<T, W>(&self, work: W) -> impl Pending<T> + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce(&mut Device) -> Result<T, Error> + Send + 'static,
    {
        self.worker.write(Box::new(work)).map_ok(without_verdicts)
    }

    /// Runs `work`, which stores requests, and does not wait for the relay.
    pub(crate) fn queue(
        &self,
        work: impl FnOnce(&mut Device) -> Result<(), Error> + Send + 'static,
    ) -> impl Pending<()> {
        self.queue_boxed(Box::new(work))
    }

    async fn queue_boxed(&self, work: Writing<()>) -> Result<(), Error> {
        self.worker
            .write(work)
            .await
            .map(|_| self.wanted.notify_one())
    }

    /// Runs `work`, which stores requests, and waits until each has taken effect or is stuck.
    pub(crate) fn request<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Device) -> Result<T, Error> + Send + 'static,
    ) -> impl Pending<(T, Outcome<Vec<Completion>>)> {
        self.request_boxed(Box::new(work))
    }

    async fn request_boxed<T: Send + 'static>(
        &self,
        work: Writing<T>,
    ) -> Result<(T, Outcome<Vec<Completion>>), Error> {
        let (value, verdicts) = self.worker.write(work).await?;
        Ok((value, self.completions(verdicts).await?))
    }

    async fn completions(
        &self,
        verdicts: Vec<oneshot::Receiver<Verdict>>,
    ) -> Result<Outcome<Vec<Completion>>, Error> {
        self.wanted.notify_one();
        let mut completions = Vec::new();
        for verdict in verdicts {
            match verdict
                .await
                .unwrap_or(Ok(Outcome::Queued(Error::Closed)))?
            {
                Outcome::Done(completion) => completions.push(completion),
                Outcome::Queued(reason) => return Ok(Outcome::Queued(reason)),
            }
        }
        Ok(Outcome::Done(completions))
    }

    /// Catches up, and waits until all that is queued or due has been done as far as it can be.
    pub(crate) async fn sync(&self) -> Result<(), Error> {
        let (sender, receiver) = oneshot::channel();
        drop(self.worker.alone(|state| {
            let is_open = !state.is_closed();
            state.syncs.extend(is_open.then_some((None, sender)));
            Ok(())
        }));
        // Any transaction gets it its ticket.
        self.queue(|_| Ok(())).await?;
        receiver.await.unwrap_or(Err(Error::Closed))
    }

    /// The connection to the relay. Without one, this waits for the next attempt.
    pub(crate) async fn connection(&self) -> Result<Rpc, Error> {
        self.link().await.map(|((_, rpc), _)| rpc)
    }

    /// Makes a call that is safe to repeat. A connection that turns out to be dead is replaced, and
    /// the call is made once more. The inner error is a refusal that would be the same next time.
    pub(crate) async fn call<R, F: Future<Output = Result<R, Failure>>>(
        &self,
        call: impl Fn(Rpc) -> F,
    ) -> Result<Result<R, Refusal>, Error> {
        let mut repeated = false;
        loop {
            let ((number, rpc), is_new) = self.link().await?;
            match call(rpc).await {
                Ok(answer) => return Ok(Ok(answer)),
                Err(Failure::Refused(refusal)) if refusal.reason == Reason::Busy => {
                    return Err(refusal.into());
                }
                Err(failure) if !failure.is_of_connection() => {
                    return failure.into_refusal().map(Err);
                }
                // A token can run out at any moment, also just after connecting.
                Err(failure)
                    if is_new && !failure.wants_login()
                        || std::mem::replace(&mut repeated, true) =>
                {
                    return Err(failure.into());
                }
                Err(_) if self.links.withdraw(Some(number)) => self.reconnect().await?,
                Err(_) => {}
            }
        }
    }

    /// Has the session replace its connection, once the calls under way have ended.
    pub(crate) async fn reconnect(&self) -> Result<(), Error> {
        self.queue(|device| {
            device.reconnect();
            Ok(())
        })
        .await
    }

    /// Waits until an event after `cursor` is stored, or the client is closed.
    pub(crate) async fn event_after(&self, cursor: u64) {
        let is_after = |&(last, closed): &(u64, bool)| last > cursor || closed;
        // The sender lives as long as `self`.
        let _ = self.news.last_event.subscribe().wait_for(is_after).await;
    }

    /// Whether reads and writes still wait for the relay to tell the time.
    pub(crate) fn is_paused(&self) -> bool {
        self.worker.is_paused()
    }

    pub(crate) async fn erase(&self) -> Result<(), Error> {
        self.worker.alone(|state| state.alone(Device::erase)).await
    }

    pub(crate) async fn set_protection(&self, protection: Option<Protection>) -> Result<(), Error> {
        let protected_by = self.protected_by.clone();
        let relock = move |state: &mut State| {
            let (mut options, backing) = (state.options.clone(), state.device()?.backing().clone());
            options.protection = protection;
            let lock = options
                .unlock()
                .new_lock(&backing, &mut options.environment().rng)?;
            let relocked = state.alone(|device| device.relock(lock.as_ref()));
            // A failure can come after the change is on disk. The old secret then no longer opens the home.
            if relocked.is_err()
                && !matches!(
                    state.device(),
                    Err(Error::Passphrase(_) | Error::HomeKey(_))
                )
            {
                return relocked;
            }
            *protected_by.lock() = ProtectedBy::of(lock.as_ref());
            state.options = options;
            Ok(())
        };
        self.worker.alone(relock).await
    }

    pub(crate) async fn close(&self) -> Result<(), Error> {
        self.links.close();
        let closed = self.worker.alone(State::close).await;
        self.worker.resume();
        closed
    }

    /// Also says whether the connection has been made just now.
    async fn link(&self) -> Result<(Link, bool), Error> {
        match self.links.get() {
            Ok(link) => Ok((link, false)),
            Err(attempt) => {
                self.wanted.notify_one();
                Ok((attempt.await.unwrap_or(Err(Error::Closed))?, true))
            }
        }
    }
}

fn without_verdicts<T>((value, _): (T, Vec<oneshot::Receiver<Verdict>>)) -> T {
    value
}
