//! Opens, checks, syncs and closes sled.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sled::IVec;

use crate::Error;
use crate::cleaner::Cleaner;
use crate::error::At;
use crate::folder::{files_in, lock_within, make_files_private, open_private, sync_path, unlock};
use crate::layout::{SEGMENT_BYTES, STATE_KEY, State, cell_checksum};
use crate::mark::Mark;
use crate::view::{Change, View};

/// A sled instance whose contents have been checked and are durable between commits.
pub(crate) struct Log {
    db: sled::Db,
    files: Files,
    state: State,
    mark: Mark,
    cleaner: Cleaner,
    /// Whether a commit has begun and not succeeded.
    committing: bool,
}

impl Log {
    /// Opens sled in a folder that the caller has claimed.
    pub(crate) fn open(folder: &Path, cache_bytes: u64) -> Result<Self, Error> {
        let mut files = Files::prepare(folder)?;
        let db = sled::Config::new()
            .path(folder)
            .cache_capacity(cache_bytes)
            .segment_size(SEGMENT_BYTES)
            .flush_every_ms(None)
            .open()
            .at(folder)?;
        let state = check(&db, folder)?;
        make_files_private(folder)?;

        // Recovery may have found a commit that was written but never synced.
        files.sync(&db)?;
        sync_path(&folder.join("conf"))?;
        let mark = Mark::open(folder, state.commits)?;
        sync_path(folder)?;
        Ok(Self {
            cleaner: Cleaner::new(files.log_bytes()?),
            db,
            files,
            state,
            mark,
            committing: false,
        })
    }

    pub(crate) fn view(&self) -> View {
        View::new(sled::Tree::clone(&self.db), self.files.folder.clone())
    }

    /// Applies `changes` atomically and durably. After an error the log must be closed.
    pub(crate) fn commit(&mut self, changes: Vec<Change>) -> Result<(), Error> {
        let mut next = State {
            commits: self.state.commits + 1,
            ..self.state
        };
        for Change { key, old, new } in &changes {
            let checksum = |value: Option<&[u8]>| value.map_or(0, |v| cell_checksum(key, v));
            next.checksum = next
                .checksum
                .wrapping_sub(checksum(old.as_deref()))
                .wrapping_add(checksum(new.as_deref()));
        }

        self.committing = true;
        if let Err(error) = self.db.apply_batch(batch(&changes, |it| &it.new, &next)) {
            // After a failed read sled keeps the part that it has applied, and flushes it on closing.
            // If undoing that fails too, the checksum refuses the store.
            let _ = (self.db).apply_batch(batch(&changes, |it| &it.old, &self.state));
            return Err(error).at(&self.files.folder);
        }
        // sled writes a large batch out before it is asked to, and then does not count it.
        let values = changes.iter().flat_map(|it| &it.new).map(|it| it.len());
        let logged = self.files.sync(&self.db)?.max(values.sum());
        self.cleaner.note_logged(logged);
        (self.committing, self.state) = (false, next);
        self.mark.record(self.state.commits)
    }

    pub(crate) fn needs_cleaning(&mut self) -> Result<bool, Error> {
        Ok(self.cleaner.is_due(self.files.log_bytes()?))
    }

    /// Moves some live pages out of segments that are mostly dead. After an error the log must be
    /// closed.
    pub(crate) fn clean(&mut self) -> Result<(), Error> {
        self.committing = true;
        self.cleaner.round(&self.db).at(&self.files.folder)?;
        self.files.sync(&self.db)?;
        self.committing = false;
        Ok(())
    }

    /// Returns once sled has let go of its files. Every [`View`] must have been dropped.
    pub(crate) fn close(self) -> Result<(), Error> {
        let Self {
            db,
            files,
            mark,
            committing,
            ..
        } = self;
        drop(db);
        files.await_release()?;
        if committing {
            files.drop_cached_pages()?;
        }
        mark.sync()
    }
}

/// Sets each cell to one `side` of its change, and the state to `state`.
fn batch(changes: &[Change], side: fn(&Change) -> &Option<IVec>, state: &State) -> sled::Batch {
    let mut batch = sled::Batch::default();
    for change in changes {
        match side(change) {
            Some(value) => batch.insert(change.key.clone(), value.clone()),
            None => batch.remove(change.key.clone()),
        }
    }
    batch.insert(STATE_KEY, state.to_bytes());
    batch
}

