//! A group's ratchet tree. A node has many children, and holds the hash of its key in place of the
//! key.
//!
//! Subtrees are shared between copies and replaced on write. So staging a commit copies one path,
//! a rejected commit changes nothing, and the difference of two epochs is found in O(log n).

mod entries;
mod hashing;
mod resolution;

use std::sync::{Arc, OnceLock};

pub use entries::{Leaf, Node, Position};
pub(crate) use entries::{PathTerms, RenewalTerms, Terms};

use crate::ids::Hash;

/// A group's leaves and the nodes above them. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Tree {
    children: u32,
    /// The root's level, at least 1. The root never has a node.
    depth: u8,
    root: Link,
}

/// `None` is a subtree without leaves, in which every node is blank.
type Link = Option<Arc<Subtree>>;

#[derive(Clone, Debug)]
struct Subtree {
    content: Content,
    leaves: u32,
    last_join: u64,
    hash: OnceLock<Hash>,
    membership: OnceLock<Hash>,
}

#[derive(Clone, Debug)]
enum Content {
    Leaf(Leaf),
    Branch(Option<Node>, Box<[Link]>),
}

impl Tree {
    pub(crate) fn new(children: u32) -> Self {
        Self {
            children,
            depth: 1,
            root: None,
        }
    }

    /// The root's level, which is also the number of keys in a path.
    pub fn depth(&self) -> u8 {
        self.depth
    }

    /// The number of devices.
    pub fn size(&self) -> u32 {
        self.root.as_ref().map_or(0, |root| root.leaves)
    }

    /// The number of leaves that there is room for at this depth.
    pub fn capacity(&self) -> u32 {
        self.children.saturating_pow(self.depth.into())
    }

    /// The leaf at `index`, unless it is blank.
    pub fn leaf(&self, index: u32) -> Option<&Leaf> {
        self.subtree(Position::leaf(index))?.leaf()
    }

    /// The inner node at `position`, unless it is blank.
    pub fn node(&self, position: Position) -> Option<&Node> {
        self.subtree(position)?.node()
    }

    /// The hash of the key at `position`, be it a leaf's or a node's.
    pub fn key_hash(&self, position: Position) -> Option<&Hash> {
        let subtree = self.subtree(position)?;
        subtree
            .leaf()
            .map(Leaf::key_hash)
            .or(subtree.node().map(|node| &node.key_hash))
    }

    /// Every leaf, from the left.
    pub fn leaves(&self) -> impl Iterator<Item = &Leaf> {
        self.walk().filter_map(|(_, subtree)| subtree.leaf())
    }

    /// Every inner node that is not blank.
    pub fn nodes(&self) -> impl Iterator<Item = (Position, &Node)> {
        self.walk()
            .filter_map(|(position, subtree)| Some((position, subtree.node()?)))
    }

    /// The leaf at `index` and each position above it but the root, from the bottom.
    pub fn path(&self, index: u32) -> impl Iterator<Item = Position> + use<> {
        let children = self.children;
        (0..self.depth).map(move |level| Position::leaf(index).ancestor(level, children))
    }

    /// The level of the lowest position above both leaves.
    pub fn common_level(&self, a: u32, b: u32) -> u8 {
        self.path(a)
            .zip(self.path(b))
            .take_while(|(a, b)| a != b)
            .count() as u8
    }

    /// The leftmost blank leaf, which may lie beyond the capacity.
    pub(crate) fn first_blank(&self) -> u32 {
        let (mut link, mut start, mut span) = (&self.root, 0, self.capacity());
        while let Some(subtree) = link {
            if subtree.leaves == span {
                return start + span;
            }
            span /= self.children;
            let is_full = |link: &&Link| link.as_ref().is_some_and(|child| child.leaves == span);
            let slot = subtree.children().iter().take_while(is_full).count();
            (link, start) = (&subtree.children()[slot], start + slot as u32 * span);
        }
        start
    }

    /// Puts a leaf at its index. A full tree gains a level, and the old root becomes a blank node.
    pub(crate) fn set_leaf(&mut self, leaf: Leaf) {
        while leaf.index >= self.capacity() {
            let mut children = vec![None; self.children as usize];
            children[0] = self.root.take();
            self.root = Subtree::link(Content::Branch(None, children.into()));
            self.depth += 1;
        }
        self.replace(leaf.position(), Subtree::link(Content::Leaf(leaf)));
    }

    /// Blanks a leaf alone; the caller blanks the nodes above it.
    pub(crate) fn blank_leaf(&mut self, index: u32) {
        self.replace(Position::leaf(index), None);
    }

    /// Sets or blanks a node. Fails unless it lies between a leaf and the root.
    #[must_use]
    pub(crate) fn set_node(&mut self, position: Position, node: Option<Node>) -> bool {
        let inner = (1..self.depth).contains(&position.level);
        let Some(old) = self.subtree(position).filter(|_| inner) else {
            return false;
        };
        let new = Subtree::link(Content::Branch(node, old.children().into()));
        self.replace(position, new);
        true
    }

