//! The journal as a file.
//!
//! The first line names the format, and the second is the fingerprint of the realm's authority. Each
//! further line is a record and its hash. All is hexadecimal, so a damaged line hides no other.

use std::{
    collections::HashSet,
    fs::File,
    io,
    io::{BufRead, BufReader, ErrorKind, Read},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use prost::Message;
use rustix::fs::{FlockOperation, flock};
use sheaf_proto::Hash;

use super::{Journal, Record, checksum};
use crate::{
    error::Error,
    storage::{StorageError, Stored},
    support::tasks::Pool,
};

const FIRST_LINE: &str = "sheaf relay journal 1\n";
/// Above the line of a deletion with the most devices.
const LINE_BYTES: u64 = 16 << 20;

/// What a journal's file holds.
pub(crate) struct Contents {
    authority: Hash,
    pub(crate) records: Vec<Record>,
}

impl Contents {
    pub(crate) fn empty(authority: Hash) -> Self {
        let records = Vec::new();
        Self { authority, records }
    }

    /// Reads the journal of the realm with this authority. It leaves out a torn last line.
    pub(crate) fn read(path: &Path, authority: Hash) -> Result<Self, Error> {
        let parsed = File::open(path).and_then(|file| Self::parse(&file, authority));
        Ok(parsed.map_err(|cause| Error::file(path, cause))?.0)
    }

    pub(crate) fn to_text(&self) -> String {
        let head = format!("{FIRST_LINE}{}\n", hex::encode(self.authority));
        head + &String::from_iter(self.records.iter().map(line_of))
    }

    /// Also gives the length of the lines that are whole.
    fn parse(file: &File, authority: Hash) -> io::Result<(Self, u64)> {
        let mut source = BufReader::new(file);
        let mut next_line = || {
            let mut line = Vec::new();
            let read = (&mut source).take(LINE_BYTES).read_until(b'\n', &mut line);
            read.map(|_| line)
        };
        let (mut this, head) = (
            Self::empty(authority),
            [next_line()?, next_line()?].concat(),
        );
        if head != this.to_text().as_bytes() {
            return Err(invalid(match head {
                _ if head.starts_with(FIRST_LINE.as_bytes()) => "this journal is of another realm",
                _ if head.starts_with(b"sheaf relay journal ") => {
                    "this journal is from a later release; upgrade Sheaf"
                }
                _ => "this is no journal of a relay",
            }));
        }
        let mut length = head.len() as u64;
        loop {
            let line = next_line()?;
            match record_in(&line) {
                Some(record) => this.records.push(record),
                None if next_line()?.is_empty() => return Ok((this, length)),
                None => {
                    return Err(invalid(&format!(
                        "line {} of this journal is damaged; take a copy of the journal, or remove \
                         the line to go on without what it records",
                        this.records.len() + 3
                    )));
                }
            }
            length += line.len() as u64;
        }
    }
}

/// A journal's file that this process appends to.
pub(crate) struct JournalFile {
    path: PathBuf,
    authority: Hash,
    end: Arc<Mutex<End>>,
    pool: Pool,
}

struct End {
    file: File,
    /// Anything past this is from a write that failed.
    length: u64,
    /// The hashes of the records.
    known: HashSet<Hash>,
}

impl JournalFile {
    /// With `lock`, it keeps other processes out. In a relay's folder the store's lock does that.
    pub(crate) fn open(
        path: &Path,
        authority: Hash,
        lock: bool,
        pool: Pool,
    ) -> Result<Self, Error> {
        let open = || {
            let file = File::options().read(true).write(true).open(path)?;
            if lock {
                match flock(&file, FlockOperation::NonBlockingLockExclusive) {
                    Err(rustix::io::Errno::WOULDBLOCK) => {
                        return Err(io::Error::other("another relay is using this journal"));
                    }
                    outcome => outcome?,
                }
            }
            let (contents, length) = Contents::parse(&file, authority)?;
            if file.metadata()?.len() > length {
                tracing::warn!(
                    ?path,
                    "the journal's last line is not whole, and is dropped"
                );
                file.set_len(length)?;
            }
            let known = contents.records.iter().map(Record::hash).collect();
            Ok(End {
                file,
                length,
                known,
            })
        };
        let end = open().map_err(|cause| Error::file(path, cause))?;
        Ok(Self {
            path: path.to_owned(),
            authority,
            end: Arc::new(Mutex::new(end)),
            pool,
        })
    }

    /// Appends those of `records` that it lacks, and blocks meanwhile.
    pub(crate) fn merge(&self, records: &[Record]) -> Result<(), Error> {
        let mut end = self.end.lock();
        let outcome = records.iter().try_for_each(|it| end.append(it));
        outcome.map_err(|cause| Error::file(&self.path, cause))
    }
}

#[async_trait]
impl Journal for JournalFile {
    async fn append(&self, record: Record) -> Stored<()> {
        let end = self.end.clone();
        let outcome = self.pool.run(move || end.lock().append(&record)).await;
        let outcome = outcome.map_err(failed)?;
        outcome.map_err(|cause| failed(Error::file(&self.path, cause)))
    }

    async fn records(&self) -> Stored<Vec<Record>> {
        let (path, authority) = (self.path.clone(), self.authority);
        let read = self.pool.run(move || Contents::read(&path, authority));
        Ok(read.await.map_err(failed)?.map_err(failed)?.records)
    }
}

impl End {
    fn append(&mut self, record: &Record) -> io::Result<()> {
        let (hash, line) = (record.hash(), line_of(record));
        if !self.known.contains(&hash) {
            self.file.set_len(self.length)?;
            self.file.write_all_at(line.as_bytes(), self.length)?;
            self.file.sync_data()?;
            self.length += line.len() as u64;
            self.known.insert(hash);
        }
        Ok(())
    }
}

fn line_of(record: &Record) -> String {
    let (bytes, hash) = (record.encode_to_vec(), record.hash());
    format!("{} {}\n", hex::encode(bytes), hex::encode(hash))
}

fn record_in(line: &[u8]) -> Option<Record> {
    let line = str::from_utf8(line).ok()?.strip_suffix('\n')?;
    let (record, hash) = line.split_once(' ')?;
    let record = hex::decode(record).ok()?;
    (hex::encode(checksum(&record)) == hash).then(|| Record::decode(&record[..]).ok())?
}

fn invalid(problem: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, problem)
}

fn failed(cause: impl ToString) -> StorageError {
    StorageError::Failed(cause.to_string())
}
