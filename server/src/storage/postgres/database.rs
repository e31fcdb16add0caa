//! Connections to PostgreSQL, and statements and transactions that never wait for ever.

use std::{pin::pin, time::Duration};

use deadpool::{
    Runtime,
    managed::{Object, Pool, PoolError},
};
use futures_util::TryStreamExt;
use prost::Message;
use tokio_postgres::{
    Client, Row,
    binary_copy::BinaryCopyInWriter,
    error::SqlState,
    types::{ToSql, Type},
};

use super::{
    address::{Address, in_words},
    session::{Answer, READ_COMMITTED},
};
use crate::storage::{StorageError, Stored};

/// A pool of connections. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Database {
    pub(super) pool: Pool<Address>,
    timeout: Duration,
}

/// A connection out of the pool. Dropping it rolls back what it has not committed.
pub(crate) struct Connection {
    /// Absent once it has failed to answer.
    client: Option<Object<Address>>,
    timeout: Duration,
    in_transaction: bool,
}

pub(crate) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

/// The columns of one row, in the order in which its table has them.
pub(crate) type Values = Vec<Box<dyn ToSql + Send + Sync>>;

const WAIT_TIMEOUT: Duration = Duration::from_secs(10);
/// This is longer than the server's `statement_timeout`, whose failures have a known outcome.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(25);

impl Database {
    /// Makes a pool, which connects only when it is used.
    pub(crate) fn new(address: &Address, connections: usize) -> Stored<Self> {
        let pool = Pool::builder(address.clone())
            .max_size(connections)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(WAIT_TIMEOUT));
        Ok(Self {
            pool: pool.build().map_err(failed)?,
            timeout: STATEMENT_TIMEOUT,
        })
    }

    /// Sets how long to wait for the answer to a statement.
    pub(crate) fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Runs one statement as a transaction of its own.
    pub(crate) async fn query(&self, sql: &str, params: Params<'_>) -> Stored<Vec<Row>> {
        self.connection().await?.query(sql, params).await
    }

    /// The same, for a statement that gives at most one row.
    pub(crate) async fn row(&self, sql: &str, params: Params<'_>) -> Stored<Option<Row>> {
        Ok(self.query(sql, params).await?.pop())
    }

    /// The same, and gives the number of rows that it has changed.
    pub(crate) async fn execute(&self, sql: &str, params: Params<'_>) -> Stored<u64> {
        self.connection().await?.execute(sql, params).await
    }

    /// The same, for a conditional write. See [`Connection::change`].
    pub(super) async fn change(&self, rows: usize, sql: &str, params: Params<'_>) -> Stored<()> {
        self.connection().await?.change(rows, sql, params).await
    }

    pub(crate) async fn begin(&self) -> Stored<Connection> {
        self.begin_with("").await
    }

    /// Begins a transaction and sends its first statements, in one round trip.
    pub(super) async fn begin_with(&self, script: &str) -> Stored<Connection> {
        self.begin_as(READ_COMMITTED, script).await
    }

    /// A transaction that may take hours.
    pub(super) async fn begin_long(&self) -> Stored<Connection> {
        self.begin_unlimited(READ_COMMITTED, "1min").await
    }

    /// The same, for reading the database as it is now. Its reader may wait for a slow disk or pipe.
    pub(crate) async fn snapshot(&self) -> Stored<Connection> {
        self.begin_unlimited("ISOLATION LEVEL REPEATABLE READ, READ ONLY", "1h")
            .await
    }

    async fn begin_unlimited(&self, mode: &str, idle: &str) -> Stored<Connection> {
        let unlimited = format!(
            "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '{idle}'"
        );
        let mut connection = self.begin_as(mode, &unlimited).await?;
        connection.timeout = Duration::from_hours(24);
        Ok(connection)
    }

    async fn begin_as(&self, mode: &str, script: &str) -> Stored<Connection> {
        let mut connection = self.connection().await?;
        let opening = connection.client.as_ref().ok_or_else(silent)?.opening(mode);
        connection.in_transaction = true;
        connection.script(&format!("{opening}; {script}")).await?;
        Ok(connection)
    }

    pub(crate) async fn connection(&self) -> Stored<Connection> {
        let client = self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) => error,
            PoolError::Timeout(_) => failed(format!("no connection within {WAIT_TIMEOUT:?}")),
            other => failed(other),
        })?;
        Ok(Connection {
            client: Some(client),
            timeout: self.timeout,
            in_transaction: false,
        })
    }
}

impl Connection {
    pub(crate) async fn query(&mut self, sql: &str, params: Params<'_>) -> Stored<Vec<Row>> {
        Ok(self.run(sql, params).await?.0)
    }

    pub(crate) async fn execute(&mut self, sql: &str, params: Params<'_>) -> Stored<u64> {
        Ok(self.run(sql, params).await?.1)
    }

    async fn run(&mut self, sql: &str, params: Params<'_>) -> Stored<Answer> {
        let session = self.client.as_mut().ok_or_else(silent)?;
        let run = session.run(sql, params, &mut self.in_transaction);
        let answer = tokio::time::timeout(self.timeout, run).await;
        self.settle(answer.ok())
    }

