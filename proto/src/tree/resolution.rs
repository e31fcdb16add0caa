//! Resolutions, as in MLS: the positions that a committer encrypts each path secret to.

use super::{Position, Subtree, Tree};

impl Tree {
    /// Lists the recipients of each of `sender`'s path secrets, from the bottom. For one level they
    /// are the resolutions of the node's other children, from the left. Leaves that join in `epoch`
    /// are left out, because they get a welcome.
    pub(crate) fn recipients(&self, sender: u32, epoch: u64) -> Vec<Vec<Position>> {
        let resolve_siblings = |own: Position| {
            let parent = own.ancestor(own.level + 1, self.children);
            let mut recipients = Vec::new();
            let children = self
                .subtree(parent)
                .into_iter()
                .flat_map(|it| self.below(parent, it));
            for (at, child) in children.filter(|(at, _)| *at != own) {
                self.resolve(at, child, None, epoch, &mut recipients);
            }
            recipients
        };
        self.path(sender).map(resolve_siblings).collect()
    }

    /// Among the recipients of a path by `sender`, the one whose secret the leaf `reader` holds.
    pub fn recipient_for(&self, sender: u32, reader: u32) -> Option<Position> {
        let leaf = self.leaf(reader).filter(|_| reader != sender)?;
        let below_common = self
            .path(reader)
            .take(self.common_level(sender, reader).into());
        Some(
            match below_common
                .filter_map(|at| Some((at, self.node(at)?)))
                .last()
            {
                Some((at, node)) if !node.is_unmerged(leaf) => at,
                _ => leaf.position(),
            },
        )
    }

    /// Appends the resolution of `subtree`. If a node above it is already a recipient, `covered` is
    /// that node's epoch, and only leaves that joined too late to know its secret are added.
    fn resolve(
        &self,
        at: Position,
        subtree: &Subtree,
        mut covered: Option<u64>,
        epoch: u64,
        recipients: &mut Vec<Position>,
    ) {
        if let (None, Some(node)) = (covered, subtree.node()) {
            recipients.push(at);
            covered = Some(node.epoch);
        }
        if covered.is_some_and(|covered| subtree.last_join < covered) {
            return;
        }
        if subtree.leaf().is_some_and(|leaf| leaf.joined < epoch) {
            recipients.push(at);
        }
        for (at, child) in self.below(at, subtree) {
            self.resolve(at, child, covered, epoch, recipients);
        }
    }
}
