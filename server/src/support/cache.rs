//! A bounded cache of values that are expensive to load.

use std::hash::Hash;

use lru::LruCache;
use parking_lot::Mutex;

use super::locks::Locks;

/// Drops the least recently used values once their weights pass its capacity. It always keeps the
/// newest, however heavy, since that is the one that everybody is about to ask for.
pub(crate) struct Cache<K, V> {
    capacity: usize,
    weigh: fn(&V) -> usize,
    contents: Mutex<Contents<K, V>>,
    loading: Locks,
}

struct Contents<K, V> {
    values: LruCache<K, V>,
    weight: usize,
}

impl<K: Copy + Eq + Hash, V: Clone> Cache<K, V> {
    pub(crate) fn new(capacity: usize, weigh: fn(&V) -> usize) -> Self {
        let contents = Contents {
            values: LruCache::unbounded(),
            weight: 0,
        };
        Self {
            capacity,
            weigh,
            contents: Mutex::new(contents),
            loading: Locks::default(),
        }
    }

    /// Of many callers that miss at once, only one runs `load`.
    pub(crate) async fn get_or_load<E>(
        &self,
        key: K,
        load: impl Future<Output = Result<V, E>>,
    ) -> Result<V, E> {
        self.get_or_replace(key, |_| true, load).await
    }

    /// As [`Cache::get_or_load`], where a value that does not `serve` counts as a miss.
    pub(crate) async fn get_or_replace<E>(
        &self,
        key: K,
        serves: impl Fn(&V) -> bool,
        load: impl Future<Output = Result<V, E>>,
    ) -> Result<V, E> {
        if let Some(value) = self.get(key).filter(&serves) {
            return Ok(value);
        }
        let _loading = self.loading.lock([key]).await;
        if let Some(value) = self.get(key).filter(&serves) {
            return Ok(value);
        }
        let value = load.await?;
        self.insert(key, value.clone());
        Ok(value)
    }

    pub(crate) fn insert(&self, key: K, value: V) {
        let contents = &mut *self.contents.lock();
        contents.weight += (self.weigh)(&value);
        let replaced = contents.values.put(key, value);
        contents.weight -= replaced.as_ref().map_or(0, self.weigh);
        while contents.weight > self.capacity
            && contents.values.len() > 1
            && let Some((_, oldest)) = contents.values.pop_lru()
        {
            contents.weight -= (self.weigh)(&oldest);
        }
    }

    pub(crate) fn remove(&self, key: K) {
        let contents = &mut *self.contents.lock();
        contents.weight -= contents.values.pop(&key).as_ref().map_or(0, self.weigh);
    }

    pub(crate) fn clear(&self) {
        let mut contents = self.contents.lock();
        contents.values.clear();
        contents.weight = 0;
    }

    pub(crate) fn get(&self, key: K) -> Option<V> {
        self.contents.lock().values.get(&key).cloned()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn drops_the_least_recently_used_and_keeps_the_newest() {
        let cache = Cache::new(10, |weight: &usize| *weight);
        cache.insert('a', 4);
        cache.insert('b', 4);
        cache.get('a');
        cache.insert('c', 4);
        assert_eq!(
            ['a', 'b', 'c'].map(|key| cache.get(key)),
            [Some(4), None, Some(4)]
        );
        cache.insert('d', 99);
        assert_eq!(
            ['a', 'c', 'd'].map(|key| cache.get(key)),
            [None, None, Some(99)]
        );
    }

    #[tokio::test]
    async fn a_crowd_loads_once() {
        let (cache, loads) = (Cache::new(10, |_| 1), AtomicUsize::new(0));
        let load = || async {
            tokio::task::yield_now().await;
            Ok::<_, ()>(loads.fetch_add(1, Ordering::Relaxed))
        };
        let crowd = (0..20).map(|_| cache.get_or_load(1, load()));
        assert_eq!(futures_util::future::join_all(crowd).await, [Ok(0); 20]);
    }
}
