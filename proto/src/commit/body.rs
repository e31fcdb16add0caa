//! What the relay checks of a commit's body.

use super::verified::Verified;
use crate::{
    realm::KeyKind,
    routing::Routing,
    tree::Position,
    violation::{Violation, ensure},
    wire,
};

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

        let levels = match self.core.path {
            Some(_) => self
                .state
                .tree()
                .recipients(self.core.sender, self.core.epoch),
            None => Vec::new(),
        };
        let joiners = added.iter().map(|leaf| leaf.index).collect();
        Routing::for_path(realm, levels, &body.ciphertext)?.with_welcome(realm, joiners, body)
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
