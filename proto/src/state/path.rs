//! Putting a new path into the tree, as commits and renewals do.

use super::public::PublicState;
use crate::{
    identity::Certificate,
    ids::Hash,
    tree::{Leaf, Node, PathTerms, Terms},
    violation::{Violation, ensure},
};

/// What stays the same of a leaf when it gets a new path.
#[derive(Clone, Debug)]
pub(crate) struct Sender {
    pub(crate) index: u32,
    pub(crate) certificate: Certificate,
    pub(crate) joined: u64,
}

impl From<&Leaf> for Sender {
    fn from(leaf: &Leaf) -> Self {
        Self {
            index: leaf.index,
            certificate: leaf.certificate.clone(),
            joined: leaf.joined,
        }
    }
}

impl PublicState {
    /// Sets the sender's leaf and the nodes above it, and returns the leaf. This fills in the
    /// attestations of `terms`, and `sign` then gives the leaf's signature on the bytes that it gets.
    pub(crate) fn set_path(
        &mut self,
        sender: Sender,
        key_hashes: &[Hash],
        mut terms: PathTerms,
        sign: impl FnOnce(&[u8]) -> Vec<u8>,
    ) -> Result<Leaf, Violation> {
        let levels = usize::from(self.tree().depth());
        ensure(key_hashes.len() == levels, Violation::PathLength)?;
        let lacking = self.features() & !terms.features;
        ensure(lacking == 0, Violation::UpgradeNeeded)?;

        let (realm, roster) = (&self.realm, &mut self.roster);
        roster.blank_above(sender.index);
        let node = |&key_hash| Node {
            key_hash,
            epoch: terms.epoch,
            setter: sender.index,
        };
        let path = roster.tree().path(sender.index);
        let nodes = Vec::from_iter(path.zip(key_hashes.iter().map(node)).skip(1));
        terms.attestations = nodes
            .iter()
            .map(|(at, node)| roster.tree().attestation(realm, *at, node))
            .collect();
        let mut leaf = Leaf {
            index: sender.index,
            certificate: sender.certificate,
            key_hash: key_hashes[0],
            joined: sender.joined,
            terms: Terms::Path(terms),
            signature: Vec::new(),
        };
        leaf.signature = sign(&leaf.signed_message(realm, self.group));
        match roster.tree().leaf(leaf.index) {
            Some(_) => roster.renew_leaf(leaf.clone())?,
            None => roster.add_leaf(leaf.clone())?,
        }
        for (at, node) in nodes {
            roster.add_node(at, node)?;
        }
        Ok(leaf)
    }
}
