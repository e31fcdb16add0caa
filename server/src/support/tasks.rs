//! Where the relay's work runs, and how all of it is stopped.

use std::{sync::Arc, time::Duration};

use tokio::sync::{Semaphore, oneshot};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::short_jobs::ShortJobs;

/// Every task of one relay. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Tasks {
    tracker: TaskTracker,
    closing: CancellationToken,
    killed: CancellationToken,
}

/// Work that did not finish.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the relay is stopping or could not finish the call; try again")]
pub(crate) struct Interrupted;

impl Tasks {
    /// Runs `task` to its end, even if the call that wanted it is dropped.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        // Unless it is boxed, each future that wraps it takes its size again.
        let task = Box::pin(task);
        self.tracker
            .spawn(self.killed.clone().run_until_cancelled_owned(task));
    }

    /// As [`Tasks::spawn`], and waits for the result.
    pub(crate) async fn complete<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, Interrupted> {
        let (answer, outcome) = oneshot::channel();
        // Nobody listens if the caller has gone.
        self.spawn(async move { drop(answer.send(task.await)) });
        outcome.await.map_err(|_| Interrupted)
    }

    /// Runs `task` until the relay starts to close.
    pub(crate) fn background(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tracker
            .spawn(self.closing.clone().run_until_cancelled_owned(task));
    }

    /// Cancelled once the relay takes no new work.
    pub(crate) fn closing(&self) -> &CancellationToken {
        &self.closing
    }

    /// Gives the tasks `grace` to finish, drops the rest, and waits until all are gone.
    pub(crate) async fn close(&self, grace: Duration) {
        self.closing.cancel();
        self.tracker.close();
        if tokio::time::timeout(grace, self.tracker.wait())
            .await
            .is_err()
        {
            self.kill();
            self.tracker.wait().await;
        }
    }

    pub(crate) fn kill(&self) {
        self.closing.cancel();
        self.killed.cancel();
    }

    /// A pool of at most `count` threads at a time, and as many for short work.
    pub(crate) fn threads(&self, count: usize) -> Pool {
        Pool(Some((
            self.tracker.clone(),
            Arc::new(Semaphore::new(count)),
            Arc::new(ShortJobs::new(self.tracker.clone(), count)),
        )))
    }
}

/// Runs work that blocks or computes for long. The default runs it in place, deterministically.
#[derive(Clone, Default)]
pub(crate) struct Pool(Option<(TaskTracker, Arc<Semaphore>, Arc<ShortJobs>)>);

impl Pool {
    /// As [`Pool::run`], for work that as a rule takes microseconds.
    pub(crate) async fn run_short<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Interrupted> {
        match &self.0 {
            Some((.., jobs)) => jobs.run(work).await.ok_or(Interrupted),
            None => Ok(work()),
        }
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Interrupted> {
        let Some((tracker, threads, _)) = &self.0 else {
            return Ok(work());
        };
        let permit = threads
            .clone()
            .acquire_owned()
            .await
            .map_err(|_| Interrupted)?;
        let thread = tracker.spawn_blocking(move || {
            let _permit = permit;
            work()
        });
        thread.await.map_err(|_| Interrupted)
    }
}
