//! Deleting what has expired, in batches that are small enough to delay nobody.

use std::sync::atomic::Ordering;

use sheaf_disk::{Batch, Order, Row, Store};
use sheaf_proto::{GroupId, wire};

use super::{
    KeyValue,
    layout::{
        EntryKind, EntryRow, HeadRow, ROWS_PER_SCAN, RetentionRow, Table, collect, decode, field,
        get, next_rows, seq_of, swap,
    },
};
use crate::storage::{CommitHeader, Cutoffs, KeptLog, StorageError, Stored};

impl KeyValue {
    pub(super) async fn expire_entries(&self, group: GroupId, cutoffs: Cutoffs) -> Stored<()> {
        let messages = move |store: &dyn Store, batch: &mut Batch| {
            expire_messages(store, batch, group, cutoffs.messages)
        };
        while self.write(messages).await? {}
        let ciphertexts = move |store: &dyn Store, batch: &mut Batch| {
            expire_ciphertexts(store, batch, group, cutoffs.ciphertexts)
        };
        while self.write(ciphertexts).await? {}
        Ok(())
    }

    pub(super) async fn expire_handed_out(&self, cutoff: u64) -> Stored<()> {
        let mut rest = Some(Table::HandedOut.range(&[]));
        while let Some(mut range) = rest {
            let step = self.write(move |store, batch| {
                let rows = next_rows(store, &mut range)?;
                for (key, time) in &rows {
                    if decode::<u64>(time)? < cutoff {
                        batch.delete(key.clone());
                    }
                }
                Ok((!rows.is_empty()).then_some(range))
            });
            rest = step.await?;
        }
        Ok(())
    }

    pub(super) async fn count_bytes(&self) -> Stored<u64> {
        let count = self.read(|store| {
            let freed = |_: &[u8], row: &[u8]| Ok(decode::<RetentionRow>(row)?.freed);
            let freed: u64 = collect(store, Table::Retention.range(&[]), freed)?
                .iter()
                .sum();
            let written = |_: &[u8], row: &[u8]| Ok(decode::<HeadRow>(row)?.written);
            let written: u64 = collect(store, Table::Head.range(&[]), written)?
                .iter()
                .sum();
            Ok(written.saturating_sub(freed))
        });
        let count = count.await?;
        self.total_bytes.store(count, Ordering::Relaxed);
        Ok(count)
    }
}

/// Expires a group's next few entries but for their ciphertexts, and says whether there were any.
fn expire_messages(
    store: &dyn Store,
    batch: &mut Batch,
    group: GroupId,
    cutoff: u64,
) -> Stored<bool> {
    let progress_key = Table::Retention.of_group(group);
    let before: Option<RetentionRow> = get(store, &progress_key)?;
    let mut progress = before.unwrap_or_default();
    let start = progress.through;
    for (key, value) in next_rows(store, &mut Table::Entry.between(group, start, u64::MAX))? {
        let (seq, row) = (seq_of(&key)?, decode::<EntryRow>(&value)?);
        if row.time >= cutoff {
            break;
        }
        if let Some(EntryKind::LongMessage(())) = row.kind {
            batch.delete(Table::LongMessage.at(group, seq));
        }
        let freed = match row.kind {
            Some(EntryKind::Message(_) | EntryKind::LongMessage(())) => {
                batch.delete(key);
                batch.put(Table::Chain.at(group, seq), row.chain);
                row.expiring
            }
            Some(EntryKind::Commit(())) => 0,
            Some(EntryKind::Request(_)) | None => row.expiring,
        };
        row.receipts
            .into_iter()
            .for_each(|receipt| batch.delete(receipt));
        progress = RetentionRow {
            through: seq,
            freed: progress.freed + freed,
        };
    }
    if progress.through > start {
        swap(batch, progress_key, before.as_ref(), &progress);
    }
    Ok(progress.through > start)
}

/// Deletes the oldest few ciphertexts that [`expire_messages`] has passed, and says whether there
/// were any.
fn expire_ciphertexts(
    store: &dyn Store,
    batch: &mut Batch,
    group: GroupId,
    cutoff: u64,
) -> Stored<bool> {
    let progress_key = Table::Retention.of_group(group);
    let Some(before) = get::<RetentionRow>(store, &progress_key)? else {
        return Ok(false);
    };
    let (mut progress, mut after) = (before, 0);
    for _ in 0..ROWS_PER_SCAN {
        // One at a time, since each can be megabytes.
        let range = Table::Ciphertexts.between(group, after, before.through);
        let Some((key, _)) = store.scan(&range, Order::Ascending, 1)?.pop() else {
            break;
        };
        let seq = seq_of(&key)?;
        let row = commit_row(store, group, seq)?;
        if row.time >= cutoff {
            break;
        }
        batch.delete(key);
        progress.freed += row.expiring;
        after = seq;
    }
    if after > 0 {
        swap(batch, progress_key, Some(&before), &progress);
    }
    Ok(after > 0)
}

fn commit_row(store: &dyn Store, group: GroupId, seq: u64) -> Stored<EntryRow> {
    let row = get(store, &Table::Entry.at(group, seq))?;
    row.ok_or_else(|| StorageError::damaged("a commit's entry is missing"))
}

pub(super) fn logs_after(store: &dyn Store, after: Option<GroupId>) -> Stored<Vec<KeptLog>> {
    let mut range = Table::Head.range(&[]);
    if let Some(group) = after {
        range.start = Table::Head.key(&[group.as_bytes(), &[0]]);
    }
    let log = |(key, head): &Row| {
        let group = GroupId::from(field(key, 1)?);
        let progress: RetentionRow =
            get(store, &Table::Retention.of_group(group))?.unwrap_or_default();
        let next = get::<EntryRow>(store, &Table::Entry.at(group, progress.through + 1))?;
        Ok(KeptLog {
            group,
            bytes: decode::<HeadRow>(head)?
                .written
                .saturating_sub(progress.freed),
            oldest: next.map(|row| row.time),
        })
    };
    next_rows(store, &mut range)?.iter().map(log).collect()
}

/// A binary search, since a log's times rise with its seqs.
pub(super) fn header_before(
    store: &dyn Store,
    group: GroupId,
    time: u64,
) -> Stored<Option<wire::Header>> {
    let end = HeadRow::read(store, group)?.map_or(0, |head| head.end.seq);
    let (mut after, mut through, mut found) = (0, end, None);
    while after < through {
        let middle = after + (through - after).div_ceil(2);
        let range = Table::Header.between(group, after, middle);
        if let Some((key, header)) = store.scan(&range, Order::Descending, 1)?.pop() {
            let seq = seq_of(&key)?;
            if commit_row(store, group, seq)?.time >= time {
                through = seq - 1;
                continue;
            }
            found = Some(header);
        }
        after = middle;
    }
    let header = |row: Vec<u8>| Ok(decode::<CommitHeader>(&row)?.header);
    found.map(header).transpose()
}
