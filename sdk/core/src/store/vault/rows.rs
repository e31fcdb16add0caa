//! Reading rows, and changing them in one transaction at a time.

use std::{cell::RefCell, collections::BTreeMap, sync::Arc};

use minicbor::{Decode, Encode};
use sheaf_crypto::{
    Secret,
    aead::{self, Nonces},
    kdf,
    rand_core::CryptoRng,
};

use crate::{
    Error,
    store::{
        backend::{Changes, Order, Store},
        key::{Key, Table, number, split_number},
        record::Record,
        slots::{Lock, Slots},
    },
};

/// Positions whose messages share a key. Erasing one message writes its whole segment again, and
/// then all the segments' keys.
pub(crate) const SEGMENT: u64 = 128;

/// Where a device keeps its state. Cheap to clone.
#[derive(Clone)]
pub struct Backing {
    /// The database.
    pub rows: Arc<dyn Store>,
    /// Where the vault key is.
    pub slots: Arc<dyn Slots>,
}

/// An open store with one transaction. After an error, drop it and open the store again.
pub struct Vault {
    pub(super) backing: Backing,
    pub(super) lock: Lock,
    pub(super) generation: u64,
    pub(super) vault_key: Secret,
    pub(super) data_key: Secret,
    pub(super) history_key: Secret,
    pub(super) erasure_due: bool,
    /// The segment that was used last, and its key.
    pub(super) segment: RefCell<Option<(u64, Secret)>>,
    /// The last message that the store turned out not to have. Each new one is looked for several times.
    pub(super) absent: RefCell<Option<Key>>,
    pub(super) staged: BTreeMap<Key, Option<Record>>,
    /// How many changes have ever been staged.
    pub(super) revision: u64,
}

/// Rows, each with the part of its key that follows the prefix.
type Rows = Result<Vec<(Vec<u8>, Record)>, Error>;

/// All reads see the changes of the open transaction.
impl Vault {
    pub(crate) fn get(&self, key: &Key) -> Result<Option<Record>, Error> {
        if let Some(staged) = self.staged.get(key) {
            return Ok(staged.clone());
        }
        if self.absent.borrow().as_ref() == Some(key) {
            return Ok(None);
        }
        let sealed = self.backing.rows.get(&key.0)?;
        if sealed.is_none() && key.is_in(Table::MessageIndex) {
            self.absent.replace(Some(key.clone()));
        }
        sealed.map(|sealed| self.unseal(key, &sealed)).transpose()
    }

    pub(crate) fn contains(&self, key: &Key) -> Result<bool, Error> {
        Ok(self.get(key)?.is_some())
    }

    pub(crate) fn load<T: for<'a> Decode<'a, ()>>(&self, key: &Key) -> Result<Option<T>, Error> {
        self.get(key)?.map(|it| it.parse()).transpose()
    }

    pub(crate) fn load_or_default<T: for<'a> Decode<'a, ()> + Default>(
        &self,
        key: &Key,
    ) -> Result<T, Error> {
        self.load(key).map(Option::unwrap_or_default)
    }

    pub(crate) fn scan(&self, prefix: &Key) -> Rows {
        self.scan_from(prefix, &[], usize::MAX)
    }

    pub(crate) fn scan_from(&self, prefix: &Key, start: &[u8], limit: usize) -> Rows {
        let range = prefix.clone().join(start)..prefix.end();
        self.scan_range(prefix.0.len(), range, Order::Ascending, limit)
    }

    /// Goes backwards from `end`, which is left out.
    pub(crate) fn scan_before(&self, prefix: &Key, end: &[u8], limit: usize) -> Rows {
        let range = prefix.clone()..prefix.clone().join(end);
        self.scan_range(prefix.0.len(), range, Order::Descending, limit)
    }

    pub(super) fn scan_range(
        &self,
        prefix: usize,
        range: std::ops::Range<Key>,
        order: Order,
        limit: usize,
    ) -> Rows {
        let staged = || self.staged.range(range.clone());
        let scan = |count| {
            let rows = self
                .backing
                .rows
                .scan(&range.start.0, &range.end.0, order, count)?;
            Ok::<_, Error>(Vec::from_iter(
                rows.into_iter().map(|(key, it)| (Key(key), it)),
            ))
        };
        let mut stored = scan(limit)?;
        let is_deleted = |key| matches!(self.staged.get(key), Some(None));
        if stored.len() == limit && stored.iter().any(|(key, _)| is_deleted(key)) {
            // Each staged deletion can hide one row that is stored.
            stored = scan(limit.saturating_add(staged().filter(|(_, it)| it.is_none()).count()))?;
        }
        let added = staged().filter_map(|(key, record)| Some((key, record.as_ref()?)));
        let added = order.take(added, limit).into_iter();
        let mut rows = BTreeMap::from_iter(added.map(|(key, it)| (key.clone(), it.clone())));
        for (key, sealed) in stored {
            if !self.staged.contains_key(&key) {
                let record = self.unseal(&key, &sealed)?;
                rows.insert(key, record);
            }
        }
        Ok(order.take(
            rows.into_iter()
                .map(|(key, it)| (key.0[prefix..].to_vec(), it)),
            limit,
        ))
    }

