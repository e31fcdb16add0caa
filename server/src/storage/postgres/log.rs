//! Reading a group: its log, its public state in recent epochs, and who is in it.

use std::sync::atomic::Ordering;

use async_trait::async_trait;
use sheaf_proto::{Cursor, DeviceId, GroupId, Hash, Position, wire};
use tokio_postgres::Row;

use super::{
    Postgres,
    database::{Params, bound, column, id, number, record, required},
};
use crate::storage::{
    Append, Commit, Content, Entry, GroupStatus, Head, Keys, LogStore, Membership, PAGE_BYTES,
    Receipt, RenewalCiphertext, RenewalId, Scan, StorageError, Stored, Turn,
};

const PAGE_ROWS: i64 = 256;

#[async_trait]
impl LogStore for Postgres {
    /// It is one statement, so that no receipt is missing whose entry is in the head.
    async fn status(&self, group: GroupId, receipts: Vec<Receipt>) -> Stored<GroupStatus> {
        let sql = "
            SELECT seq, chain, epoch, fence, written, freed, renewals, renewal_bytes, ARRAY(
                SELECT (
                    SELECT seq FROM receipts WHERE (group_id, device, deed) = ($1, it.device, it.deed)
                )
                FROM unnest($2::bytea[], $3::bytea[]) WITH ORDINALITY it (device, deed, n) ORDER BY n
            ) AS receipts
            FROM groups WHERE id = $1::bytea";
        let devices = column(&receipts, |(device, _)| device.to_vec());
        let actions = column(&receipts, |(_, action)| action.to_bytes());
        let params: Params = &[&group.to_vec(), &devices, &actions];
        let row = self.database.row(sql, params).await?;
        let mut status = GroupStatus {
            head: None,
            group_bytes: 0,
            total_bytes: self.total_bytes.load(Ordering::Relaxed),
            receipts: vec![None; receipts.len()],
        };
        if let Some(row) = row {
            let head = head(&row)?;
            status.head = Some(head);
            status.group_bytes = head.written.saturating_sub(number(&row, "freed")?);
            let seqs: Vec<Option<i64>> = row.try_get("receipts")?;
            status.receipts = column(&seqs, |seq| seq.map(i64::cast_unsigned));
        }
        Ok(status)
    }

    async fn turn(&self, group: GroupId) -> Stored<Turn> {
        self.wait_for_turn(group).await
    }

    async fn append(&self, append: Append) -> Stored<()> {
        let bytes = append.bytes();
        self.append_to_log(append).await?;
        self.total_bytes.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }

    async fn chain(&self, group: GroupId, seq: u64) -> Stored<Option<Hash>> {
        let sql = "
            SELECT chain FROM entries WHERE group_id = $1 AND seq = $2
            UNION ALL SELECT chain FROM expired_messages WHERE group_id = $1 AND seq = $2";
        let params: Params = &[&group.to_vec(), &bound(seq)];
        let row = self.database.row(sql, params).await?;
        row.map(|row| id(&row, "chain")).transpose()
    }

