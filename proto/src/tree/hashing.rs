//! The tree's two Merkle hashes. One covers everything in the tree. The other covers the leaves
//! that know a given node's secret.

use super::{Content, Node, Position, Subtree, Tree};
use crate::{
    ids::{GroupId, Hash},
    realm::Realm,
};

impl Tree {
    pub(crate) fn hash(&self, realm: &Realm, group: GroupId) -> Hash {
        let root = self.root.as_deref();
        root.map_or([0; 32], |root| {
            self.subtree_hash(realm, group, self.root_position(), root)
        })
    }

    /// What the setter of `node` signs about it: its key, and exactly who was sent its secret.
    pub(crate) fn attestation(&self, realm: &Realm, position: Position, node: &Node) -> Hash {
        let subtree = self.subtree(position);
        let merged = subtree.and_then(|it| self.membership(realm, position, it, node.epoch));
        realm
            .encode("attestation")
            .number(u32::from(position))
            .number(node.epoch)
            .array(&node.key_hash)
            .array(&merged.unwrap_or_default())
            .hash()
    }

    fn subtree_hash(&self, realm: &Realm, group: GroupId, at: Position, subtree: &Subtree) -> Hash {
        *subtree.hash.get_or_init(|| match &subtree.content {
            Content::Leaf(leaf) => realm
                .encode("tree-leaf")
                .number(leaf.index)
                .number(leaf.joined)
                .bytes(&leaf.signed_message(realm, group))
                .bytes(&leaf.signature)
                .hash(),
            Content::Branch(node, _) => {
                let mut encoder = realm.encode("tree-node").number(u32::from(at));
                encoder = match node {
                    Some(node) => encoder
                        .number(true)
                        .array(&node.key_hash)
                        .number(node.epoch)
                        .number(node.setter),
                    None => encoder.number(false),
                };
                // Each child's hash covers its position, so blank children need no mark.
                for (at, child) in self.below(at, subtree) {
                    encoder = encoder.array(&self.subtree_hash(realm, group, at, child));
                }
                encoder.hash()
            }
        })
    }

    /// The hash of the leaves in `subtree` that joined before `epoch`; `None` if there are none.
    fn membership(
        &self,
        realm: &Realm,
        at: Position,
        subtree: &Subtree,
        epoch: u64,
    ) -> Option<Hash> {
        let all_merged = subtree.last_join < epoch;
        if let Some(cached) = subtree.membership.get().filter(|_| all_merged) {
            return Some(*cached);
        }
        let encoder = realm.encode("membership").number(u32::from(at));
        let hash = match subtree.leaf() {
            Some(leaf) if all_merged => encoder.array(leaf.certificate.hash()).number(leaf.joined),
            Some(_) => return None,
            None => {
                let mut merged = self
                    .below(at, subtree)
                    .filter_map(|(at, child)| self.membership(realm, at, child, epoch))
                    .peekable();
                merged.peek()?;
                merged.fold(encoder, |encoder, hash| encoder.array(&hash))
            }
        }
        .hash();
        Some(if all_merged {
            *subtree.membership.get_or_init(|| hash)
        } else {
            hash
        })
    }
}
