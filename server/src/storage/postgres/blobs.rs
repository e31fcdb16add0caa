//! The rows of blobs and their pieces.

use async_trait::async_trait;
use prost::bytes::Bytes;
use sheaf_proto::AccountId;
use tokio_postgres::Row;

use super::{
    Postgres,
    database::{Connection, Params, bound, id, number},
};
use crate::storage::{Allowance, Blob, BlobId, BlobStore, Full, StorageError, Stored};

/// Matches blob `$1` if it still has the owner and the [`numbers`] that follow.
const UNCHANGED: &str =
    "id = $1 AND (owner, size, stored, lifetime, touched) = ($2, $3, $4, $5, $6)";

/// About how much of a blob one statement copies or deletes.
const BATCH_BYTES: u64 = 8 << 20;

/// The numbers of a blob, in the order of their columns.
pub(crate) fn numbers(blob: &Blob) -> [i64; 4] {
    [blob.size, blob.stored, blob.lifetime, blob.touched].map(u64::cast_signed)
}

#[async_trait]
impl BlobStore for Postgres {
    async fn blob(&self, id: BlobId) -> Stored<Option<Blob>> {
        let sql = "SELECT * FROM blobs WHERE id = $1";
        let row = self.database.row(sql, &[&&id[..]]).await?;
        row.map(|row| Ok(parse(&row)?.1)).transpose()
    }

