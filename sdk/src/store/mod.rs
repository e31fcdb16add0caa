//! A device's encrypted store.
//!
//! sled keeps overwritten values in its files, so deleting a row erases nothing. Rows that hold
//! secrets are therefore sealed under a *vault key* that lives outside the database. To erase, the
//! live ones move to a new vault key and the old one is overwritten. All other rows are sealed
//! under a lasting *data key*, which is itself such a secret.

mod clearing;
mod keyfile;
mod record;
mod scan;

use std::{collections::BTreeMap, sync::Arc};

use serde::de::DeserializeOwned;
use sheaf_crypto::{Secret, aead, kdf, rand_core::CryptoRng};
use sheaf_disk::{Batch, Store};

pub(crate) use keyfile::{KeyFile, Lock, Slots, StoredSlots};
pub use record::Record;
pub(crate) use record::{Key, Table, json};

use crate::{Error, Passphrase};

/// In the clear: the number of the vault key in use.
const GENERATION: &[u8] = b"generation";
/// In the clear, and present while an erased secret can still be opened with that key.
const ERASURE_DUE: &[u8] = b"erasure-due";

/// Where a device keeps its state. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Backing {
    pub(crate) rows: Arc<dyn Store>,
    pub(crate) slots: Arc<dyn Slots>,
}

/// An open store with one transaction. After an error, drop it and open the store again.
pub(crate) struct Vault {
    backing: Backing,
    lock: Lock,
    generation: u64,
    vault_key: Secret,
    data_key: Secret,
    erasure_due: bool,
    staged: BTreeMap<Key, Option<Record>>,
}

impl Vault {
    /// Opens the store, or sets it up if it is empty.
    pub(crate) fn open(
        backing: Backing,
        passphrase: Option<&Passphrase>,
        rng: &mut dyn CryptoRng,
    ) -> Result<Self, Error> {
        let Some(stored) = backing.rows.get(GENERATION)? else {
            let mut vault = Self::new(backing, Lock::new(passphrase, rng)?, 0, Secret::zero());
            vault.data_key = Secret::random(rng);
            vault.rekey(rng)?;
            return Ok(vault);
        };
        let generation = stored
            .try_into()
            .map_err(|_| Error::damaged("its key number"))?;
        let generation = u64::from_be_bytes(generation);
        let slot = backing.slots.read(generation)?;
        let (lock, vault_key) = Lock::unseal(&slot, generation, passphrase)?;
        // A crash may have left the key before this one, or the one after it.
        backing.slots.wipe(generation + 1)?;
        let mut vault = Self::new(backing, lock, generation, vault_key);
        let record = vault.get(&Table::DataKey.key(&[]))?;
        let data_key = record.and_then(|mut record| record.secrets.pop());
        vault.data_key = data_key.ok_or(Error::damaged("its data key"))?;
        vault.erasure_due = vault.backing.rows.get(ERASURE_DUE)?.is_some();
        if Lock::is_older(&slot) {
            // The new slot keeps older releases out, before any row is written that they would misread.
            vault.rekey(rng)?;
        }
        Ok(vault)
    }

    pub(crate) fn backing(&self) -> &Backing {
        &self.backing
    }

    /// Reads a row as this transaction sees it.
    pub(crate) fn get(&self, key: &Key) -> Result<Option<Record>, Error> {
        if let Some(staged) = self.staged.get(key) {
            return Ok(staged.clone());
        }
        self.backing
            .rows
            .get(key.as_bytes())?
            .map(|sealed| self.unseal(key, &sealed))
            .transpose()
    }

    pub(crate) fn get_or_default<T: DeserializeOwned + Default>(
        &self,
        key: &Key,
    ) -> Result<T, Error> {
        self.get(key)?.map_or(Ok(T::default()), |it| it.parse())
    }

    pub(crate) fn put(&mut self, key: Key, record: Record) {
        debug_assert!(
            key.is_secret() || record.secrets.is_empty(),
            "a secret in a lasting row"
        );
        self.staged.insert(key, Some(record));
    }

