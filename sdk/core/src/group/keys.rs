//! Other members' public keys, which a device fetches only when it is about to encrypt to them.

use std::collections::{HashMap, VecDeque};

use sheaf_crypto::suite::Key;
use sheaf_proto::{Hash, KeyKind, Position, Realm, Tree, Violation, limits, wire};

use super::path::Recipients;

/// How many keys outlast the commit that they were fetched for: those beside a few paths through
/// full trees. They are prepared, and then take about 5 kB each.
const KEPT: usize = 256;
/// How many a commit can gather while it loses races.
const GATHERED: usize = 2 * limits::GROUP_DEVICES as usize;

/// A bounded cache of checked public keys. A hash names each, so none can be stale.
#[derive(Default)]
pub struct PublicKeys {
    by_hash: HashMap<Hash, Key>,
    oldest_first: VecDeque<Hash>,
}

/// The public keys that a commit lacks.
#[derive(Clone, Debug, Default)]
pub struct NeededKeys {
    /// Those of leaves and nodes.
    pub tree: Vec<(Position, Hash)>,
    /// The current epoch's repair key.
    pub repair: Option<Hash>,
}

impl PublicKeys {
    /// Takes the answer to a fetch, if it has exactly the keys that were needed.
    pub fn supply(
        &mut self,
        realm: &Realm,
        needed: &NeededKeys,
        fetched: wire::FetchKeysResponse,
    ) -> Result<(), Violation> {
        let hashes = Vec::from_iter(needed.tree.iter().map(|(_, hash)| *hash));
        self.take(realm, KeyKind::Tree, &fetched.keys, &hashes)?;
        if let Some(hash) = needed.repair {
            self.take(realm, KeyKind::Repair, &[fetched.repair_key], &[hash])?;
        }
        self.keep_latest(GATHERED);
        Ok(())
    }

    /// Lets go of most keys, once no commit is waiting for them.
    pub fn trim(&mut self) {
        self.keep_latest(KEPT);
    }

    pub(super) fn get(&self, hash: &Hash) -> Option<&Key> {
        self.by_hash.get(hash)
    }

    /// The keys at these positions of the tree, level by level, or else those that are missing.
    pub(super) fn of_recipients(
        &self,
        tree: &Tree,
        levels: Vec<Vec<Position>>,
    ) -> Result<Recipients<'_>, NeededKeys> {
        let mut needed = NeededKeys::default();
        let mut key_at = |position: Position| {
            let hash = tree.key_hash(position)?;
            let key = self.get(hash);
            needed
                .tree
                .extend(key.is_none().then_some((position, *hash)));
            key
        };
        let found = (levels.into_iter())
            .map(|level| level.into_iter().filter_map(&mut key_at).collect())
            .collect();
        needed.tree.is_empty().then_some(found).ok_or(needed)
    }

    fn take(
        &mut self,
        realm: &Realm,
        kind: KeyKind,
        keys: &[Vec<u8>],
        hashes: &[Hash],
    ) -> Result<(), Violation> {
        let keys = Vec::from_iter(keys.iter().map(Vec::as_slice));
        if realm.key_hashes(kind, &keys) != hashes {
            return Err(Violation::KeyMismatch);
        }
        let scheme = realm.scheme(kind);
        let keys = match keys.len() {
            ..=KEPT => scheme.prepare_keys(&keys),
            _ => scheme.parse_keys(&keys),
        };
        self.by_hash.reserve(hashes.len());
        for (hash, key) in hashes.iter().zip(keys.map_err(|_| Violation::BadKey)?) {
            if self.by_hash.insert(*hash, key).is_none() {
                self.oldest_first.push_back(*hash);
            }
        }
        Ok(())
    }

    fn keep_latest(&mut self, count: usize) {
        let excess = self.oldest_first.len().saturating_sub(count);
        for hash in self.oldest_first.drain(..excess) {
            self.by_hash.remove(&hash);
        }
        self.oldest_first.shrink_to(count);
        self.by_hash.shrink_to(2 * count);
    }
}

#[cfg(test)]
mod tests {
    use sheaf_crypto::Secret;

    use super::*;

    #[test]
    fn only_the_latest_keys_outlast_a_commit() {
        let (realm, mut cache) = (Realm::new("test", "mm768").unwrap(), PublicKeys::default());
        let new_key = |_| (realm.suite().path()).public_key(&Secret::random(&mut rand::rng()));
        let keys = Vec::from_iter((0..KEPT + 2).map(new_key));
        let hashes = Vec::from_iter(keys.iter().map(|key| realm.key_hash(KeyKind::Tree, key)));
        let held =
            |cache: &PublicKeys| Vec::from_iter(hashes.iter().map(|it| cache.get(it).is_some()));

        let short = cache.take(&realm, KeyKind::Tree, &keys[1..], &hashes);
        assert_eq!(short, Err(Violation::KeyMismatch));
        cache.take(&realm, KeyKind::Tree, &keys, &hashes).unwrap();
        assert_eq!(held(&cache), [true; KEPT + 2]);
        cache.trim();
        assert_eq!(held(&cache), [&[false; 2][..], &[true; KEPT]].concat());
    }
}
