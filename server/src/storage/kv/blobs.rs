//! The rows of blobs, and keeping their files in step.
//!
//! A row is made before its file and deleted before it, and counts a piece only once that is
//! synced. So a crash leaves at most a tail, which the next piece replaces, or an orphan.

use async_trait::async_trait;
use prost::Message;
use prost::bytes::Bytes;
use sheaf_disk::{Batch, KeyRange, Order, Store};
use sheaf_proto::{AccountId, limits::PIECE_BYTES};
use tokio::sync::MutexGuard;

use super::{
    KeyValue,
    files::BlobFiles,
    layout::{ROWS_PER_SCAN, Table, decode, field, get, id_and_record, parsed, rows, swap},
};
use crate::storage::{Allowance, Blob, BlobId, BlobStore, Full, StorageError, Stored};

/// What the blobs of one account, or of all, take up.
#[derive(Clone, Copy, Message)]
pub(crate) struct UsageRow {
    #[prost(uint64, tag = "1")]
    pub(crate) bytes: u64,
    #[prost(uint64, tag = "2")]
    pub(crate) blobs: u64,
}

#[async_trait]
impl BlobStore for KeyValue {
    async fn blob(&self, id: BlobId) -> Stored<Option<Blob>> {
        self.read(move |store| get(store, &Table::Blob.key(&[&id])))
            .await
    }

    async fn blobs_after(&self, id: Option<BlobId>) -> Stored<Vec<(BlobId, Blob)>> {
        self.list(Table::Blob.after(id), ROWS_PER_SCAN, id_and_record)
            .await
    }

    /// Blobs have no index by owner, so this reads the rows of all, unless the owner has none.
    async fn blobs_of(&self, owner: AccountId) -> Stored<Vec<(BlobId, Blob)>> {
        self.read(move |store| {
            let usage = get::<UsageRow>(store, &Table::BlobUsage.key(&[owner.as_bytes()]))?;
            let mut blobs = parsed(store, Table::Blob.range(&[]), id_and_record::<32, Blob>);
            let mut owned = Vec::new();
            while usage.is_some_and(|it| it.blobs > 0)
                && let Some((id, blob)) = blobs.next().transpose()?
            {
                owned.extend((blob.owner == owner.as_bytes()).then_some((id, blob)));
            }
            Ok(owned)
        })
        .await
    }

    async fn reserve_blob(
        &self,
        id: BlobId,
        blob: Blob,
        allowance: Allowance,
    ) -> Stored<Result<(), Full>> {
        let _lock = self.blob_locks.lock([id]).await;
        let _usage = self.blob_usage.lock().await;
        let room = match &self.files {
            Some(files) => files.room_for_new_blob().await?,
            None => Some(u64::MAX),
        };
        let row = blob.clone();
        let write =
            self.write(move |store, batch| reserve(store, batch, id, &row, allowance, room));
        Ok(write.await?.inspect(|()| self.note_room(id, Some(&blob))))
    }

    async fn extend_blob(&self, id: BlobId, old: Blob, new: Blob, piece: Bytes) -> Stored<()> {
        let _lock = self.lock_blob(id, &old).await?;
        if let Some(files) = &self.files
            && let Err(cause) = files.write(id, old.stored, piece.clone()).await?
        {
            tracing::warn!(%cause, "an unfinished upload was deleted");
            self.delete_locked(id, old).await?;
            return Err(StorageError::Conflict);
        }
        self.note_room(id, Some(&new));
        let as_row = self.files.is_none();
        self.write(move |_, batch| {
            swap(batch, Table::Blob.key(&[&id]), Some(&old), &new);
            if as_row {
                batch.put(piece_key(id, old.stored), &*piece);
            }
            Ok(())
        })
        .await
    }