    pub(crate) fn put(&mut self, key: Key, record: Record) {
        debug_assert!(
            key.is_secret() || record.secrets.is_empty(),
            "a secret in a lasting row"
        );
        self.stage(key, Some(record));
    }

    pub(crate) fn save(&mut self, key: Key, value: &impl Encode<()>) {
        self.put(key, Record::of(value));
    }

    pub(crate) fn delete(&mut self, key: Key) {
        self.stage(key, None);
    }

    /// Deletes every row whose key begins with `prefix`.
    pub(crate) fn delete_all(&mut self, prefix: &Key) -> Result<(), Error> {
        for (rest, _) in self.scan(prefix)? {
            self.delete(prefix.clone().join(&rest));
        }
        Ok(())
    }

    /// Puts an empty row, or deletes it.
    pub(crate) fn set(&mut self, key: Key, present: bool) {
        self.stage(key, present.then(Record::default));
    }

    /// Has the next erasure make whatever was stored of this message before unrecoverable.
    pub(crate) fn erase_message(&mut self, position: u64) {
        self.set(
            Table::StaleSegments.key(&[&number(position / SEGMENT)]),
            true,
        );
    }

    /// Turns text into part of a key that tells nothing without the data key.
    pub(crate) fn blind(&self, text: &[u8]) -> [u8; 32] {
        *kdf(self.data_key.expose(), "row-key", text).expose()
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.staged.is_empty()
    }

    pub(crate) fn revision(&self) -> u64 {
        self.revision
    }

    /// Makes the transaction durable, whole or not at all.
    pub(crate) fn commit(&mut self, rng: &mut dyn CryptoRng) -> Result<(), Error> {
        if self.staged.is_empty() {
            return Ok(());
        }
        let (mut changes, nonces) = (Changes::new(), &mut Nonces::new(rng));
        for (key, record) in std::mem::take(&mut self.staged) {
            if !self.erasure_due && (key.is_secret() || key.is_in(Table::StaleSegments)) {
                self.erasure_due = true;
                changes.push((Table::ErasureDue.key(&[]).0, Some(Vec::new())));
            }
            if let Some(segment) = segment_of(&key)?.filter(|_| record.is_some())
                && self.segment_key(segment)?.is_none()
            {
                // Keys come in order, so this one stays in the cache while its messages are sealed.
                changes.push(self.new_segment_key(segment, rng)?);
            }
            changes.push(match record {
                Some(record) => self.seal(key, &record, nonces)?,
                None => (key.0, None),
            });
        }
        self.write(changes)
    }

    pub(super) fn write(&self, changes: Changes) -> Result<(), Error> {
        self.absent.take();
        self.backing.rows.write(changes)
    }

    pub(super) fn new_segment_key(
        &self,
        segment: u64,
        rng: &mut dyn CryptoRng,
    ) -> Result<(Vec<u8>, Option<Vec<u8>>), Error> {
        let key = Secret::random(rng);
        self.segment.replace(Some((segment, key.clone())));
        self.seal(
            Table::SegmentKeys.key(&[&number(segment)]),
            &Record::secrets(vec![key]),
            &mut Nonces::new(rng),
        )
    }

    /// An empty record has nothing to hide, and is stored as no bytes.
    pub(super) fn seal(
        &self,
        key: Key,
        record: &Record,
        nonces: &mut Nonces,
    ) -> Result<(Vec<u8>, Option<Vec<u8>>), Error> {
        let sealed = match record.is_empty() {
            true => Vec::new(),
            false => nonces.seal(&self.key_for(&key)?, &key.0, record.encode().expose()),
        };
        Ok((key.0, Some(sealed)))
    }

    fn unseal(&self, key: &Key, sealed: &[u8]) -> Result<Record, Error> {
        if sealed.is_empty() {
            return Ok(Record::default());
        }
        let bytes = aead::open_vartime(&self.key_for(key)?, &key.0, sealed);
        Record::decode(bytes.map_err(|_| Error::damaged("a row"))?.expose())
    }

    fn stage(&mut self, key: Key, record: Option<Record>) {
        self.revision += 1;
        self.staged.insert(key, record);
    }

    fn key_for(&self, key: &Key) -> Result<Secret, Error> {
        Ok(match segment_of(key)? {
            Some(segment) => self
                .segment_key(segment)?
                .ok_or_else(|| Error::damaged("a message's key"))?,
            None if key.is_secret() => self.vault_key.clone(),
            None if key.is_in(Table::SegmentKeys) => self.history_key.clone(),
            None => self.data_key.clone(),
        })
    }

    fn segment_key(&self, segment: u64) -> Result<Option<Secret>, Error> {
        if let Some((_, key)) = self.segment.borrow().as_ref().filter(|it| it.0 == segment) {
            return Ok(Some(key.clone()));
        }
        let record = self.get(&Table::SegmentKeys.key(&[&number(segment)]))?;
        let key = record.and_then(|mut it| it.secrets.pop());
        self.segment.replace(key.clone().map(|key| (segment, key)));
        Ok(key)
    }
}

/// The segment of a message's row. Other rows have none.
fn segment_of(key: &Key) -> Result<Option<u64>, Error> {
    let position = key
        .is_in(Table::Messages)
        .then(|| split_number(&key.0[1..]));
    Ok(position
        .transpose()?
        .map(|(position, _)| position / SEGMENT))
}
