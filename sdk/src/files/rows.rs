//! Files as rows of a database, for a home in memory or in a browser. A browser has files, but it
//! cannot rename one in the middle of a transaction.
//!
//! | Key | Value |
//! |---|---|
//! | `c` | The number of the newest file |
//! | `n`, name | The file's number |
//! | `p`, number, where the piece ends | A piece of the file |
//! | `r`, number | Nothing. The file has been removed, and its pieces are still to be deleted |

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use sheaf_core::{Changes, Error, MemoryStore, Order, Store, attachments::File};

use super::store::{AttachmentStore, failed};

const COUNTER: &[u8] = b"c";
const PIECE_BYTES: usize = 128 << 10;
/// Pieces that are deleted in one transaction.
const DELETED_AT_ONCE: usize = 64;

pub(crate) struct InRows {
    rows: Arc<dyn Store>,
    /// The files that somebody has open, by number. Holding it also keeps changes of names apart.
    open: Mutex<BTreeMap<u64, Weak<RowFile>>>,
}

/// It can only be appended to, which is all that attachments need.
struct RowFile {
    rows: Arc<dyn Store>,
    number: u64,
    /// Whether its pieces are to go when the last reader does.
    removed: AtomicBool,
}

impl InRows {
    pub(crate) fn new(rows: Arc<dyn Store>) -> Self {
        Self {
            rows,
            open: Mutex::default(),
        }
    }

    pub(crate) fn in_memory() -> Self {
        Self::new(Arc::new(MemoryStore::default()))
    }

    fn number(&self, key: &[u8]) -> Result<Option<u64>, Error> {
        self.rows.get(key)?.map(|it| last_number(&it)).transpose()
    }

    fn file(&self, open: &mut BTreeMap<u64, Weak<RowFile>>, number: u64) -> Arc<RowFile> {
        open.retain(|_, it| it.strong_count() > 0);
        let file = open.get(&number).and_then(Weak::upgrade);
        let file = file.unwrap_or_else(|| {
            Arc::new(RowFile {
                rows: self.rows.clone(),
                number,
                removed: false.into(),
            })
        });
        open.insert(number, Arc::downgrade(&file));
        file
    }

    /// Makes `changes`, and with them removes the files that have these names.
    fn unlink(
        &self,
        open: &mut BTreeMap<u64, Weak<RowFile>>,
        names: &[&str],
        changes: Changes,
    ) -> Result<(), Error> {
        let mut all = Changes::new();
        for name in names {
            if let Some(number) = self.number(&name_key(name))? {
                all.extend([(name_key(name), None), (removal(number), Some(Vec::new()))]);
            }
        }
        all.extend(changes);
        if !all.is_empty() {
            self.rows.write(all)?;
        }
        // This includes those that a crash has left.
        for (key, _) in self.rows.scan(b"r", b"s", Order::Ascending, usize::MAX)? {
            self.file(open, last_number(&key)?)
                .removed
                .store(true, Relaxed);
        }
        Ok(())
    }
}

impl AttachmentStore for InRows {
    fn open(&self, name: &str) -> Result<Arc<dyn File>, Error> {
        let open = &mut self.open.lock();
        if let Some(number) = self.number(&name_key(name))? {
            return Ok(self.file(open, number));
        }
        let number = self.number(COUNTER)?.unwrap_or(0) + 1;
        let keys = [COUNTER.to_vec(), name_key(name)];
        let rows = keys.map(|key| (key, Some(number.to_be_bytes().to_vec())));
        self.rows.write(rows.into())?;
        Ok(self.file(open, number))
    }

    fn rename(&self, from: &str, to: &str) -> Result<(), Error> {
        let open = &mut self.open.lock();
        let number = self.rows.get(&name_key(from))?;
        let number = number.ok_or_else(|| failed("a file is missing"))?;
        let changes = vec![(name_key(from), None), (name_key(to), Some(number))];
        self.unlink(open, &[to], changes)
    }

    fn remove(&self, names: &[String]) -> Result<(), Error> {
        let names = Vec::from_iter(names.iter().map(String::as_str));
        self.unlink(&mut self.open.lock(), &names, Changes::new())
    }

    fn list(&self) -> Result<Vec<String>, Error> {
        let rows = self.rows.scan(b"n", b"o", Order::Ascending, usize::MAX)?;
        let names = rows.iter().map(|it| String::from_utf8_lossy(&it.0[1..]));
        Ok(names.map(Into::into).collect())
    }
}

impl RowFile {
    fn piece_key(&self, end: u64) -> Vec<u8> {
        [&b"p"[..], &self.number.to_be_bytes(), &end.to_be_bytes()].concat()
    }

