//! The ground truth: every entry that the relay ever wrote, read from its disk as it lands.
//!
//! Nothing here comes from what a device shows, or from the code that delivers to devices.

mod entry;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use entry::EntryRow;
pub(crate) use entry::{Entry, Kind, Said, Sealed};
use prost::Message;
use sheaf_disk::{KeyRange, Memory, Order, Row, Store};
use sheaf_proto::{AccountId, GroupId, PublicState, Request};

use crate::setting::{Moment, RELAY, Setting};

/// The first bytes of keys in the relay's store (`server/src/storage/kv/layout.rs`).
const HEADS: u8 = 11;
const ENTRIES: u8 = 13;
const LONG_MESSAGES: u8 = 14;
const HEADERS: u8 = 16;
const CIPHERTEXTS: u8 = 17;

#[derive(Default)]
pub(crate) struct Ledger {
    /// In the order of writing, also those that a restored backup has undone.
    pub(crate) entries: Vec<Entry>,
    /// The logs as the relay has them now, as indices into `entries`.
    logs: BTreeMap<GroupId, Vec<usize>>,
    /// From each backup to its restore: what the relay has forgotten.
    pub(crate) restores: Vec<Range<Moment>>,

    in_pass: bool,
    /// The commits that had something for retention to delete.
    with_ciphertexts: BTreeSet<usize>,
    /// By a commit's tag, a renewal's signature or a message's ciphertext.
    submissions: BTreeMap<Vec<u8>, Submission>,
}

/// A commit, a renewal or a message as it first left its device.
#[derive(Clone)]
struct Submission {
    moment: Moment,
    said: Option<Said>,
}

/// The ledger at the time of a backup.
#[derive(Clone)]
pub(crate) struct Mark {
    logs: BTreeMap<GroupId, Vec<usize>>,
    moment: Moment,
}

impl Ledger {
    /// Notes a commit, a renewal or a message that leaves its device at this moment.
    pub(crate) fn note_submission(&mut self, moment: Moment, key: &[u8], said: Option<Said>) {
        let first = Submission { moment, said: None };
        let known = self.submissions.entry(key.to_vec()).or_insert(first);
        known.said = said.or(known.said.take());
    }

    /// Takes in what the last write added or deleted. The relay must have checked it.
    pub(crate) fn catch_up(&mut self, setting: &Setting, data: &Memory) {
        let get = |key: Vec<u8>| data.get(&key).expect("memory does not fail");
        for (head, _) in scan(data, &KeyRange::prefix(&[HEADS])) {
            let group = GroupId::from_slice(&head[1..]).expect("a head's key is its group");
            let key = |table, seq: u64| [&[table], &head[1..], &seq.to_be_bytes()].concat();
            let mut log = self.logs.remove(&group).unwrap_or_default();
            for &index in log.iter().filter(|_| self.in_pass) {
                let entry = &mut self.entries[index];
                entry.expired |= match entry.kind {
                    Kind::Message(_) => get(key(ENTRIES, entry.seq)).is_none(),
                    Kind::Commit(_) => {
                        self.with_ciphertexts.contains(&index)
                            && get(key(CIPHERTEXTS, entry.seq)).is_none()
                    }
                    Kind::Renewal(_) | Kind::Request(_) => false,
                };
            }
            let new = KeyRange::new(key(ENTRIES, log.len() as u64 + 1), key(ENTRIES, u64::MAX));
            for (found, row) in scan(data, &new) {
                let seq = log.len() as u64 + 1;
                assert_eq!(found, key(ENTRIES, seq), "the relay skipped a seq");
                let mut row = EntryRow::decode(&row[..]).expect("an entry's row");
                if let Some(long) = get(key(LONG_MESSAGES, seq)) {
                    row.message = Message::decode(&long[..]).ok();
                }
                let before = log.last().map(|&last| &self.entries[last]);
                let entry = Entry::new(setting, self, row, get(key(HEADERS, seq)), before);
                setting.note(RELAY, &entry);
                setting.count(format!("log: {}", entry.category()));
                self.with_ciphertexts
                    .extend(get(key(CIPHERTEXTS, seq)).map(|_| entry.index));
                log.push(entry.index);
                self.entries.push(entry);
            }
            self.logs.insert(group, log);
        }
    }