    async fn copy_blob(
        &self,
        (from, source): (BlobId, Blob),
        id: BlobId,
        old: Blob,
        now: u64,
    ) -> Stored<bool> {
        let grown = |stored| Blob {
            stored,
            touched: now,
            ..old.clone()
        };
        let Some(files) = &self.files else {
            let bytes = PIECE_BYTES.min((old.size - old.stored) as usize);
            let Some(piece) = self.blob_piece(from, old.stored, bytes).await? else {
                return Ok(false);
            };
            let new = grown(old.stored + bytes as u64);
            self.extend_blob(id, old, new, piece.into()).await?;
            return Ok(true);
        };
        let _locks = self.blob_locks.lock([from, id]).await;
        self.expect_blob(from, &source).await?;
        self.expect_blob(id, &old).await?;
        if !files.copy(from, id, old.size).await? {
            return Ok(false);
        }
        let new = grown(old.size);
        self.note_room(id, Some(&new));
        self.write(move |_, batch| {
            swap(batch, Table::Blob.key(&[&id]), Some(&old), &new);
            Ok(true)
        })
        .await
    }

    async fn set_blob_groups(&self, id: BlobId, old: Blob, groups: Vec<Vec<u8>>) -> Stored<()> {
        let _lock = self.lock_blob(id, &old).await?;
        let new = Blob {
            groups,
            ..old.clone()
        };
        self.write(move |_, batch| {
            swap(batch, Table::Blob.key(&[&id]), Some(&old), &new);
            Ok(())
        })
        .await
    }

    async fn blob_piece(&self, id: BlobId, offset: u64, bytes: usize) -> Stored<Option<Vec<u8>>> {
        match &self.files {
            Some(files) => files.read(id, offset, bytes).await,
            None => {
                self.read(move |store| piece(store, id, offset, bytes))
                    .await
            }
        }
    }

    async fn delete_blob(&self, id: BlobId, old: Blob) -> Stored<()> {
        let _lock = self.lock_blob(id, &old).await?;
        self.delete_locked(id, old).await
    }

    async fn sweep_orphans(&self) -> Stored<()> {
        let Some(files) = &self.files else {
            return Ok(());
        };
        let mut outcome = Ok(());
        for some in files.list().await?.chunks(ROWS_PER_SCAN) {
            let rows = self.read_each(some.to_vec(), |store, id| {
                Ok(store.get(&Table::Blob.key(&[&id]))?)
            });
            for (&id, _) in some
                .iter()
                .zip(rows.await?)
                .filter(|(_, row)| row.is_none())
            {
                let _lock = self.blob_locks.lock([id]).await;
                if self.blob(id).await?.is_none() {
                    outcome = outcome.and(files.remove(id).await);
                }
            }
        }
        outcome
    }
}

impl KeyValue {
    /// Takes `files` for the bytes of blobs. The uploads that an earlier run began keep their room.
    pub(crate) async fn keep_blobs_in(&mut self, files: BlobFiles) -> Stored<()> {
        let room = files.room.clone();
        let note = move |key: &[u8], row: &[u8]| {
            room.note(field(key, 1)?, Some(&decode(row)?));
            Ok(())
        };
        self.list(Table::Blob.range(&[]), usize::MAX, note).await?;
        self.files = Some(files);
        Ok(())
    }

    /// Fails unless the blob is still `expected`.
    async fn lock_blob(&self, id: BlobId, expected: &Blob) -> Stored<Vec<MutexGuard<'_, ()>>> {
        let lock = self.blob_locks.lock([id]).await;
        self.expect_blob(id, expected).await.map(|()| lock)
    }

    async fn expect_blob(&self, id: BlobId, expected: &Blob) -> Stored<()> {
        if self.blob(id).await?.as_ref() != Some(expected) {
            return Err(StorageError::Conflict);
        }
        Ok(())
    }

    async fn delete_locked(&self, id: BlobId, old: Blob) -> Stored<()> {
        let usage = self.blob_usage.lock().await;
        // If the blob stays after all, its next piece notes it again.
        self.note_room(id, None);
        self.write(move |store, batch| delete(store, batch, id, &old))
            .await?;
        drop(usage);
        match &self.files {
            Some(files) => files.remove(id).await,
            None => Ok(()),
        }
    }

    /// The caller holds the blob's lock.
    fn note_room(&self, id: BlobId, blob: Option<&Blob>) {
        if let Some(files) = &self.files {
            files.room.note(id, blob);
        }
    }
}