    async fn reserve_blob(
        &self,
        id: BlobId,
        blob: Blob,
        allowance: Allowance,
    ) -> Stored<Result<(), Full>> {
        let (id, mut transaction) = (&id[..], self.database.begin().await?);
        // The lock is a statement of its own, so that the next sees what its last holder wrote.
        transaction
            .script("SELECT FROM blob_usage FOR UPDATE")
            .await?;
        let usage = "
            SELECT count(*) AS blobs, coalesce(sum(size), 0)::bigint AS bytes,
                (SELECT bytes FROM blob_usage) AS total,
                EXISTS (SELECT FROM blobs WHERE id = $1) AS taken
            FROM blobs WHERE owner = $2";
        let usage = transaction.query(usage, &[&id, &blob.owner]).await?.pop();
        let usage = usage.ok_or_else(|| StorageError::damaged("the blobs cannot be counted"))?;
        // This comes before the allowance, which a repeated call may have filled with this blob.
        if usage.try_get("taken")? {
            return Err(StorageError::Conflict);
        }
        let (own, total) = (number(&usage, "bytes")?, number(&usage, "total")?);
        if let Err(full) = allowance.check(blob.size, (number(&usage, "blobs")?, own), total) {
            return Ok(Err(full));
        }
        let [size, stored, lifetime, touched] = numbers(&blob);
        let insert = "
            WITH made AS (INSERT INTO blobs VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9))
            UPDATE blob_usage SET bytes = bytes + $3";
        transaction
            .execute(
                insert,
                &[
                    &id,
                    &blob.owner,
                    &size,
                    &stored,
                    &lifetime,
                    &touched,
                    &blob.groups,
                    &blob.lasting,
                    &blob.copy_of,
                ],
            )
            .await?;
        transaction.commit().await.map(Ok)
    }

    /// A short last piece grows, so that tiny pieces cannot make a row each.
    async fn extend_blob(&self, id: BlobId, old: Blob, new: Blob, piece: Bytes) -> Stored<()> {
        let sql = format!(
            "WITH grown AS (
                UPDATE blobs SET stored = $7, touched = $8 WHERE {UNCHANGED} RETURNING id
            ), last AS (
                SELECT start, octet_length(bytes) AS length FROM blob_pieces
                WHERE blob = $1 ORDER BY start DESC LIMIT 1
            )
            INSERT INTO blob_pieces
            SELECT id, coalesce((SELECT start FROM last WHERE length < 4096), $4), $9 FROM grown
            ON CONFLICT (blob, start) DO UPDATE SET bytes = blob_pieces.bytes || excluded.bytes"
        );
        let [size, stored, lifetime, touched] = numbers(&old);
        let [_, grown, _, now] = numbers(&new);
        let (id, owner, piece) = (&id[..], &old.owner, &*piece);
        let params: Params = &[
            &id, owner, &size, &stored, &lifetime, &touched, &grown, &now, &piece,
        ];
        self.database.change(1, &sql, params).await
    }

    /// It copies whole pieces, so the copy always ends where a piece of the source begins.
    async fn copy_blob(
        &self,
        (from, source): (BlobId, Blob),
        id: BlobId,
        old: Blob,
        now: u64,
    ) -> Stored<bool> {
        let sql = format!(
            "WITH batch AS (
                SELECT start, bytes FROM blob_pieces
                WHERE blob = (SELECT id FROM blobs WHERE id = $7 AND (owner, touched) = ($8, $9))
                    AND start >= $4 AND start < $4 + {BATCH_BYTES}
            ), grown AS (
                UPDATE blobs
                SET stored = (SELECT max(start + octet_length(bytes)) FROM batch), touched = $10
                WHERE {UNCHANGED} AND EXISTS (SELECT FROM batch) RETURNING id
            )
            INSERT INTO blob_pieces SELECT id, start, bytes FROM grown, batch"
        );
        let [size, stored, lifetime, touched] = numbers(&old);
        let (id, from, owner, theirs) = (&id[..], &from[..], &old.owner, &source.owner);
        let [made, now] = [source.touched, now].map(u64::cast_signed);
        let params: Params = &[
            &id, owner, &size, &stored, &lifetime, &touched, &from, theirs, &made, &now,
        ];
        let _turn = self.copying.lock().await;
        match self.database.execute(&sql, params).await? {
            0 => Err(StorageError::Conflict),
            _ => Ok(true),
        }
    }

    async fn set_blob_groups(&self, id: BlobId, old: Blob, groups: Vec<Vec<u8>>) -> Stored<()> {
        let sql = format!("UPDATE blobs SET group_ids = $8 WHERE {UNCHANGED} AND group_ids = $7");
        let [size, stored, lifetime, touched] = numbers(&old);
        let (id, owner, before) = (&id[..], &old.owner, &old.groups);
        let params: Params = &[
            &id, owner, &size, &stored, &lifetime, &touched, before, &groups,
        ];
        self.database.change(1, &sql, params).await
    }

    async fn blob_piece(&self, id: BlobId, offset: u64, bytes: usize) -> Stored<Option<Vec<u8>>> {
        let sql = "
            SELECT start, bytes FROM blob_pieces
            WHERE blob = $1 AND start < $3
                AND start >= (SELECT max(start) FROM blob_pieces WHERE blob = $1 AND start <= $2)
            ORDER BY start";
        let (from, to) = (bound(offset), bound(offset.saturating_add(bytes as u64)));
        let mut piece = Vec::with_capacity(bytes);
        for row in self.database.query(sql, &[&&id[..], &from, &to]).await? {
            let skip = offset.saturating_sub(number(&row, "start")?) as usize;
            let stored: &[u8] = row.try_get("bytes")?;
            let rest = stored.get(skip..).unwrap_or_default();
            piece.extend_from_slice(&rest[..rest.len().min(bytes - piece.len())]);
        }
        Ok((piece.len() == bytes).then_some(piece))
    }

    /// A large blob is cut back from its end first. Meanwhile it is an upload that stalled in 1970, so
    /// nobody reads it, and a retention pass finishes a deletion that was cut short.
    async fn delete_blob(&self, id: BlobId, mut old: Blob) -> Stored<()> {
        let cut = format!(
            "WITH cut AS (
                UPDATE blobs SET touched = 0, stored = coalesce(
                    (SELECT min(start) FROM blob_pieces WHERE blob = $1 AND start >= $4::bigint - {BATCH_BYTES}),
                    $4::bigint - {BATCH_BYTES}
                )
                WHERE {UNCHANGED} RETURNING stored
            ), gone AS (
                DELETE FROM blob_pieces WHERE blob = $1 AND start >= (SELECT stored FROM cut)
            )
            SELECT stored FROM cut"
        );
        while old.stored > BATCH_BYTES {
            let [size, stored, lifetime, touched] = numbers(&old);
            let params: Params = &[&&id[..], &old.owner, &size, &stored, &lifetime, &touched];
            let row = self.database.row(&cut, params).await?;
            old.stored = number(&row.ok_or(StorageError::Conflict)?, "stored")?;
            old.touched = 0;
        }
        let sql = format!(
            "WITH gone AS (DELETE FROM blobs WHERE {UNCHANGED} RETURNING size)
            UPDATE blob_usage SET bytes = bytes - size FROM gone"
        );
        let [size, stored, lifetime, touched] = numbers(&old);
        let params: Params = &[&&id[..], &old.owner, &size, &stored, &lifetime, &touched];
        self.database.change(1, &sql, params).await
    }

    async fn blobs_after(&self, id: Option<BlobId>) -> Stored<Vec<(BlobId, Blob)>> {
        let sql = "SELECT * FROM blobs WHERE id > $1 ORDER BY id LIMIT 1024";
        let after = id.map_or(Vec::new(), Vec::from);
        let rows = self.database.query(sql, &[&after]).await?;
        rows.iter().map(parse).collect()
    }

    async fn blobs_of(&self, owner: AccountId) -> Stored<Vec<(BlobId, Blob)>> {
        let sql = "SELECT * FROM blobs WHERE owner = $1 LIMIT 1024";
        let rows = self.database.query(sql, &[&owner.to_vec()]).await?;
        rows.iter().map(parse).collect()
    }
}

pub(crate) fn parse(row: &Row) -> Stored<(BlobId, Blob)> {
    let blob = Blob {
        owner: row.try_get("owner")?,
        size: number(row, "size")?,
        stored: number(row, "stored")?,
        lifetime: number(row, "lifetime")?,
        touched: number(row, "touched")?,
        groups: row.try_get("group_ids")?,
        lasting: row.try_get("lasting")?,
        copy_of: row.try_get("copy_of")?,
    };
    Ok((id(row, "id")?, blob))
}

/// Counts the bytes of all blobs afresh, after their rows have been copied in.
pub(crate) async fn recount_blobs(transaction: &mut Connection) -> Stored<()> {
    let sql = "UPDATE blob_usage SET bytes = (SELECT coalesce(sum(size), 0) FROM blobs)";
    transaction.execute(sql, &[]).await.map(drop)
}
