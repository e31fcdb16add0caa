//! The old values that a snapshot needs, which each commit saves before it replaces them.

use parking_lot::Mutex;

use crate::Error;
use crate::batch::Writes;
use crate::view::View;

/// The values that keys had when a snapshot was taken, for the keys that have changed since.
pub(crate) struct Past(Mutex<Option<Saved>>);

#[derive(Default)]
struct Saved {
    values: Writes,
    bytes: usize,
}

const MAX_SAVED_BYTES: usize = 512 << 20;

/// What a saved value costs beyond its contents.
const SAVED_OVERHEAD_BYTES: usize = 128;

impl Past {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(Some(Saved::default())))
    }

    /// Saves the values that `writes` replace. It is called before they can be read.
    pub(crate) fn save(&self, writes: &Writes, durable: &View) -> Result<(), Error> {
        let mut slot = self.0.lock();
        for key in writes.keys() {
            let Some(saved) = &mut *slot else { break };
            if !saved.values.contains_key(key) {
                let old = durable.get(key)?;
                saved.bytes += key.len() + old.as_ref().map_or(0, Vec::len) + SAVED_OVERHEAD_BYTES;
                saved.values.insert(key.clone(), old);
                slot.take_if(|saved| saved.bytes > MAX_SAVED_BYTES);
            }
        }
        Ok(())
    }

    /// Reads the old values. It is called after the live read that it corrects, so that it covers
    /// every write which that saw.
    pub(crate) fn read<T>(&self, read: impl FnOnce(&Writes) -> T) -> Result<T, Error> {
        let slot = self.0.lock();
        Ok(read(&slot.as_ref().ok_or(Error::Outrun)?.values))
    }
}
