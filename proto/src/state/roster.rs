//! The tree with the indexes that keep devices and keys unique.

use imbl::OrdSet;

use crate::{
    ids::{AccountId, DeviceId, Hash},
    tree::{Leaf, Node, Position, Tree},
    violation::{Violation, ensure},
};

/// Every change to a tree goes through here, so a commit and a joiner apply the same rules.
#[derive(Clone, Debug)]
pub(crate) struct Roster {
    tree: Tree,
    accounts: OrdSet<(AccountId, u32)>,
    keys: OrdSet<Hash>,
}

impl Roster {
    pub(crate) fn new(children: u32) -> Self {
        Self {
            tree: Tree::new(children),
            accounts: OrdSet::new(),
            keys: OrdSet::new(),
        }
    }

    pub(crate) fn tree(&self) -> &Tree {
        &self.tree
    }

    pub(crate) fn leaves_of(&self, account: AccountId) -> impl Iterator<Item = &Leaf> {
        let indexes = self.accounts.range((account, 0)..=(account, u32::MAX));
        indexes.filter_map(|(_, index)| self.tree.leaf(*index))
    }

    pub(crate) fn find_device(&self, account: AccountId, device: DeviceId) -> Option<&Leaf> {
        self.leaves_of(account)
            .find(|leaf| leaf.certificate.device() == device)
    }

    pub(crate) fn has_key(&self, key_hash: &Hash) -> bool {
        self.keys.contains(key_hash)
    }

    pub(crate) fn add_leaf(&mut self, leaf: Leaf) -> Result<(), Violation> {
        let (account, device) = (leaf.certificate.account(), leaf.certificate.device());
        ensure(self.tree.leaf(leaf.index).is_none(), Violation::TreeShape)?;
        ensure(
            self.find_device(account, device).is_none(),
            Violation::DuplicateDevice,
        )?;
        self.claim_key(leaf.key_hash)?;
        self.accounts.insert((account, leaf.index));
        self.tree.set_leaf(leaf);
        Ok(())
    }

    /// Replaces a leaf by a newer one of the same device.
    pub(crate) fn renew_leaf(&mut self, leaf: Leaf) -> Result<(), Violation> {
        if let Some(old) = self.tree.leaf(leaf.index) {
            self.keys.remove(&old.key_hash);
        }
        self.claim_key(leaf.key_hash)?;
        self.tree.set_leaf(leaf);
        Ok(())
    }

    /// Blanks a leaf and every node whose secret its device may know.
    pub(crate) fn remove_leaf(&mut self, leaf: &Leaf) {
        self.blank_above(leaf.index);
        self.keys.remove(&leaf.key_hash);
        self.accounts
            .remove(&(leaf.certificate.account(), leaf.index));
        self.tree.blank_leaf(leaf.index);
    }

    pub(crate) fn add_node(&mut self, position: Position, node: Node) -> Result<(), Violation> {
        ensure(self.tree.node(position).is_none(), Violation::TreeShape)?;
        self.claim_key(node.key_hash)?;
        ensure(
            self.tree.set_node(position, Some(node)),
            Violation::TreeShape,
        )
    }

    pub(crate) fn blank_above(&mut self, index: u32) {
        for position in self.tree.path(index) {
            if let Some(key_hash) = self.tree.node(position).map(|node| node.key_hash)
                && self.tree.set_node(position, None)
            {
                self.keys.remove(&key_hash);
            }
        }
    }

    pub(crate) fn shed(&mut self) {
        for node in self.tree.shed() {
            self.keys.remove(&node.key_hash);
        }
    }

    fn claim_key(&mut self, key_hash: Hash) -> Result<(), Violation> {
        ensure(
            self.keys.insert(key_hash).is_none(),
            Violation::DuplicateKey,
        )
    }
}
