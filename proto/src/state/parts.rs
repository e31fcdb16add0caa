//! The public state in pieces. A joiner is sent all of them, and a store writes only those that a
//! commit changed.

use std::sync::Arc;

use super::{
    public::{Lineage, PublicState},
    roles::Roles,
    roster::Roster,
};
use crate::{
    ids::{GroupId, fixed},
    realm::Realm,
    tree::{Leaf, Node, Position},
    violation::{Violation, ensure},
    wire::{self, state_part::Kind},
};

/// Names one piece of a public state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    /// The epoch, time and hashes.
    Head,
    /// The policy, features, admins, revoked devices and members without a leaf.
    Roles,
    /// A leaf or a node.
    Tree(Position),
}

impl Slot {
    /// Encodes the slot as a key for a key-value store.
    pub fn to_bytes(self) -> [u8; 4] {
        match self {
            Self::Head => u32::MAX,
            Self::Roles => u32::MAX - 1,
            Self::Tree(position) => position.into(),
        }
        .to_be_bytes()
    }
}

impl PublicState {
    /// The slots in which this state differs from `old`. If `old` is `None`, all slots that are
    /// filled.
    pub fn changed_slots(&self, old: Option<&Self>) -> Vec<Slot> {
        let mut slots = vec![Slot::Head];
        if !old.is_some_and(|old| Arc::ptr_eq(&old.roles, &self.roles)) {
            slots.push(Slot::Roles);
        }
        let empty = Roster::new(self.realm.children());
        let positions = self
            .tree()
            .changed_since(old.map_or(empty.tree(), Self::tree));
        slots.extend(positions.into_iter().map(Slot::Tree));
        slots
    }

    /// What is in a slot; `None` for a blank leaf or node.
    pub fn part(&self, slot: Slot) -> Option<wire::StatePart> {
        let kind = match slot {
            Slot::Head => Kind::Head(wire::Head {
                group: self.group.to_vec(),
                epoch: self.epoch,
                time: self.time,
                transcript_hash: self.transcript_hash.to_vec(),
                tag: self.tag.to_vec(),
                lineage: self.lineage.map(Lineage::to_wire),
                renewals: self.renewals,
                state_hash: Vec::from_iter(self.hash.into_iter().filter(|_| self.renewals > 0)),
            }),
            Slot::Roles => Kind::Roles(self.roles.to_wire()),
            Slot::Tree(at) if at.level == 0 => Kind::Leaf(self.tree().leaf(at.index)?.to_wire()),
            Slot::Tree(at) => Kind::Node(self.tree().node(at)?.to_wire(at)),
        };
        Some(wire::StatePart { kind: Some(kind) })
    }

    /// The whole state.
    pub fn parts(&self) -> impl Iterator<Item = wire::StatePart> {
        self.changed_slots(None)
            .into_iter()
            .filter_map(|slot| self.part(slot))
    }

    /// Puts together a state that was verified before it was stored, from parts in any order.
    /// For parts from anybody else, use [`Self::verify_for_joiner`].
    pub fn restore(
        realm: &Realm,
        parts: impl IntoIterator<Item = wire::StatePart>,
    ) -> Result<Self, Violation> {
        let (mut head, mut roles, mut nodes) = (None, None, Vec::new());
        let mut roster = Roster::new(realm.children());
        for part in parts {
            match part.kind.ok_or(Violation::Malformed("part of the state"))? {
                Kind::Head(it) => ensure(head.replace(it).is_none(), Violation::TreeShape)?,
                Kind::Roles(it) => ensure(roles.replace(it).is_none(), Violation::TreeShape)?,
                Kind::Leaf(leaf) => roster.add_leaf(Leaf::parse(realm, leaf)?)?,
                Kind::Node(node) => nodes.push(Node::parse(&node)?),
            }
        }
        for (position, node) in nodes {
            roster.add_node(position, node)?;
        }
        let head = head.ok_or(Violation::Malformed("head of the state"))?;
        let mut state = Self {
            realm: realm.clone(),
            group: GroupId::from_slice(&head.group)?,
            epoch: head.epoch,
            time: head.time,
            transcript_hash: fixed(&head.transcript_hash, "transcript hash")?,
            lineage: head.lineage.as_ref().map(Lineage::parse).transpose()?,
            roles: Arc::new(Roles::parse(
                &roles.ok_or(Violation::Malformed("list of roles"))?,
            )?),
            roster,
            hash: [0; 32],
            tag: fixed(&head.tag, "confirmation tag")?,
            renewals: head.renewals,
        };
        match state.renewals {
            0 => state.rehash(),
            _ => state.hash = fixed(&head.state_hash, "state hash")?,
        }
        Ok(state)
    }
}
