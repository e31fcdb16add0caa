//! Blocking work so short that waking a thread for each job would cost more than the job.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};
use tokio_util::task::TaskTracker;

/// Further callers wait outside the queue, where one that gives up leaves nothing behind.
const QUEUED: usize = 1_024;
/// A further thread starts when this many jobs wait for each thread, as they do on a slow disk.
const BACKLOG: usize = 64;

/// A queue that a thread works off until it is empty.
pub(crate) struct ShortJobs {
    tracker: TaskTracker,
    most_threads: usize,
    places: Arc<Semaphore>,
    queue: Arc<Mutex<Queue>>,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: usize,
}

impl ShortJobs {
    pub(crate) fn new(tracker: TaskTracker, most_threads: usize) -> Self {
        Self {
            tracker,
            most_threads,
            places: Arc::new(Semaphore::new(QUEUED)),
            queue: Arc::default(),
        }
    }

    /// Gives `None` if the job panics or never runs.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let place = self.places.clone().acquire_owned().await.ok()?;
        let (answer, outcome) = oneshot::channel();
        // Nobody listens if the caller has gone.
        let job = move || drop((answer.send(work()), place));
        if self.push(Box::new(job)) {
            let queue = self.queue.clone();
            self.tracker.spawn_blocking(move || work_off(&queue));
        }
        outcome.await.ok()
    }

    /// Queues a job, and says whether the caller must start a thread.
    fn push(&self, job: Box<dyn FnOnce() + Send>) -> bool {
        let mut queue = self.queue.lock();
        queue.jobs.push_back(job);
        let more = queue.jobs.len() > queue.threads * BACKLOG;
        let more = more && queue.threads < self.most_threads;
        queue.threads += usize::from(more);
        more
    }
}

fn work_off(queue: &Mutex<Queue>) {
    let next = || {
        let mut queue = queue.lock();
        let job = queue.jobs.pop_front();
        queue.threads -= usize::from(job.is_none());
        job
    };
    while let Some(job) = next() {
        // The panic hook reports it, and the job's caller is told that it was interrupted.
        let _ = catch_unwind(AssertUnwindSafe(job));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures_util::future::{join, join_all};

    use super::*;

    #[tokio::test]
    async fn a_job_that_panics_fails_alone() {
        let jobs = ShortJobs::new(TaskTracker::new(), 1);
        let (failed, next) = join(jobs.run(|| panic!("planted")), jobs.run(|| 7)).await;
        assert!(failed.is_none());
        assert_eq!(next.unwrap(), 7);
    }

    #[tokio::test]
    async fn a_backlog_gets_past_a_job_that_blocks() {
        let (jobs, (release, released)) = (ShortJobs::new(TaskTracker::new(), 2), mpsc::channel());
        let others = async {
            let numbers = join_all((0..=BACKLOG).map(|it| jobs.run(move || it))).await;
            assert!(numbers.into_iter().flatten().eq(0..=BACKLOG));
            release.send(()).unwrap();
        };
        let (blocked, ()) = join(jobs.run(move || released.recv()), others).await;
        blocked.unwrap().unwrap();
    }
}
