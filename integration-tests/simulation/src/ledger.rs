//! The ground truth: every entry that the relay ever wrote, read from its disk as it lands.
//!
//! Nothing here comes from a device, or from the code that delivers to devices.

use std::{cmp::Reverse, collections::BTreeMap, fmt};

use prost::Message;
use sheaf_disk::{KeyRange, Memory, Order, Row, Store};
use sheaf_proto::{
    Certificate, DeviceId, GroupId, Leaf, MessageId, PublicState, Request, Verified, wire,
};
use sheaf_sdk::testing::post_id;

use crate::{
    disk::RELAY,
    world::{World, short},
};

/// The first bytes of keys in the relay's store (`server/src/storage/kv/layout.rs`).
const HEADS: u8 = 11;
const ENTRIES: u8 = 13;
const HEADERS: u8 = 16;

/// The fields of the relay's rows that are needed here.
#[derive(Message)]
struct EntryRow {
    #[prost(uint64, tag = "2")]
    time: u64,
    #[prost(message, optional, tag = "5")]
    message: Option<wire::SealedMessage>,
    #[prost(message, optional, tag = "7")]
    request: Option<wire::Request>,
}

#[derive(Message)]
struct HeaderRow {
    #[prost(message, required, tag = "1")]
    header: wire::Header,
}

#[derive(Default)]
pub(crate) struct Ledger {
    /// In the order of writing, also those that a restored backup has undone.
    pub(crate) entries: Vec<Entry>,
    /// The logs as the relay has them now, as indices into `entries`.
    logs: BTreeMap<GroupId, Vec<usize>>,
    /// How many entries the oldest backup that was restored had seen.
    pub(crate) undisputed: Option<usize>,
}

pub(crate) struct Entry {
    pub(crate) seq: u64,
    time: u64,
    /// The group after this entry.
    pub(crate) state: PublicState,
    pub(crate) kind: Kind,
    /// Undone by a restored backup.
    pub(crate) lost: bool,
    /// Passed over by retention.
    pub(crate) expired: bool,
}

pub(crate) enum Kind {
    Message(Certificate, MessageId),
    Commit(Box<Verified>),
    Request(Request),
}

/// The ledger at the time of a backup.
#[derive(Clone)]
pub(crate) struct Mark {
    logs: BTreeMap<GroupId, Vec<usize>>,
    entries: usize,
}

impl Ledger {
    /// Takes in what the last write added. The relay must have checked it.
    pub(crate) fn catch_up(world: &World, data: &Memory) {
        let ledger = &mut *world.ledger.lock();
        for (head, _) in scan(data, &KeyRange::prefix(&[HEADS])) {
            let group = GroupId::from_slice(&head[1..]).expect("a head's key is its group");
            let log = ledger.logs.entry(group).or_default();
            let key = |table, seq: u64| [&[table], &head[1..], &seq.to_be_bytes()].concat();
            let new = KeyRange::new(key(ENTRIES, log.len() as u64 + 1), key(ENTRIES, u64::MAX));
            for (found, row) in scan(data, &new) {
                let seq = log.len() as u64 + 1;
                assert_eq!(found, key(ENTRIES, seq), "the relay skipped a seq");
                let row = EntryRow::decode(&row[..]).expect("an entry's row");
                let before = log.last().map(|&last| &ledger.entries[last].state);
                let header = data.get(&key(HEADERS, seq)).ok().flatten();
                let entry = Entry::new(world, seq, row, header, before);
                world.note(RELAY, &entry);
                entry.count(world);
                log.push(ledger.entries.len());
                ledger.entries.push(entry);
            }
        }
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark {
            logs: self.logs.clone(),
            entries: self.entries.len(),
        }
    }

    /// Follows the relay back to a backup, and returns how many entries that undoes.
    pub(crate) fn roll_back(&mut self, mark: Mark) -> usize {
        self.logs = mark.logs;
        self.undisputed = Some(self.undisputed.unwrap_or(usize::MAX).min(mark.entries));
        let undone = self.entries[mark.entries..]
            .iter_mut()
            .filter(|it| !it.lost);
        undone.map(|entry| entry.lost = true).count()
    }

    /// Returns how many more entries are now past retention.
    pub(crate) fn expire(&mut self, cutoff: u64) -> usize {
        let old = |it: &&mut Entry| it.time < cutoff && !it.lost && !it.expired;
        let old = self.entries.iter_mut().filter(old);
        old.map(|entry| entry.expired = true).count()
    }

    pub(crate) fn at(&self, group: GroupId, seq: u64) -> Option<&Entry> {
        let index = self.logs.get(&group)?.get(seq.checked_sub(1)? as usize)?;
        Some(&self.entries[*index])
    }

    /// The first group of the conversation that `group` belongs to.
    pub(crate) fn origin(&self, group: GroupId) -> GroupId {
        let entry = self.entries.iter().find(|it| it.state.group() == group);
        entry.map_or(group, Entry::origin)
    }

    /// For each conversation, the latest state of the group that the protocol says it is now in.
    pub(crate) fn winners(&self) -> BTreeMap<GroupId, PublicState> {
        let ends = self.logs.values().filter_map(|log| log.last());
        let mut ends = Vec::from_iter(ends.map(|&last| &self.entries[last]));
        ends.sort_by_key(|Entry { state, .. }| {
            let lineage = state.lineage().map(|it| (it.generation, it.epoch));
            (lineage, Reverse(state.group()))
        });
        let ends = ends.into_iter();
        ends.map(|it| (it.origin(), it.state.clone())).collect()
    }

