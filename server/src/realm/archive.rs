//! The format of a plain backup, which an encrypted one has inside: a line that names it, and then records up to an end.
//!
//! A record is its kind in one byte, the lengths of its name and value in four bytes each
//! (big-endian), the name, the value, and a hash of these and of the hash before. So damage is
//! found before it is acted on, and a backup that was cut short never passes for a whole one.

use std::{
    io,
    io::{ErrorKind, Read, Write},
};

use sheaf_disk::{MAX_KEY_BYTES, MAX_VALUE_BYTES};
use sheaf_proto::Hash;
use zeroize::Zeroizing;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Kind {
    /// One of the folder's small files.
    File = 1,
    /// A key of the store, and its value.
    Row = 2,
    /// A blob's id, and its next bytes.
    Piece = 3,
    /// Why the writer could not go on.
    Failure = 4,
    End = 5,
}

pub(crate) struct Record {
    pub(super) kind: Kind,
    pub(crate) name: Vec<u8>,
    pub(super) value: Zeroizing<Vec<u8>>,
}

const FIRST_LINE: &[u8; 21] = b"sheaf relay backup 1\n";

pub(crate) struct Writer<W> {
    sink: W,
    chain: Hash,
}

impl<W: Write> Writer<W> {
    pub(crate) fn new(mut sink: W) -> io::Result<Self> {
        sink.write_all(FIRST_LINE)?;
        let chain = Hash::default();
        Ok(Self { sink, chain })
    }

    pub(super) fn put(&mut self, kind: Kind, name: &[u8], value: &[u8]) -> io::Result<()> {
        let [names, values] = [name, value].map(|part| (part.len() as u32).to_be_bytes());
        let head = [&[kind as u8][..], &names, &values].concat();
        self.chain = link(&self.chain, &head, name, value);
        for part in [&head, name, value, &self.chain] {
            self.sink.write_all(part)?;
        }
        match kind {
            Kind::End | Kind::Failure => self.sink.flush(),
            _ => Ok(()),
        }
    }
}

pub(crate) struct Reader<R> {
    source: R,
    chain: Hash,
}

impl<R: Read> Reader<R> {
    pub(crate) fn new(source: R) -> io::Result<Self> {
        let chain = Hash::default();
        let mut this = Self { source, chain };
        match this.take(FIRST_LINE.len())? {
            line if line == FIRST_LINE => Ok(this),
            line if line.starts_with(b"sheaf relay backup ") => {
                Err(invalid("the backup is from a later release; upgrade Sheaf"))
            }
            _ => Err(invalid("this is no backup of a relay")),
        }
    }

    /// The next file, row or piece, or `None` at the end.
    pub(crate) fn next(&mut self) -> io::Result<Option<Record>> {
        let head = self.take(9)?;
        let [names, values] = [&head[1..5], &head[5..]]
            .map(|bytes| bytes.iter().fold(0, |sum, &byte| sum << 8 | byte as usize));
        if names > MAX_KEY_BYTES || values > MAX_VALUE_BYTES {
            return Err(damaged());
        }
        let (name, value) = (self.take(names)?, Zeroizing::new(self.take(values)?));
        self.chain = link(&self.chain, &head, &name, &value);
        if self.take(self.chain.len())? != self.chain {
            return Err(damaged());
        }
        let kinds = [Kind::File, Kind::Row, Kind::Piece, Kind::Failure, Kind::End];
        match kinds.into_iter().find(|&kind| kind as u8 == head[0]) {
            Some(Kind::End) if self.source.read(&mut [0])? == 0 => Ok(None),
            Some(Kind::End) | None => Err(damaged()),
            Some(Kind::Failure) => {
                let why = String::from_utf8_lossy(&value).replace(char::is_control, " ");
                Err(invalid(&format!("the backup was not finished: {why}")))
            }
            Some(kind) => Ok(Some(Record { kind, name, value })),
        }
    }

    fn take(&mut self, length: usize) -> io::Result<Vec<u8>> {
        take(&mut self.source, length)
    }
}

pub(super) fn take(source: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    match source.read_exact(&mut bytes) {
        Ok(()) => Ok(bytes),
        Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
            Err(invalid("the backup is cut short"))
        }
        Err(cause) => Err(cause),
    }
}

fn link(chain: &Hash, head: &[u8], name: &[u8], value: &[u8]) -> Hash {
    sheaf_crypto::hash("relay-backup", &[chain, head, name, value])
}

pub(super) fn damaged() -> io::Error {
    invalid("the backup is damaged")
}

pub(super) fn invalid(problem: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, problem)
}
