//! Deleting what has expired, in batches that are small enough to delay nobody.

use std::sync::atomic::Ordering;

use sheaf_disk::{Batch, Store};
use sheaf_proto::GroupId;

use super::{
    KeyValue,
    layout::{
        EntryKind, EntryRow, HeadRow, RetentionRow, Table, collect, decode, field, get, next_rows,
        seq_of, swap,
    },
    log::entry_range,
};
use crate::storage::Stored;

impl KeyValue {
    pub(super) async fn expire_logs(&self, cutoff: u64) -> Stored<()> {
        let group_of = |key: &[u8], _: &[u8]| field(key, 1).map(GroupId::from);
        let groups = self.read(move |store| collect(store, Table::Head.range(&[]), group_of));
        for group in groups.await? {
            while self
                .write(move |store, batch| expire_some(store, batch, group, cutoff))
                .await?
            {}
        }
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

    pub(super) async fn count_bytes(&self) -> Stored<()> {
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
        self.total_bytes.store(count.await?, Ordering::Relaxed);
        Ok(())
    }
}

/// Expires a group's next few entries, and says whether there were any.
fn expire_some(store: &dyn Store, batch: &mut Batch, group: GroupId, cutoff: u64) -> Stored<bool> {
    let progress_key = Table::Retention.of_group(group);
    let before: Option<RetentionRow> = get(store, &progress_key)?;
    let mut progress = before.unwrap_or_default();
    let start = progress.through;
    for (key, value) in next_rows(store, &mut entry_range(group, start, u64::MAX))? {
        let (seq, row) = (seq_of(&key)?, decode::<EntryRow>(&value)?);
        if row.time >= cutoff {
            break;
        }
        if let Some(EntryKind::LongMessage(())) = row.kind {
            batch.delete(Table::LongMessage.at(group, seq));
        }
        match row.kind {
            Some(EntryKind::Message(_) | EntryKind::LongMessage(())) => {
                batch.delete(key);
                batch.put(Table::Chain.at(group, seq), row.chain);
            }
            Some(EntryKind::Commit(())) => batch.delete(Table::Ciphertexts.at(group, seq)),
            Some(EntryKind::Request(_)) | None => {}
        }
        row.receipts
            .into_iter()
            .for_each(|receipt| batch.delete(receipt));
        progress = RetentionRow {
            through: seq,
            freed: progress.freed + row.expiring,
        };
    }
    if progress.through > start {
        swap(batch, progress_key, before.as_ref(), &progress);
    }
    Ok(progress.through > start)
}