    pub(crate) fn mark(&self, moment: Moment) -> Mark {
        let logs = self.logs.clone();
        Mark { logs, moment }
    }

    /// Follows the relay back to a backup, and returns how many entries that undoes.
    pub(crate) fn roll_back(&mut self, mark: Mark, now: Moment) -> usize {
        self.logs = mark.logs;
        self.restores.push(mark.moment..now);
        let undone = |it: &&mut Entry| it.moment > mark.moment && !it.lost;
        let undone = self.entries.iter_mut().filter(undone);
        undone.map(|entry| entry.lost = true).count()
    }

    /// Starts to watch for what retention deletes. Returns how many entries have expired so far.
    pub(crate) fn begin_pass(&mut self) -> usize {
        let expired = self.end_pass();
        self.in_pass = true;
        expired
    }

    /// Returns how many entries have expired so far.
    pub(crate) fn end_pass(&mut self) -> usize {
        self.in_pass = false;
        self.entries.iter().filter(|it| it.expired).count()
    }

    pub(crate) fn at(&self, group: GroupId, seq: u64) -> Option<&Entry> {
        let index = self.logs.get(&group)?.get(seq.checked_sub(1)? as usize)?;
        Some(&self.entries[*index])
    }

    /// The first group of the conversation that `group` belongs to.
    pub(crate) fn origin(&self, group: GroupId) -> GroupId {
        let entry = self.entries.iter().find(|it| it.group() == group);
        entry.map_or(group, Entry::origin)
    }

    /// The entries of all groups of a conversation.
    pub(crate) fn of(&self, origin: GroupId) -> impl DoubleEndedIterator<Item = &Entry> + Clone {
        self.entries.iter().filter(move |it| it.origin() == origin)
    }

    /// The entries of a conversation from the first that the relay has lost.
    pub(crate) fn disputed(&self, origin: GroupId) -> impl Iterator<Item = &Entry> + Clone {
        self.of(origin).skip_while(|it| !it.lost)
    }

    /// An entry, and those before it in its log as that was then, latest first.
    pub(crate) fn ancestry<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        std::iter::successors(Some(entry), |it| self.before(it))
    }

    pub(crate) fn before(&self, entry: &Entry) -> Option<&Entry> {
        entry.parent.map(|index| &self.entries[index])
    }

    /// Whether the relay was restored at some moment of `span`.
    pub(crate) fn was_restored_in(&self, span: Range<Moment>) -> bool {
        self.restores.iter().any(|it| span.contains(&it.end))
    }

    /// For each conversation, the last entry of the group that the protocol says it is now in.
    pub(crate) fn winners(&self) -> BTreeMap<GroupId, &Entry> {
        let ends = self.logs.values().filter_map(|log| log.last());
        let mut ends = Vec::from_iter(ends.map(|&last| &self.entries[last]));
        ends.retain(|it| !it.is_private());
        ends.sort_by_key(|it| rank(&it.state));
        ends.into_iter().map(|it| (it.origin(), it)).collect()
    }

    /// Whether the log up to `last` has a request to leave from `account` that is open.
    pub(crate) fn is_leaving(&self, last: &Entry, account: AccountId) -> bool {
        self.ancestry(last).any(|entry| match &entry.kind {
            Kind::Request(request @ Request::Leave(by, _)) => {
                by.account() == account && request.is_open(&last.state)
            }
            _ => false,
        })
    }
}

/// Of two groups of one conversation, the greater wins.
pub(crate) fn rank(state: &PublicState) -> impl Ord + use<> {
    let lineage = state.lineage().map(|it| (it.generation, it.epoch));
    (lineage, Reverse(state.group()))
}

fn scan(data: &Memory, range: &KeyRange) -> Vec<Row> {
    data.scan(range, Order::Ascending, usize::MAX)
        .expect("memory does not fail")
}
