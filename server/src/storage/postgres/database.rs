//! Connections to PostgreSQL, and statements and transactions that never wait for ever.

use std::{error::Error as _, pin::pin, time::Duration};

use deadpool_postgres::{Hook, HookError, Manager, Object, Pool, PoolError, Runtime};
use prost::Message;
use tokio_postgres::{Row, binary_copy::BinaryCopyInWriter, error::SqlState, types::ToSql};

use super::address::Address;
use crate::storage::{StorageError, Stored};

/// A pool of connections. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Database {
    pub(super) pool: Pool,
    timeout: Duration,
}

/// A connection out of the pool. Dropping it rolls back what it has not committed.
pub(crate) struct Connection {
    /// Absent once it has failed to answer.
    client: Option<Object>,
    timeout: Duration,
    in_transaction: bool,
}

pub(crate) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

/// The columns of one row, in the order in which its table has them.
pub(crate) type Values = Vec<Box<dyn ToSql + Send + Sync>>;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// This is longer than the server's `statement_timeout`, whose failures have a known outcome.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(25);

/// What each connection needs, whatever the server's defaults are. A relay that freezes must lose
/// its locks. Each statement has one good plan, along an index, which has to be chosen even while
/// the tables are still empty.
const SESSION: &str = "
    SET search_path = sheaf;
    SET client_min_messages = error;
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = '20s';
    SET idle_in_transaction_session_timeout = '10s';
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)";

impl Database {
    /// Makes a pool, which connects only when it is used.
    pub(crate) fn new(address: &Address, connections: usize) -> Stored<Self> {
        let prepare = Hook::async_fn(|client, _| {
            Box::pin(async move {
                let session = tokio::time::timeout(CONNECT_TIMEOUT, client.batch_execute(SESSION));
                let answer = session.await.map_err(|_| HookError::message("no answer"))?;
                answer.map_err(HookError::Backend)
            })
        });
        let pool = Pool::builder(Manager::new(address.config.clone(), address.tls.clone()))
            .max_size(connections)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(CONNECT_TIMEOUT))
            .create_timeout(Some(CONNECT_TIMEOUT))
            .post_create(prepare);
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
        self.begin_with("BEGIN").await
    }

    /// Sends a transaction's first statements, from `BEGIN` on, in one round trip.
    pub(super) async fn begin_with(&self, script: &str) -> Stored<Connection> {
        let mut connection = self.connection().await?;
        connection.in_transaction = true;
        connection.script(script).await?;
        Ok(connection)
    }

    /// A transaction that may take hours.
    pub(super) async fn begin_long(&self) -> Stored<Connection> {
        let mut connection = self.begin().await?;
        let unlimited = "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '1min'";
        connection.script(unlimited).await?;
        connection.timeout = Duration::from_hours(24);
        Ok(connection)
    }

    pub(crate) async fn connection(&self) -> Stored<Connection> {
        let client = self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => {
                error.into()
            }
            PoolError::Timeout(_) => failed(format!("no connection within {CONNECT_TIMEOUT:?}")),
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
        let client = self.client()?;
        let query = async {
            client
                .query(&client.prepare_cached(sql).await?, params)
                .await
        };
        let answer = tokio::time::timeout(self.timeout, query).await;
        self.settle(answer.ok())
    }

    pub(crate) async fn execute(&mut self, sql: &str, params: Params<'_>) -> Stored<u64> {
        let client = self.client()?;
        let execute = async {
            client
                .execute(&client.prepare_cached(sql).await?, params)
                .await
        };
        let answer = tokio::time::timeout(self.timeout, execute).await;
        self.settle(answer.ok())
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

    pub(super) async fn script(&mut self, sql: &str) -> Stored<()> {
        let answer = tokio::time::timeout(self.timeout, self.client()?.batch_execute(sql)).await;
        self.settle(answer.ok())
    }

    /// Returns once the transaction is durable. After a failure it may be so all the same.
    pub(crate) async fn commit(mut self) -> Stored<()> {
        self.script("COMMIT").await?;
        self.in_transaction = false;
        Ok(())
    }

    fn client(&self) -> Stored<&Object> {
        self.client.as_ref().ok_or_else(|| failed("no answer"))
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
                let answer =
                    tokio::time::timeout(STATEMENT_TIMEOUT, client.batch_execute("ROLLBACK")).await;
                if !matches!(answer, Ok(Ok(()))) {
                    drop(Object::take(client));
                }
            });
        }
    }
}

impl From<tokio_postgres::Error> for StorageError {
    fn from(error: tokio_postgres::Error) -> Self {
        match (error.as_db_error(), error.source()) {
            (Some(server), _) if *server.code() == SqlState::T_R_DEADLOCK_DETECTED => {
                Self::Conflict
            }
            // The error's detail is left out, since it quotes rows.
            (Some(server), _) => failed(server.message()),
            (None, Some(cause)) => failed(format!("{error}: {cause}")),
            (None, None) => failed(error),
        }
    }
}

fn failed(cause: impl std::fmt::Display) -> StorageError {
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
