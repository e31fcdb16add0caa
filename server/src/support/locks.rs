//! Locks by id, in constant memory.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use tokio::sync::{Mutex, MutexGuard};

/// Keeps calls in this process from racing for the same ids. Only the files of blobs rely on it
/// for correctness: elsewhere it saves the work that the loser of a race would repeat.
pub(crate) struct Locks(Box<[Mutex<()>]>);

const STRIPES: usize = 4_096;

impl Default for Locks {
    fn default() -> Self {
        Self((0..STRIPES).map(|_| Mutex::new(())).collect())
    }
}

impl Locks {
    /// Takes the locks of all `ids`, in a fixed order. Calling it while holding its result can
    /// deadlock.
    pub(crate) fn lock<K: Hash, I: IntoIterator<Item = K>>(
        &self,
        ids: I,
    ) -> impl Future<Output = Vec<MutexGuard<'_, ()>>> + use<'_, K, I> {
        let stripes: BTreeSet<usize> = ids.into_iter().map(stripe).collect();
        async move {
            let mut guards = Vec::with_capacity(stripes.len());
            for stripe in stripes {
                guards.push(self.0[stripe].lock().await);
            }
            guards
        }
    }
}

/// `DefaultHasher::new` has fixed keys, so a simulation repeats.
fn stripe(id: impl Hash) -> usize {
    let mut hasher = DefaultHasher::new();
    id.hash(&mut hasher);
    hasher.finish() as usize % STRIPES
}
