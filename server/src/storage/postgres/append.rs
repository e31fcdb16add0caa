//! Extending a log. Its head changes only if it is what the writer read, and the rest of the
//! write depends on that, so of two relays that race, PostgreSQL lets exactly one through.

use std::{collections::BTreeMap, sync::Arc};

use prost::Message;
use sheaf_proto::{GroupId, Slot};

use super::{
    Postgres,
    database::{Connection, Params, column},
    directory::swap_devices,
};
use crate::storage::{
    Append, Content, Head, NewCommit, NewRenewal, StateChange, StorageError, Stored, Turn,
};

/// This is one statement, so that a relay that stalls or dies while it writes holds no lock.
const APPEND: &str = "
    WITH head AS (
        UPDATE groups SET seq = $4, chain = $5, epoch = $6, fence = $7, written = $8,
            renewals = $22, renewal_bytes = $23
        WHERE id = $1 AND seq = $2 AND chain = $3
            AND ($9::bigint IS NULL OR pg_try_advisory_xact_lock_shared($9))
        RETURNING id
    ), new_entries AS (
        INSERT INTO entries (group_id, time, seq, chain, kind, content, open, expiring)
        SELECT id, $10, it.* FROM head,
            unnest($11::bigint[], $12::bytea[], $13::text[], $14::bytea[], $15::boolean[], $16::bigint[]) it
    ), new_receipts AS (
        INSERT INTO receipts (group_id, device, deed, seq, expires)
        SELECT id, it.* FROM head, unnest($17::bytea[], $18::bytea[], $19::bigint[], $20::boolean[]) it
        ON CONFLICT DO NOTHING
    ), new_change AS (
        INSERT INTO changes (group_id, seq, devices) SELECT id, $4, $21 FROM head WHERE NOT $24
    )
    SELECT FROM head";

impl Postgres {
    pub(super) async fn append_to_log(&self, mut append: Append) -> Stored<()> {
        if append.before.is_some() && append.commit.is_none() && append.renewal.is_none() {
            let mut connection = self.database.connection().await?;
            return self.extend_log(&mut connection, &append).await;
        }
        let mut transaction = self.database.begin().await?;
        if append.before.is_none() {
            let found = "INSERT INTO groups (id, chain) VALUES ($1, $2) ON CONFLICT DO NOTHING";
            let (id, chain) = (append.group.to_vec(), Head::default().end.chain);
            transaction.change(1, found, &[&id, &&chain[..]]).await?;
        }
        self.extend_log(&mut transaction, &append).await?;
        if let Some(commit) = append.commit.take() {
            put_commit(&mut transaction, append.group, append.after, commit).await?;
        }
        if let Some(renewal) = append.renewal.take() {
            put_renewal(&mut transaction, append.group, renewal).await?;
        }
        transaction.commit().await
    }

    /// Queues for the group's advisory lock. Appends by other relays fail while anybody holds it or
    /// waits for it, and their writers then queue too.
    pub(super) async fn wait_for_turn(&self, group: GroupId) -> Stored<Turn> {
        let lock = format!("SELECT pg_advisory_xact_lock({})", lock_of(group));
        let held = Arc::new(self.waiting.begin_with(&lock).await?);
        let mut turns = self.turns.lock();
        turns.retain(|_, turn| turn.strong_count() > 0);
        turns.insert(group, Arc::downgrade(&held));
        Ok(Some(held))
    }

    async fn extend_log(&self, connection: &mut Connection, append: &Append) -> Stored<()> {
        let (before, after) = (append.before.unwrap_or_default().end, append.after);
        let turn = self.turns.lock().get(&append.group).cloned();
        let lock = turn
            .is_none_or(|turn| turn.strong_count() == 0)
            .then(|| lock_of(append.group));
        let entries = &append.entries;
        let mut contents = Vec::with_capacity(entries.len());
        for new in entries {
            contents.push(kind_and_content(&new.entry.content)?);
        }
        let receipts: Vec<_> = entries
            .iter()
            .flat_map(|new| new.receipts.iter().map(|it| (it, new.entry.place.seq)))
            .collect();
        let joiners = append.commit.iter().flat_map(|it| &it.joined);
        let joiners = column(joiners, |(device, _)| device.to_vec());
        let params: Params = &[
            &append.group.to_vec(),
            &before.seq.cast_signed(),
            &&before.chain[..],
            &after.end.seq.cast_signed(),
            &&after.end.chain[..],
            &after.epoch.cast_signed(),
            &after.fence.cast_signed(),
            &after.written.cast_signed(),
            &lock,
            &append.time.cast_signed(),
            &column(entries, |it| it.entry.place.seq.cast_signed()),
            &column(entries, |it| &it.entry.place.chain[..]),
            &column(&contents, |(kind, _)| *kind),
            &column(&contents, |(_, content)| content.as_deref()),
            &column(entries, |it| it.opens),
            &column(entries, |it| it.expiring.cast_signed()),
            &column(&receipts, |((device, _), _)| device.to_vec()),
            &column(&receipts, |((_, action), _)| action.to_bytes()),
            &column(&receipts, |(_, seq)| seq.cast_signed()),
            &column(&receipts, |((_, action), _)| action.expires()),
            &joiners,
            &i64::from(after.renewals),
            &after.renewal_bytes.cast_signed(),
            &append.can_wait(),
        ];
        connection.change(1, APPEND, params).await
    }
}

/// The key of a group's advisory lock. If two groups share one, they only wait for each other.
fn lock_of(group: GroupId) -> i64 {
    u128::from_be_bytes(*group.as_bytes()) as i64
}

