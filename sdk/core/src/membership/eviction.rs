//! Which leaves have kept their keys for so long that a commit should evict them.

use sheaf_proto::{EVICTION, Leaf, limits};

use super::Membership;
use crate::clock::DAY;

/// Leaves that one commit evicts.
const AT_ONCE: usize = 256;
/// How much longer an account's last devices stay. An evicted device misses messages, and these would
/// reach its owner nowhere else.
const GRACE: u64 = 365 * DAY - limits::STALE;

impl Membership {
    pub(crate) fn overdue_leaves(&self, now: u64) -> impl Iterator<Item = u32> {
        let (public, own) = (self.public(), self.group.leaf_index());
        let is_fresh = move |it: &Leaf| it.index() == own || now < it.stale_from();
        let is_overdue = move |it: &&Leaf| {
            let mut siblings = public.leaves_of(it.certificate().account());
            !is_fresh(it)
                && (now >= it.stale_from().saturating_add(GRACE) || siblings.any(is_fresh))
        };
        let room = match public.has(EVICTION) {
            true => public.room_for_evicted().min(AT_ONCE),
            false => 0,
        };
        public
            .tree()
            .leaves()
            .filter(is_overdue)
            .take(room)
            .map(Leaf::index)
    }
}
