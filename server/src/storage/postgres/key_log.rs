//! The rows of the log of keys.

use async_trait::async_trait;
use prost::Message;

use super::{
    Postgres,
    database::{Params, bound, required},
};
use crate::storage::{HEADS_PER_READ, KeyLogStore, SignedHead, Stored};

#[async_trait]
impl KeyLogStore for Postgres {
    async fn heads_after(&self, number: u64) -> Stored<Vec<SignedHead>> {
        let sql = "SELECT record FROM key_log WHERE number > $1 ORDER BY number LIMIT $2";
        let params: Params = &[&bound(number), &bound(HEADS_PER_READ as u64)];
        let rows = self.database.query(sql, params).await?;
        rows.iter().map(|row| required(row, "record")).collect()
    }

    async fn append_head(&self, head: SignedHead) -> Stored<()> {
        let sql = "INSERT INTO key_log VALUES ($1, $2) ON CONFLICT DO NOTHING";
        let mut transaction = self.database.begin().await?;
        let params: Params = &[&bound(head.head.number), &head.encode_to_vec()];
        transaction.change(1, sql, params).await?;
        transaction.commit().await
    }
}