/// Refuses contents that differ from what was acknowledged, unless the mark has been deleted.
///
/// sled recovers from damage silently. Near the end of its log it drops everything that follows,
/// which the mark reveals. Earlier on it drops the rest of one segment and keeps the later
/// commits, which only the checksum reveals.
fn check(db: &sled::Db, folder: &Path) -> Result<State, Error> {
    let stored = match db.get(STATE_KEY).at(folder)? {
        Some(bytes) => State::parse(&bytes)
            .ok_or_else(|| Error::damaged(folder, "its commit count is unreadable"))?,
        None => State::default(),
    };
    let mark = Mark::read(folder)?;
    if let Some(acknowledged) = mark.filter(|&mark| mark > stored.commits) {
        return Err(Error::Behind {
            folder: folder.into(),
            acknowledged,
            found: stored.commits,
        });
    }

    let mut checksum = 0u64;
    for key in db.iter().keys() {
        let key = key.at(folder)?;
        // Each of the cache's 256 shards evicts only after 64 lookups, and iterating makes so few
        // that hundreds of megabytes would stay in memory.
        let value = db.get(&key).at(folder)?.unwrap_or_default();
        if key != STATE_KEY {
            checksum = checksum.wrapping_add(cell_checksum(&key, &value));
        }
    }
    let found = State { checksum, ..stored };
    if found.checksum != stored.checksum {
        if mark.is_some() {
            return Err(Error::damaged(
                folder,
                "its contents do not match their checksum",
            ));
        }
        db.insert(STATE_KEY, found.to_bytes()).at(folder)?;
    }
    Ok(found)
}

/// Our own hold on the files that sled writes but does not make durable.
struct Files {
    folder: Arc<Path>,
    log: File,
    synced_blobs: HashSet<PathBuf>,
}

impl Files {
    /// Clears what an interrupted opening leaves behind, which sled would refuse for ever.
    fn prepare(folder: &Path) -> Result<Self, Error> {
        let log = open_private(&folder.join("db"))?;
        let files = Self {
            folder: folder.into(),
            log,
            synced_blobs: HashSet::new(),
        };
        files.await_release()?;

        let is_new = files.log.metadata().at(folder)?.len() == 0;
        for path in files_in(folder)? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_partial_snapshot = name.starts_with("snap.") && name.ends_with(".generating");
            if is_partial_snapshot || (is_new && name == "conf") {
                fs::remove_file(&path).at(&path)?;
            }
        }
        // sled takes a failed read for the end of its log, and erases what follows. After this it
        // reads from the system's cache, as far as that has room.
        let path = folder.join("db");
        File::open(&path)
            .and_then(|log| io::copy(&mut BufReader::with_capacity(1 << 18, log), &mut io::sink()))
            .at(&path)?;
        // Recovery writes a snapshot of the log, which must not be durable before the log is.
        files.log.sync_data().at(folder)?;
        Ok(files)
    }

    fn log_bytes(&self) -> Result<u64, Error> {
        Ok(self.log.metadata().at(&self.folder)?.len())
    }

    /// On Linux sled's flush is `sync_file_range`, which skips metadata and the drive's cache. Gives
    /// the bytes that were flushed.
    fn sync(&mut self, db: &sled::Db) -> Result<usize, Error> {
        let flushed = db.flush().at(&self.folder)?;
        self.sync_blobs()?;
        self.log.sync_data().at(&self.folder).map(|()| flushed)
    }

    /// The layout is sized so that sled makes no blobs, but durability does not rest on that.
    fn sync_blobs(&mut self) -> Result<(), Error> {
        let blob_folder = self.folder.join("blobs");
        let blobs: HashSet<_> = files_in(&blob_folder)?.into_iter().collect();
        for blob in blobs.difference(&self.synced_blobs) {
            match sync_path(blob) {
                // sled deletes a blob once its page has been replaced.
                Err(Error::Io(error)) if error.kind() == std::io::ErrorKind::NotFound => {}
                result => result?,
            }
        }
        if blobs != self.synced_blobs {
            sync_path(&blob_folder)?;
            self.synced_blobs = blobs;
        }
        Ok(())
    }

    /// After a failed write-back Linux keeps the unwritten pages cached and calls them clean, so
    /// a reopening would take them for durable.
    fn drop_cached_pages(&self) -> Result<(), Error> {
        #[cfg(target_os = "linux")]
        rustix::fs::fadvise(&self.log, 0, None, rustix::fs::Advice::DontNeed)
            .map_err(std::io::Error::from)
            .at(&self.folder)?;
        Ok(())
    }

    /// sled's I/O threads can hold its lock, and still write, for a moment after it is dropped.
    fn await_release(&self) -> Result<(), Error> {
        if !lock_within(&self.log, Duration::from_secs(30)).at(&self.folder)? {
            return Err(Error::Locked {
                folder: self.folder.to_path_buf(),
                pid: None,
            });
        }
        unlock(&self.log).at(&self.folder)
    }
}
