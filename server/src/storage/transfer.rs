//! Copies a key-value store into PostgreSQL, for `sheaf-relay move`. This maps each row of the one to
//! the columns of the other, and the PostgreSQL store loads them.

use std::{fs::File, os::unix::fs::FileExt, path::Path};

use sheaf_disk::{KeyRange, Store};
use sheaf_proto::GroupId;

use super::{
    Account, AccountStatus, Blob, Membership, RenewalCiphertext, Report, StorageError, Stored,
    kv::{
        blob_path,
        layout::{
            EntryRow, HeadRow, Table, content_of, decode, field, get, id_and_record,
            oldest_state_of, retention_of, rows, seq_of,
        },
    },
    postgres::{
        Connection, Values,
        append::kind_and_content,
        blobs::{numbers, recount_blobs},
    },
};

const PIECE_BYTES: u64 = 256 << 10;

macro_rules! values {
    ($($value:expr),*) => { vec![$(Box::new($value.to_owned())),*] };
}

/// Makes the columns of a row from its key and its value.
type Convert = fn(&dyn Store, &[u8], &[u8]) -> Stored<Values>;

/// The store must not change meanwhile, and the tables must be empty. `blobs` is the folder of the
/// blobs' files.
pub(crate) async fn copy(
    store: &dyn Store,
    blobs: &Path,
    transaction: &mut Connection,
) -> Stored<()> {
    for byte in 0..=u8::MAX {
        let mut rows = rows(store, KeyRange::prefix(&[byte])).peekable();
        if rows.peek().is_none() {
            continue;
        }
        let table = Table::try_from(i32::from(byte));
        let table = table.map_err(|_| StorageError::damaged("a row belongs to no table"))?;
        if let Some((name, convert)) = destination(table)? {
            let rows = rows.map(|row| row.and_then(|(key, value)| convert(store, &key, &value)));
            transaction.copy_in(name, rows).await?;
        }
    }
    let receipts = rows(store, Table::Entry.range(&[])).flat_map(|row| {
        match row.and_then(|(key, value)| receipts_in(store, &key, &value)) {
            Ok(receipts) => receipts,
            Err(error) => vec![Err(error)],
        }
    });
    transaction.copy_in("receipts", receipts).await?;
    for row in rows(store, Table::Blob.range(&[])) {
        let (id, blob) = row.and_then(|(key, value)| id_and_record::<32, Blob>(&key, &value))?;
        let path = blob_path(blobs, id);
        // Whatever the file has past `stored` was never acknowledged.
        let pieces = (0..blob.stored).step_by(PIECE_BYTES as usize).map(|start| {
            let mut piece = vec![0; PIECE_BYTES.min(blob.stored - start) as usize];
            let read = File::open(&path).and_then(|file| file.read_exact_at(&mut piece, start));
            read.map_err(|cause| StorageError::Failed(format!("{path:?}: {cause}")))?;
            Stored::<Values>::Ok(values![id[..], start.cast_signed(), piece])
        });
        transaction.copy_in("blob_pieces", pieces).await?;
    }
    recount_blobs(transaction).await
}

/// The table of PostgreSQL that takes a table's rows. It is `None` for rows that are copied with
/// others, or that PostgreSQL derives from others.
fn destination(table: Table) -> Stored<Option<(&'static str, Convert)>> {
    let plain: Convert = |_, key, value| Ok(values![key[1..], value]);
    let by_number: Convert = |_, key, value| {
        Ok(values![
            group(key)?.to_vec(),
            seq_of(key)?.cast_signed(),
            value
        ])
    };
    let destination: (_, Convert) = match table {
        Table::Account => ("accounts", |_, key, value| {
            let deleting = decode::<Account>(value)?.status() == AccountStatus::Deleting;
            Ok(values![key[1..], value, deleting])
        }),
        Table::Name => ("names", plain),
        Table::Skeleton => ("skeletons", |_, key, _| Ok(values![key[1..]])),
        Table::Invite => ("invites", plain),
        Table::Device => ("devices", plain),
        Table::Stock => ("stocks", plain),
        Table::Bundle => ("bundles", |_, key, value| {
            Ok(values![device(key, 1)?, key[33..], value])
        }),
        Table::HandedOut => ("handed_out", |_, key, value| {
            let time = decode::<u64>(value)?.cast_signed();
            Ok(values![device(key, 1)?, key[33..], time])
        }),
        Table::Unannounced => ("unannounced", plain),
        Table::Membership => ("stays", membership),
        Table::Head => ("groups", head),
        Table::Entry => ("entries", entry),
        Table::Chain => ("expired_messages", by_number),
        Table::Header => ("commits", |store, key, value| {
            let (group, seq) = (group(key)?, seq_of(key)?);
            let ciphertexts = store.get(&Table::Ciphertexts.at(group, seq))?;
            Ok(values![
                group.to_vec(),
                seq.cast_signed(),
                value,
                ciphertexts
            ])
        }),
        Table::State => ("state_parts", |_, key, value| {
            let slot = i64::from(u32::from_be_bytes(field(key, 17)?));
            let epoch = !i64::from_be_bytes(field(key, 21)?);
            let part = (!value.is_empty()).then(|| value.to_vec());
            Ok(values![group(key)?.to_vec(), slot, epoch, part])
        }),
        Table::Renewal => ("renewals", |_, key, value| {
            let node = i64::from(u32::from_be_bytes(field(key, 25)?));
            let [epoch, seq] =
                [seq_of(key)?, decode::<RenewalCiphertext>(value)?.seq].map(u64::cast_signed);
            Ok(values![group(key)?.to_vec(), epoch, node, seq, value])
        }),
        Table::KeyLog => ("key_log", |_, key, value| {
            Ok(values![i64::from_be_bytes(field(key, 1)?), value])
        }),
        Table::Key => ("tree_keys", by_number),
        Table::RepairKey => ("repair_keys", plain),
        Table::Receipt => ("receipts", receipt),
        Table::Blob => ("blobs", |_, key, value| {
            let blob: Blob = decode(value)?;
            let [size, stored, lifetime, touched] = numbers(&blob);
            Ok(values![
                key[1..],
                blob.owner,
                size,
                stored,
                lifetime,
                touched,
                blob.groups,
                blob.lasting,
                blob.copy_of
            ])
        }),
        Table::Report => ("reports", |store, key, value| {
            let (id, report) = (&key[1..], decode::<Report>(value)?);
            let evidence = store.get(&Table::Evidence.key(&[id]))?;
            let evidence = evidence.ok_or_else(|| StorageError::damaged("evidence is missing"))?;
            Ok(values![id, report.reporter, value, evidence])
        }),
        Table::BlobPiece => return Err(StorageError::damaged("a blob is in rows, not in a file")),
        Table::Identity
        | Table::Retention
        | Table::OldestState
        | Table::LongMessage
        | Table::Ciphertexts
        | Table::OpenRequest
        | Table::BlobUsage
        | Table::Evidence
        | Table::Reporter
        | Table::Deleting => return Ok(None),
    };
    Ok(Some(destination))
}