    async fn scan_log(&self, group: GroupId, after: u64) -> Stored<Scan> {
        // The length of a long value is known without reading it.
        let sql = "
            SELECT groups.seq AS last, page.* FROM groups LEFT JOIN (
                SELECT seq, chain, kind, content, sum(octet_length(content))
                    OVER (ORDER BY seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
                FROM (SELECT * FROM entries WHERE group_id = $1 AND seq > $2 ORDER BY seq LIMIT $3) next
            ) page ON coalesce(before, 0) < $4
            WHERE id = $1 ORDER BY page.seq";
        let most = PAGE_BYTES as i64;
        let params: Params = &[&group.to_vec(), &bound(after), &PAGE_ROWS, &most];
        let rows = self.database.query(sql, params).await?;
        let end = rows.first().map_or(Ok(0), |row| number(row, "last"))?;
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for row in &rows {
            let content = match row.try_get("kind")? {
                Some("message") => Content::Message(required(row, "content")?),
                Some("request") => Content::Request(required(row, "content")?),
                Some("renewal") => Content::Renewal(required(row, "content")?),
                Some(_) => Content::Commit,
                None => break,
            };
            let stored: Option<&[u8]> = row.try_get("content")?;
            bytes += stored.map_or(0, <[u8]>::len);
            let place = place(row)?;
            entries.push(Entry { place, content });
        }
        let is_full = rows.len() >= PAGE_ROWS as usize || bytes >= PAGE_BYTES;
        let last = entries.last().filter(|_| is_full);
        let through = last.map_or(end, |entry| entry.place.seq);
        Ok(Scan {
            entries,
            through,
            end,
        })
    }

    async fn commit(&self, group: GroupId, seq: u64) -> Stored<Commit> {
        let sql = "SELECT header, ciphertexts FROM commits WHERE group_id = $1 AND seq = $2";
        let params: Params = &[&group.to_vec(), &bound(seq)];
        let row = self.database.row(sql, params).await?;
        let row = row.ok_or_else(|| StorageError::damaged("a commit is missing"))?;
        Ok(Commit {
            public: required(&row, "header")?,
            ciphertexts: record(&row, "ciphertexts")?,
        })
    }

    async fn renewal(
        &self,
        group: GroupId,
        (epoch, node): RenewalId,
    ) -> Stored<Option<RenewalCiphertext>> {
        let sql =
            "SELECT record FROM renewals WHERE group_id = $1 AND epoch = $2 AND position = $3";
        let params: Params = &[&group.to_vec(), &bound(epoch), &i64::from(u32::from(node))];
        let row = self.database.row(sql, params).await?;
        row.map(|row| required(&row, "record")).transpose()
    }

    /// Seeks from slot to slot, so that the cost does not grow with the group's history.
    async fn state(&self, group: GroupId, epoch: u64) -> Stored<Vec<wire::StatePart>> {
        let sql = "
            WITH RECURSIVE slots (slot) AS (
                SELECT min(slot) FROM state_parts WHERE group_id = $1
                UNION ALL
                SELECT (SELECT min(slot) FROM state_parts WHERE group_id = $1 AND slot > slots.slot)
                FROM slots WHERE slot IS NOT NULL
            )
            SELECT part FROM slots, LATERAL (
                SELECT part FROM state_parts WHERE group_id = $1 AND slot = slots.slot AND epoch <= $2
                ORDER BY epoch DESC LIMIT 1
            ) latest
            WHERE part IS NOT NULL ORDER BY slot";
        let params: Params = &[&group.to_vec(), &bound(epoch)];
        let rows = self.database.query(sql, params).await?;
        rows.iter().map(|row| required(row, "part")).collect()
    }

    async fn keys(&self, group: GroupId, positions: Vec<Position>) -> Stored<Keys> {
        let sql = "
            SELECT (SELECT key FROM repair_keys WHERE group_id = $1) AS repair, ARRAY(
                SELECT (SELECT key FROM tree_keys WHERE group_id = $1 AND position = it.wanted)
                FROM unnest($2::bigint[]) WITH ORDINALITY it (wanted, n) ORDER BY n
            ) AS tree";
        let positions = column(&positions, |&at| i64::from(u32::from(at)));
        let params: Params = &[&group.to_vec(), &positions];
        let row = self.database.row(sql, params).await?;
        let row = row.ok_or_else(|| StorageError::damaged("the keys cannot be read"))?;
        Ok(Keys {
            tree: row.try_get("tree")?,
            repair: row.try_get("repair")?,
        })
    }

    async fn open_requests(&self, group: GroupId) -> Stored<Vec<(u64, wire::Request)>> {
        let sql = "SELECT seq, content FROM entries WHERE group_id = $1 AND open ORDER BY seq";
        let rows = self.database.query(sql, &[&group.to_vec()]).await?;
        let request = |row| Ok((number(row, "seq")?, required(row, "content")?));
        rows.iter().map(request).collect()
    }

    async fn groups_of(&self, device: DeviceId) -> Stored<Vec<GroupId>> {
        let sql = "SELECT DISTINCT group_id FROM stays WHERE device = $1 ORDER BY group_id";
        let rows = self.database.query(sql, &[&device.to_vec()]).await?;
        rows.iter().map(|row| id(row, "group_id")).collect()
    }

    async fn present_groups(&self, devices: Vec<DeviceId>) -> Stored<Vec<Vec<GroupId>>> {
        let sql = "
            SELECT ARRAY(
                SELECT group_id FROM stays WHERE device = it.id AND to_seq IS NULL ORDER BY group_id
            ) AS groups
            FROM unnest($1::bytea[]) WITH ORDINALITY it (id, n) ORDER BY n";
        let params: Params = &[&column(&devices, |it| it.to_vec())];
        let rows = self.database.query(sql, params).await?;
        let groups = |row: &Row| {
            let ids: Vec<&[u8]> = row.try_get("groups")?;
            let parse = |id| GroupId::from_slice(id).map_err(StorageError::damaged);
            ids.into_iter().map(parse).collect()
        };
        rows.iter().map(groups).collect()
    }

    async fn present_ends(&self, device: DeviceId) -> Stored<Vec<(GroupId, Cursor)>> {
        let sql = "
            SELECT id, seq, chain FROM groups
            WHERE id IN (SELECT group_id FROM stays WHERE device = $1 AND to_seq IS NULL)";
        let rows = self.database.query(sql, &[&device.to_vec()]).await?;
        let end = |row: &Row| Ok((id(row, "id")?, place(row)?));
        rows.iter().map(end).collect()
    }

    async fn memberships(&self, device: DeviceId, group: GroupId) -> Stored<Vec<Membership>> {
        let sql = "
            SELECT leaf, epoch, from_seq, to_seq FROM stays
            WHERE device = $1 AND group_id = $2 ORDER BY epoch";
        let params: Params = &[&device.to_vec(), &group.to_vec()];
        let rows = self.database.query(sql, params).await?;
        rows.iter().map(membership).collect()
    }
}

fn place(row: &Row) -> Stored<Cursor> {
    Ok(Cursor {
        seq: number(row, "seq")?,
        chain: id(row, "chain")?,
    })
}

pub(crate) fn membership(row: &Row) -> Stored<Membership> {
    Ok(Membership {
        leaf: number(row, "leaf")?
            .try_into()
            .map_err(StorageError::damaged)?,
        epoch: number(row, "epoch")?,
        from: number(row, "from_seq")?,
        to: row
            .try_get::<_, Option<i64>>("to_seq")?
            .map(i64::cast_unsigned),
    })
}

pub(crate) fn head(row: &Row) -> Stored<Head> {
    let renewals = number(row, "renewals")?.try_into();
    Ok(Head {
        end: place(row)?,
        epoch: number(row, "epoch")?,
        fence: number(row, "fence")?,
        written: number(row, "written")?,
        renewals: renewals.map_err(StorageError::damaged)?,
        renewal_bytes: number(row, "renewal_bytes")?,
    })
}
