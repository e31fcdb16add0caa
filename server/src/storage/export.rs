//! Reads PostgreSQL as the rows and blobs of a key-value store, for a cluster's backups and checks. It
//! is the reverse of `transfer`.

use prost::Message;
use tokio_postgres::Row;

use super::{
    BlobId, Retention, StorageError, Stored,
    kv::{
        SHORT_MESSAGE_BYTES, UsageRow,
        layout::{EntryKind, EntryRow, HeadRow, Table, decode},
    },
    postgres::{Connection, blobs, head, id, membership, number},
};

/// Takes a key and its value.
type Put<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> Stored<()>;

/// Takes a table, the rest of a key, and its value.
type PutIn<'a> = &'a mut dyn FnMut(Table, &[u8], &[u8]) -> Stored<()>;

type Convert = fn(&Row, PutIn) -> Stored<()>;

/// The tables whose keys and values a query gives as they are.
#[rustfmt::skip]
const PLAIN: &[(Table, &str)] = &[
    (Table::Account, "id, record FROM accounts"),
    (Table::Deleting, "id, ''::bytea FROM accounts WHERE deleting"),
    (Table::Name, "name, account FROM names"),
    (Table::Skeleton, "hash, ''::bytea FROM skeletons"),
    (Table::Invite, "id, record FROM invites"),
    (Table::Device, "id, record FROM devices"),
    (Table::Stock, "id, record FROM stocks"),
    (Table::Bundle, "device || hash, bundle FROM bundles"),
    (Table::Unannounced, "device, revocation FROM unannounced"),
    (Table::Chain, "group_id || int8send(seq), chain FROM expired_messages"),
    (Table::Header, "group_id || int8send(seq), header FROM commits"),
    (Table::Ciphertexts, "group_id || int8send(seq), ciphertexts FROM commits WHERE ciphertexts IS NOT NULL"),
    (Table::OpenRequest, "group_id || int8send(seq), content FROM entries WHERE open"),
    (Table::State, "group_id || substr(int8send(slot), 5) || int8send(~epoch), coalesce(part, '') FROM state_parts"),
    (Table::Key, "group_id || int8send(position), key FROM tree_keys"),
    (Table::RepairKey, "group_id, key FROM repair_keys"),
    (Table::Renewal, "group_id || int8send(epoch) || substr(int8send(position), 5), record FROM renewals"),
    (Table::KeyLog, "int8send(number), record FROM key_log"),
    (Table::Report, "id, record FROM reports"),
    (Table::Evidence, "id, evidence FROM reports"),
    (Table::Reporter, "reporter || id, ''::bytea FROM reports"),
];

/// The others. The first column of each is the key.
const CONVERTED: &[(&str, Convert)] = &[
    ("device || hash, time FROM handed_out", |row, put| {
        put(
            Table::HandedOut,
            row.try_get(0)?,
            &number(row, "time")?.encode_to_vec(),
        )
    }),
    (
        "group_id || device || deed, seq FROM receipts WHERE NOT expires",
        |row, put| {
            put(
                Table::Receipt,
                row.try_get(0)?,
                &number(row, "seq")?.encode_to_vec(),
            )
        },
    ),
    (
        "device || group_id || int8send(epoch), * FROM stays",
        |row, put| {
            let membership = membership(row)?;
            put(
                Table::Membership,
                row.try_get(0)?,
                &membership.encode_to_vec(),
            )
        },
    ),
    ("* FROM groups", group),
    (
        "group_id || int8send(seq), *, ARRAY(
            SELECT device || deed FROM receipts
            WHERE (group_id, seq) = (entries.group_id, entries.seq) AND expires
        ) AS receipts FROM entries",
        entry,
    ),
    ("* FROM blobs", |row, put| {
        let (id, blob) = blobs::parse(row)?;
        put(Table::Blob, &id, &blob.encode_to_vec())
    }),
    (
        "owner, sum(size)::bigint AS bytes, count(*) AS blobs FROM blobs GROUP BY owner
        UNION ALL SELECT '', bytes, (SELECT count(*) FROM blobs) FROM blob_usage",
        |row, put| {
            let (bytes, blobs) = (number(row, "bytes")?, number(row, "blobs")?);
            put(
                Table::BlobUsage,
                row.try_get(0)?,
                &UsageRow { bytes, blobs }.encode_to_vec(),
            )
        },
    ),
];

/// Visits all rows, in no order.
pub(crate) async fn rows(snapshot: &mut Connection, put: Put<'_>) -> Stored<()> {
    let mut put = |table: Table, key: &[u8], value: &[u8]| put(&table.key(&[key]), value);
    snapshot.script("SET LOCAL enable_seqscan = on").await?;
    for &(table, sql) in PLAIN {
        let visit = |row: &Row| put(table, row.try_get(0)?, row.try_get(1)?);
        snapshot.each(&format!("SELECT {sql}"), visit).await?;
    }
    for (sql, convert) in CONVERTED {
        let visit = |row: &Row| convert(row, &mut put);
        snapshot.each(&format!("SELECT {sql}"), visit).await?;
    }
    Ok(())
}

/// Visits each blob's pieces in order, up to any that is missing.
pub(crate) async fn pieces(
    snapshot: &mut Connection,
    mut put: impl FnMut(BlobId, &[u8]) -> Stored<()>,
) -> Stored<()> {
    let mut next = None;
    let visit = |row: &Row| {
        let (blob, start): (BlobId, _) = (id(row, "blob")?, number(row, "start")?);
        if start > 0 && next != Some((blob, start)) {
            return Ok(());
        }
        let bytes: &[u8] = row.try_get("bytes")?;
        next = Some((blob, start + bytes.len() as u64));
        put(blob, bytes)
    };
    (snapshot.each("SELECT * FROM blob_pieces ORDER BY blob, start", visit)).await
}

fn group(row: &Row, put: PutIn) -> Stored<()> {
    let (key, head) = (row.try_get("id")?, head(row)?);
    put(Table::Head, key, &HeadRow::new(head).encode_to_vec())?;
    if let epoch @ 1.. = number(row, "oldest_state")? {
        put(Table::OldestState, key, &epoch.encode_to_vec())?;
    }
    let (through, freed) = (number(row, "expired")?, number(row, "freed")?);
    match through {
        0 => Ok(()),
        _ => put(
            Table::Retention,
            key,
            &Retention { through, freed }.encode_to_vec(),
        ),
    }
}

fn entry(row: &Row, put: PutIn) -> Stored<()> {
    let (key, content): (_, Option<&[u8]>) = (row.try_get(0)?, row.try_get("content")?);
    let kind = match (row.try_get("kind")?, content) {
        ("message", Some(long)) if long.len() > SHORT_MESSAGE_BYTES => {
            put(Table::LongMessage, key, long)?;
            EntryKind::LongMessage(())
        }
        ("message", Some(content)) => EntryKind::Message(decode(content)?),
        ("request", Some(content)) => EntryKind::Request(decode(content)?),
        ("renewal", Some(content)) => EntryKind::Renewal(decode(content)?),
        ("commit", _) => EntryKind::Commit(()),
        _ => return Err(StorageError::damaged("an entry is empty")),
    };
    let entry = EntryRow {
        chain: row.try_get("chain")?,
        time: number(row, "time")?,
        expiring: number(row, "expiring")?,
        receipt_keys: Vec::new(),
        receipts: row.try_get("receipts")?,
        kind: Some(kind),
    };
    put(Table::Entry, key, &entry.encode_to_vec())
}
