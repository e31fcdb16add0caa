//! Bringing a database up to this release's schema.

use super::database::{Connection, Database};
use crate::storage::{StorageError, Stored};

/// A database of version `n` has had the first `n` of these. A released one never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/0001_initial.sql"),
    include_str!("migrations/0002_version_2.sql"),
];

const FIRST_WITH_JOURNAL: i32 = 2;

const LEDGER: &str = "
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
    let found = version(&mut transaction).await?;
    check_against(found.unwrap_or(0), migrations)?;
    if found.is_none() {
        make_schema(&mut transaction, "sheaf").await?;
        transaction.script(LEDGER).await?;
    }
    let found = found.unwrap_or(0);
    // The journal is outside the schema `sheaf`, so that restoring a dump of that leaves it as it is.
    if found < FIRST_WITH_JOURNAL {
        make_schema(&mut transaction, "sheaf_journal").await?;
    }
    for (version, migration) in (1..).zip(migrations).filter(|&(it, _)| it > found) {
        transaction.script(migration).await?;
        let note = "INSERT INTO migrations (version) VALUES ($1)";
        transaction.execute(note, &[&version]).await?;
        tracing::info!(version, "migrating the database's schema");
    }
    Ok(transaction)
}

/// Fails unless the database has this release's schema. It changes nothing.
pub(crate) async fn require(transaction: &mut Connection) -> Stored<()> {
    let known = MIGRATIONS.len();
    match version(transaction).await? {
        None => Err(StorageError::Failed(NO_REALM.into())),
        Some(found) if usize::try_from(found).is_ok_and(|it| it >= known) => check_version(found),
        Some(found) => Err(StorageError::Failed(format!(
            "the database's schema has version {found}, and this release needs {known}; use the \
             sheaf-relay that the relays run, or upgrade with `sheaf-relay migrate`, which stops \
             the older relays"
        ))),
    }
}

pub(crate) const NO_REALM: &str =
    "the database holds no realm; start a relay first, with `sheaf-relay serve`";

/// Deletes all that the realm has stored, but for its journal.
pub(crate) async fn clear(transaction: &mut Connection) -> Stored<()> {
    let tables = "
        SELECT string_agg(format('sheaf.%I', tablename), ', ') AS tables FROM pg_tables
        WHERE schemaname = 'sheaf' AND tablename NOT IN ('migrations', 'blob_usage')";
    for row in transaction.query(tables, &[]).await? {
        let tables: &str = row.try_get("tables")?;
        transaction.script(&format!("TRUNCATE {tables}")).await?;
    }
    Ok(())
}

/// `None` if nothing has been set up.
async fn version(transaction: &mut Connection) -> Stored<Option<i32>> {
    let ledger = "SELECT FROM pg_tables WHERE schemaname = 'sheaf' AND tablename = 'migrations'";
    if transaction.query(ledger, &[]).await?.is_empty() {
        return Ok(None);
    }
    let latest = "SELECT coalesce(max(version), 0) AS version FROM sheaf.migrations";
    let row = transaction.query(latest, &[]).await?.pop();
    Ok(row.map(|it| it.try_get("version")).transpose()?)
}

/// `IF NOT EXISTS` would need the right to make schemas even if this one is there.
async fn make_schema(transaction: &mut Connection, name: &str) -> Stored<()> {
    let sql = "SELECT FROM pg_namespace WHERE nspname = $1";
    if !transaction.query(sql, &[&name]).await?.is_empty() {
        return Ok(());
    }
    let made = transaction.script(&format!("CREATE SCHEMA {name}")).await;
    made.map_err(|why| {
        StorageError::Failed(format!(
            "{why}; the relay needs the schemas sheaf and sheaf_journal, so have the database's \
             owner run `CREATE SCHEMA {name} AUTHORIZATION` with the relay's role"
        ))
    })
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
