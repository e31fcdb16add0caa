//! Emptying a store.

use sheaf_crypto::{Secret, rand_core::CryptoRng};
use sheaf_disk::{Batch, KeyRange, Order};

use super::{Key, Table, Vault};
use crate::Error;

/// Rows that are deleted at a time.
const ROWS: usize = 64;

impl Vault {
    /// Deletes every row beyond recovery, and drops the transaction. The account goes last, so that
    /// after a crash it still says what the other rows are.
    pub(crate) fn clear(&mut self, rng: &mut dyn CryptoRng) -> Result<(), Error> {
        self.staged.clear();
        let account = Table::Account.key(&[]);
        // The first byte of a key says whether its row is a lasting one.
        let lasting = KeyRange::prefix(&account.as_bytes()[..1]);
        loop {
            let mut batch = Batch::new();
            let rows = self.backing.rows.scan(&lasting, Order::Ascending, ROWS)?;
            let keys = rows.into_iter().map(|(key, _)| key);
            keys.filter(|key| key != account.as_bytes())
                .for_each(|key| batch.delete(key));
            if batch.is_empty() {
                break;
            }
            self.backing.rows.write(batch)?;
        }
        let secrets = self.secret_rows()?.into_iter().map(|(key, _)| key);
        let rest: Vec<Key> = secrets.chain([account]).collect();
        rest.into_iter()
            .filter(|key| *key != Table::DataKey.key(&[]))
            .for_each(|key| self.delete(key));
        self.commit(rng)?;
        self.data_key = Secret::random(rng);
        self.rekey(rng)
    }
}
