//! Finding and deleting the oldest rows.

use std::sync::atomic::Ordering;

use async_trait::async_trait;
use sheaf_proto::{GroupId, wire};
use tokio_postgres::Row;

use super::{
    Postgres,
    database::{Params, bound, column, id, number, required},
};
use crate::storage::{CommitHeader, EntryInfo, KeptLog, Retention, RetentionStore, Stored, Trim};

/// Carries out a [`Trim`]. Of two relays that take the same step, only one finds the group's
/// `progress` as it was.
const TRIM: &str = "
    WITH progress AS (
        UPDATE groups SET expired = $4, freed = $5 WHERE id = $1 AND expired = $2 AND freed = $3
        RETURNING id
    ), messages AS (
        DELETE FROM entries
        WHERE group_id = (SELECT id FROM progress) AND kind = 'message' AND seq > $2 AND seq <= $4
        RETURNING group_id, seq, chain
    ), chains AS (
        INSERT INTO expired_messages SELECT * FROM messages
    ), old_receipts AS (
        DELETE FROM receipts
        WHERE group_id = (SELECT id FROM progress) AND expires AND seq > $2 AND seq <= $4
    ), old_commits AS (
        UPDATE commits SET ciphertexts = NULL
        WHERE group_id = (SELECT id FROM progress) AND seq = ANY ($6)
    ), old_renewals AS (
        DELETE FROM renewals WHERE group_id = (SELECT id FROM progress) AND seq < ANY ($6)
    )
    SELECT FROM progress";

#[async_trait]
impl RetentionStore for Postgres {
    async fn logs_after(&self, group: Option<GroupId>) -> Stored<Vec<KeptLog>> {
        let sql = "
            SELECT id, greatest(written - freed, 0) AS bytes, (
                SELECT time FROM entries WHERE group_id = id AND entries.seq = expired + 1
            ) AS oldest
            FROM groups WHERE id > $1 ORDER BY id LIMIT 1024";
        let after = group.map(GroupId::to_vec).unwrap_or_default();
        let log = |row: &Row| {
            let oldest: Option<i64> = row.try_get("oldest")?;
            Ok(KeptLog {
                group: id(row, "id")?,
                bytes: number(row, "bytes")?,
                oldest: oldest.map(i64::cast_unsigned),
            })
        };
        let rows = self.database.query(sql, &[&after]).await?;
        rows.iter().map(log).collect()
    }

    async fn header_before(&self, group: GroupId, time: u64) -> Stored<Option<wire::Header>> {
        let sql = "
            SELECT header FROM commits JOIN entries USING (group_id, seq)
            WHERE group_id = $1 AND time < $2 ORDER BY seq DESC LIMIT 1";
        let (group, time) = (group.to_vec(), bound(time));
        let row = self.database.row(sql, &[&group, &time]).await?;
        let header = |row: Row| Ok(required::<CommitHeader>(&row, "header")?.header);
        row.map(header).transpose()
    }

    async fn retention(&self, group: GroupId) -> Stored<Retention> {
        let sql = "SELECT expired, freed FROM groups WHERE id = $1";
        let Some(row) = self.database.row(sql, &[&group.to_vec()]).await? else {
            return Ok(Retention::default());
        };
        let (through, freed) = (number(&row, "expired")?, number(&row, "freed")?);
        Ok(Retention { through, freed })
    }

    async fn entries_after(
        &self,
        group: GroupId,
        after: u64,
        limit: usize,
    ) -> Stored<Vec<EntryInfo>> {
        let sql = "
            SELECT seq, time, kind, expiring FROM entries
            WHERE group_id = $1 AND seq > $2 ORDER BY seq LIMIT $3";
        let (group, after, limit) = (group.to_vec(), bound(after), bound(limit as u64));
        let rows = self.database.query(sql, &[&group, &after, &limit]).await?;
        rows.iter().map(info).collect()
    }

    async fn commits_with_ciphertexts(
        &self,
        group: GroupId,
        limit: usize,
    ) -> Stored<Vec<EntryInfo>> {
        let sql = "
            SELECT seq, time, kind, expiring FROM commits JOIN entries USING (group_id, seq)
            WHERE group_id = $1 AND ciphertexts IS NOT NULL ORDER BY seq LIMIT $2";
        let (group, limit) = (group.to_vec(), bound(limit as u64));
        let rows = self.database.query(sql, &[&group, &limit]).await?;
        rows.iter().map(info).collect()
    }

    async fn trim(&self, trim: Trim) -> Stored<()> {
        let [before, after] =
            [trim.before, trim.after].map(|it| [it.through, it.freed].map(u64::cast_signed));
        let (group, seqs) = (
            trim.group.to_vec(),
            column(&trim.ciphertexts, |seq| seq.cast_signed()),
        );
        let params: Params = &[&group, &before[0], &before[1], &after[0], &after[1], &seqs];
        self.database.change(1, TRIM, params).await
    }

    async fn oldest_state(&self, group: GroupId) -> Stored<u64> {
        let sql = "SELECT oldest_state FROM groups WHERE id = $1";
        let row = self.database.row(sql, &[&group.to_vec()]).await?;
        row.map_or(Ok(0), |row| number(&row, "oldest_state"))
    }

    async fn forget_states(&self, group: GroupId, epoch: u64) -> Stored<()> {
        let raise = "UPDATE groups SET oldest_state = $2 WHERE id = $1 AND oldest_state < $2";
        let delete = "
            DELETE FROM state_parts WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM state_parts old WHERE group_id = $1 AND epoch < $2 AND (
                    SELECT min(epoch) FROM state_parts
                    WHERE group_id = $1 AND slot = old.slot AND epoch > old.epoch
                ) <= $2
                LIMIT 4096 FOR UPDATE SKIP LOCKED
            ))";
        let params: Params = &[&group.to_vec(), &bound(epoch)];
        self.database.execute(raise, params).await?;
        while self.database.execute(delete, params).await? > 0 {}
        Ok(())
    }

    async fn expire_packages(&self, cutoff: u64) -> Stored<()> {
        let sql = "
            DELETE FROM handed_out WHERE (device, hash) IN (
                SELECT device, hash FROM handed_out WHERE time < $1 LIMIT 1024 FOR UPDATE SKIP LOCKED
            )";
        while self.database.execute(sql, &[&bound(cutoff)]).await? > 0 {}
        Ok(())
    }

    /// Learns what other relays have written and freed.
    async fn recount(&self) -> Stored<u64> {
        let sql = "SELECT coalesce(sum(written - freed), 0)::bigint AS bytes FROM groups";
        let row = self.database.row(sql, &[]).await?;
        let count = row.map_or(Ok(0), |row| number(&row, "bytes"))?;
        self.total_bytes.store(count, Ordering::Relaxed);
        Ok(count)
    }
}

fn info(row: &Row) -> Stored<EntryInfo> {
    Ok(EntryInfo {
        seq: number(row, "seq")?,
        time: number(row, "time")?,
        is_commit: row.try_get::<_, &str>("kind")? == "commit",
        expiring: number(row, "expiring")?,
    })
}
