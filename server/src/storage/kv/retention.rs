//! Finding and deleting the oldest rows.

use std::sync::atomic::Ordering;

use async_trait::async_trait;
use sheaf_disk::{Batch, Order, Store};
use sheaf_proto::{GroupId, wire};

use super::{
    KeyValue,
    layout::{
        EntryKind, EntryRow, HeadRow, ROWS_PER_SCAN, Table, decode, field, get, oldest_state_of,
        parsed, retention_of, rows, seq_of, swap,
    },
};
use crate::storage::{
    CommitHeader, EntryInfo, KeptLog, RenewalCiphertext, Retention, RetentionStore, StorageError,
    Stored, Trim,
};

#[async_trait]
impl RetentionStore for KeyValue {
    async fn logs_after(&self, group: Option<GroupId>) -> Stored<Vec<KeptLog>> {
        self.read(move |store| {
            let log = |key: &[u8], head: &[u8]| {
                let group = GroupId::from(field(key, 1)?);
                let Retention { through, freed } = retention_of(store, group)?;
                let next = get::<EntryRow>(store, &Table::Entry.at(group, through + 1))?;
                Ok(KeptLog {
                    group,
                    bytes: decode::<HeadRow>(head)?.written.saturating_sub(freed),
                    oldest: next.map(|row| row.time),
                })
            };
            let range = Table::Head.after(group.map(GroupId::to_vec));
            parsed(store, range, log).take(ROWS_PER_SCAN).collect()
        })
        .await
    }

    async fn header_before(&self, group: GroupId, time: u64) -> Stored<Option<wire::Header>> {
        self.read(move |store| header_before(store, group, time))
            .await
    }

    async fn retention(&self, group: GroupId) -> Stored<Retention> {
        self.read(move |store| retention_of(store, group)).await
    }

    async fn entries_after(
        &self,
        group: GroupId,
        after: u64,
        limit: usize,
    ) -> Stored<Vec<EntryInfo>> {
        let range = Table::Entry.between(group, after, u64::MAX);
        self.list(range, limit, |key, row| {
            Ok(info(seq_of(key)?, &decode(row)?))
        })
        .await
    }

    async fn commits_with_ciphertexts(
        &self,
        group: GroupId,
        limit: usize,
    ) -> Stored<Vec<EntryInfo>> {
        self.read(move |store| {
            let (mut commits, mut seq) = (Vec::new(), 0);
            while commits.len() < limit {
                // One at a time, since each can be megabytes.
                let range = Table::Ciphertexts.between(group, seq, u64::MAX);
                let Some((key, _)) = store.scan(&range, Order::Ascending, 1)?.pop() else {
                    break;
                };
                seq = seq_of(&key)?;
                commits.push(info(seq, &commit_row(store, group, seq)?));
            }
            Ok(commits)
        })
        .await
    }

    async fn trim(&self, trim: Trim) -> Stored<()> {
        let Trim {
            group,
            before,
            after,
            ..
        } = trim;
        self.write(move |store, batch| {
            // A log has no such row until it is first trimmed.
            let old = (before.through > 0).then_some(&before);
            swap(batch, Table::Retention.of_group(group), old, &after);
            for row in rows(
                store,
                Table::Entry.between(group, before.through, after.through),
            ) {
                let (key, value) = row?;
                let (seq, row) = (seq_of(&key)?, decode::<EntryRow>(&value)?);
                if let Some(EntryKind::LongMessage(())) = row.kind {
                    batch.delete(Table::LongMessage.at(group, seq));
                }
                if let Some(EntryKind::Message(_) | EntryKind::LongMessage(())) = row.kind {
                    batch.delete(key);
                    batch.put(Table::Chain.at(group, seq), row.chain);
                }
                row.receipt_keys.into_iter().for_each(|it| batch.delete(it));
            }
            if let Some(&last) = trim.ciphertexts.last() {
                delete_renewals(store, batch, group, last)?;
            }
            for seq in trim.ciphertexts {
                batch.delete(Table::Ciphertexts.at(group, seq));
            }
            Ok(())
        })
        .await?;
        let receipts = self.receipts.clone();
        self.read(move |_| {
            receipts.forget(group, after.through);
            Ok(())
        })
        .await
    }

