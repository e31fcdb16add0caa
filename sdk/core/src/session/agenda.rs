//! Which conversations a plan has to look at. Most have nothing to do for days, and asking them all
//! would make every transaction cost as much as the device has conversations.

use std::collections::{BTreeMap, BTreeSet};

use crate::{AccountId, GroupId};

#[derive(Default)]
pub(crate) struct Agenda {
    awake: BTreeSet<GroupId>,
    /// Those without work, each with the time until which it has nothing to do unless it changes.
    resting: BTreeMap<GroupId, u64>,
    alarms: BTreeSet<(u64, GroupId)>,
    /// Those that have work and wait for room, by whether that work is heavy, and in turn.
    lines: [BTreeSet<(Turn, GroupId)>; 2],
    waiting: BTreeMap<GroupId, Turn>,
    /// What held for all of them when they were last asked.
    circumstances: Option<Circumstances>,
}

/// Whether no user waits for the work, and its place in the outbox. The lower goes first.
pub(crate) type Turn = (bool, u64);

/// What the needs of all conversations depend on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Circumstances {
    pub(crate) flushing: bool,
    /// The account's revocations: all, and those that the account has signed.
    pub(crate) revocations: (usize, usize),
    /// The id of the account's key.
    pub(crate) key: AccountId,
}

impl Agenda {
    /// Whether these are other than the last, so that all conversations must be woken.
    pub(crate) fn is_new(&mut self, circumstances: Circumstances) -> bool {
        self.circumstances.replace(circumstances) != Some(circumstances)
    }

    pub(crate) fn wake(&mut self, ids: impl IntoIterator<Item = GroupId>) {
        for id in ids {
            if let Some(until) = self.resting.remove(&id) {
                self.alarms.remove(&(until, id));
            }
            if let Some(turn) = self.waiting.remove(&id) {
                self.lines
                    .iter_mut()
                    .for_each(|it| _ = it.remove(&(turn, id)));
            }
            self.awake.insert(id);
        }
    }

    pub(crate) fn rest(&mut self, id: GroupId, until: u64) {
        self.awake.remove(&id);
        self.resting.insert(id, until);
        self.alarms.insert((until, id));
    }

    pub(crate) fn line_up(&mut self, id: GroupId, turn: Turn, heavy: bool) {
        self.awake.remove(&id);
        self.waiting.insert(id, turn);
        self.lines[usize::from(heavy)].insert((turn, id));
    }

    /// Wakes the first in each line, as many as there is room for.
    pub(crate) fn call_up(&mut self, room: impl Fn(bool) -> usize) {
        for heavy in [false, true] {
            let first = self.lines[usize::from(heavy)].iter().take(room(heavy));
            self.wake(Vec::from_iter(first.map(|it| it.1)));
        }
    }

    pub(crate) fn has_line(&self, heavy: bool) -> bool {
        !self.lines[usize::from(heavy)].is_empty()
    }

    /// The first place in the outbox that waits for room. Work that no user waits for has 0.
    pub(crate) fn first_waiting(&self) -> Option<u64> {
        let ends = self.lines.iter().flat_map(|it| [it.first(), it.last()]);
        ends.flatten().map(|((_, place), _)| *place).min()
    }

    /// Those that are awake or due, by id.
    pub(crate) fn due(&mut self, now: u64) -> Vec<GroupId> {
        let alarmed = self.alarms.iter().take_while(|it| it.0 <= now);
        self.wake(Vec::from_iter(alarmed.map(|it| it.1)));
        Vec::from_iter(self.awake.iter().copied())
    }

    pub(crate) fn next_alarm(&self) -> u64 {
        self.alarms.first().map_or(u64::MAX, |it| it.0)
    }

    pub(crate) fn resting(&self) -> impl Iterator<Item = GroupId> {
        self.resting.keys().copied()
    }
}
