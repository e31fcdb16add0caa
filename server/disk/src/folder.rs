//! The store's folder: its permissions, its lock and its format version.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use crate::Error;
use crate::error::At;

/// Creates the folder `path` and any missing parents with mode 0700, and syncs their entries.
///
/// If `path` exists it is changed to mode 0700, unless it has the sticky bit: a shared folder
/// such as `/tmp` is refused. Parents that exist are left alone.
pub fn create_private_dir(path: &Path) -> Result<(), Error> {
    const PRIVATE: u32 = 0o700;
    const STICKY: u32 = 0o1000;

    let path = &std::path::absolute(path).at(path)?;
    let missing = path
        .ancestors()
        .take_while(|folder| !folder.exists())
        .count();
    DirBuilder::new()
        .recursive(true)
        .mode(PRIVATE)
        .create(path)
        .at(path)?;

    let mode = fs::metadata(path).at(path)?.permissions().mode();
    if mode & STICKY != 0 {
        let problem = "this folder is shared with other users, so choose a new one inside it";
        return Err(io::Error::new(ErrorKind::InvalidInput, problem)).at(path);
    }
    if mode & 0o777 != PRIVATE {
        fs::set_permissions(path, Permissions::from_mode(PRIVATE)).at(path)?;
    }
    path.ancestors().take(missing + 1).try_for_each(sync_path)
}

/// Fails if `path` holds a store that this release cannot read. It changes nothing.
pub fn check_format(path: &Path) -> Result<(), Error> {
    match path.is_dir() {
        true => has_format(path).map(drop),
        false => Ok(()),
    }
}

/// A private folder in this release's format, held exclusively until dropped.
pub(crate) struct Folder {
    path: PathBuf,
    _lock: Lock,
}

/// The right to use a folder. It ends when it is dropped, or with its process.
pub struct Lock {
    file: File,
    path: PathBuf,
}

const FORMAT: u32 = 1;

/// Long enough for a previous holder that is exiting to let go.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

impl Folder {
    pub(crate) fn claim(path: &Path) -> Result<Self, Error> {
        // Absolute, so that reopening does not depend on the working directory.
        let path = std::path::absolute(path).at(path)?;
        // Checked first to leave a newer folder untouched, and again once nobody can change it.
        has_format(&path)?;
        create_private_dir(&path)?;
        let mut lock = Lock::take(&path)?;
        lock.note_holder()?;
        let folder = Self { path, _lock: lock };
        if !has_format(&folder.path)? {
            write_format(&folder.path)?;
        }
        Ok(folder)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

impl Lock {
    /// Locks `folder`, or fails with [`Error::Locked`] if it is still held after a second.
    pub fn take(folder: &Path) -> Result<Self, Error> {
        let path = folder.join("lock");
        let file = open_private(&path)?;
        if !lock_within(&file, LOCK_PATIENCE).at(&path)? {
            let pid = read_if_present(&path)?.and_then(|bytes| parse_number(&bytes));
            return Err(Error::Locked {
                folder: folder.to_owned(),
                pid,
            });
        }
        Ok(Self { file, path })
    }

    /// Records this process as the holder, for the error that others get.
    pub fn note_holder(&mut self) -> Result<(), Error> {
        replace_with_number(&mut self.file, std::process::id()).at(&self.path)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing alone would leave the lock with any child that is between fork and exec.
        let _ = unlock(&self.file);
    }
}

/// Whether the folder records a format. Any but this release's is an error.
fn has_format(folder: &Path) -> Result<bool, Error> {
    let Some(bytes) = read_if_present(&folder.join("format"))? else {
        return Ok(false);
    };
    match parse_number(&bytes) {
        Some(FORMAT) => Ok(true),
        Some(found) if found > FORMAT => Err(Error::NewerFormat {
            folder: folder.to_owned(),
            found,
            supported: FORMAT,
        }),
        _ => Err(Error::damaged(
            folder,
            "the file `format` does not hold a format number",
        )),
    }
}

fn write_format(folder: &Path) -> Result<(), Error> {
    let draft = folder.join("format.new");
    let mut file = open_private(&draft)?;
    replace_with_number(&mut file, FORMAT).at(&draft)?;
    file.sync_all().at(&draft)?;
    fs::rename(&draft, folder.join("format")).at(&draft)?;
    sync_path(folder)
}

fn replace_with_number(file: &mut File, number: u32) -> io::Result<()> {
    let line = format!("{number}\n");
    file.write_all(line.as_bytes())?;
    file.set_len(line.len() as u64)
}

fn parse_number(bytes: &[u8]) -> Option<u32> {
    str::from_utf8(bytes).ok()?.trim().parse().ok()
}

/// Locks `file` exclusively, and returns false if it is still held after `patience`.
pub(crate) fn lock_within(file: &File, patience: Duration) -> io::Result<bool> {
    let deadline = Instant::now() + patience;
    loop {
        // Android has `flock`, but not `File::try_lock`.
        match flock(file, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => return Ok(true),
            Err(Errno::WOULDBLOCK) if Instant::now() >= deadline => return Ok(false),
            Err(Errno::WOULDBLOCK) => std::thread::sleep(Duration::from_millis(2)),
            Err(error) => return Err(error.into()),
        }
    }
}

pub(crate) fn unlock(file: &File) -> io::Result<()> {
    Ok(flock(file, FlockOperation::Unlock)?)
}

/// Opens a file to read and write, creating it with mode 0600 and keeping any contents.
pub fn open_private(path: &Path) -> Result<File, Error> {
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path)
        .at(path)
}

/// Takes the rights of group and others from what sled has made in `folder`. The folder itself
/// keeps them out, but a copy of its files might not.
pub(crate) fn make_files_private(folder: &Path) -> Result<(), Error> {
    for path in files_in(folder)? {
        let mode = fs::metadata(&path).at(&path)?.permissions().mode();
        if mode & 0o077 != 0 {
            fs::set_permissions(&path, Permissions::from_mode(mode & 0o700)).at(&path)?;
        }
    }
    Ok(())
}

pub(crate) fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some).at(path),
    }
}

pub(crate) fn files_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    fs::read_dir(folder)
        .at(folder)?
        .map(|entry| Ok(entry.at(folder)?.path()))
        .collect()
}

/// Makes a file's contents, or a folder's entries, durable.
pub(crate) fn sync_path(path: &Path) -> Result<(), Error> {
    File::open(path).and_then(|file| file.sync_all()).at(path)
}
