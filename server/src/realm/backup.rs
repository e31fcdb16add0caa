//! Backing up a folder, which may be in use.

use std::{
    fs::File,
    io,
    io::{ErrorKind, Read, Write},
    path::Path,
};

use sheaf_disk::KeyRange;

use super::{
    archive::{Kind, Reader, Writer},
    backup_key::BackupKey,
    folder,
    folder::{BLOBS, FILES},
    sealing::Sealer,
};
use crate::{
    realm::folder::Folder,
    storage::{
        BlobId,
        kv::{blob_path, inspect, rows},
    },
};

const PIECE_BYTES: u64 = 1 << 20;

/// Passes the plain backup that `write` makes on to `sink`, encrypted if there is a key.
pub(crate) fn seal(
    mut sink: impl Write,
    key: Option<&BackupKey>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let Some(key) = key else {
        return write(&mut sink);
    };
    let mut sealer = Sealer::new(sink, key)?;
    write(&mut sealer)?;
    sealer.finish()
}

/// Writes a plain backup, which ends with the cause if `records` fails.
pub(super) fn write<W: Write>(
    sink: W,
    records: impl FnOnce(&mut Writer<W>) -> io::Result<()>,
) -> io::Result<()> {
    let mut archive = Writer::new(sink)?;
    if let Err(error) = records(&mut archive) {
        archive.put(Kind::Failure, &[], error.to_string().as_bytes())?;
        return Err(error);
    }
    archive.put(Kind::End, &[], &[])
}

impl Folder {
    /// Writes the folder as it is now, however long that takes.
    pub(crate) fn back_up(&self, sink: impl Write) -> io::Result<()> {
        write(sink, |archive| self.write_records(archive))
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

pub(super) fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |cause| io::Error::other(crate::Error::file(path, cause))
}