    async fn oldest_state(&self, group: GroupId) -> Stored<u64> {
        self.read(move |store| oldest_state_of(store, group)).await
    }

    async fn forget_states(&self, group: GroupId, epoch: u64) -> Stored<()> {
        let raise = self.write(move |store, batch| {
            let key = Table::OldestState.of_group(group);
            let old = get::<u64>(store, &key)?;
            if old.unwrap_or(0) < epoch {
                swap(batch, key, old.as_ref(), &epoch);
            }
            superseded(store, group, epoch)
        });
        for keys in raise.await?.chunks(ROWS_PER_SCAN).map(<[_]>::to_vec) {
            let delete = self.write(move |_, batch| {
                keys.into_iter().for_each(|key| batch.delete(key));
                Ok(())
            });
            delete.await?;
        }
        Ok(())
    }

    async fn expire_packages(&self, cutoff: u64) -> Stored<()> {
        let mut rest = Some(Table::HandedOut.range(&[]));
        while let Some(range) = rest {
            let step = self.write(move |store, batch| {
                let rows = store.scan(&range, Order::Ascending, ROWS_PER_SCAN)?;
                for (key, time) in &rows {
                    if decode::<u64>(time)? < cutoff {
                        batch.delete(key.clone());
                    }
                }
                Ok(rows
                    .last()
                    .map(|(key, _)| Table::HandedOut.after(key.get(1..))))
            });
            rest = step.await?;
        }
        Ok(())
    }

    async fn recount(&self) -> Stored<u64> {
        let count = self.read(|store| {
            let freed = parsed(store, Table::Retention.range(&[]), |_, row| {
                Ok(decode::<Retention>(row)?.freed)
            });
            let freed = freed.sum::<Stored<u64>>()?;
            let written = parsed(store, Table::Head.range(&[]), |_, row| {
                Ok(decode::<HeadRow>(row)?.written)
            });
            Ok(written.sum::<Stored<u64>>()?.saturating_sub(freed))
        });
        let count = count.await?;
        self.total_bytes.store(count, Ordering::Relaxed);
        Ok(count)
    }
}

/// Deletes the ciphertexts of the renewals before the commit at `seq`. Their rows are in the order of
/// their epochs, and are read one at a time since each can be megabytes.
fn delete_renewals(store: &dyn Store, batch: &mut Batch, group: GroupId, seq: u64) -> Stored<()> {
    let mut range = Table::Renewal.range(&[group.as_bytes()]);
    while let Some((key, value)) = store.scan(&range, Order::Ascending, 1)?.pop()
        && decode::<RenewalCiphertext>(&value)?.seq < seq
    {
        range.start = [&key[..], &[0]].concat();
        batch.delete(key);
    }
    Ok(())
}

/// The keys of the parts that a later one has replaced by `epoch`. A slot's newest part comes first.
fn superseded(store: &dyn Store, group: GroupId, epoch: u64) -> Stored<Vec<Vec<u8>>> {
    let (mut keys, mut served) = (Vec::new(), None);
    for row in rows(store, Table::State.range(&[group.as_bytes()])) {
        let (key, _) = row?;
        let slot = field::<4>(&key, 17)?;
        if !u64::from_be_bytes(field(&key, 21)?) <= epoch && served.replace(slot) == Some(slot) {
            keys.push(key);
        }
    }
    Ok(keys)
}

fn info(seq: u64, row: &EntryRow) -> EntryInfo {
    EntryInfo {
        seq,
        time: row.time,
        is_commit: matches!(row.kind, Some(EntryKind::Commit(()))),
        expiring: row.expiring,
    }
}

fn commit_row(store: &dyn Store, group: GroupId, seq: u64) -> Stored<EntryRow> {
    let row = get(store, &Table::Entry.at(group, seq))?;
    row.ok_or_else(|| StorageError::damaged("a commit's entry is missing"))
}

/// A binary search, since a log's times rise with its seqs.
fn header_before(store: &dyn Store, group: GroupId, time: u64) -> Stored<Option<wire::Header>> {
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
