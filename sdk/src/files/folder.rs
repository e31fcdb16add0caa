//! Files in a folder on disk.

use std::{
    fs,
    io::{self, ErrorKind},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use sheaf_core::{Error, attachments::File};

use super::store::{AttachmentStore, failed};

pub(crate) struct InFolder(PathBuf);

impl InFolder {
    /// The folder is made only for the first file.
    pub(crate) fn new(home: &Path) -> Result<Self, Error> {
        // The working directory may change while the client is open.
        std::path::absolute(home.join("files"))
            .map(Self)
            .map_err(failed)
    }

    fn sync(&self) -> Result<(), Error> {
        let folder = fs::File::open(&self.0);
        folder.and_then(|it| it.sync_all()).map_err(failed)
    }
}

impl AttachmentStore for InFolder {
    fn open(&self, name: &str) -> Result<Arc<dyn File>, Error> {
        if !self.0.is_dir() {
            sheaf_disk::create_private_dir(&self.0).map_err(failed)?;
        }
        let mut options = fs::File::options();
        options.read(true).write(true).create(true).mode(0o600);
        Ok(Arc::new(DiskFile(
            options.open(self.0.join(name)).map_err(failed)?,
        )))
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

struct DiskFile(fs::File);

impl File for DiskFile {
    fn size(&self) -> Result<u64, Error> {
        Ok(self.0.metadata().map_err(failed)?.len())
    }

    fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; len];
        self.0.read_exact_at(&mut bytes, offset).map_err(failed)?;
        Ok(bytes)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        self.0.write_all_at(bytes, offset).map_err(failed)
    }

    fn sync(&self) -> Result<(), Error> {
        self.0.sync_all().map_err(failed)
    }
}
