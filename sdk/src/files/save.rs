//! Saving an attachment's plaintext in a folder of the user's.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use sheaf_core::{
    Error,
    attachments::{Blob, numbered},
};
use sheaf_proto::path::expand_home;

use super::home::Files;

/// Names that saving tries.
const NAMES: u32 = 10_000;

impl Files {
    /// Writes the plaintext to a new file, which gets its name only once it is whole.
    pub(crate) async fn save(
        &self,
        blob: Blob,
        folder: PathBuf,
        safe_name: String,
    ) -> Result<PathBuf, Error> {
        let draft = format!(".sheaf-{:016x}.part", (self.rng)().next_u64());
        self.work(move || {
            let folder = expand_home(&folder).map_err(|error| {
                Error::Invalid(format!("cannot save the attachment in {folder:?}: {error}"))
            })?;
            let draft = folder.join(draft);
            let saved = fs::create_dir_all(&folder)
                .and_then(|()| write_out(&blob, &draft))
                .and_then(|()| give_name(&draft, &safe_name));
            saved.map_err(|error| {
                // There may be no draft, and the first error is the one to tell.
                let _ = fs::remove_file(&draft);
                Error::Attachment(format!("cannot save the attachment in {folder:?}: {error}"))
            })
        })
        .await
    }
}

/// Follows no symbolic link.
fn create(path: &Path) -> io::Result<fs::File> {
    let mut options = fs::File::options();
    options.write(true).create_new(true).mode(0o600).open(path)
}

fn write_out(blob: &Blob, path: &Path) -> io::Result<()> {
    let mut file = create(path)?;
    for index in 0..blob.chunks() {
        file.write_all(blob.chunk(index).map_err(io::Error::other)?.expose())?;
    }
    file.sync_all()
}

/// Renaming would replace another file, so an empty one takes the name first.
fn give_name(draft: &Path, name: &str) -> io::Result<PathBuf> {
    for number in 0..NAMES {
        let path = draft.with_file_name(numbered(name, number));
        match create(&path) {
            Ok(_) => return fs::rename(draft, &path).map(|()| path),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
    }
    Err(io::Error::other(format!("{NAMES} files have its name")))
}
