//! One connection, either to PostgreSQL itself or to a pooler. A pooler may run each transaction in
//! another session, so there nothing may outlast a transaction: no setting, and no prepared statement.

use std::collections::HashMap;

use deadpool_postgres::ClientWrapper;
use futures_util::TryStreamExt;
use tokio_postgres::{Error, Row, RowStream, types::Type};

use super::database::Params;

pub(crate) struct Session {
    pub(super) client: ClientWrapper,
    is_pooled: bool,
    /// Behind a pooler, the types of each statement's parameters.
    types: HashMap<String, Vec<Type>>,
}

/// A statement's rows, and how many it has changed.
pub(super) type Answer = (Vec<Row>, u64);

pub(super) const READ_COMMITTED: &str = "ISOLATION LEVEL READ COMMITTED";

/// What each statement needs, whatever the server's defaults are. A relay that freezes must lose
/// its locks. Each statement has one good plan, along an index, which has to be chosen even while
/// the tables are still empty.
macro_rules! settings {
    ($is_local:literal) => {
        concat!(
            "SELECT set_config('search_path', 'sheaf', ",
            $is_local,
            "),
            set_config('client_min_messages', 'error', ",
            $is_local,
            "),
            set_config('default_transaction_isolation', 'read committed', ",
            $is_local,
            "),
            set_config('statement_timeout', '20s', ",
            $is_local,
            "),
            set_config('idle_in_transaction_session_timeout', '10s', ",
            $is_local,
            "),
            set_config('plan_cache_mode', 'force_generic_plan', ",
            $is_local,
            "),
            set_config('enable_seqscan', 'off', ",
            $is_local,
            "),
            set_config('jit', 'off', ",
            $is_local,
            "),
            set_config('synchronous_commit',
                replace(current_setting('synchronous_commit'), 'off', 'on'), ",
            $is_local,
            ")"
        )
    };
}

impl Session {
    pub(super) async fn begin(client: ClientWrapper, is_pooled: bool) -> Result<Self, Error> {
        if !is_pooled {
            client.batch_execute(settings!(false)).await?;
        }
        Ok(Self {
            client,
            is_pooled,
            types: HashMap::new(),
        })
    }

    /// The statements that begin a transaction.
    pub(super) fn opening(&self, mode: &str) -> String {
        let settings = if self.is_pooled { settings!(true) } else { "" };
        format!("BEGIN {mode}; {settings}")
    }

    /// Runs a statement. Unless it is `in_transaction`, it is a transaction of its own, and the flag is
    /// set for as long as dropping the future would leave that open.
    pub(super) async fn run(
        &mut self,
        sql: &str,
        params: Params<'_>,
        in_transaction: &mut bool,
    ) -> Result<Answer, Error> {
        let (client, params) = (&self.client, params.iter().copied());
        if !self.is_pooled {
            let statement = client.prepare_cached(sql).await?;
            return collect(client.query_raw(&statement, params).await?).await;
        }
        let (opening, is_alone) = (self.opening(READ_COMMITTED), !*in_transaction);
        if !self.types.contains_key(sql) {
            if is_alone {
                *in_transaction = true;
                client.batch_execute(&opening).await?;
            }
            // The statement is closed again before the transaction ends.
            let types = client.prepare(sql).await.map(|it| it.params().to_vec());
            if is_alone {
                client.batch_execute("ROLLBACK").await?;
                *in_transaction = false;
            }
            self.types.insert(sql.into(), types?);
        }
        let params = Vec::from_iter(std::iter::zip(params, self.types[sql].clone()));
        let statement = async { collect(client.query_typed_raw(sql, params).await?).await };
        if !is_alone {
            return statement.await;
        }
        // All three are sent at the first poll, so a relay that stalls holds no lock. If the statement
        // fails, `COMMIT` rolls back.
        let (begin, commit) = (
            client.batch_execute(&opening),
            client.batch_execute("COMMIT"),
        );
        let (begun, answer, committed) = tokio::join!(biased; begin, statement, commit);
        begun.and(answer).and_then(|it| committed.map(|()| it))
    }
}

async fn collect(stream: RowStream) -> Result<Answer, Error> {
    let (mut stream, mut rows) = (std::pin::pin!(stream), Vec::new());
    while let Some(row) = stream.try_next().await? {
        rows.push(row);
    }
    let changed = stream.rows_affected().unwrap_or(rows.len() as u64);
    Ok((rows, changed))
}
