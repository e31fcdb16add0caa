//! Deleting what has expired, in steps that are small enough to delay nobody. Each step is a
//! conditional write, so any number of relays can run a pass at once.

use std::sync::atomic::Ordering;

use sheaf_proto::{GroupId, wire};
use tokio_postgres::Row;

use super::{
    Postgres,
    database::{bound, id, number, required},
};
use crate::storage::{CommitHeader, Cutoffs, KeptLog, Stored};

/// Expires the next few entries from before `$2` of group `$1`, but for their ciphertexts. Of two
/// relays that take the same step, only one finds the group where it `was`.
const MESSAGES: &str = "
    WITH was AS (
        SELECT expired AS after FROM groups WHERE id = $1
    ), next AS (
        SELECT seq, time, CASE kind WHEN 'commit' THEN 0 ELSE expiring END AS bytes FROM entries
        WHERE group_id = $1 AND seq > (SELECT after FROM was) ORDER BY seq LIMIT 128
    ), due AS (
        SELECT max(seq) AS through, sum(bytes) AS bytes FROM next
        WHERE seq < ALL (SELECT seq FROM next WHERE time >= $2)
    ), progress AS (
        UPDATE groups SET expired = through, freed = freed + bytes FROM was, due
        WHERE id = $1 AND expired = after AND through IS NOT NULL
        RETURNING through
    ), messages AS (
        DELETE FROM entries
        WHERE group_id = $1 AND kind = 'message'
            AND seq > (SELECT after FROM was) AND seq <= (SELECT through FROM progress)
        RETURNING group_id, seq, chain
    ), chains AS (
        INSERT INTO expired_messages SELECT * FROM messages
    ), old_receipts AS (
        DELETE FROM receipts
        WHERE group_id = $1 AND expires
            AND seq > (SELECT after FROM was) AND seq <= (SELECT through FROM progress)
    )
    SELECT FROM due WHERE through IS NOT NULL";

/// Deletes a few ciphertexts from before `$2` of group `$1` that [`MESSAGES`] has passed.
const CIPHERTEXTS: &str = "
    WITH due AS (
        SELECT seq, expiring FROM commits JOIN entries USING (group_id, seq)
        WHERE group_id = $1 AND ciphertexts IS NOT NULL AND time < $2
            AND seq <= (SELECT expired FROM groups WHERE id = $1)
        ORDER BY seq LIMIT 128 FOR UPDATE OF commits SKIP LOCKED
    ), old_commits AS (
        UPDATE commits SET ciphertexts = NULL WHERE group_id = $1 AND seq IN (SELECT seq FROM due)
    )
    UPDATE groups SET freed = freed + (SELECT sum(expiring) FROM due)
    WHERE id = $1 AND EXISTS (SELECT FROM due)";

impl Postgres {
    pub(super) async fn read_logs_after(&self, group: Option<GroupId>) -> Stored<Vec<KeptLog>> {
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

    pub(super) async fn read_header_before(
        &self,
        group: GroupId,
        time: u64,
    ) -> Stored<Option<wire::Header>> {
        let sql = "
            SELECT header FROM commits JOIN entries USING (group_id, seq)
            WHERE group_id = $1 AND time < $2 ORDER BY seq DESC LIMIT 1";
        let (group, time) = (group.to_vec(), bound(time));
        let row = self.database.row(sql, &[&group, &time]).await?;
        let header = |row: Row| Ok(required::<CommitHeader>(&row, "header")?.header);
        row.map(header).transpose()
    }

    pub(super) async fn expire_entries(&self, group: GroupId, cutoffs: Cutoffs) -> Stored<()> {
        for (sql, cutoff) in [
            (MESSAGES, cutoffs.messages),
            (CIPHERTEXTS, cutoffs.ciphertexts),
        ] {
            let (group, cutoff) = (group.to_vec(), bound(cutoff));
            while self.database.execute(sql, &[&group, &cutoff]).await? > 0 {}
        }
        Ok(())
    }

    pub(super) async fn expire_handed_out(&self, cutoff: u64) -> Stored<()> {
        let sql = "
            DELETE FROM handed_out WHERE (device, hash) IN (
                SELECT device, hash FROM handed_out WHERE time < $1 LIMIT 1024 FOR UPDATE SKIP LOCKED
            )";
        while self.database.execute(sql, &[&bound(cutoff)]).await? > 0 {}
        Ok(())
    }

    /// Learns what other relays have written and freed.
    pub(crate) async fn count_bytes(&self) -> Stored<u64> {
        let sql = "SELECT coalesce(sum(written - freed), 0)::bigint AS bytes FROM groups";
        let row = self.database.row(sql, &[]).await?;
        let count = row.map_or(Ok(0), |row| number(&row, "bytes"))?;
        self.total_bytes.store(count, Ordering::Relaxed);
        Ok(count)
    }
}
