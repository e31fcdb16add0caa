//! The queue of jobs for the device.
//!
//! A job takes its place when it is submitted, so requests are stored in the order in which they were
//! made. All writes that have queued up during one sync share the next.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use sheaf_core::{Device, Error};
use tokio::sync::oneshot;

use super::{
    state::{State, Write},
    waiters::Verdict,
};
use crate::runtime::Pool;

/// Writes in one transaction.
const BATCH: usize = 1_024;

pub(super) struct Worker {
    queue: Mutex<Queue>,
    state: Mutex<State>,
    /// Without it, jobs run on the task that submits them.
    pool: Option<Pool>,
}

type Work = Box<dyn FnOnce(&mut State) + Send>;

/// Work is boxed at once, so that the code around it is compiled for each result, not for each caller.
pub(super) type Reading<T> = Box<dyn FnOnce(&Device) -> Result<T, Error> + Send>;
pub(super) type Writing<T> = Box<dyn FnOnce(&mut Device) -> Result<T, Error> + Send>;

#[derive(Default)]
struct Queue {
    /// These go first in each turn, so they see only what is durable and share no write's failure.
    reads: Vec<Work>,
    jobs: VecDeque<Job>,
    running: bool,
    /// Only [`Job::Alone`] runs, because messages must not disappear before the relay has told the time.
    paused: bool,
}

enum Job {
    Write(Write),
    Alone(Work),
}

/// The outcome of a job. Dropping it does not withdraw the job.
pub(crate) trait Pending<T>: Future<Output = Result<T, Error>> + Send {}

impl<T, F: Future<Output = Result<T, Error>> + Send> Pending<T> for F {}

impl Worker {
    pub(super) fn new(state: State, inline: bool, paused: bool) -> Arc<Self> {
        Arc::new(Self {
            queue: Queue {
                paused,
                ..Queue::default()
            }
            .into(),
            state: state.into(),
            pool: (!inline).then(Pool::current),
        })
    }

    pub(super) fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: Reading<T>,
    ) -> impl Pending<T> + use<T> {
        let (sender, receiver) = oneshot::channel();
        let read: Work =
            Box::new(|state| drop(sender.send(state.device().and_then(|it| work(it)))));
        self.submit(|queue| queue.reads.push(read));
        outcome(receiver)
    }

    /// Also gives the verdicts on the requests that `work` stores.
    pub(super) fn write<T: Send + 'static>(
        self: &Arc<Self>,
        work: Writing<T>,
    ) -> impl Pending<(T, Vec<oneshot::Receiver<Verdict>>)> + use<T> {
        let (sender, receiver) = oneshot::channel();
        let write: Write = Box::new(|device| {
            let result = device.and_then(work);
            let error = result.as_ref().err().cloned();
            (
                error,
                Box::new(|verdicts| drop(sender.send(result.and_then(|it| Ok((it, verdicts?)))))),
            )
        });
        self.submit(|queue| queue.jobs.push_back(Job::Write(write)));
        outcome(receiver)
    }

    /// Runs `work` between two transactions.
    pub(super) fn alone<T, W>(self: &Arc<Self>, work: W) -> impl Pending<T> + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce(&mut State) -> Result<T, Error> + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        let work: Work = Box::new(|state| drop(sender.send(work(state))));
        self.submit(|queue| queue.jobs.push_back(Job::Alone(work)));
        outcome(receiver)
    }

    pub(super) fn is_paused(&self) -> bool {
        self.queue.lock().paused
    }

    pub(super) fn resume(self: &Arc<Self>) {
        self.submit(|queue| queue.paused = false);
    }

    fn submit(self: &Arc<Self>, change: impl FnOnce(&mut Queue)) {
        let mut queue = self.queue.lock();
        change(&mut queue);
        if !std::mem::replace(&mut queue.running, true) {
            drop(queue);
            let shift = Shift(Some(self.clone()));
            match &self.pool {
                Some(pool) => drop(pool.run(move || shift.run())),
                None => shift.run(),
            }
        }
    }

    /// Returns whether there was anything to do.
    fn take_turn(&self) -> bool {
        let mut queue = self.queue.lock();
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        if !queue.paused {
            reads = std::mem::take(&mut queue.reads);
            while writes.len() < BATCH
                && let Some(Job::Write(write)) =
                    queue.jobs.pop_front_if(|it| matches!(it, Job::Write(_)))
            {
                writes.push(write);
            }
        }
        let alone = queue
            .jobs
            .iter()
            .take(if queue.paused { usize::MAX } else { 1 })
            .position(|it| matches!(it, Job::Alone(_)));
        let alone = alone.and_then(|at| queue.jobs.remove(at));
        let shows_messages = !reads.is_empty() || !writes.is_empty();
        queue.running = shows_messages || alone.is_some();
        if !queue.running {
            return false;
        }
        drop(queue);

        let state = &mut *self.state.lock();
        if shows_messages {
            state.expire();
        }
        reads.into_iter().for_each(|read| read(state));
        if !writes.is_empty() {
            state.transact(writes);
        }
        if let Some(Job::Alone(work)) = alone {
            work(state);
        }
        true
    }
}

/// The duty to empty the queue. If a panic or the runtime's end cuts it short, the jobs fail.
struct Shift(Option<Arc<Worker>>);

impl Shift {
    fn run(mut self) {
        while self.0.as_ref().is_some_and(|it| it.take_turn()) {}
        self.0 = None;
    }
}

impl Drop for Shift {
    fn drop(&mut self) {
        if let Some(worker) = &self.0 {
            let failed = std::mem::take(&mut *worker.queue.lock());
            drop(failed);
        }
    }
}

async fn outcome<T>(receiver: oneshot::Receiver<Result<T, Error>>) -> Result<T, Error> {
    receiver.await.unwrap_or(Err(Error::Closed))
}
