//! Keeping the indexes of all segments, and searching them from the newest on.

use std::{cell::RefCell, collections::BTreeMap};

use super::{
    index::{Index, Slots, collect},
    words::Query,
};
use crate::{
    Error, GroupId,
    history::messages::{History, message_key},
    records::history::StoredMessage,
    store::{Key, SEGMENT, Table, Vault, number, split_number},
    transaction::Transaction,
};

/// The memory that indexes may keep. The others are read again by each search.
const KEPT_BYTES: usize = 64 << 20;
/// Indexes that are stored in one transaction.
const BATCH: usize = 16;

/// What is in memory, which is nothing until the first search.
#[derive(Default)]
pub(in crate::history) struct Indexes(RefCell<Option<Kept>>);

struct Kept {
    /// Every segment, with its index if that has been read.
    segments: BTreeMap<u64, Option<Index>>,
    bytes: usize,
}

impl Indexes {
    /// Drops the index that has, or lacks, the message at a position.
    pub(in crate::history) fn outdate(
        &self,
        vault: &mut Vault,
        position: u64,
    ) -> Result<(), Error> {
        let segment = position / SEGMENT;
        if let Some(kept) = &mut *self.0.borrow_mut()
            && let Some(Some(old)) = kept.segments.insert(segment, None)
        {
            kept.bytes -= old.bytes();
        }
        let mark = Table::Unindexed.key(&[&number(segment)]);
        if !vault.contains(&mark)? {
            vault.set(mark, true);
            vault.delete(index_key(segment));
        }
        Ok(())
    }
}

impl History {
    /// Gives `take` the messages before a position that fit, newest first, for as long as it wants more.
    pub(crate) fn search(
        &self,
        vault: &Vault,
        (query, before): (&Query, u64),
        is_wanted: &dyn Fn(GroupId) -> bool,
        take: &mut dyn FnMut(StoredMessage) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let (beginnings, mut kept) = (query.beginnings(), self.indexes.0.borrow_mut());
        let Kept { segments, bytes } = match &mut *kept {
            Some(kept) => kept,
            unread => unread.insert(Kept::load(vault)?),
        };
        for (&segment, place) in segments.range_mut(..=before / SEGMENT).rev() {
            let mut slots = match place {
                Some(index) => index.find(&beginnings, is_wanted),
                None => {
                    let stored = vault.load(&index_key(segment))?;
                    let index = Index::new(stored.map_or_else(|| collect(vault, segment), Ok)?)?;
                    let slots = index.find(&beginnings, is_wanted);
                    if *bytes + index.bytes() <= KEPT_BYTES {
                        *bytes += index.bytes();
                        *place = Some(index);
                    }
                    slots
                }
            };
            while let Some(slot) = Slots::checked_ilog2(slots) {
                slots ^= 1 << slot;
                let position = segment * SEGMENT + u64::from(slot);
                if position < before {
                    let message = Self::message_at(vault, position)?;
                    if query.fits(&message) && !take(message)? {
                        return Ok(());
                    }
                }
            }
        }
        Ok(())
    }

    /// Stores and commits the indexes that are missing, except that of the segment that is still filling.
    pub(crate) fn store_indexes(&self, tx: &mut Transaction) -> Result<(), Error> {
        let (marks, filling) = (
            Table::Unindexed.key(&[]),
            number(self.end.position / SEGMENT),
        );
        loop {
            let due = tx.vault.scan_before(&marks, &filling, BATCH)?;
            if due.is_empty() {
                return Ok(());
            }
            for (key, _) in due {
                let segment = split_number(&key)?.0;
                let words = collect(&tx.vault, segment)?;
                // An empty segment is to lose its key.
                if !words.parts.is_empty() {
                    tx.vault.save(index_key(segment), &words);
                }
                tx.vault.delete(marks.clone().join(&key));
            }
            tx.commit()?;
        }
    }
}

impl Kept {
    fn load(vault: &Vault) -> Result<Self, Error> {
        let mut segments = BTreeMap::new();
        for (key, _) in vault.scan(&Table::SegmentKeys.key(&[]))? {
            segments.insert(split_number(&key)?.0, None);
        }
        Ok(Self { segments, bytes: 0 })
    }
}

/// It follows the rows of the segment's first position.
fn index_key(segment: u64) -> Key {
    message_key(segment * SEGMENT).join(&[2])
}
