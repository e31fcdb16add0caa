//! The journal of a cluster. It has a schema of its own, which a dump of `sheaf` leaves out.

use async_trait::async_trait;
use prost::Message;
use sheaf_proto::Hash;

use super::database::{Connection, Database, required};
use crate::storage::{
    StorageError, Stored,
    journal::{Journal, Record},
};

pub(crate) struct JournalTable {
    pub(crate) database: Database,
    /// The fingerprint of the realm's authority. The table can outlive a realm.
    pub(crate) authority: Hash,
}

/// No migration makes the table, since a restore takes `migrations` back and leaves the journal.
const TABLE: &str = "
    CREATE TABLE sheaf_journal.records (
        number bigint GENERATED ALWAYS AS IDENTITY,
        authority bytea,
        hash bytea,
        record bytea NOT NULL,
        PRIMARY KEY (authority, hash)
    )";

const MISSING: &str = "the database has no schema sheaf_journal, so the suspensions, deletions and \
    revoked invites since its dump would be undone; copy that schema from the database that it \
    replaces, or accept the loss with `CREATE SCHEMA sheaf_journal`";

impl JournalTable {
    /// Makes the table if need be, in the transaction that has migrated the database.
    pub(crate) async fn prepare(transaction: &mut Connection) -> Stored<()> {
        let schema = "SELECT FROM pg_namespace WHERE nspname = 'sheaf_journal'";
        if transaction.query(schema, &[]).await?.is_empty() {
            return Err(StorageError::Failed(MISSING.into()));
        }
        let table =
            "SELECT FROM pg_tables WHERE schemaname = 'sheaf_journal' AND tablename = 'records'";
        if transaction.query(table, &[]).await?.is_empty() {
            transaction.script(TABLE).await?;
        }
        Ok(())
    }

    /// As [`Journal::records`], in a transaction.
    pub(crate) async fn records_on(&self, transaction: &mut Connection) -> Stored<Vec<Record>> {
        let sql = "SELECT record FROM sheaf_journal.records WHERE authority = $1 ORDER BY number";
        let rows = transaction.query(sql, &[&&self.authority[..]]).await?;
        rows.iter().map(|row| required(row, "record")).collect()
    }

    /// As [`Journal::append`], on a connection that may be in a transaction.
    pub(crate) async fn append_on(
        &self,
        connection: &mut Connection,
        record: &Record,
    ) -> Stored<()> {
        let sql = "
            INSERT INTO sheaf_journal.records (authority, hash, record) VALUES ($1, $2, $3)
            ON CONFLICT DO NOTHING";
        let (authority, hash, record) =
            (&self.authority[..], record.hash(), record.encode_to_vec());
        connection
            .execute(sql, &[&authority, &&hash[..], &record])
            .await
            .map(drop)
    }
}

#[async_trait]
impl Journal for JournalTable {
    async fn append(&self, record: Record) -> Stored<()> {
        let mut transaction = self.database.begin().await?;
        self.append_on(&mut transaction, &record).await?;
        transaction.commit().await
    }

    async fn records(&self) -> Stored<Vec<Record>> {
        let mut transaction = self.database.begin_long().await?;
        let records = self.records_on(&mut transaction).await?;
        transaction.commit().await.map(|()| records)
    }
}
