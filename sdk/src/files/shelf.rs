//! Where files lie: in a folder, or in memory.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, ErrorKind},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::PathBuf,
    sync::{Arc, Mutex},
};

use super::lock;
use crate::Error;

/// Named files. Renaming and removing are durable when they return.
pub(super) trait Shelf: Send + Sync {
    /// Makes the file if need be.
    fn open(&self, name: &str) -> Result<Arc<dyn File>, Error>;
    fn rename(&self, from: &str, to: &str) -> Result<(), Error>;
    /// Passes over those that are not there.
    fn remove(&self, names: &[String]) -> Result<(), Error>;
    fn list(&self) -> Result<Vec<String>, Error>;
}

/// An open file, which stays readable when it is removed.
pub(crate) trait File: Send + Sync {
    fn size(&self) -> Result<u64, Error>;
    /// Exactly `len` bytes.
    fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>, Error>;
    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), Error>;
    fn sync(&self) -> Result<(), Error>;
}

pub(super) fn failed(error: io::Error) -> Error {
    Error::Storage(format!("cannot use the home's attachments: {error}"))
}

pub(super) struct FolderShelf(pub(super) PathBuf);

impl FolderShelf {
    fn sync(&self) -> Result<(), Error> {
        let folder = fs::File::open(&self.0);
        folder.and_then(|it| it.sync_all()).map_err(failed)
    }
}

impl Shelf for FolderShelf {
    fn open(&self, name: &str) -> Result<Arc<dyn File>, Error> {
        if !self.0.is_dir() {
            sheaf_disk::create_private_dir(&self.0)?;
        }
        let mut options = fs::File::options();
        options.read(true).write(true).create(true).mode(0o600);
        Ok(Arc::new(options.open(self.0.join(name)).map_err(failed)?))
    }

    fn rename(&self, from: &str, to: &str) -> Result<(), Error> {
        fs::rename(self.0.join(from), self.0.join(to)).map_err(failed)?;
        self.sync()
    }

    fn remove(&self, names: &[String]) -> Result<(), Error> {
        let mut changed = false;
        for name in names {
            match fs::remove_file(self.0.join(name)) {
                Ok(()) => changed = true,
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(failed(error)),
            }
        }
        if changed { self.sync() } else { Ok(()) }
    }

    fn list(&self) -> Result<Vec<String>, Error> {
        let entries = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(failed)?,
        };
        let names = entries.map(|it| Ok(it?.file_name().to_string_lossy().into_owned()));
        names.collect::<io::Result<_>>().map_err(failed)
    }
}

impl File for fs::File {
    fn size(&self) -> Result<u64, Error> {
        Ok(self.metadata().map_err(failed)?.len())
    }

    fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; len];
        self.read_exact_at(&mut bytes, offset).map_err(failed)?;
        Ok(bytes)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        self.write_all_at(bytes, offset).map_err(failed)
    }

    fn sync(&self) -> Result<(), Error> {
        self.sync_all().map_err(failed)
    }
}

pub(super) type MemoryFile = Mutex<Vec<u8>>;

#[derive(Default)]
pub(crate) struct MemoryShelf(Mutex<BTreeMap<String, Arc<MemoryFile>>>);

impl Shelf for MemoryShelf {
    fn open(&self, name: &str) -> Result<Arc<dyn File>, Error> {
        let file: Arc<MemoryFile> = lock(&self.0).entry(name.to_owned()).or_default().clone();
        Ok(file)
    }

    fn rename(&self, from: &str, to: &str) -> Result<(), Error> {
        let mut files = lock(&self.0);
        let file = files.remove(from);
        let file = file.ok_or_else(|| failed(ErrorKind::NotFound.into()))?;
        files.insert(to.to_owned(), file);
        Ok(())
    }

    fn remove(&self, names: &[String]) -> Result<(), Error> {
        let mut files = lock(&self.0);
        for name in names {
            files.remove(name);
        }
        Ok(())
    }

    fn list(&self) -> Result<Vec<String>, Error> {
        Ok(lock(&self.0).keys().cloned().collect())
    }
}

impl File for MemoryFile {
    fn size(&self) -> Result<u64, Error> {
        Ok(lock(self).len() as u64)
    }

    fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>, Error> {
        let file = lock(self);
        let bytes = file.get(offset as usize..).and_then(|it| it.get(..len));
        let bytes = bytes.ok_or_else(|| failed(ErrorKind::UnexpectedEof.into()))?;
        Ok(bytes.to_vec())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        let (mut file, start) = (lock(self), offset as usize);
        let len = file.len().max(start + bytes.len());
        file.resize(len, 0);
        file[start..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn sync(&self) -> Result<(), Error> {
        Ok(())
    }
}
