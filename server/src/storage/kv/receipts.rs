//! Finds the entry that has a receipt, which is how a retry is recognised.
//!
//! A receipt that expires is stored only in its entry's row. Its id is random, so a row of its own
//! would dirty another page of the store for each message, which costs more than the message does.
//! An index in memory points to the entries instead. It is built from a log when that is first
//! asked about, and is only a hint: each answer is checked against the row.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use parking_lot::Mutex;
use sheaf_disk::Store;
use sheaf_proto::GroupId;

use super::layout::{EntryRow, Table, decode, get, receipt_bytes, receipt_key, rows, seq_of};
use crate::storage::{Append, Receipt, Stored};

#[derive(Default)]
pub(super) struct Receipts {
    /// It has a random key, so that no sender can choose ids that collide.
    hasher: RandomState,
    indexes: Mutex<BTreeMap<GroupId, Arc<Mutex<Index>>>>,
}

/// The receipts of a log's entries with `after < seq <= through`.
#[derive(Default)]
pub(super) struct Index {
    after: u64,
    through: u64,
    /// The hash of each receipt, and the low half of its seq. That tells the seq apart from all that
    /// are kept, since 2^32 entries would take a terabyte.
    marks: BTreeSet<(u32, u32)>,
}

impl Receipts {
    /// Whether [`Self::find`] can do without reading the group's whole log.
    pub(super) fn has_index(&self, group: GroupId) -> bool {
        self.index(group).is_some()
    }

    /// The seq of each receipt. The log ends at `end`, and has expired up to `expired`.
    pub(super) fn find(
        &self,
        store: &dyn Store,
        group: GroupId,
        (expired, end): (u64, u64),
        receipts: &[Receipt],
    ) -> Stored<Vec<Option<u64>>> {
        if receipts.is_empty() || end == 0 {
            return Ok(vec![None; receipts.len()]);
        }
        let shared = self.index(group).unwrap_or_default();
        let mut index = shared.lock();
        // The index is behind at first, and after a write that failed and happened all the same.
        let unread = Table::Entry.between(group, index.through.max(expired), end);
        for row in rows(store, unread) {
            let (key, value) = row?;
            let (seq, row) = (seq_of(&key)?, decode::<EntryRow>(&value)?);
            let marks = row.receipts().map(|it| (self.hash(it), seq as u32));
            index.marks.extend(marks);
            index.through = seq;
        }
        index.through = index.through.max(end);
        self.indexes.lock().insert(group, shared.clone());

        let find = |&receipt: &Receipt| {
            if !receipt.1.expires() {
                return get(store, &receipt_key(group, receipt));
            }
            let wanted = receipt_bytes(receipt);
            for seq in index.seqs(self.hash(&wanted)).filter(|&it| it > expired) {
                let row = get::<EntryRow>(store, &Table::Entry.at(group, seq))?;
                if row.is_some_and(|row| row.receipts().any(|it| it == wanted)) {
                    return Ok(Some(seq));
                }
            }
            Ok(None)
        };
        receipts.iter().map(find).collect()
    }

    /// The index of an append's own entries.
    pub(super) fn of(&self, append: &Append) -> Index {
        let marks = append.entries.iter().flat_map(|new| {
            let expiring = new.receipts.iter().filter(|it| it.1.expires());
            expiring.map(|&it| (self.hash(&receipt_bytes(it)), new.entry.place.seq as u32))
        });
        Index {
            after: append.before.map_or(0, |head| head.end.seq),
            through: append.after.end.seq,
            marks: marks.collect(),
        }
    }

    /// Adds entries that have become durable, which saves reading them back. It never waits.
    pub(super) fn extend(&self, group: GroupId, new: Index) {
        if let Some(index) = self.index(group)
            && let Some(mut index) = index.try_lock()
            && index.through == new.after
        {
            index.marks.extend(new.marks);
            index.through = new.through;
        }
    }

    /// Frees the marks up to `expired`, once they are a quarter of all.
    pub(super) fn forget(&self, group: GroupId, expired: u64) {
        let Some(index) = self.index(group) else {
            return;
        };
        let index = &mut *index.lock();
        let (after, through) = (index.after, index.through);
        let expired = expired.clamp(after, through);
        if expired - after >= (through - after) / 4 {
            (index.marks).retain(|&(_, low)| seq_up_to(through, low) > expired);
            index.after = expired;
        }
    }

    fn index(&self, group: GroupId) -> Option<Arc<Mutex<Index>>> {
        self.indexes.lock().get(&group).cloned()
    }

    fn hash(&self, receipt: &[u8]) -> u32 {
        self.hasher.hash_one(receipt) as u32
    }
}

impl Index {
    fn seqs(&self, hash: u32) -> impl Iterator<Item = u64> {
        let marks = self.marks.range((hash, 0)..=(hash, u32::MAX));
        marks.map(|&(_, low)| seq_up_to(self.through, low))
    }
}

/// The last seq up to `through` that has this low half.
fn seq_up_to(through: u64, low: u32) -> u64 {
    through - u64::from((through as u32).wrapping_sub(low))
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use sheaf_disk::{Batch, Memory};

    use super::*;
    use crate::storage::Action;

    fn group() -> GroupId {
        [1; 16].into()
    }

    fn receipt(id: u8) -> Receipt {
        ([2; 32].into(), Action::Submission([id; 16]))
    }

    /// Writes an entry behind the index's back. An odd id is stored as format 1 did.
    fn write(store: &Memory, seq: u64, id: u8) {
        let (mut row, mut batch) = (EntryRow::default(), Batch::new());
        match id % 2 {
            0 => row.receipts.push(receipt_bytes(receipt(id))),
            _ => row.receipt_keys.push(receipt_key(group(), receipt(id))),
        }
        batch.put(Table::Entry.at(group(), seq), row.encode_to_vec());
        store.write(batch).unwrap();
    }

    #[test]
    fn the_rows_decide_whatever_the_index_has_missed() {
        let (store, receipts) = (Memory::default(), Receipts::default());
        let asked = [1, 2, 3, 4].map(receipt);
        let find = |kept| receipts.find(&store, group(), kept, &asked).unwrap();
        // The seqs cross a multiple of 2^32.
        let [a, b, c, d] = [0, 1, 2, 3].map(|it| (1 << 32) - 2 + it);
        write(&store, a, 1);
        write(&store, b, 2);
        assert_eq!(find((0, b)), [Some(a), Some(b), None, None]);

        // The write of `c` is reported as failed, and that of `d` succeeds.
        write(&store, c, 3);
        write(&store, d, 4);
        let (after, through) = (c, d);
        let marks = [(receipts.hash(&receipt_bytes(receipt(4))), d as u32)].into();
        let new = Index {
            after,
            through,
            marks,
        };
        receipts.extend(group(), new);
        assert_eq!(find((0, d)), [a, b, c, d].map(Some));

        // A mark whose row has another receipt is what a collision of hashes looks like.
        write(&store, c, 6);
        assert_eq!(find((a, d)), [None, Some(b), None, Some(d)]);
        receipts.forget(group(), c);
        assert_eq!(receipts.index(group()).unwrap().lock().marks.len(), 1);
        assert_eq!(find((c, d)), [None, None, None, Some(d)]);
    }
}