fn membership(_: &dyn Store, key: &[u8], value: &[u8]) -> Stored<Values> {
    let (row, group) = (decode::<Membership>(value)?, field::<16>(key, 33)?);
    let [leaf, epoch, from] = [row.leaf.into(), row.epoch, row.from].map(u64::cast_signed);
    let to = row.to.map(u64::cast_signed);
    Ok(values![device(key, 1)?, group[..], epoch, leaf, from, to])
}

fn head(store: &dyn Store, key: &[u8], _: &[u8]) -> Stored<Values> {
    let head = HeadRow::read(store, group(key)?)?.unwrap_or_default();
    let retention = retention_of(store, group(key)?)?;
    let [seq, epoch, fence, written] =
        [head.end.seq, head.epoch, head.fence, head.written].map(u64::cast_signed);
    let [expired, freed] = [retention.through, retention.freed].map(u64::cast_signed);
    let (renewals, renewal_bytes) = (i64::from(head.renewals), head.renewal_bytes.cast_signed());
    let (id, chain) = (&key[1..], &head.end.chain[..]);
    Ok(values![
        id,
        seq,
        chain,
        epoch,
        fence,
        written,
        expired,
        freed,
        renewals,
        renewal_bytes,
        oldest_state_of(store, group(key)?)?.cast_signed()
    ])
}

fn entry(store: &dyn Store, key: &[u8], value: &[u8]) -> Stored<Values> {
    let (group, seq, row) = (group(key)?, seq_of(key)?, decode::<EntryRow>(value)?);
    let content = content_of(store, group, seq, row.kind)?;
    let content = content.ok_or_else(|| StorageError::damaged("a message is missing"))?;
    let (kind, content) = kind_and_content(&content)?;
    let open = kind == "request" && store.get(&Table::OpenRequest.at(group, seq))?.is_some();
    let [seq, time, expiring] = [seq, row.time, row.expiring].map(u64::cast_signed);
    let (id, chain) = (group.to_vec(), row.chain);
    Ok(values![id, seq, chain, time, kind, content, open, expiring])
}

fn receipt(store: &dyn Store, key: &[u8], value: &[u8]) -> Stored<Values> {
    let (group, device, seq) = (group(key)?, device(key, 17)?, decode::<u64>(value)?);
    let entry = get::<EntryRow>(store, &Table::Entry.at(group, seq))?;
    let expires = entry.is_some_and(|entry| entry.receipt_keys.iter().any(|it| it == key));
    let (id, seq) = (group.to_vec(), seq.cast_signed());
    Ok(values![id, device, key[49..], seq, expires])
}

/// The receipts that an entry's row holds, unless they have expired.
fn receipts_in(store: &dyn Store, key: &[u8], value: &[u8]) -> Stored<Vec<Stored<Values>>> {
    let (group, seq) = (group(key)?, seq_of(key)?);
    if seq <= retention_of(store, group)?.through {
        return Ok(Vec::new());
    }
    let (id, seq) = (group.to_vec(), seq.cast_signed());
    let receipt =
        |it: &Vec<u8>| Stored::<Values>::Ok(values![id, device(it, 0)?, it[32..], seq, true]);
    Ok(decode::<EntryRow>(value)?
        .receipts
        .iter()
        .map(receipt)
        .collect())
}

fn group(key: &[u8]) -> Stored<GroupId> {
    field(key, 1).map(GroupId::from)
}

fn device(key: &[u8], offset: usize) -> Stored<Vec<u8>> {
    field::<32>(key, offset).map(Vec::from)
}