/// `room` is the size of the largest blob that the disk can take, if it can take any.
fn reserve(
    store: &dyn Store,
    batch: &mut Batch,
    id: BlobId,
    blob: &Blob,
    allowance: Allowance,
    room: Option<u64>,
) -> Stored<Result<(), Full>> {
    let key = Table::Blob.key(&[&id]);
    // This comes before the allowance, which a repeated call may have filled with this blob.
    if store.get(&key)?.is_some() {
        return Err(StorageError::Conflict);
    }
    let usage = usage(store, blob)?;
    let [own, all] = usage.each_ref().map(|(_, row)| row.unwrap_or_default());
    if let Err(full) = allowance.check(blob.size, (own.blobs, own.bytes), all.bytes) {
        return Ok(Err(full));
    }
    if room.is_none_or(|room| blob.size > room) {
        return Ok(Err(Full::Disk(room.unwrap_or(0))));
    }
    swap(batch, key, None, blob);
    recount(batch, usage, |row| UsageRow {
        bytes: row.bytes + blob.size,
        blobs: row.blobs + 1,
    });
    Ok(Ok(()))
}

/// Reads from the rows of a relay without files.
fn piece(store: &dyn Store, id: BlobId, offset: u64, bytes: usize) -> Stored<Option<Vec<u8>>> {
    let mut piece = Vec::with_capacity(bytes);
    while piece.len() < bytes {
        let next = offset + piece.len() as u64;
        let range = KeyRange::new(piece_key(id, 0), piece_key(id, next + 1));
        let Some((key, row)) = store.scan(&range, Order::Descending, 1)?.pop() else {
            return Ok(None);
        };
        let skip = next - u64::from_be_bytes(field(&key, 1 + id.len())?);
        let Some(rest @ [_, ..]) = row.get(skip as usize..) else {
            return Ok(None);
        };
        piece.extend_from_slice(&rest[..rest.len().min(bytes - piece.len())]);
    }
    Ok(Some(piece))
}

fn delete(store: &dyn Store, batch: &mut Batch, id: BlobId, blob: &Blob) -> Stored<()> {
    let key = Table::Blob.key(&[&id]);
    batch.use_reserve();
    batch.expect(key.clone(), Some(blob.encode_to_vec()));
    batch.delete(key);
    for row in rows(store, Table::BlobPiece.range(&[&id])) {
        batch.delete(row?.0);
    }
    recount(batch, usage(store, blob)?, |row| UsageRow {
        bytes: row.bytes.saturating_sub(blob.size),
        blobs: row.blobs.saturating_sub(1),
    });
    Ok(())
}

/// The keys and rows that count a blob: its owner's, and that of all accounts.
type Usage = [(Vec<u8>, Option<UsageRow>); 2];

fn usage(store: &dyn Store, blob: &Blob) -> Stored<Usage> {
    let read = |key: Vec<u8>| get(store, &key).map(|row| (key, row));
    Ok([
        read(Table::BlobUsage.key(&[&blob.owner]))?,
        read(Table::BlobUsage.key(&[]))?,
    ])
}

fn recount(batch: &mut Batch, usage: Usage, change: impl Fn(UsageRow) -> UsageRow) {
    for (key, old) in usage {
        swap(batch, key, old.as_ref(), &change(old.unwrap_or_default()));
    }
}

fn piece_key(id: BlobId, offset: u64) -> Vec<u8> {
    Table::BlobPiece.key(&[&id, &offset.to_be_bytes()])
}