    /// Visits a query's rows as they come, in a transaction. It has no time limit.
    pub(crate) async fn each(
        &mut self,
        sql: &str,
        mut visit: impl FnMut(&Row) -> Stored<()>,
    ) -> Stored<()> {
        let none: [(i64, Type); 0] = [];
        let mut rows = pin!(self.client()?.query_typed_raw(sql, none).await?);
        while let Some(row) = rows.try_next().await? {
            visit(&row)?;
        }
        Ok(())
    }

    /// Adds rows to a table in bulk. It has no time limit, since a table can take hours.
    pub(crate) async fn copy_in(
        &mut self,
        table: &str,
        rows: impl Iterator<Item = Stored<Values>>,
    ) -> Stored<()> {
        let client = self.client()?;
        let select = client.prepare(&format!("SELECT * FROM {table}")).await?;
        let types = column(select.columns(), |it| it.type_().clone());
        let sink = client
            .copy_in(&format!("COPY {table} FROM STDIN BINARY"))
            .await?;
        let mut writer = pin!(BinaryCopyInWriter::new(sink, &types));
        for row in rows {
            writer.as_mut().write_raw(row?).await?;
        }
        Ok(writer.finish().await.map(drop)?)
    }

    /// Runs a conditional write. It has lost a race unless it changes exactly `rows` rows.
    pub(super) async fn change(
        &mut self,
        rows: usize,
        sql: &str,
        params: Params<'_>,
    ) -> Stored<()> {
        if rows > 0 && self.execute(sql, params).await? != rows as u64 {
            return Err(StorageError::Conflict);
        }
        Ok(())
    }

    pub(crate) async fn script(&mut self, sql: &str) -> Stored<()> {
        let answer = tokio::time::timeout(self.timeout, self.client()?.batch_execute(sql)).await;
        self.settle(answer.ok())
    }

    /// Returns once the transaction is durable. After a failure it may be so all the same.
    pub(crate) async fn commit(mut self) -> Stored<()> {
        self.script("COMMIT").await?;
        self.in_transaction = false;
        Ok(())
    }

    fn client(&self) -> Stored<&Client> {
        Ok(&self.client.as_ref().ok_or_else(silent)?.client)
    }

    fn settle<T>(&mut self, answer: Option<Result<T, tokio_postgres::Error>>) -> Stored<T> {
        let Some(answer) = answer else {
            self.close();
            return Err(failed(format!("no answer within {:?}", self.timeout)));
        };
        // A primary that has become a standby keeps its connections, and only new ones move on.
        if answer
            .as_ref()
            .is_err_and(|error| error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION))
        {
            self.close();
        }
        Ok(answer?)
    }

    fn close(&mut self) {
        drop(self.client.take().map(Object::take));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if !self.in_transaction {
            return;
        }
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return self.close();
        };
        if let Some(client) = self.client.take() {
            runtime.spawn(async move {
                let answer = tokio::time::timeout(
                    STATEMENT_TIMEOUT,
                    client.client.batch_execute("ROLLBACK"),
                )
                .await;
                if !matches!(answer, Ok(Ok(()))) {
                    drop(Object::take(client));
                }
            });
        }
    }
}

impl From<tokio_postgres::Error> for StorageError {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.code() {
            Some(&SqlState::T_R_DEADLOCK_DETECTED) => Self::Conflict,
            _ => failed(in_words(error)),
        }
    }
}

fn silent() -> StorageError {
    failed("no answer")
}

pub(super) fn failed(cause: impl std::fmt::Display) -> StorageError {
    StorageError::Failed(format!("PostgreSQL: {cause}"))
}

/// A column of protobuf, which may be null.
pub(super) fn record<T: Message + Default>(row: &Row, column: &str) -> Stored<Option<T>> {
    let bytes: Option<&[u8]> = row.try_get(column)?;
    bytes
        .map(T::decode)
        .transpose()
        .map_err(StorageError::damaged)
}

/// A column of protobuf that is never null.
pub(super) fn required<T: Message + Default>(row: &Row, column: &str) -> Stored<T> {
    record(row, column)?.ok_or_else(|| StorageError::damaged(format!("{column} is null")))
}

/// A column that holds an id or a hash.
pub(crate) fn id<const N: usize, T: From<[u8; N]>>(row: &Row, column: &str) -> Stored<T> {
    let bytes: &[u8] = row.try_get(column)?;
    let id = <[u8; N]>::try_from(bytes).map(T::from);
    id.map_err(|_| StorageError::damaged(format!("{column} has the wrong length")))
}

/// A `bigint` column. It has the bits of the number that was stored.
pub(crate) fn number(row: &Row, column: &str) -> Stored<u64> {
    Ok(row.try_get::<_, i64>(column)?.cast_unsigned())
}

/// Converts a number for `<` or `>` in SQL. It saturates, so that its sign cannot flip.
pub(super) fn bound(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// One array parameter, from a field of each row.
pub(super) fn column<'a, R: 'a, T>(
    rows: impl IntoIterator<Item = &'a R>,
    field: impl FnMut(&'a R) -> T,
) -> Vec<T> {
    rows.into_iter().map(field).collect()
}
