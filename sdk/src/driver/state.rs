//! The device and those who wait on it, and how one transaction is made of several jobs.

use std::sync::Arc;

use sheaf_core::{Backing, Device, Effect, Error, Plan};
use tokio::sync::{Notify, broadcast, mpsc, oneshot, watch};

use super::waiters::{Verdict, Waiters};
use crate::{Connection, Notice, Options};

/// How far a reader of notices may fall behind.
const NOTICES: usize = 256;

/// Changes the device, or is told why it cannot. It gives its error, if any, and what to do once the
/// transaction has ended.
pub(super) type Write =
    Box<dyn FnOnce(Result<&mut Device, Error>) -> (Option<Error>, Finish) + Send>;
/// It gets the verdicts on the requests that its job has stored, or why nothing was committed.
pub(super) type Finish = Box<dyn FnOnce(Result<Vec<oneshot::Receiver<Verdict>>, Error>) + Send>;

type SyncWaiter = oneshot::Sender<Result<(), Error>>;

/// What the rest of the client can learn without a turn at the device.
pub(crate) struct News {
    pub(crate) connection: watch::Sender<Connection>,
    pub(crate) notices: broadcast::Sender<Notice>,
    /// The last event that is durable, and whether the client is closed.
    pub(crate) last_event: watch::Sender<(u64, bool)>,
    /// There may be something to do about an attachment.
    pub(super) attachments: Notify,
    /// The next message disappears at another time than was thought.
    pub(super) expiry: Notify,
}

impl News {
    pub(super) fn new(last_event: u64) -> Self {
        Self {
            connection: watch::Sender::new(Connection::Connecting),
            notices: broadcast::Sender::new(NOTICES),
            last_event: watch::Sender::new((last_event, false)),
            attachments: Notify::new(),
            expiry: Notify::new(),
        }
    }

    pub(super) fn set_connection(&self, now: Connection) {
        if now == Connection::Online {
            self.attachments.notify_one();
        }
        self.connection
            .send_if_modified(|it| std::mem::replace(it, now.clone()) != now);
    }

    pub(super) fn notice(&self, notice: Notice) {
        // It fails only if nobody listens.
        let _ = self.notices.send(notice);
    }
}

pub(super) struct State {
    pub(super) options: Options,
    news: Arc<News>,
    /// `None` once the client is closed.
    backing: Option<Backing>,
    /// `None` after an error of the store, until it has been loaded again.
    device: Option<Device>,
    waiters: Waiters,
    /// Those who wait for a flush, each with its ticket once the present connection has one for it.
    pub(super) syncs: Vec<(Option<u64>, SyncWaiter)>,
    /// Takes each plan to the session, or the error that has made the device forget its connection.
    pub(super) session: Option<mpsc::UnboundedSender<Result<Plan, Error>>>,
}

impl State {
    pub(super) fn new(options: Options, news: Arc<News>, device: Device) -> Self {
        Self {
            options,
            news,
            backing: Some(device.backing().clone()),
            device: Some(device),
            waiters: Waiters::default(),
            syncs: Vec::new(),
            session: None,
        }
    }

    /// Loads the device again if an error has made that necessary.
    pub(super) fn device(&mut self) -> Result<&mut Device, Error> {
        let device = match self.device.take() {
            Some(device) => device,
            None => {
                let (backing, mut env) = (
                    self.backing.clone().ok_or(Error::Closed)?,
                    self.options.environment(),
                );
                Device::load(self.options.unlock().open(backing, &mut env.rng)?, env)?
            }
        };
        Ok(self.device.insert(device))
    }

    /// Runs work that writes by itself, between two transactions.
    pub(super) fn alone<T>(
        &mut self,
        work: impl FnOnce(&mut Device) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.device()
            .and_then(work)
            .inspect_err(|error| self.drop_device(error))
    }

