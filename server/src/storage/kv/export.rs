//! Copies a store that does not change meanwhile into PostgreSQL's tables.

use std::{fs::File, io::Read, path::Path};

use prost::Message;
use sheaf_disk::Store;
use sheaf_proto::GroupId;

use super::{
    blob_path,
    inspect::all_rows,
    layout::{EntryKind, EntryRow, HeadRow, RetentionRow, Table, decode, field, get, seq_of},
};
use crate::storage::{
    Account, Blob, Membership, Standing, StorageError, Stored,
    postgres::{Connection, Statement},
};

/// So many statements go to PostgreSQL together. Each may hold a whole message or commit.
const BATCH_ROWS: usize = 64;
const PIECE_BYTES: u64 = 256 << 10;

macro_rules! insert {
    ($sql:literal, $($value:expr),* $(,)?) => {
        Statement(concat!("INSERT INTO ", $sql), vec![$(Box::new($value.to_owned())),*])
    };
}

struct Batches<'a> {
    transaction: &'a mut Connection,
    statements: Vec<Statement>,
}

const TABLES: [Table; 27] = {
    use Table::*;
    [
        Identity,
        Account,
        Name,
        Skeleton,
        Invite,
        Device,
        Stock,
        Bundle,
        HandedOut,
        Unannounced,
        Membership,
        Head,
        Retention,
        Entry,
        LongMessage,
        Chain,
        Header,
        Ciphertexts,
        State,
        Key,
        RepairKey,
        OpenRequest,
        Receipt,
        Blob,
        BlobUsage,
        BlobPiece,
        Deleting,
    ]
};

/// The tables must be empty. `blobs` is the folder of the blobs' files.
pub(crate) async fn export(
    store: &dyn Store,
    blobs: &Path,
    transaction: &mut Connection,
) -> Stored<()> {
    let mut batches = Batches {
        transaction,
        statements: Vec::new(),
    };
    for row in all_rows(store) {
        let (key, value) = row?;
        let Some(statement) = translate(store, &key, &value)? else {
            continue;
        };
        batches.push(statement).await?;
        if key[0] == Table::Blob as u8 {
            let path = blob_path(blobs, field(&key, 1)?);
            batches
                .push_file(&path, &key[1..], decode::<Blob>(&value)?.stored)
                .await?;
        }
    }
    let usage = "UPDATE blob_usage SET bytes = (SELECT coalesce(sum(size), 0) FROM blobs)";
    batches.statements.push(Statement(usage, Vec::new()));
    batches.flush().await
}

impl Batches<'_> {
    async fn push(&mut self, statement: Statement) -> Stored<()> {
        self.statements.push(statement);
        if self.statements.len() == BATCH_ROWS {
            self.flush().await?;
        }
        Ok(())
    }

    /// Whatever the file has past `stored` was never acknowledged.
    async fn push_file(&mut self, path: &Path, id: &[u8], stored: u64) -> Stored<()> {
        if stored == 0 {
            return Ok(());
        }
        // The pieces refer to the blob's row.
        self.flush().await?;
        let failed = |cause| StorageError::Failed(format!("{path:?}: {cause}"));
        let mut file = File::open(path).map_err(failed)?;
        for start in (0..stored).step_by(PIECE_BYTES as usize) {
            let mut piece = vec![0; PIECE_BYTES.min(stored - start) as usize];
            file.read_exact(&mut piece).map_err(failed)?;
            let row = insert!(
                "blob_pieces VALUES ($1, $2, $3)",
                id,
                start.cast_signed(),
                piece
            );
            self.push(row).await?;
        }
        Ok(())
    }

    async fn flush(&mut self) -> Stored<()> {
        let statements = std::mem::take(&mut self.statements);
        self.transaction.execute_all(&statements).await
    }
}

