//! Which renewals a member opens with the commit that covers them.

use std::collections::BTreeSet;

use crate::{realm::Realm, state::PublicState, tree::Position};

/// The nodes that a commit's renewals still hold after it, each with the leaf that set it last. The
/// relay stores this with the commit, so it can pick a member's shares later without the tree.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Renewers {
    /// Each node comes before those below it.
    #[prost(uint32, repeated, tag = "1")]
    nodes: Vec<u32>,
    #[prost(uint32, repeated, tag = "2")]
    setters: Vec<u32>,
    #[prost(uint64, tag = "3")]
    epoch: u64,
}

impl Renewers {
    /// For the state after a commit by the leaf `committer`.
    pub(crate) fn new(state: &PublicState, committer: u32) -> Self {
        let (nodes, setters) = (state.tree().nodes())
            .filter(|(_, node)| node.epoch == state.epoch && node.setter != committer)
            .map(|(position, node)| (u32::from(position), node.setter))
            .unzip();
        Self {
            nodes,
            setters,
            epoch: state.epoch,
        }
    }

    /// The epoch that the commit starts.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// The leaves whose renewals any member may have to open.
    pub fn setters(&self) -> BTreeSet<u32> {
        self.setters.iter().copied().collect()
    }

    /// The leaves whose renewals the leaf `reader` must open, from the bottom. Each one's share is
    /// encrypted to a key that the reader has held all along, or that the one before gives it.
    pub fn above(&self, realm: &Realm, reader: u32) -> Vec<u32> {
        let is_above =
            |at: Position| Position::leaf(reader).ancestor(at.level, realm.children()) == at;
        let nodes = self.nodes.iter().zip(&self.setters).rev();
        let others = nodes.filter(|(at, setter)| **setter != reader && is_above((**at).into()));
        let mut setters = Vec::from_iter(others.map(|(_, setter)| *setter));
        setters.dedup();
        setters
    }

    /// The lowest node that a renewal by `leaf` sets. A later renewal that sets it again replaces all
    /// the other nodes too. So the relay keeps one ciphertext for each such node and epoch.
    pub fn lowest_node(realm: &Realm, leaf: u32) -> Position {
        Position::leaf(leaf).ancestor(1, realm.children())
    }
}
