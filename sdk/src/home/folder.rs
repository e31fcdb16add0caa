//! The files in a home folder, and the lock that gives it to one client at a time.

use std::{
    fs::File,
    io,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::Path,
    time::{Duration, Instant},
};

use rustix::{
    fs::{FlockOperation, flock},
    io::Errno,
};
use sheaf_core::Error;

/// This is long enough for an earlier holder that is exiting to let go.
const PATIENCE: Duration = Duration::from_secs(1);

/// It ends when it is dropped, or with its process.
pub(crate) struct Lock(File);

impl Lock {
    pub(super) fn take(home: &Path) -> Result<Self, Error> {
        let (path, deadline) = (home.join("lock"), Instant::now() + PATIENCE);
        let file = open_private(&path)?;
        loop {
            match flock(&file, FlockOperation::NonBlockingLockExclusive) {
                Ok(()) => break,
                Err(Errno::WOULDBLOCK) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(2))
                }
                Err(Errno::WOULDBLOCK) => {
                    let pid = io::read_to_string(&file)
                        .ok()
                        .and_then(|it| it.trim().parse::<u32>().ok());
                    let holder =
                        pid.map_or("another process".into(), |pid| format!("process {pid}"));
                    return Err(Error::InUse(format!(
                        "{home:?} is in use by {holder}; stop it or choose another folder"
                    )));
                }
                Err(error) => return Err(failed(&path, error)),
            }
        }
        // The number serves only that message, so a full disk need not take it.
        let _ = file.write_all_at(format!("{:10}\n", std::process::id()).as_bytes(), 0);
        Ok(Self(file))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing alone would leave the lock with any child that is between fork and exec.
        let _ = flock(&self.0, FlockOperation::Unlock);
    }
}

/// Opens a file, and makes it readable by its owner alone if it is new.
pub(super) fn open_private(path: &Path) -> Result<File, Error> {
    let file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path);
    file.map_err(|error| failed(path, error))
}

pub(super) fn failed(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Storage(format!(
        "storage failed: {path:?}: {cause}; check the free space, the permissions and the disk, then retry"
    ))
}
