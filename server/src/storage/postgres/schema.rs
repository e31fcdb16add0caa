//! Bringing a database up to this release's schema.

use super::database::{Connection, Database};
use crate::storage::{StorageError, Stored};

/// A database of version `n` has had the first `n` of these. A released one never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/0001_initial.sql"),
    include_str!("migrations/0002_version_2.sql"),
];

const LEDGER: &str = "
    CREATE SCHEMA IF NOT EXISTS sheaf;
    CREATE TABLE sheaf.migrations (
        version integer PRIMARY KEY,
        applied timestamptz NOT NULL DEFAULT now()
    )";

/// Applies what is missing, in a transaction that is still open. Until that ends, every other
/// process that sets the database up waits.
pub(crate) async fn migrate(database: &Database) -> Stored<Connection> {
    migrate_through(database, MIGRATIONS).await
}

pub(in crate::storage) async fn migrate_through(
    database: &Database,
    migrations: &[&str],
) -> Stored<Connection> {
    let mut transaction = database.begin_long().await?;
    // The key is "Shea" in ASCII. It is a pair of numbers, so it is no group's lock.
    let lock = "SELECT pg_advisory_xact_lock(1399350625, 0)";
    transaction.script(lock).await?;
    let ledger = "SELECT FROM pg_tables WHERE schemaname = 'sheaf' AND tablename = 'migrations'";
    if transaction.query(ledger, &[]).await?.is_empty() {
        transaction.script(LEDGER).await?;
    }
    let latest = "SELECT version FROM migrations ORDER BY version DESC LIMIT 1";
    let found: i32 = match transaction.query(latest, &[]).await?.pop() {
        Some(row) => row.try_get("version")?,
        None => 0,
    };
    check_against(found, migrations)?;
    for (version, migration) in (1..).zip(migrations).filter(|&(it, _)| it > found) {
        transaction.script(migration).await?;
        let note = "INSERT INTO migrations (version) VALUES ($1)";
        transaction.execute(note, &[&version]).await?;
        tracing::info!(version, "migrating the database's schema");
    }
    Ok(transaction)
}

/// Fails if a later release has migrated the database.
pub(crate) fn check_version(found: i32) -> Stored<()> {
    check_against(found, MIGRATIONS)
}

fn check_against(found: i32, migrations: &[&str]) -> Stored<()> {
    let known = migrations.len();
    if usize::try_from(found).is_ok_and(|found| found > known) {
        return Err(StorageError::Failed(format!(
            "the database's schema has version {found}, and this release knows only up to \
             {known}; run a newer sheaf-relay"
        )));
    }
    Ok(())
}
