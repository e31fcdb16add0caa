//! Making a folder from a backup.

use std::{
    collections::BTreeMap,
    fs,
    fs::File,
    io,
    io::{Read, Write},
    mem,
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use sheaf_disk::{Batch, Disk, Options, Store};
use sheaf_proto::authority_fingerprint;

use super::{
    archive::{Kind, Reader, damaged, take},
    backup::at,
    backup_key::BackupKey,
    folder,
    folder::{AUTHORITY, BLOBS, FILES, JOURNAL, REALM, STORE},
    sealing,
    sealing::Opener,
};
use crate::storage::{journal::Contents, kv::blob_path};

/// The journal that the restored folder gets.
#[derive(Clone, Copy)]
pub(crate) enum Journal<'a> {
    At(&'a Path),
    /// The operator does without one.
    Waived,
    /// That is refused, unless the backup is of a folder from before there were journals.
    Missing,
}

const BATCH_BYTES: usize = 4 << 20;
const FIRST_FORMAT_WITH_JOURNAL: i64 = 2;

const NO_KEY: &str = "the backup is encrypted; give its key with --backup-key-file FILE";

const NO_JOURNAL: &str = "there is no journal, so the restore would undo the suspensions, deletions \
    and revoked invites since the backup; give the relay's latest with --journal FILE (by default it \
    is `journal` in the folder that was backed up), or accept that with --without-journal";

/// Fills a folder that is missing or empty. After a failure it is empty.
pub(crate) fn restore(
    mut source: impl Read,
    path: &Path,
    key_file: Option<&Path>,
    journal: Journal,
) -> io::Result<()> {
    // The root of a new file system has this one entry.
    let taken =
        |entry: io::Result<fs::DirEntry>| !entry.is_ok_and(|it| it.file_name() == "lost+found");
    if fs::read_dir(path).is_ok_and(|mut entries| entries.any(taken)) {
        return Err(io::Error::other(format!(
            "{path:?} is not empty; move it aside, or restore into a new folder"
        )));
    }
    let line = take(&mut source, sealing::FIRST_LINE.len())?;
    let source: Box<dyn Read + '_> = if line == sealing::FIRST_LINE {
        let key_file = key_file.ok_or_else(|| io::Error::other(NO_KEY))?;
        let key = BackupKey::read(key_file);
        let key =
            key.map_err(|why| io::Error::other(format!("cannot read the backup's key: {why}")))?;
        Box::new(Opener::new(source, &key)?)
    } else {
        Box::new(line.as_slice().chain(source))
    };
    let reader = Reader::new(source)?;
    sheaf_disk::create_private_dir(path).map_err(io::Error::other)?;
    // From here on the store's lock keeps a relay out.
    let disk = Disk::open(&path.join(STORE), Options::default()).map_err(io::Error::other)?;
    let outcome = fill(reader, path, &disk, journal);
    drop(disk);
    if outcome.is_err() {
        // Whatever cannot be removed has no `realm.toml`, so no relay will start on it.
        for name in FILES.into_iter().rev().chain([JOURNAL]) {
            let _ = fs::remove_file(path.join(name));
        }
        for name in [BLOBS, STORE] {
            let _ = fs::remove_dir_all(path.join(name));
        }
    }
    outcome
}

fn fill(
    mut reader: Reader<impl Read>,
    path: &Path,
    disk: &Disk,
    journal: Journal,
) -> io::Result<()> {
    let blobs = path.join(BLOBS);
    sheaf_disk::create_private_dir(&blobs).map_err(io::Error::other)?;
    let (mut files, mut rows) = (BTreeMap::new(), Loader::new(disk));
    while let Some(mut record) = reader.next()? {
        match record.kind {
            Kind::File => {
                let name = FILES.into_iter().find(|it| it.as_bytes() == record.name);
                match name {
                    Some(REALM) => check_realm_file(&record.value, journal)?,
                    Some(AUTHORITY) => copy_journal(journal, &record.value, path)?,
                    _ => {}
                }
                files.insert(name.ok_or_else(damaged)?, record.value);
            }
            Kind::Row => {
                let put = rows.put(record.name, mem::take(&mut *record.value));
                put.map_err(io::Error::other)?;
            }
            Kind::Piece => {
                let id = record.name.try_into().map_err(|_| damaged())?;
                let path = blob_path(&blobs, id);
                append(&path, &record.value).map_err(at(&path))?;
            }
            Kind::Failure | Kind::End => return Err(damaged()),
        }
    }
    rows.flush().map_err(io::Error::other)?;
    File::open(&blobs)
        .and_then(|it| it.sync_all())
        .map_err(at(&blobs))?;
    for name in FILES {
        let contents = files.get(name).ok_or_else(damaged)?;
        folder::write(path, name, contents).map_err(io::Error::other)?;
    }
    Ok(())
}

/// Writes rows to a store, many at a time.
pub(super) struct Loader<'a> {
    disk: &'a Disk,
    batch: Batch,
    bytes: usize,
}

impl<'a> Loader<'a> {
    pub(super) fn new(disk: &'a Disk) -> Self {
        let (batch, bytes) = (Batch::new(), 0);
        Self { disk, batch, bytes }
    }

    pub(super) fn put(&mut self, key: Vec<u8>, value: Vec<u8>) -> Result<(), sheaf_disk::Error> {
        self.bytes += key.len() + value.len() + 64;
        self.batch.put(key, value);
        if self.bytes >= BATCH_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    pub(super) fn flush(&mut self) -> Result<(), sheaf_disk::Error> {
        self.bytes = 0;
        self.disk.write(mem::take(&mut self.batch))
    }
}

fn check_realm_file(text: &[u8], journal: Journal) -> io::Result<()> {
    folder::check_realm_file("the backup", text).map_err(io::Error::other)?;
    let had_journal = folder::format_in(text) >= Some(FIRST_FORMAT_WITH_JOURNAL);
    match journal {
        Journal::Missing if had_journal => Err(io::Error::other(NO_JOURNAL)),
        _ => Ok(()),
    }
}

/// It fails unless the journal is of the realm whose authority has this certificate.
fn copy_journal(journal: Journal, certificate: &[u8], path: &Path) -> io::Result<()> {
    let Journal::At(source) = journal else {
        return Ok(());
    };
    let contents = Contents::read(source, authority_fingerprint(certificate));
    let copied = contents.and_then(|it| folder::write(path, JOURNAL, it.to_text().as_bytes()));
    copied.map_err(io::Error::other)
}

fn append(path: &Path, piece: &[u8]) -> io::Result<()> {
    let mut file = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)?;
    file.write_all(piece)?;
    file.sync_data()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::realm::archive::Writer;

    #[test]
    fn a_backup_of_a_newer_folder_is_refused() {
        let (folder, mut bytes) = (tempfile::tempdir().unwrap(), Vec::new());
        let mut archive = Writer::new(&mut bytes).unwrap();
        (archive.put(Kind::File, REALM.as_bytes(), b"format = 99")).unwrap();
        let said = restore(&bytes[..], folder.path(), None, Journal::Waived)
            .unwrap_err()
            .to_string();
        assert!(said.contains("the backup has format 99"), "{said}");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