/// The columns of an entry that say what it is.
pub(crate) fn kind_and_content(content: &Content) -> Stored<(&'static str, Option<Vec<u8>>)> {
    match content {
        Content::Message(message) => Ok(("message", Some(message.encode_to_vec()))),
        Content::Request(request) => Ok(("request", Some(request.encode_to_vec()))),
        Content::Renewal(renewal) => Ok(("renewal", Some(renewal.encode_to_vec()))),
        Content::Commit => Ok(("commit", None)),
        Content::Expired => Err(StorageError::Failed("a gap cannot be appended".into())),
    }
}

async fn put_commit(
    transaction: &mut Connection,
    group: GroupId,
    head: Head,
    new: NewCommit,
) -> Stored<()> {
    let (group, seq) = (group.to_vec(), head.end.seq.cast_signed());
    swap_devices(transaction, &new.devices).await?;

    put_state(transaction, &group, head.epoch, &new.state).await?;
    let commit = "
        WITH new_commit AS (
            INSERT INTO commits VALUES ($1, $2, $3, $4)
        ), new_repair_key AS (
            INSERT INTO repair_keys VALUES ($1, $5)
            ON CONFLICT (group_id) DO UPDATE SET key = excluded.key
        )
        UPDATE entries SET open = false WHERE group_id = $1::bytea AND seq = ANY ($6)";
    let params: Params = &[
        &group,
        &seq,
        &new.commit.public.encode_to_vec(),
        &new.commit.ciphertexts.as_ref().map(Message::encode_to_vec),
        &new.repair_key,
        &column(&new.closed, |seq| seq.cast_signed()),
    ];
    transaction.execute(commit, params).await?;
    put_memberships(transaction, &group, seq, &new).await
}

async fn put_renewal(transaction: &mut Connection, group: GroupId, new: NewRenewal) -> Stored<()> {
    let (group, (epoch, node)) = (group.to_vec(), new.id);
    put_state(transaction, &group, epoch, &new.state).await?;
    let renewal = "
        INSERT INTO renewals VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (group_id, epoch, position) DO UPDATE SET seq = excluded.seq, record = excluded.record";
    let params: Params = &[
        &group,
        &epoch.cast_signed(),
        &i64::from(u32::from(node)),
        &new.ciphertext.seq.cast_signed(),
        &new.ciphertext.encode_to_vec(),
    ];
    transaction.execute(renewal, params).await.map(drop)
}

async fn put_state(
    transaction: &mut Connection,
    group: &[u8],
    epoch: u64,
    new: &StateChange,
) -> Stored<()> {
    let keys: BTreeMap<_, _> = (new.keys.iter())
        .map(|(position, key)| (i64::from(u32::from(*position)), &key[..]))
        .collect();
    let blanks = new.parts.iter().filter_map(|part| match part {
        (Slot::Tree(position), None) => Some(i64::from(u32::from(*position))),
        _ => None,
    });
    let blanks: Vec<_> = blanks.filter(|it| !keys.contains_key(it)).collect();
    let state = "
        WITH new_parts AS (
            INSERT INTO state_parts (group_id, epoch, slot, part)
            SELECT $1, $2, it.* FROM unnest($3::bigint[], $4::bytea[]) it
            ON CONFLICT (group_id, slot, epoch) DO UPDATE SET part = excluded.part
        ), blanked AS (
            DELETE FROM tree_keys WHERE group_id = $1::bytea AND position = ANY ($5)
        )
        INSERT INTO tree_keys SELECT $1, it.* FROM unnest($6::bigint[], $7::bytea[]) it
        ON CONFLICT (group_id, position) DO UPDATE SET key = excluded.key";
    let params: Params = &[
        &group,
        &epoch.cast_signed(),
        &column(&new.parts, |(slot, _)| {
            i64::from(u32::from_be_bytes(slot.to_bytes()))
        }),
        &column(&new.parts, |(_, part)| {
            part.as_ref().map(Message::encode_to_vec)
        }),
        &blanks,
        &Vec::from_iter(keys.keys()),
        &Vec::from_iter(keys.values()),
    ];
    transaction.execute(state, params).await.map(drop)
}

async fn put_memberships(
    transaction: &mut Connection,
    group: &[u8],
    seq: i64,
    new: &NewCommit,
) -> Stored<()> {
    if new.joined.is_empty() && new.removed.is_empty() {
        return Ok(());
    }
    let memberships = "
        WITH begun AS (
            INSERT INTO stays (group_id, device, epoch, leaf, from_seq)
            SELECT $1, it.* FROM unnest($3::bytea[], $4::bigint[], $5::bigint[], $6::bigint[]) it
        )
        UPDATE stays SET to_seq = $2 FROM unnest($7::bytea[], $8::bigint[]) it (device, epoch)
        WHERE (stays.device, stays.group_id, stays.epoch) = (it.device, $1, it.epoch)";
    let params: Params = &[
        &group,
        &seq,
        &column(&new.joined, |(device, _)| device.to_vec()),
        &column(&new.joined, |(_, membership)| {
            membership.epoch.cast_signed()
        }),
        &column(&new.joined, |(_, membership)| i64::from(membership.leaf)),
        &column(&new.joined, |(_, membership)| membership.from.cast_signed()),
        &column(&new.removed, |(device, _)| device.to_vec()),
        &column(&new.removed, |(_, epoch)| epoch.cast_signed()),
    ];
    let ended = transaction.execute(memberships, params).await?;
    if ended != new.removed.len() as u64 {
        return Err(StorageError::damaged("a membership is missing"));
    }
    Ok(())
}
