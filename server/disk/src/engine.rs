//! Orders readers, commits and reopening around one sled instance.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};

use crate::batch::Writes;
use crate::folder::Folder;
use crate::log::Log;
use crate::past::Past;
use crate::reserve::Reserve;
use crate::view::View;
use crate::{Batch, Error, Options};

/// An open folder.
///
/// Whenever `log` is unlocked, `log` and `view` are both present, or both absent after a failure.
/// Lock `log` first.
pub(crate) struct Engine {
    /// Locked for the whole of a commit or a reopening.
    log: Mutex<Option<Log>>,
    /// Locked for the whole of a read, and exclusively only for an assignment.
    view: RwLock<Option<View>>,
    /// The old values of each snapshot. This is locked only while `log` is.
    pasts: Mutex<Vec<Weak<Past>>>,
    cache_bytes: u64,
    /// Used only while `log` is locked.
    reserve: Option<Reserve>,
    folder: Folder,
}

/// The room that a round of cleaning needs, counted as a commit of this size.
const ROUND_BYTES: usize = 4 << 20;

impl Engine {
    pub(crate) fn open(folder: &Path, options: &Options) -> Result<Self, Error> {
        let folder = Folder::claim(folder)?;
        let engine = Self {
            log: Mutex::new(None),
            view: RwLock::new(None),
            pasts: Mutex::default(),
            cache_bytes: options.cache_bytes,
            reserve: options.keeps_reserve.then(|| Reserve::new(folder.path())),
            folder,
        };
        engine.ensure_open(&mut engine.log.lock())?;
        Ok(engine)
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs `read` on the durable contents.
    pub(crate) fn read<T>(&self, read: impl Fn(&View) -> Result<T, Error>) -> Result<T, Error> {
        loop {
            let result = self
                .view
                .read()
                .as_ref()
                .map(|view| self.guarded(|| read(view)));
            let Some(result) = result else {
                self.ensure_open(&mut self.log.lock())?;
                continue;
            };
            // sled splits pages while reading, so a read too can leave it in its failed state.
            if let Err(Error::Io(_)) = result {
                self.close(&mut self.log.lock());
            }
            return result;
        }
    }

    /// Starts, between two commits, to save what commits replace, until the result is dropped.
    pub(crate) fn remember(&self) -> Arc<Past> {
        let (_between, past) = (self.log.lock(), Arc::new(Past::new()));
        self.pasts.lock().push(Arc::downgrade(&past));
        past
    }

    /// Makes the batches whose expectations hold durable together, and returns each outcome.
    /// `bytes` is their size.
    pub(crate) fn commit(
        &self,
        batches: Vec<Batch>,
        bytes: usize,
    ) -> Result<Vec<Result<(), Error>>, Error> {
        let mut slot = self.log.lock();
        let log = self.ensure_open(&mut slot)?;
        // Refusing early keeps sled open, so that reads go on.
        let full = self
            .reserve
            .as_ref()
            .and_then(|it| it.check_room(bytes).err());
        let result = self.guarded(|| {
            let durable = log.view();
            let mut writes = Writes::new();
            let outcomes = batches
                .into_iter()
                .map(|batch| {
                    if let Some(full) = full.as_ref().filter(|_| !batch.uses_reserve) {
                        return Ok(Err(full.clone()));
                    }
                    if !expectations_hold(&batch, &writes, &durable)? {
                        return Ok(Err(Error::Conflict));
                    }
                    writes.extend(batch.writes);
                    Ok(Ok(()))
                })
                .collect::<Result<_, Error>>()?;

            let mut pasts = self.pasts.lock();
            pasts.retain(|past| past.strong_count() > 0);
            for past in pasts.iter().filter_map(Weak::upgrade) {
                past.save(&writes, &durable)?;
            }

            let changes = durable.changes(writes)?;
            if !changes.is_empty() {
                *self.view.write() = Some(log.view().hiding(&changes));
                match full {
                    Some(_) => self.with_reserve(|| log.commit(changes))?,
                    None => log.commit(changes)?,
                }
                *self.view.write() = Some(durable);
            }
            Ok(outcomes)
        });
        // sled's memory may now differ from its files. Only reopening tells what is durable.
        if result.is_err() {
            self.close(&mut slot);
        }
        result
    }

    /// Runs a round of cleaning if one is due, and says whether it did.
    pub(crate) fn clean(&self) -> bool {
        let mut slot = self.log.lock();
        let Some(log) = &mut *slot else { return false };
        let has_room = |it: &Reserve| it.check_room(ROUND_BYTES).is_ok();
        let cleaned = self.guarded(|| {
            let due = log.needs_cleaning()? && self.reserve.as_ref().is_none_or(has_room);
            if due {
                log.clean()?;
            }
            Ok(due)
        });
        // The next call reopens the store, and reports a failure that lasts.
        cleaned
            .inspect_err(|_| self.close(&mut slot))
            .unwrap_or(false)
    }

    fn ensure_open<'a>(&self, slot: &'a mut Option<Log>) -> Result<&'a mut Log, Error> {
        match slot {
            Some(log) => Ok(log),
            None => {
                let open = || self.guarded(|| Log::open(self.folder(), self.cache_bytes));
                let log = self.with_reserve(open)?;
                *self.view.write() = Some(log.view());
                Ok(slot.insert(log))
            }
        }
    }

    fn with_reserve<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        match &self.reserve {
            Some(reserve) => reserve.lend(work),
            None => work(),
        }
    }

    fn close(&self, slot: &mut Option<Log>) {
        *self.view.write() = None;
        if let Some(log) = slot.take() {
            // Every acknowledged write is durable already, so a failure here loses nothing.
            let _ = self.guarded(|| log.close());
        }
    }

    /// Turns sled's panics, which damaged files and failed syncs can cause, into errors.
    fn guarded<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
            Err(Error::damaged(
                self.folder(),
                "sled failed one of its own checks",
            ))
        })
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.close(&mut self.log.lock());
    }
}

/// Checks `batch` against the durable contents as the `earlier` writes of its group change them.
fn expectations_hold(batch: &Batch, earlier: &Writes, durable: &View) -> Result<bool, Error> {
    for (key, expected) in &batch.expected {
        let holds = match earlier.get(key) {
            Some(value) => value == expected,
            None => durable.get(key)? == *expected,
        };
        if !holds {
            return Ok(false);
        }
    }
    Ok(true)
}
