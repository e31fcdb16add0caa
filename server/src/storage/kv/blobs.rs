//! The rows of blobs, and keeping their files in step.
//!
//! A row is made before its file and deleted before it, and counts a piece only once that is
//! synced. So a crash leaves at most a tail, which the next piece replaces, or an orphan.

use std::sync::Arc;

use prost::Message;
use sheaf_disk::{Batch, KeyRange, Order, Store};
use sheaf_proto::AccountId;
use tokio::sync::MutexGuard;

use super::{
    BlobFiles, KeyValue,
    layout::{ROWS_PER_SCAN, Table, collect, decode, field, get, swap},
};
use crate::{
    Error,
    storage::{Allowance, Blob, BlobId, Expiry, Full, Storage, StorageError, Stored},
};

/// What the blobs of one account, or of all, take up.
#[derive(Clone, Copy, Message)]
pub(super) struct UsageRow {
    #[prost(uint64, tag = "1")]
    pub(super) bytes: u64,
    #[prost(uint64, tag = "2")]
    pub(super) blobs: u64,
}

impl KeyValue {
    /// Takes `files` for the bytes of blobs. The uploads that an earlier run began keep their room.
    pub(crate) async fn keep_blobs_in(&mut self, files: BlobFiles) -> Result<(), Error> {
        let room = files.room.clone();
        let note = move |key: &[u8], row: &[u8]| {
            room.note(field(key, 1)?, Some(&decode(row)?));
            Ok(())
        };
        let noted = self.read(move |store| collect(store, Table::Blob.range(&[]), note));
        noted.await.map_err(|it| Error::Storage(it.to_string()))?;
        self.files = Some(files);
        Ok(())
    }

    /// Fails unless the blob is still `expected`.
    pub(super) async fn lock_blob(
        &self,
        id: BlobId,
        expected: &Blob,
    ) -> Stored<Vec<MutexGuard<'_, ()>>> {
        let lock = self.blob_locks.lock([id]).await;
        if self.blob(id).await?.as_ref() != Some(expected) {
            return Err(StorageError::Conflict);
        }
        Ok(lock)
    }

    pub(super) async fn reserve_locked(
        &self,
        id: BlobId,
        blob: Blob,
        allowance: Allowance,
    ) -> Stored<Result<(), Full>> {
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

    pub(super) async fn extend_locked(
        &self,
        id: BlobId,
        old: Blob,
        new: Blob,
        piece: Arc<[u8]>,
    ) -> Stored<()> {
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

    pub(super) async fn delete_locked(&self, id: BlobId, old: Blob) -> Stored<()> {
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

    /// Goes on past a failure, so that one bad file does not keep the rest.
    pub(super) async fn delete_expired(&self, expiry: Expiry) -> Stored<()> {
        let if_expired = move |key: &[u8], row: &[u8]| {
            let (id, blob) = (field(key, 1)?, decode(row)?);
            Ok(expiry.covers(&blob).then(|| Box::new((id, blob))))
        };
        let rows = self.read(move |store| collect(store, Table::Blob.range(&[]), if_expired));
        let mut outcome = Ok(());
        for expired in rows.await?.into_iter().flatten() {
            let (id, blob) = *expired;
            match self.delete_blob(id, blob).await {
                Ok(()) | Err(StorageError::Conflict) => {}
                failure => outcome = failure,
            }
        }
        outcome
    }

    /// Blobs have no index by owner, so this reads the rows of all, unless the owner has none.
    pub(super) async fn delete_owned(&self, owner: AccountId) -> Stored<()> {
        let if_owned = move |key: &[u8], row: &[u8]| {
            let owned = decode::<Blob>(row)?.owner == owner.as_bytes();
            owned.then(|| field(key, 1).map(Box::new)).transpose()
        };
        let ids = self.read(move |store| {
            match get::<UsageRow>(store, &Table::BlobUsage.key(&[owner.as_bytes()]))? {
                Some(UsageRow { blobs: 1.., .. }) => {
                    collect(store, Table::Blob.range(&[]), if_owned)
                }
                _ => Ok(Vec::new()),
            }
        });
        for id in ids.await?.into_iter().flatten() {
            let _lock = self.blob_locks.lock([*id]).await;
            if let Some(blob) = self
                .blob(*id)
                .await?
                .filter(|it| it.owner == owner.as_bytes())
            {
                self.delete_locked(*id, blob).await?;
            }
        }
        Ok(())
    }

    /// Deletes the files that have no row.
    pub(super) async fn sweep_orphans(&self) -> Stored<()> {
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
    // Before the allowance, which a repeated call may have filled with this very blob.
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
pub(super) fn piece(
    store: &dyn Store,
    id: BlobId,
    offset: u64,
    bytes: usize,
) -> Stored<Option<Vec<u8>>> {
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
    for key in collect(store, Table::BlobPiece.range(&[&id]), |key, _| {
        Ok(key.to_vec())
    })? {
        batch.delete(key);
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
