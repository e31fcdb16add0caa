//! The durable store and its writer thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::{fmt, thread};

use crate::engine::Engine;
use crate::error::At;
use crate::{Batch, Done, Error, KeyRange, MAX_BATCH_BYTES, Options, Order, Row, Snapshot, Store};

/// A durable [`Store`] in a folder that it holds exclusively.
///
/// After an I/O error it reopens itself on the next call, and on every call until that works.
///
/// Dropping it finishes the queued writes and releases the folder before it returns. If a `done`
/// callback is what drops it, both happen after the callback returns.
pub struct Disk {
    engine: Arc<Engine>,
    /// The cost of the batches that have been submitted and have not finished.
    queued_bytes: Arc<AtomicUsize>,
    /// Present until the store is dropped.
    writer: Option<(mpsc::Sender<Job>, thread::JoinHandle<()>)>,
}

const MAX_QUEUED_BYTES: usize = 2 * MAX_BATCH_BYTES;

/// What a batch costs beyond its contents, so that the limits bound tiny batches too.
const JOB_OVERHEAD_BYTES: usize = 1 << 10;

/// A group takes no more batches once it is this large, which bounds the wait for a commit.
const GROUP_BYTES: usize = 4 << 20;

struct Job {
    batch: Batch,
    done: Done,
    bytes: usize,
}

impl Disk {
    /// Opens the store in `folder`, creating both if need be, and checks all of its contents.
    pub fn open(folder: &Path, options: Options) -> Result<Self, Error> {
        let engine = Arc::new(Engine::open(folder, &options)?);
        let queued_bytes = Arc::new(AtomicUsize::new(0));
        let (sender, jobs) = mpsc::channel();
        let thread = thread::Builder::new()
            .name("sheaf-disk".to_owned())
            .spawn({
                let (engine, queued_bytes) = (engine.clone(), queued_bytes.clone());
                move || write_groups(&engine, &jobs, &queued_bytes)
            })
            .at(folder)?;
        Ok(Self {
            engine,
            queued_bytes,
            writer: Some((sender, thread)),
        })
    }

    /// The present contents, which later writes do not change. It waits for a commit in flight.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            engine: Arc::downgrade(&self.engine),
            past: self.engine.remember(),
        }
    }

    /// Takes room in the queue for `batch`, and returns how much.
    fn admit(&self, batch: &Batch) -> Result<usize, Error> {
        let bytes = batch.checked_size()? + JOB_OVERHEAD_BYTES;
        self.queued_bytes
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |queued| {
                Some(queued + bytes).filter(|&total| total <= MAX_QUEUED_BYTES)
            })
            .map_err(|_| Error::Busy)?;
        Ok(bytes)
    }
}

impl Store for Disk {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        self.engine.read(|view| view.get(key))
    }

    fn scan(&self, range: &KeyRange, order: Order, limit: usize) -> Result<Vec<Row>, Error> {
        self.engine.read(|view| view.scan(range, order, limit))
    }

    fn submit(&self, batch: Batch, done: Done) {
        let Some((sender, _)) = &self.writer else {
            return done(Err(Error::Stopped));
        };
        let bytes = match self.admit(&batch) {
            Ok(bytes) => bytes,
            Err(error) => return done(Err(error)),
        };
        if let Err(mpsc::SendError(job)) = sender.send(Job { batch, done, bytes }) {
            (job.done)(Err(Error::Stopped));
        }
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        if let Some((sender, writer)) = self.writer.take() {
            drop(sender);
            if writer.thread().id() != thread::current().id() {
                // The panic hook has already reported any panic.
                let _ = writer.join();
            }
        }
    }
}

impl fmt::Debug for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Disk")
            .field("folder", &self.engine.folder())
            .finish_non_exhaustive()
    }
}

/// Commits whatever queued up during the previous commit, so that many batches share one sync.
fn write_groups(engine: &Engine, jobs: &mpsc::Receiver<Job>, queued_bytes: &AtomicUsize) {
    while let Some(first) = next_job(engine, jobs) {
        let (mut batches, mut callbacks, mut bytes) = (Vec::new(), Vec::new(), 0);
        for job in std::iter::once(first).chain(jobs.try_iter()) {
            batches.push(job.batch);
            callbacks.push(job.done);
            bytes += job.bytes;
            if bytes >= GROUP_BYTES {
                break;
            }
        }
        // A failed commit fails its conflicts too: they may have lost to a write that never was.
        let outcomes = engine
            .commit(batches, bytes)
            .unwrap_or_else(|error| vec![Err(error); callbacks.len()]);
        queued_bytes.fetch_sub(bytes, Ordering::Relaxed);
        for (done, outcome) in callbacks.into_iter().zip(outcomes) {
            // One caller's panic must not stop everybody's writes.
            let _ = catch_unwind(AssertUnwindSafe(|| done(outcome)));
        }
    }
}

/// Cleaning gets one round after each commit, and all the time in which nothing is queued.
fn next_job(engine: &Engine, jobs: &mpsc::Receiver<Job>) -> Option<Job> {
    while engine.clean() {
        match jobs.try_recv() {
            Err(mpsc::TryRecvError::Empty) => {}
            job => return job.ok(),
        }
    }
    jobs.recv().ok()
}