    /// Removes the top levels that the remaining leaves do not need, and returns the nodes that
    /// this erases.
    ///
    /// A node that becomes the root is erased. No commit sets the root, so its key would never be
    /// replaced, and that old key would come back into use when the tree grew again.
    pub(crate) fn shed(&mut self) -> Vec<Node> {
        let mut erased = Vec::new();
        while let Some(root) = self.root.clone().filter(|_| self.depth > 1) {
            let [Some(first), rest @ ..] = root.children() else {
                break;
            };
            if rest.iter().any(Option::is_some) {
                break;
            }
            erased.extend(first.node().cloned());
            self.root = Subtree::link(Content::Branch(None, first.children().into()));
            self.depth -= 1;
        }
        erased
    }

    /// The positions whose leaf or node differs from that in `old`.
    pub(crate) fn changed_since(&self, old: &Self) -> Vec<Position> {
        let mut changed = Vec::new();
        let mut stack = vec![Position {
            level: self.depth.max(old.depth),
            index: 0,
        }];
        while let Some(position) = stack.pop() {
            let (a, b) = (self.subtree(position), old.subtree(position));
            let above_a_root = position.level > self.depth.min(old.depth) && position.index == 0;
            if !above_a_root && a.map(std::ptr::from_ref) == b.map(std::ptr::from_ref) {
                continue;
            }
            if a.and_then(Subtree::leaf) != b.and_then(Subtree::leaf)
                || a.and_then(Subtree::node) != b.and_then(Subtree::node)
            {
                changed.push(position);
            }
            if position.level > 0 {
                let slots = 0..self.children as usize;
                stack.extend(slots.map(|slot| position.child(slot, self.children)));
            }
        }
        changed
    }

    fn root_position(&self) -> Position {
        Position {
            level: self.depth,
            index: 0,
        }
    }

    fn subtree(&self, position: Position) -> Option<&Subtree> {
        if position.level > self.depth || position.ancestor(self.depth, self.children).index != 0 {
            return None;
        }
        (position.level..self.depth)
            .rev()
            .try_fold(self.root.as_deref()?, |subtree, level| {
                subtree.children()[self.slot(position, level)].as_deref()
            })
    }

    /// Which of its parent's children the ancestor of `position` at `level` is.
    fn slot(&self, position: Position, level: u8) -> usize {
        (position.ancestor(level, self.children).index % self.children) as usize
    }

    fn replace(&mut self, position: Position, new: Link) {
        self.root = self.replaced(&self.root, self.depth, position, new);
    }

    fn replaced(&self, link: &Link, level: u8, position: Position, new: Link) -> Link {
        if level == position.level {
            return new;
        }
        let (node, mut children): (_, Box<[Link]>) = match link {
            Some(subtree) => (subtree.node().cloned(), subtree.children().into()),
            None => (None, vec![None; self.children as usize].into()),
        };
        let slot = self.slot(position, level - 1);
        children[slot] = self.replaced(&children[slot], level - 1, position, new);
        Subtree::link(Content::Branch(node, children))
    }

    /// Every subtree, parents first and from the left.
    fn walk(&self) -> impl Iterator<Item = (Position, &Subtree)> {
        let mut stack = Vec::from_iter(self.root.as_deref().map(|it| (self.root_position(), it)));
        std::iter::from_fn(move || {
            let (position, subtree) = stack.pop()?;
            stack.extend(self.below(position, subtree).rev());
            Some((position, subtree))
        })
    }

    /// The children of `subtree` that have leaves.
    fn below<'a>(
        &self,
        position: Position,
        subtree: &'a Subtree,
    ) -> impl DoubleEndedIterator<Item = (Position, &'a Subtree)> + use<'a> {
        let children = self.children;
        let links = subtree.children().iter().enumerate();
        links.filter_map(move |(slot, link)| {
            Some((position.child(slot, children), link.as_deref()?))
        })
    }
}

impl Subtree {
    fn link(content: Content) -> Link {
        let (leaves, last_join) = match &content {
            Content::Leaf(leaf) => (1, leaf.joined),
            Content::Branch(_, children) => {
                let children = || children.iter().flatten();
                (
                    children().map(|it| it.leaves).sum(),
                    children().map(|it| it.last_join).max()?,
                )
            }
        };
        let (hash, membership) = Default::default();
        Some(Arc::new(Self {
            content,
            leaves,
            last_join,
            hash,
            membership,
        }))
    }

    fn leaf(&self) -> Option<&Leaf> {
        match &self.content {
            Content::Leaf(leaf) => Some(leaf),
            Content::Branch(..) => None,
        }
    }

    fn node(&self) -> Option<&Node> {
        match &self.content {
            Content::Branch(node, _) => node.as_ref(),
            Content::Leaf(_) => None,
        }
    }

    fn children(&self) -> &[Link] {
        match &self.content {
            Content::Branch(_, children) => children,
            Content::Leaf(_) => &[],
        }
    }
}