    pub(crate) fn delete(&mut self, key: Key) {
        self.staged.insert(key, None);
    }

    /// Turns text into part of a key that tells nothing without the data key.
    pub(crate) fn blind(&self, text: &[u8]) -> [u8; 32] {
        *kdf(self.data_key.expose(), "row-key", text).expose()
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.staged.is_empty()
    }

    /// Makes the transaction durable, whole or not at all.
    pub(crate) fn commit(&mut self, rng: &mut dyn CryptoRng) -> Result<(), Error> {
        let mut batch = Batch::new();
        for (key, record) in std::mem::take(&mut self.staged) {
            if key.is_secret() && !self.erasure_due {
                self.erasure_due = true;
                batch.put(ERASURE_DUE, []);
            }
            match record {
                Some(record) => batch.put(key.as_bytes(), self.seal(&key, &record, rng)),
                None => batch.delete(key.as_bytes()),
            }
        }
        if !batch.is_empty() {
            self.backing.rows.write(batch)?;
        }
        Ok(())
    }

    /// Makes every secret that has been deleted or replaced unrecoverable.
    pub(crate) fn erase(&mut self, rng: &mut dyn CryptoRng) -> Result<(), Error> {
        if self.erasure_due {
            self.rekey(rng)
        } else {
            Ok(())
        }
    }

    /// Locks the store with another passphrase, or with none.
    pub(crate) fn relock(
        &mut self,
        passphrase: Option<&Passphrase>,
        rng: &mut dyn CryptoRng,
    ) -> Result<(), Error> {
        self.lock = Lock::new(passphrase, rng)?;
        self.rekey(rng)
    }

    /// Every row that holds secrets.
    pub(crate) fn secret_rows(&self) -> Result<Vec<(Key, Record)>, Error> {
        let rows = self.scan(&Key::secrets())?.into_iter();
        Ok(rows
            .map(|(rest, record)| (Key::secrets().join(&rest), record))
            .collect())
    }

    fn new(backing: Backing, lock: Lock, generation: u64, vault_key: Secret) -> Self {
        let (data_key, staged) = (Secret::zero(), BTreeMap::new());
        Self {
            backing,
            lock,
            generation,
            vault_key,
            data_key,
            erasure_due: false,
            staged,
        }
    }

    /// At each of its three writes, the key that the database names is on disk.
    fn rekey(&mut self, rng: &mut dyn CryptoRng) -> Result<(), Error> {
        let mut rows = self.secret_rows()?;
        let data_key = Record {
            secrets: vec![self.data_key.clone()],
            data: Vec::new(),
        };
        rows.push((Table::DataKey.key(&[]), data_key));
        (self.generation, self.vault_key) = (self.generation + 1, Secret::random(rng));
        let slot = self.lock.seal(&self.vault_key, self.generation, rng);
        self.backing.slots.write(self.generation, &slot)?;

        let mut batch = Batch::new();
        for (key, record) in rows {
            batch.put(key.as_bytes(), self.seal(&key, &record, rng));
        }
        batch.put(GENERATION, self.generation.to_be_bytes());
        batch.delete(ERASURE_DUE);
        self.backing.rows.write(batch)?;
        self.erasure_due = false;
        self.backing.slots.wipe(self.generation - 1)
    }

    fn key_for(&self, key: &Key) -> &Secret {
        if key.is_secret() {
            &self.vault_key
        } else {
            &self.data_key
        }
    }

    fn seal(&self, key: &Key, record: &Record, rng: &mut dyn CryptoRng) -> Vec<u8> {
        aead::seal(
            self.key_for(key),
            key.as_bytes(),
            record.encode().expose(),
            rng,
        )
    }

    fn unseal(&self, key: &Key, sealed: &[u8]) -> Result<Record, Error> {
        let bytes = aead::open(self.key_for(key), key.as_bytes(), sealed).ok();
        bytes
            .and_then(|bytes| Record::decode(bytes.expose()))
            .ok_or(Error::damaged("a row"))
    }
}
