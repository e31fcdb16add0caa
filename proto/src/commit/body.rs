//! What the relay checks of a commit's body, and how it cuts out each member's share.

use sheaf_crypto::suite::{BlockShape, MultiPke};

use super::verified::Verified;
use crate::{
    limits,
    realm::{KeyKind, Realm},
    tree::Position,
    violation::{Violation, ensure},
    wire,
};

/// Lists the recipients of a commit's two ciphertexts: the path secrets and the welcome. The relay
/// stores it with the commit, so it can cut out shares later without the tree.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Routing {
    /// The recipients' positions, block after block.
    #[prost(uint32, repeated, tag = "1")]
    recipients: Vec<u32>,
    /// The number of recipients of each block.
    #[prost(uint32, repeated, tag = "2")]
    blocks: Vec<u32>,
    /// The added leaves, in the order of their shares of the welcome.
    #[prost(uint32, repeated, tag = "3")]
    joiners: Vec<u32>,
    #[prost(uint32, tag = "4")]
    welcome_length: u32,
}

impl Verified {
    /// Checks that every new key parses and matches its hash, and that both ciphertexts have the
    /// shape that the tree demands.
    pub fn check_body(&self, body: &wire::Body) -> Result<Routing, Violation> {
        let (realm, added) = (self.state.realm(), &self.changes.added);
        let complete =
            body.path_keys.len() == self.path.len() && body.added_keys.len() == added.len();
        ensure(complete, Violation::KeyMismatch)?;
        let hashes = self
            .path
            .iter()
            .chain(added.iter().map(|leaf| &leaf.key_hash));
        for ((_, key), hash) in self.new_keys(body).zip(hashes) {
            realm.check_key(KeyKind::Tree, key, hash)?;
        }
        realm.check_key(KeyKind::Repair, &body.repair_key, &self.state.tag)?;

        let mut levels = match self.core.path {
            Some(_) => self
                .state
                .tree()
                .recipients(self.core.sender, self.core.epoch),
            None => Vec::new(),
        };
        levels.retain(|level| !level.is_empty());
        let routing = Routing {
            recipients: levels
                .iter()
                .flatten()
                .map(|&position| position.into())
                .collect(),
            blocks: levels.iter().map(|level| level.len() as u32).collect(),
            joiners: added.iter().map(|leaf| leaf.index).collect(),
            welcome_length: body.welcome_length,
        };
        let (path, welcome) = (realm.suite().path(), realm.suite().welcome());
        ensure(
            fits(path, &routing.path_shape(), &body.ciphertext),
            Violation::CiphertextShape,
        )?;
        let length = body.welcome_length as usize;
        Violation::check_limit(length, limits::WELCOME_BYTES, "bytes in a welcome")?;
        ensure(
            fits(welcome, &routing.welcome_shape(), &body.welcome),
            Violation::WelcomeShape,
        )?;
        Ok(routing)
    }

    /// The public keys that a checked body brings into the tree, with their positions.
    pub fn new_keys<'a>(&self, body: &'a wire::Body) -> impl Iterator<Item = (Position, &'a [u8])> {
        let path = self
            .state
            .tree()
            .path(self.core.sender)
            .zip(&body.path_keys);
        let added = self
            .changes
            .added
            .iter()
            .map(|leaf| leaf.position())
            .zip(&body.added_keys);
        path.chain(added)
            .map(|(position, key)| (position, key.as_slice()))
    }
}

impl Routing {
    /// Cuts the share of an existing member out of the path's ciphertext. Returns `None` if that
    /// leaf is not a recipient, because it sent the commit, the commit removes it, or there is no
    /// path.
    pub fn share(&self, realm: &Realm, ciphertext: &[u8], leaf: u32) -> Option<Vec<u8>> {
        let (own, children) = (Position::leaf(leaf), realm.children());
        // Take the lowest matching position. An unmerged leaf matches both itself and the node
        // above it, and does not have that node's secret.
        let (_, index) = (self
            .recipients
            .iter()
            .map(|&packed| Position::from(packed))
            .zip(0..))
        .filter(|(position, _)| own.ancestor(position.level, children) == *position)
        .min()?;
        realm
            .suite()
            .path()
            .extract(ciphertext, &self.path_shape(), index)
            .ok()
    }

    /// Cuts out of the welcome the share of a leaf that the commit adds.
    pub fn welcome_share(&self, realm: &Realm, welcome: &[u8], leaf: u32) -> Option<Vec<u8>> {
        let index = self.joiners.iter().position(|&joiner| joiner == leaf)?;
        realm
            .suite()
            .welcome()
            .extract(welcome, &self.welcome_shape(), index)
            .ok()
    }

    fn path_shape(&self) -> Vec<BlockShape> {
        let block = |&count: &u32| BlockShape {
            recipients: count as usize,
            message_len: 32,
        };
        self.blocks.iter().map(block).collect()
    }

    fn welcome_shape(&self) -> Vec<BlockShape> {
        let (recipients, message_len) = (self.joiners.len(), self.welcome_length as usize);
        Vec::from_iter((recipients > 0).then_some(BlockShape {
            recipients,
            message_len,
        }))
    }
}

fn fits(scheme: &dyn MultiPke, shape: &[BlockShape], batch: &[u8]) -> bool {
    match shape {
        [] => batch.is_empty(),
        _ => scheme.batch_len(shape) == Ok(batch.len()),
    }
}
