//! Path secrets, and the keys of the nodes that they belong to.

use sheaf_crypto::{Secret, kdf, rand_core::CryptoRng};
use sheaf_proto::{Hash, KeyKind, Position, PublicState, Realm, Tree};

/// The secret key of a leaf or a node.
#[derive(Clone, PartialEq)]
pub(super) struct PathKey {
    pub(super) position: Position,
    pub(super) hash: Hash,
    pub(super) seed: Secret,
}

impl PathKey {
    /// The key, and its public half.
    fn new(realm: &Realm, position: Position, seed: Secret) -> (Self, Vec<u8>) {
        let public = realm.scheme(KeyKind::Tree).public_key(&seed);
        (
            Self {
                position,
                hash: realm.key_hash(KeyKind::Tree, &public),
                seed,
            },
            public,
        )
    }

    pub(super) fn is_in(&self, tree: &Tree) -> bool {
        tree.key_hash(self.position) == Some(&self.hash)
    }
}

/// Some of a path, up to the root.
pub(super) struct Path {
    pub(super) keys: Vec<PathKey>,
    pub(super) public_keys: Vec<Vec<u8>>,
    /// The secret of each inner node, from the bottom.
    node_secrets: Vec<Secret>,
    /// The root's secret.
    pub(super) commit_secret: Secret,
}

impl Path {
    /// A fresh leaf key, and a fresh secret for each level above it.
    pub(super) fn generate(realm: &Realm, tree: &Tree, leaf: u32, rng: &mut dyn CryptoRng) -> Self {
        let mut path = Self::derive(realm, tree.path(leaf).skip(1), Secret::random(rng));
        for position in tree.path(leaf).take(1) {
            let (key, public) = PathKey::new(realm, position, Secret::random(rng));
            path.keys.insert(0, key);
            path.public_keys.insert(0, public);
        }
        path
    }

    /// The path from `level` up, if each key that `secret` gives is the one in the tree.
    pub(super) fn recover(
        state: &PublicState,
        leaf: u32,
        level: u8,
        secret: Secret,
    ) -> Option<Self> {
        let path = Self::derive(
            state.realm(),
            state.tree().path(leaf).skip(level.into()),
            secret,
        );
        path.keys
            .iter()
            .all(|key| key.is_in(state.tree()))
            .then_some(path)
    }

    /// The secret of each level above the leaf, from the bottom.
    pub(super) fn secrets(&self) -> impl Iterator<Item = &Secret> {
        self.node_secrets.iter().chain([&self.commit_secret])
    }

    fn derive(realm: &Realm, nodes: impl Iterator<Item = Position>, mut secret: Secret) -> Self {
        let (mut keys, mut public_keys, mut node_secrets) = (Vec::new(), Vec::new(), Vec::new());
        for position in nodes {
            let (key, public) = PathKey::new(realm, position, kdf(secret.expose(), "node", &[]));
            keys.push(key);
            public_keys.push(public);
            let above = kdf(secret.expose(), "path", &[]);
            node_secrets.push(std::mem::replace(&mut secret, above));
        }
        Self {
            keys,
            public_keys,
            node_secrets,
            commit_secret: secret,
        }
    }
}