    /// The pieces that have bytes at or after `offset`, each with where it ends.
    fn pieces(
        &self,
        offset: u64,
        order: Order,
        limit: usize,
    ) -> Result<Vec<(u64, Vec<u8>)>, Error> {
        let (start, end) = (self.piece_key(offset + 1), self.piece_key(u64::MAX));
        let rows = self.rows.scan(&start, &end, order, limit)?.into_iter();
        rows.map(|(key, piece)| Ok((last_number(&key)?, piece)))
            .collect()
    }

    fn delete(&self) -> Result<(), Error> {
        loop {
            let pieces = self.pieces(0, Order::Ascending, DELETED_AT_ONCE)?;
            if pieces.is_empty() {
                self.rows.write(vec![(removal(self.number), None)])?;
                return self.rows.compact();
            }
            let keys = pieces.iter().map(|(end, _)| (self.piece_key(*end), None));
            self.rows.write(keys.collect())?;
        }
    }
}

impl File for RowFile {
    fn size(&self) -> Result<u64, Error> {
        let last = self.pieces(0, Order::Descending, 1)?.pop();
        Ok(last.map_or(0, |(end, _)| end))
    }

    fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::with_capacity(len);
        while bytes.len() < len {
            let at = offset + bytes.len() as u64;
            let piece = self.pieces(at, Order::Ascending, 1)?.pop();
            let (end, piece) = piece.ok_or_else(|| failed("a file is too short"))?;
            let skipped = (piece.len() as u64).checked_sub(end - at);
            let rest = &piece[skipped.ok_or_else(|| failed("a file has a hole"))? as usize..];
            bytes.extend_from_slice(&rest[..rest.len().min(len - bytes.len())]);
        }
        Ok(bytes)
    }

    fn write(&self, mut offset: u64, bytes: &[u8]) -> Result<(), Error> {
        if offset != self.size()? {
            return Err(failed("a file can only be appended to"));
        }
        let pieces = bytes.chunks(PIECE_BYTES).map(|piece| {
            offset += piece.len() as u64;
            (self.piece_key(offset), Some(piece.to_vec()))
        });
        self.rows.write(pieces.collect())
    }

    /// Each write is durable already.
    fn sync(&self) -> Result<(), Error> {
        Ok(())
    }
}

impl Drop for RowFile {
    fn drop(&mut self) {
        if *self.removed.get_mut()
            && let Err(error) = self.delete()
        {
            tracing::warn!("a removed file keeps its room until the next is removed: {error}");
        }
    }
}

fn name_key(name: &str) -> Vec<u8> {
    [b"n", name.as_bytes()].concat()
}

fn removal(number: u64) -> Vec<u8> {
    [&b"r"[..], &number.to_be_bytes()].concat()
}

fn last_number(bytes: &[u8]) -> Result<u64, Error> {
    let number = bytes.last_chunk().copied().map(u64::from_be_bytes);
    number.ok_or_else(|| failed("a row is damaged"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(rows: &dyn Store) -> usize {
        let rows = rows.scan(b"p", b"s", Order::Ascending, usize::MAX);
        rows.unwrap().len()
    }

    #[test]
    fn reads_across_pieces_and_under_a_new_name() {
        let store = InRows::in_memory();
        let data = Vec::from_iter((0..300_000_u32).map(|it| (it % 251) as u8));
        let file = store.open("draft").unwrap();
        file.write(0, &data[..7]).unwrap();
        file.write(7, &data[7..]).unwrap();
        assert!(file.write(7, b"x").is_err());
        store.open("final").unwrap().write(0, b"old").unwrap();
        store.rename("draft", "final").unwrap();
        assert_eq!(store.list().unwrap(), ["final"]);

        let file = store.open("final").unwrap();
        assert_eq!(file.size().unwrap(), 300_000);
        for (offset, len) in [(0, 300_000), (6, 2), (7, PIECE_BYTES), (299_999, 1)] {
            assert_eq!(
                file.read(offset as u64, len).unwrap(),
                data[offset..][..len]
            );
        }
        assert!(file.read(299_999, 2).is_err());
        assert_eq!(pieces(&*store.rows), 4);
    }

    #[test]
    fn a_removed_file_goes_with_its_last_reader_or_after_a_crash() {
        let store = InRows::in_memory();
        let names = ["read", "crashed"].map(String::from);
        let [read, crashed] = names.each_ref().map(|it| store.open(it).unwrap());
        read.write(0, b"one").unwrap();
        crashed.write(0, b"two").unwrap();
        store.remove(&names).unwrap();
        assert_eq!(store.open("read").unwrap().size().unwrap(), 0);
        assert_eq!(read.read(0, 3).unwrap(), b"one");
        drop(read);
        std::mem::forget(crashed);
        assert_eq!(pieces(&*store.rows), 2);

        InRows::new(store.rows.clone()).remove(&[]).unwrap();
        assert_eq!(pieces(&*store.rows), 0);
    }
}
