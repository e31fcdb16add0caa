//! The rows of the log of keys.

use async_trait::async_trait;

use super::{
    KeyValue,
    layout::{Table, decode, swap},
};
use crate::storage::{HEADS_PER_READ, KeyLogStore, SignedHead, Stored};

#[async_trait]
impl KeyLogStore for KeyValue {
    async fn heads_after(&self, number: u64) -> Stored<Vec<SignedHead>> {
        let range = Table::KeyLog.after(Some(number.to_be_bytes()));
        self.list(range, HEADS_PER_READ, |_, row| decode(row)).await
    }

    async fn append_head(&self, head: SignedHead) -> Stored<()> {
        self.write(move |_, batch| {
            swap(
                batch,
                Table::KeyLog.key(&[&head.head.number.to_be_bytes()]),
                None,
                &head,
            );
            Ok(())
        })
        .await
    }
}
