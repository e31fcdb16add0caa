//! The pages of the logs that were lately written or read, so that a group's followers share one read
//! of storage, or need none.
//!
//! An entry never changes, but the end of a log does, and other relays move it too. So a page says at
//! which [`Moment`] it was the end, and a reader's [`Goal`] says how far it must get. A page that was
//! the end before Bob asked to catch up does not reach his goal, so he reads storage again.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use sheaf_proto::GroupId;

use crate::{storage::Entry, support::cache::Cache};

/// A point in the order of this process's events.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(u64);

impl Moment {
    /// Later than every moment so far.
    pub(crate) fn now() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::SeqCst))
    }
}

/// How far a reader must get in a log.
#[derive(Clone, Copy)]
pub(crate) struct Goal {
    seq: u64,
    /// The reader must also get to the end that the log had at this moment.
    end_at: Option<Moment>,
}

impl Goal {
    /// An entry that is known to be durable.
    pub(crate) fn entry(seq: u64) -> Self {
        Self { seq, end_at: None }
    }

    /// All that is durable now, whoever wrote it.
    pub(crate) fn present_end() -> Self {
        let end_at = Some(Moment::now());
        Self { seq: 0, end_at }
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            seq: self.seq.max(other.seq),
            end_at: self.end_at.max(other.end_at),
        }
    }
}

/// The entries that follow some seq, without a gap.
pub(crate) struct SharedPage {
    pub(crate) entries: Vec<Entry>,
    /// The seq of the last entry, or else the one that the page follows.
    pub(crate) last: u64,
    /// Whether one of them may be a commit that removes somebody.
    pub(crate) may_remove: bool,
    /// A moment at which the log ended with these entries, if one is known.
    pub(crate) last_at: Option<Moment>,
}

/// By group, and the seq before the first entry.
pub(crate) type Pages = Cache<(GroupId, u64), Arc<SharedPage>>;

impl SharedPage {
    pub(crate) fn reaches(&self, goal: Goal) -> bool {
        self.last >= goal.seq && self.last_at >= goal.end_at
    }

    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> usize {
        let entries = self.entries.iter().map(|it| 256 + it.content.bytes());
        256 + entries.sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_now(last: u64) -> SharedPage {
        SharedPage {
            entries: Vec::new(),
            last,
            may_remove: false,
            last_at: Some(Moment::now()),
        }
    }

    #[test]
    fn a_page_reaches_neither_a_later_entry_nor_a_later_end() {
        let before = Goal::present_end();
        let page = read_now(7);
        assert!(page.reaches(before) && page.reaches(before.and(Goal::entry(7))));
        // This is what a read sees while the write of entry 8 waits for the disk.
        assert!(!page.reaches(Goal::entry(8)) && !page.reaches(before.and(Goal::entry(8))));
        assert!(!page.reaches(Goal::entry(7).and(Goal::present_end())));
    }
}
