//! Backing up a folder that is in use, and making a folder from a backup.

use std::{
    collections::BTreeMap,
    fs,
    fs::File,
    io,
    io::{ErrorKind, Read, Write},
    mem,
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use sheaf_disk::{Batch, Disk, KeyRange, Options, Store};

use super::{
    archive::{Kind, Reader, Writer, damaged},
    folder,
    folder::{BLOBS, FILES, REALM, STORE},
};
use crate::{
    realm::folder::Folder,
    storage::{
        BlobId,
        kv::{blob_path, inspect, rows},
    },
};

const PIECE_BYTES: u64 = 1 << 20;
const BATCH_BYTES: usize = 4 << 20;

impl Folder {
    /// Writes the folder as it is now, however long that takes.
    pub(crate) fn back_up(&self, sink: impl Write) -> io::Result<()> {
        let mut archive = Writer::new(sink)?;
        if let Err(error) = self.write_records(&mut archive) {
            archive.put(Kind::Failure, &[], error.to_string().as_bytes())?;
            return Err(error);
        }
        archive.put(Kind::End, &[], &[])
    }

    fn write_records(&self, archive: &mut Writer<impl Write>) -> io::Result<()> {
        for name in FILES {
            let contents = folder::read(&self.path, name).map_err(io::Error::other)?;
            archive.put(Kind::File, name.as_bytes(), &contents)?;
        }
        let (snapshot, _hold) = self.freeze();
        let mut blobs = Vec::new();
        for row in rows(&snapshot, KeyRange::default()) {
            let (key, value) = row.map_err(io::Error::other)?;
            archive.put(Kind::Row, &key, &value)?;
            blobs.extend(inspect::blob_in(&key, &value).map(|(id, blob)| (id, blob.stored)));
        }
        // The files can take long, and need no snapshot: they are only appended to.
        drop(snapshot);
        for (id, stored) in blobs {
            let path = blob_path(&self.path.join(BLOBS), id);
            if copy_blob(archive, id, &path, stored)? < stored {
                tracing::warn!(file = ?path, "a blob's file is missing or short, in the backup too");
            }
        }
        Ok(())
    }
}

/// Copies up to `bytes`, and says how many there were.
fn copy_blob(
    archive: &mut Writer<impl Write>,
    id: BlobId,
    path: &Path,
    bytes: u64,
) -> io::Result<u64> {
    let mut file = match File::open(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(0),
        file => file.map_err(at(path))?.take(bytes),
    };
    let mut piece = Vec::new();
    loop {
        piece.clear();
        let read = (&mut file).take(PIECE_BYTES).read_to_end(&mut piece);
        if read.map_err(at(path))? == 0 {
            return Ok(bytes - file.limit());
        }
        archive.put(Kind::Piece, &id, &piece)?;
    }
}

/// Copies a backup, and fails unless it is whole.
pub(crate) fn copy(source: impl Read, sink: impl Write) -> io::Result<()> {
    let (mut reader, mut writer) = (Reader::new(source)?, Writer::new(sink)?);
    while let Some(record) = reader.next()? {
        writer.put(record.kind, &record.name, &record.value)?;
    }
    writer.put(Kind::End, &[], &[])
}

/// Fills a folder that is missing or empty. After a failure it is empty.
pub(crate) fn restore(source: impl Read, path: &Path) -> io::Result<()> {
    let reader = Reader::new(source)?;
    // The root of a new file system has this one entry.
    let taken =
        |entry: io::Result<fs::DirEntry>| !entry.is_ok_and(|it| it.file_name() == "lost+found");
    if fs::read_dir(path).is_ok_and(|mut entries| entries.any(taken)) {
        return Err(io::Error::other(format!(
            "{path:?} is not empty; move it aside, or restore into a new folder"
        )));
    }
    sheaf_disk::create_private_dir(path).map_err(io::Error::other)?;
    // From here on the store's lock keeps a relay out.
    let disk = Disk::open(&path.join(STORE), Options::default()).map_err(io::Error::other)?;
    let outcome = fill(reader, path, &disk);
    drop(disk);
    if outcome.is_err() {
        // Whatever cannot be removed has no `realm.toml`, so no relay will start on it.
        for name in FILES.into_iter().rev() {
            let _ = fs::remove_file(path.join(name));
        }
        for name in [BLOBS, STORE] {
            let _ = fs::remove_dir_all(path.join(name));
        }
    }
    outcome
}

fn fill(mut reader: Reader<impl Read>, path: &Path, disk: &Disk) -> io::Result<()> {
    let blobs = path.join(BLOBS);
    sheaf_disk::create_private_dir(&blobs).map_err(io::Error::other)?;
    let (mut files, mut batch, mut bytes) = (BTreeMap::new(), Batch::new(), 0);
    while let Some(mut record) = reader.next()? {
        match record.kind {
            Kind::File => {
                let name = FILES.into_iter().find(|it| it.as_bytes() == record.name);
                if name == Some(REALM) {
                    folder::check_realm_file("the backup", &record.value)
                        .map_err(io::Error::other)?;
                }
                files.insert(name.ok_or_else(damaged)?, record.value);
            }
            Kind::Row => {
                bytes += record.name.len() + record.value.len() + 64;
                batch.put(record.name, mem::take(&mut *record.value));
                if bytes >= BATCH_BYTES {
                    disk.write(mem::take(&mut batch))
                        .map_err(io::Error::other)?;
                    bytes = 0;
                }
            }
            Kind::Piece => {
                let id = record.name.try_into().map_err(|_| damaged())?;
                let path = blob_path(&blobs, id);
                append(&path, &record.value).map_err(at(&path))?;
            }
            Kind::Failure | Kind::End => return Err(damaged()),
        }
    }
    disk.write(batch).map_err(io::Error::other)?;
    File::open(&blobs)
        .and_then(|it| it.sync_all())
        .map_err(at(&blobs))?;
    for name in FILES {
        let contents = files.get(name).ok_or_else(damaged)?;
        folder::write(path, name, contents).map_err(io::Error::other)?;
    }
    Ok(())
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

fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |cause| io::Error::other(crate::Error::file(path, cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backup_of_a_newer_folder_is_refused() {
        let (folder, mut bytes) = (tempfile::tempdir().unwrap(), Vec::new());
        let mut archive = Writer::new(&mut bytes).unwrap();
        (archive.put(Kind::File, REALM.as_bytes(), b"format = 99")).unwrap();
        let said = restore(&bytes[..], folder.path()).unwrap_err().to_string();
        assert!(said.contains("the backup has format 99"), "{said}");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
