//! Path secrets, and the keys of the nodes that they belong to.

use sheaf_crypto::{
    Secret, kdf,
    rand_core::CryptoRng,
    suite::{Block, Key},
};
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

/// For each level, the public keys that get its secret.
pub(super) type Recipients<'k> = Vec<Vec<&'k Key>>;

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

    /// Opens the share that the leaf `reader` has of a path by `sender`, with one of the keys that it
    /// `holds`. It gives the nodes of that path that are still above the reader, if each key is the
    /// one in the tree.
    pub(super) fn open(
        state: &PublicState,
        (sender, reader): (u32, u32),
        holds: &[PathKey],
        share: &[u8],
        context: &[u8],
    ) -> Option<Self> {
        let (realm, tree) = (state.realm(), state.tree());
        let recipient = tree.recipient_for(sender, reader)?;
        let key = holds.iter().find(|key| key.position == recipient)?;
        let secret = realm
            .scheme(KeyKind::Tree)
            .decrypt(&key.seed, share, context)
            .ok()?;
        let nodes = (tree
            .path(reader)
            .skip(tree.common_level(sender, reader).into()))
        .take_while(|at| tree.node(*at).is_some_and(|node| node.setter() == sender));
        let path = Self::derive(realm, nodes, Secret::from_slice(secret.expose()).ok()?);
        path.keys.iter().all(|key| key.is_in(tree)).then_some(path)
    }

    /// Encrypts the secret of each level above the leaf to that level's recipients, from the bottom.
    pub(super) fn seal(
        &self,
        realm: &Realm,
        recipients: Recipients<'_>,
        context: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, sheaf_crypto::Error> {
        let secrets = self.node_secrets.iter().chain([&self.commit_secret]);
        let levels = secrets.zip(recipients).filter(|(_, keys)| !keys.is_empty());
        let blocks = Vec::from_iter(levels.map(|(secret, keys)| Block {
            message: secret.expose(),
            keys,
        }));
        match blocks[..] {
            [] => Ok(Vec::new()),
            _ => realm
                .scheme(KeyKind::Tree)
                .encrypt_to(&blocks, context, rng),
        }
    }

    pub(super) fn key_hashes(&self) -> Vec<Hash> {
        self.keys.iter().map(|key| key.hash).collect()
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