    /// Runs the jobs in order, plans, and commits all that with one sync. Returns whether it has.
    pub(super) fn transact(&mut self, jobs: Vec<Write>) -> bool {
        let (mut done, mut device) = (
            Vec::new(),
            self.device()
                .map(drop)
                .map(|()| self.device.take().expect("it is loaded")),
        );
        for job in jobs {
            let before = device.as_ref().map(Device::revision).ok();
            let (error, finish) = job(device.as_mut().map_err(|error| error.clone()));
            done.push((
                device
                    .as_mut()
                    .map(Device::take_effects)
                    .unwrap_or_default(),
                finish,
            ));
            // A job that fails half-way leaves the device ahead of the store, and takes the others along.
            device = match (device, error) {
                (Ok(_), Some(error @ Error::Storage(_))) => Err(error),
                (Ok(it), Some(error)) if before != Some(it.revision()) => Err(Error::Storage(
                    format!("the store had to be reopened: {error}"),
                )),
                (device, _) => device,
            };
        }
        let committed = device.and_then(|mut device| {
            for (ticket, _) in &mut self.syncs {
                *ticket = ticket.or_else(|| device.flush());
            }
            let plan = device.plan()?;
            device.commit().map(|()| (device, plan))
        });
        let (mut device, plan) = match committed {
            Ok(committed) => committed,
            Err(error) => {
                // The write may have happened and finished their requests, and then no later one tells them.
                self.waiters.release(&error);
                self.drop_device(&error);
                done.into_iter()
                    .for_each(|(_, finish)| finish(Err(error.clone())));
                return false;
            }
        };
        // This comes first, so that whoever is told of a request's end also sees its events.
        let last = device.last_event();
        self.news
            .last_event
            .send_if_modified(|(known, _)| std::mem::replace(known, last) != last);
        for (effects, finish) in done {
            finish(Ok(self.pass_on(effects)));
        }
        self.pass_on(device.take_effects());
        self.device = Some(device);
        plan.into_iter().for_each(|plan| self.carry_out(plan));
        true
    }

    /// Makes sure that nobody is shown a message whose time has run out. If the store cannot be
    /// written, it is still to be readable, so that is no error.
    pub(super) fn expire(&mut self) {
        while self.device.as_ref().and_then(Device::until_expiry) == Some(0) {
            let expire: Write =
                Box::new(|device| (device.and_then(Device::expire).err(), Box::new(drop)));
            if !self.transact(vec![expire]) {
                tracing::warn!("messages cannot disappear until the store works again");
            }
        }
    }

    /// The session has ended. With a `reason`, all who wait are told that they cannot get on for now.
    pub(super) fn disconnect(&mut self, reason: Option<Error>) {
        self.session = None;
        self.device.iter_mut().for_each(Device::disconnect);
        self.syncs.iter_mut().for_each(|(ticket, _)| *ticket = None);
        if let Some(reason) = reason {
            self.news
                .set_connection(Connection::Offline(reason.clone()));
            self.syncs
                .drain(..)
                .for_each(|(_, it)| drop(it.send(Err(reason.clone()))));
            self.waiters.release(&reason);
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.backing.is_none()
    }

    pub(super) fn close(&mut self) -> Result<(), Error> {
        let erased = if self.is_closed() {
            Ok(())
        } else {
            self.alone(Device::erase)
        };
        (self.backing, self.device, self.options.protection) = (None, None, None);
        self.news
            .last_event
            .send_modify(|(_, closed)| *closed = true);
        self.disconnect(Some(Error::Closed));
        erased
    }

    fn drop_device(&mut self, error: &Error) {
        self.device = None;
        if let Some(session) = self.session.take() {
            // It fails if the session has ended anyway.
            let _ = session.send(Err(error.clone()));
        }
    }

    /// Gives the verdicts on the requests that the effects say are stored.
    fn pass_on(&mut self, effects: Vec<Effect>) -> Vec<oneshot::Receiver<Verdict>> {
        let mut verdicts = Vec::new();
        for effect in effects {
            match effect {
                Effect::Stored(group, intent) => verdicts.push(self.waiters.wait(group, intent)),
                Effect::Finished(intent, result) => self.waiters.finish(intent, result),
                Effect::Held(group, reason) => self.waiters.hold(group, reason),
                Effect::AttachmentTask => self.news.attachments.notify_one(),
                Effect::Expiry => self.news.expiry.notify_one(),
                Effect::Queued(group, message, idempotency_key) => {
                    self.news.notice(Notice::Queued {
                        group,
                        message,
                        idempotency_key,
                    })
                }
                Effect::Typing(group, name, typing) => self.news.notice(Notice::Typing {
                    group,
                    name,
                    typing,
                }),
            }
        }
        verdicts
    }

    fn carry_out(&mut self, plan: Plan) {
        if plan.caught_up {
            self.news.set_connection(Connection::Online);
        }
        let flushed = self.syncs.extract_if(.., |(ticket, _)| {
            ticket.is_some() && *ticket <= plan.flushed
        });
        flushed.for_each(|(_, it)| drop(it.send(Ok(()))));
        if let Some(session) = &self.session {
            // It fails if the session has ended, and then the next one makes these calls.
            let _ = session.send(Ok(plan));
        }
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