    /// Whether the log of `state` has a request to leave from `member`'s account that is open.
    pub(crate) fn is_leaving(&self, state: &PublicState, member: &Certificate) -> bool {
        self.logs[&state.group()]
            .iter()
            .any(|&index| match &self.entries[index].kind {
                Kind::Request(request @ Request::Leave(by, _)) => {
                    by.account() == member.account() && request.is_open(state)
                }
                _ => false,
            })
    }
}

impl Entry {
    fn new(
        world: &World,
        seq: u64,
        row: EntryRow,
        header: Option<Vec<u8>>,
        before: Option<&PublicState>,
    ) -> Self {
        let (kind, state) = if let Some(header) = header {
            let HeaderRow { header } = Message::decode(&header[..]).expect("a header's row");
            let commit = match before {
                Some(state) => state.verify(&header),
                None => Verified::founding(&world.realm, &header),
            };
            let commit = commit.expect("the relay writes only valid commits");
            let state = commit.state().clone();
            (Kind::Commit(Box::new(commit)), state)
        } else {
            let state = before.expect("a log starts with a commit").clone();
            let kind = if let Some(request) = row.request {
                let request = Request::verify(&state, &request);
                Kind::Request(request.expect("the relay writes only valid requests"))
            } else {
                let message = row.message.expect("every message here is short");
                assert_eq!(message.epoch, state.epoch(), "a message of an old epoch");
                let sender = state.tree().leaf(message.sender).expect("a member sent it");
                let id = MessageId::from_slice(&message.id).expect("a message id");
                let sender = sender.certificate();
                Kind::Message(sender.clone(), post_id(sender.device(), id))
            };
            (kind, state)
        };
        Self {
            seq,
            time: row.time,
            state,
            kind,
            lost: false,
            expired: false,
        }
    }

    pub(crate) fn origin(&self) -> GroupId {
        let lineage = self.state.lineage();
        lineage.map_or(self.state.group(), |it| it.origin)
    }

    /// Whether `device` has a leaf after this entry.
    pub(crate) fn seats(&self, device: DeviceId) -> bool {
        let mut leaves = self.state.tree().leaves();
        leaves.any(|leaf| leaf.certificate().device() == device)
    }

    /// The id, if this is a message.
    pub(crate) fn message(&self) -> Option<MessageId> {
        match self.kind {
            Kind::Message(_, id) => Some(id),
            _ => None,
        }
    }

    fn count(&self, world: &World) {
        world.count(match &self.kind {
            Kind::Message(..) => "log: message",
            Kind::Request(Request::Leave(..)) => "log: leave request",
            Kind::Request(Request::Revocation(_)) => "log: revocation",
            Kind::Request(Request::Arrival(_)) => "log: arrival",
            Kind::Request(Request::Deleted(_) | Request::Deletion(_)) => "log: deletion",
            Kind::Request(Request::Moved(..)) => "log: moved notice",
            Kind::Request(Request::Stranded(..)) => "log: stranded notice",
            Kind::Commit(commit) => match (commit.core(), commit.changes()) {
                _ if self.seq == 1 && self.state.lineage().is_some() => "log: successor",
                _ if self.seq == 1 => "log: founding",
                (core, _) if core.repair.is_some() => "log: repair",
                (_, changes) if !changes.added.is_empty() => "log: add",
                (_, changes) if !changes.removed.is_empty() => "log: removal",
                (core, _) if core.path.is_some() => "log: update",
                _ => "log: change of roles",
            },
        });
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{} ", short(self.state.group()), self.seq)?;
        let name = |it: &Certificate| format!("{}/{}", it.name(), short(it.device()));
        match &self.kind {
            Kind::Message(by, id) => write!(f, "message {} by {}", short(id), name(by)),
            Kind::Request(Request::Leave(by, _)) => write!(f, "leave by {}", name(by)),
            Kind::Request(Request::Arrival(it)) => write!(f, "arrival of {}", name(it)),
            Kind::Request(Request::Deleted(it)) => write!(f, "deleted {}", short(it)),
            Kind::Request(Request::Deletion(it)) => write!(f, "deleted {}", short(it.account())),
            Kind::Request(Request::Moved(by, _)) => write!(f, "moved {}", name(by)),
            Kind::Request(Request::Stranded(by, _)) => write!(f, "stranded {}", name(by)),
            Kind::Request(Request::Revocation(it)) => write!(f, "revoked {}", short(it.device())),
            Kind::Commit(commit) => {
                let (epoch, by) = (self.state.epoch(), name(commit.sender()));
                let kind = commit.core().repair.as_ref().map_or("commit", |_| "repair");
                write!(f, "{kind} of epoch {epoch} by {by}:")?;
                for member in self.state.tree().leaves().map(Leaf::certificate) {
                    let admin = self.state.is_admin(member.account());
                    write!(f, " {}{}", member.name(), if admin { "*" } else { "" })?;
                }
                match self.state.lineage().filter(|_| self.seq == 1) {
                    Some(it) => write!(f, " (after {} at {})", short(it.predecessor), it.epoch),
                    None => Ok(()),
                }
            }
        }
    }
}

fn scan(data: &Memory, range: &KeyRange) -> Vec<Row> {
    data.scan(range, Order::Ascending, usize::MAX)
        .expect("memory does not fail")
}
