//! Opening a store, and erasing from it by replacing its keys.

use std::{collections::BTreeMap, sync::Arc};

use sheaf_crypto::{Secret, aead::Nonces, rand_core::CryptoRng};

use super::rows::{Backing, SEGMENT, Vault};
use crate::{
    Error, ProtectedBy, Protection,
    store::{
        backend::{Changes, Order, Store},
        key::{Key, Table, number, split_number},
        record::Record,
        slots::{Lock, StoredSlots},
    },
};

/// Rows that are deleted at a time when a store is emptied.
const ROWS: usize = 1_024;
/// The row of [`Table::Generation`] that names the home's entry in the system's keyring.
const KEYRING_ENTRY: &[u8] = b"keyring";

impl Backing {
    /// Keeps the vault key beside the rows, as a store in memory must.
    pub fn in_one(rows: Arc<dyn Store>) -> Self {
        let slots = Arc::new(StoredSlots(rows.clone()));
        Self { rows, slots }
    }

    /// Whether the store has been set up, by registering or by a migration that has finished.
    pub fn is_set_up(&self) -> Result<bool, Error> {
        Ok(self.rows.get(&Table::Generation.key(&[]).0)?.is_some())
    }

    /// What is needed to open the store, or `None` if it has yet to be set up.
    pub fn protected_by(&self) -> Result<Option<ProtectedBy>, Error> {
        let claimed = |generation| Ok(Lock::claimed_by(&self.slots.read(generation)?));
        self.generation()?.map(claimed).transpose()
    }

    /// The name of the home's entry in the system's keyring, if it was ever given one.
    pub fn keyring_entry(&self) -> Result<Option<[u8; 16]>, Error> {
        let damaged = |_| Error::damaged("the name of its keyring entry");
        let stored = self.rows.get(&Table::Generation.key(&[KEYRING_ENTRY]).0)?;
        stored.map(|it| it.try_into().map_err(damaged)).transpose()
    }

    /// Stores that name. It is durable when this returns.
    pub fn set_keyring_entry(&self, name: [u8; 16]) -> Result<(), Error> {
        let key = Table::Generation.key(&[KEYRING_ENTRY]).0;
        self.rows.write(vec![(key, Some(name.into()))])
    }

    fn generation(&self) -> Result<Option<u64>, Error> {
        let stored = self.rows.get(&Table::Generation.key(&[]).0)?;
        let bytes = stored.map(<[u8; 8]>::try_from).transpose();
        let bytes = bytes.map_err(|_| Error::damaged("its key number"))?;
        Ok(bytes.map(u64::from_be_bytes))
    }

    /// Deletes the rows of these tables, without needing their keys.
    fn delete_tables(&self, tables: std::ops::Range<u8>) -> Result<(), Error> {
        loop {
            let rows = self
                .rows
                .scan(&[tables.start], &[tables.end], Order::Ascending, ROWS)?;
            if rows.is_empty() {
                return Ok(());
            }
            self.rows
                .write(rows.into_iter().map(|(key, _)| (key, None)).collect())?;
        }
    }

    /// Deletes what a migration has written before it was interrupted.
    pub(crate) fn delete_all(&self) -> Result<(), Error> {
        self.delete_tables(0..u8::MAX)
    }
}

impl Vault {
    /// Opens the store, or sets it up if it is empty.
    pub fn open(
        backing: Backing,
        protection: Option<&Protection>,
        rng: &mut dyn CryptoRng,
    ) -> Result<Self, Error> {
        let Some(generation) = backing.generation()? else {
            let mut vault = Self::unopened(
                backing,
                (Lock::new(protection, rng)?, 0),
                Secret::random(rng),
                rng,
            );
            vault.rekey(rng)?;
            return Ok(vault);
        };
        let (lock, vault_key) =
            Lock::unseal(&backing.slots.read(generation)?, generation, protection)?;
        let mut vault = Self {
            vault_key,
            ..Self::unopened(backing, (lock, generation), Secret::zero(), rng)
        };
        let roots = vault
            .get(&Table::RootKeys.key(&[]))?
            .unwrap_or_default()
            .secrets;
        [vault.data_key, vault.history_key] = roots
            .try_into()
            .map_err(|_| Error::damaged("its data key"))?;
        // A crash may have left the key before this one, or the one after it.
        vault.backing.slots.wipe(generation + 1)?;
        vault.erasure_due = vault.contains(&Table::ErasureDue.key(&[]))?;
        Ok(vault)
    }

    /// A vault whose keys are only in memory. Nothing that it writes opens before [`Self::rekey`].
    pub(crate) fn unopened(
        backing: Backing,
        (lock, generation): (Lock, u64),
        data_key: Secret,
        rng: &mut dyn CryptoRng,
    ) -> Self {
        Self {
            backing,
            lock,
            generation,
            vault_key: Secret::random(rng),
            data_key,
            history_key: Secret::random(rng),
            erasure_due: false,
            segment: None.into(),
            absent: None.into(),
            staged: BTreeMap::new(),
            revision: 0,
        }
    }