/// `None` for a row that goes with another, or that PostgreSQL derives from others.
fn translate(store: &dyn Store, key: &[u8], value: &[u8]) -> Stored<Option<Statement>> {
    let table = TABLES
        .into_iter()
        .find(|&it| key.first() == Some(&(it as u8)));
    let table = table.ok_or_else(|| StorageError::damaged("a row belongs to no table"))?;
    let rest = &key[1..];
    let (device, group) = (
        || field::<32>(key, 1).map(Vec::from),
        || field(key, 1).map(GroupId::from),
    );
    let (id, seq) = (
        || group().map(|it| it.to_vec()),
        || seq_of(key).map(u64::cast_signed),
    );
    Ok(Some(match table {
        Table::Account => {
            let deleting = decode::<Account>(value)?.standing() == Standing::Deleting;
            insert!("accounts VALUES ($1, $2, $3)", rest, value, deleting)
        }
        Table::Name => insert!("names VALUES ($1, $2)", rest, value),
        Table::Skeleton => insert!("skeletons VALUES ($1)", rest),
        Table::Invite => insert!("invites VALUES ($1, $2)", rest, value),
        Table::Device => insert!("devices VALUES ($1, $2)", rest, value),
        Table::Stock => insert!("stocks VALUES ($1, $2)", rest, value),
        Table::Bundle => insert!("bundles VALUES ($1, $2, $3)", device()?, rest[32..], value),
        Table::HandedOut => {
            let time = decode::<u64>(value)?.cast_signed();
            insert!(
                "handed_out VALUES ($1, $2, $3)",
                device()?,
                rest[32..],
                time
            )
        }
        Table::Unannounced => insert!("unannounced VALUES ($1, $2)", rest, value),
        Table::Membership => stay(key, decode(value)?)?,
        Table::Head => head(store, group()?)?,
        Table::Entry => entry(store, group()?, seq_of(key)?, decode(value)?)?,
        Table::Chain => insert!("expired_messages VALUES ($1, $2, $3)", id()?, seq()?, value),
        Table::Header => {
            let ciphertexts = store.get(&Table::Ciphertexts.at(group()?, seq_of(key)?))?;
            insert!(
                "commits VALUES ($1, $2, $3, $4)",
                id()?,
                seq()?,
                value,
                ciphertexts
            )
        }
        Table::State => {
            let slot = i64::from(u32::from_be_bytes(field(key, 17)?));
            let epoch = !i64::from_be_bytes(field(key, 21)?);
            let part = (!value.is_empty()).then(|| value.to_vec());
            insert!(
                "state_parts VALUES ($1, $2, $3, $4)",
                id()?,
                slot,
                epoch,
                part
            )
        }
        Table::Key => insert!("tree_keys VALUES ($1, $2, $3)", id()?, seq()?, value),
        Table::RepairKey => insert!("repair_keys VALUES ($1, $2)", rest, value),
        Table::Receipt => receipt(store, group()?, key, decode(value)?)?,
        Table::Blob => {
            let blob: Blob = decode(value)?;
            let [size, stored, lifetime, touched] =
                [blob.size, blob.stored, blob.lifetime, blob.touched].map(u64::cast_signed);
            insert!(
                "blobs VALUES ($1, $2, $3, $4, $5, $6)",
                rest,
                blob.owner,
                size,
                stored,
                lifetime,
                touched
            )
        }
        Table::BlobPiece => {
            return Err(StorageError::damaged(
                "a blob is in rows, and not in a file",
            ));
        }
        Table::Identity
        | Table::Retention
        | Table::LongMessage
        | Table::Ciphertexts
        | Table::OpenRequest
        | Table::BlobUsage
        | Table::Deleting => return Ok(None),
    }))
}

fn stay(
    key: &[u8],
    Membership {
        leaf,
        epoch,
        from,
        to,
    }: Membership,
) -> Stored<Statement> {
    let (device, group) = (field::<32>(key, 1)?, field::<16>(key, 33)?);
    let [leaf, epoch, from] = [leaf.into(), epoch, from].map(u64::cast_signed);
    let to = to.map(u64::cast_signed);
    Ok(insert!(
        "stays VALUES ($1, $2, $3, $4, $5, $6)",
        device[..],
        group[..],
        epoch,
        leaf,
        from,
        to
    ))
}

fn head(store: &dyn Store, group: GroupId) -> Stored<Statement> {
    let head = HeadRow::read(store, group)?.unwrap_or_default();
    let retention: RetentionRow =
        get(store, &Table::Retention.of_group(group))?.unwrap_or_default();
    let [seq, epoch, fence, written] =
        [head.end.seq, head.epoch, head.fence, head.written].map(u64::cast_signed);
    let [expired, freed] = [retention.through, retention.freed].map(u64::cast_signed);
    Ok(insert!(
        "groups VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        group.to_vec(),
        seq,
        head.end.chain[..],
        epoch,
        fence,
        written,
        expired,
        freed,
    ))
}

fn entry(store: &dyn Store, group: GroupId, seq: u64, row: EntryRow) -> Stored<Statement> {
    let missing = || StorageError::damaged("an entry is empty");
    let (kind, content) = match row.kind.ok_or_else(missing)? {
        EntryKind::Message(message) => ("message", Some(message.encode_to_vec())),
        EntryKind::LongMessage(()) => {
            let message = store.get(&Table::LongMessage.at(group, seq))?;
            ("message", Some(message.ok_or_else(missing)?))
        }
        EntryKind::Request(request) => ("request", Some(request.encode_to_vec())),
        EntryKind::Commit(()) => ("commit", None),
    };
    let open = kind == "request" && store.get(&Table::OpenRequest.at(group, seq))?.is_some();
    let [seq, time, expiring] = [seq, row.time, row.expiring].map(u64::cast_signed);
    Ok(insert!(
        "entries VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        group.to_vec(),
        seq,
        row.chain,
        time,
        kind,
        content,
        open,
        expiring,
    ))
}

fn receipt(store: &dyn Store, group: GroupId, key: &[u8], seq: u64) -> Stored<Statement> {
    let (device, entry) = (
        field::<32>(key, 17)?,
        get::<EntryRow>(store, &Table::Entry.at(group, seq))?,
    );
    let expires = entry.is_some_and(|entry| entry.receipts.iter().any(|it| it == key));
    Ok(insert!(
        "receipts VALUES ($1, $2, $3, $4, $5)",
        group.to_vec(),
        device[..],
        key[49..],
        seq.cast_signed(),
        expires,
    ))
}