    pub(crate) fn backing(&self) -> &Backing {
        &self.backing
    }

    /// Makes every secret and every message that has been deleted or replaced unrecoverable.
    pub(crate) fn erase(&mut self, rng: &mut dyn CryptoRng) -> Result<(), Error> {
        if self.erasure_due {
            self.rekey(rng)
        } else {
            Ok(())
        }
    }

    /// What the store is locked with.
    pub fn protected_by(&self) -> ProtectedBy {
        self.lock.protected_by()
    }

    /// Locks the store with something else, or with nothing.
    pub fn relock(
        &mut self,
        protection: Option<&Protection>,
        rng: &mut dyn CryptoRng,
    ) -> Result<(), Error> {
        self.lock = Lock::new(protection, rng)?;
        self.rekey(rng)
    }

    /// Deletes every row beyond recovery, and drops the transaction. The account goes last, so that
    /// after a crash it still says what the other rows are.
    pub(crate) fn clear(&mut self, rng: &mut dyn CryptoRng) -> Result<(), Error> {
        self.staged.clear();
        self.segment.take();
        let account = Table::Account as u8;
        self.backing
            .delete_tables(account + 1..Table::RootKeys as u8)?;
        self.backing
            .delete_tables(Table::StaleSegments as u8..account)?;
        for (key, _) in self.secret_rows()? {
            self.delete(key);
        }
        self.delete(Table::Account.key(&[]));
        self.commit(rng)?;
        (self.data_key, self.history_key) = (Secret::random(rng), Secret::random(rng));
        self.rekey(rng)
    }

    /// Every row that the vault key seals, except that of the root keys.
    pub(crate) fn secret_rows(&self) -> Result<Vec<(Key, Record)>, Error> {
        self.rows_in(Table::RootKeys.key(&[]).end()..Key(vec![u8::MAX]))
    }

    /// Moves all that is live to new keys. After each write, the keys that the rows need are on disk.
    pub(crate) fn rekey(&mut self, rng: &mut dyn CryptoRng) -> Result<(), Error> {
        self.commit(rng)?;
        let (mut rows, mut changes) = (self.secret_rows()?, Changes::new());
        for (segment, _) in self.scan(&Table::StaleSegments.key(&[]))? {
            self.rekey_segment(split_number(&segment)?.0, rng)?;
            changes.push((Table::StaleSegments.key(&[&segment]).0, None));
        }
        if !changes.is_empty() {
            let segment_keys = Table::SegmentKeys.key(&[]);
            rows.extend(self.rows_in(segment_keys.clone()..segment_keys.end())?);
            self.history_key = Secret::random(rng);
        }
        let roots = vec![self.data_key.clone(), self.history_key.clone()];
        rows.push((Table::RootKeys.key(&[]), Record::secrets(roots)));

        (self.generation, self.vault_key) = (self.generation + 1, Secret::random(rng));
        let slot = self.lock.seal(&self.vault_key, self.generation, rng);
        self.backing.slots.write(self.generation, &slot)?;
        let nonces = &mut Nonces::new(rng);
        for (key, record) in rows {
            changes.push(self.seal(key, &record, nonces)?);
        }
        changes.push((
            Table::Generation.key(&[]).0,
            Some(self.generation.to_be_bytes().to_vec()),
        ));
        changes.push((Table::ErasureDue.key(&[]).0, None));
        self.write(changes)?;
        self.erasure_due = false;
        self.backing.slots.wipe(self.generation - 1)?;
        // No key opens the old copies, so this only frees room.
        if let Err(error) = self.backing.rows.compact() {
            tracing::debug!("the store keeps its size for now: {error}");
        }
        Ok(())
    }

    fn rekey_segment(&mut self, segment: u64, rng: &mut dyn CryptoRng) -> Result<(), Error> {
        let start = |segment: u64| Table::Messages.key(&[&number(segment.saturating_mul(SEGMENT))]);
        let messages = self.rows_in(start(segment)..start(segment + 1))?;
        self.segment.take();
        let mut changes = vec![match messages.is_empty() {
            true => (Table::SegmentKeys.key(&[&number(segment)]).0, None),
            false => self.new_segment_key(segment, rng)?,
        }];
        let nonces = &mut Nonces::new(rng);
        for (key, record) in messages {
            changes.push(self.seal(key, &record, nonces)?);
        }
        self.write(changes)
    }

    fn rows_in(&self, range: std::ops::Range<Key>) -> Result<Vec<(Key, Record)>, Error> {
        let rows = self.scan_range(0, range, Order::Ascending, usize::MAX)?;
        Ok(rows
            .into_iter()
            .map(|(key, record)| (Key(key), record))
            .collect())
    }
}
