//! This device's place in one group of the protocol, and how it is stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sheaf_proto::{Cursor, Hash, PublicState, Realm, Request, wire};

use super::{Device, Wire};
use crate::{
    AccountId, DeviceId, Distrust, Error, GroupId,
    group::Group,
    store::{Record, Table, Vault},
};

/// Cheap to clone: change a copy, and give it to [`Device::save_seat`].
#[derive(Clone)]
pub(super) struct Seat {
    pub(super) group: Group,
    /// The leave requests, revocations and deletions that no commit has carried out yet.
    pub(super) requests: Vec<Request>,
    pub(super) notes: Notes,
}

/// What the device knows of a group beside the state machine's state.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Notes {
    pub(super) conversation: GroupId,
    pub(super) standing: Standing,
    /// The last entry read.
    pub(super) seq: u64,
    #[serde(with = "hex")]
    chain: Hash,
    /// The entry with which the device joined.
    pub(super) joined_seq: u64,
    /// Like every time here, by this device's clock.
    pub(super) joined_at: u64,
    /// The founding commit, until the relay has it.
    pub(super) founding: Option<Wire<wire::Commit>>,
    /// When the oldest of the open requests was read.
    pub(super) requests_since: u64,
    /// Members' devices that wait to be added, and when the first of them was read of.
    pub(super) arrivals: BTreeMap<DeviceId, AccountId>,
    pub(super) arrivals_since: u64,
    /// The devices that block sending.
    pub(super) blocked: BTreeMap<DeviceId, (AccountId, Distrust)>,
    /// Whether any did when the seat ended. Such a member must not be able to clear its block by
    /// removing this device and adding it again.
    pub(super) ended_blocked: bool,
    /// While the epoch is closed: the first entry not read, and how many messages went by.
    pub(super) gap: Option<(u64, u64)>,
    /// Messages that were reported as missed. Their senders' counters will skip them too.
    #[serde(default)]
    pub(super) reported: u64,
    /// The last message of its own that it has read back.
    #[serde(default)]
    pub(super) sent_seq: u64,
    pub(super) last_committer: String,
    /// The tag and the length of the last commit that the device made in this epoch.
    pub(super) upload: Option<(Vec<u8>, usize)>,
    /// Messages of this epoch have expired, so the device cannot know which of its keys are spent.
    pub(super) must_update: bool,
    /// The log has a commit in this device's name that it never made, and no repair since.
    pub(super) saw_double: bool,
    /// The log has a message in this device's name that it never wrote, and no update since.
    #[serde(default)]
    pub(super) saw_copy: bool,
    /// A message has carried this device's signed acceptance since members last joined.
    #[serde(default)]
    pub(super) acceptance_shown: bool,
    /// The places of commits in its name that it did not recognise. One may have carried out a
    /// request that is still queued.
    pub(super) doubles: Vec<u64>,
    /// When it last repaired for that reason.
    pub(super) repaired_double_at: Option<u64>,
    /// Another device has repaired, and nobody has been seen to send it the profile.
    pub(super) profile_owed: bool,
    /// The relay's log does not continue what this device has read.
    pub(super) rolled_back: bool,
    /// It has told the other members so.
    pub(super) reported_rollback: bool,
    /// Another member has told it so.
    pub(super) successor_wanted: bool,
    /// The log says that some member has moved on to a rival successor.
    pub(super) split: bool,
    /// The device holds such a rival as a separate conversation.
    pub(super) outranked: bool,
    /// The cursor at which a fault of the relay was last reported.
    pub(super) fault_at: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Standing {
    Member,
    /// Its leave request or its revocation is in the log. It reads until it is removed.
    Leaving,
    Left,
    Removed,
    Cloned,
    /// The conversation has moved to another group. For a while, stragglers' messages are read.
    Superseded {
        since: u64,
    },
    /// That while is over.
    Retired,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    leaf: u32,
    requests: Vec<Wire<wire::Request>>,
    notes: Notes,
}

impl Seat {
    pub(super) fn new(group: Group, conversation: GroupId, now: u64) -> Self {
        let notes = Notes {
            conversation,
            standing: Standing::Member,
            seq: 0,
            chain: [0; 32],
            joined_seq: 0,
            joined_at: now,
            founding: None,
            requests_since: now,
            arrivals: BTreeMap::new(),
            arrivals_since: now,
            blocked: BTreeMap::new(),
            ended_blocked: false,
            gap: None,
            reported: 0,
            sent_seq: 0,
            upload: None,
            last_committer: String::new(),
            must_update: false,
            saw_double: false,
            saw_copy: false,
            acceptance_shown: false,
            doubles: Vec::new(),
            repaired_double_at: None,
            profile_owed: false,
            rolled_back: false,
            reported_rollback: false,
            successor_wanted: false,
            split: false,
            outranked: false,
            fault_at: None,
        };
        Self {
            group,
            requests: Vec::new(),
            notes,
        }
    }

    pub(super) fn load(
        vault: &Vault,
        realm: &Realm,
        id: GroupId,
        row: &Record,
    ) -> Result<Self, Error> {
        let Stored {
            leaf,
            requests,
            notes,
        } = row.parse()?;
        let mut rows = vault.scan(&Table::GroupData.key(&[id.as_bytes()]))?;
        rows.extend(vault.scan(&Table::GroupSecrets.key(&[id.as_bytes()]))?);
        let group = Group::from_rows(realm, leaf, rows).ok_or(Error::damaged("a group"))?;
        let requests = requests
            .iter()
            .map(|request| Request::verify(group.public(), &request.0));
        let requests = requests
            .collect::<Result<_, _>>()
            .map_err(|_| Error::damaged("a group"))?;
        Ok(Self {
            group,
            requests,
            notes,
        })
    }

    pub(super) fn id(&self) -> GroupId {
        self.state().group()
    }

    pub(super) fn state(&self) -> &PublicState {
        self.group.public()
    }

    pub(super) fn cursor(&self) -> Cursor {
        Cursor {
            seq: self.notes.seq,
            chain: self.notes.chain,
        }
    }

    pub(super) fn advance(&mut self, cursor: Cursor) {
        (self.notes.seq, self.notes.chain) = (cursor.seq, cursor.chain);
    }

    pub(super) fn has_name(&self, name: &str) -> bool {
        let mut leaves = self.state().tree().leaves();
        leaves.any(|leaf| leaf.certificate().name() == name)
    }

    /// A number by which members spread their commits out, so that they do not all race.
    pub(super) fn jitter(&self) -> u64 {
        let [a, b, c, ..] = self.group.leaf().map_or([0; 32], |leaf| *leaf.key_hash());
        u64::from_le_bytes([a, b, c, 0, 0, 0, 0, 0])
    }

    /// Whether the device holds a leaf and follows the log.
    pub(super) fn is_reading(&self) -> bool {
        let seated = matches!(self.notes.standing, Standing::Member | Standing::Leaving);
        (seated || self.is_superseded()) && !self.notes.rolled_back
    }

    /// Whether the device asks the relay for this log. After a removal it may be added again.
    pub(super) fn is_followed(&self) -> bool {
        self.is_reading() || self.has_ended() && !self.notes.rolled_back
    }

    /// Whether the device is out of the group, and could be added again.
    pub(super) fn has_ended(&self) -> bool {
        matches!(self.notes.standing, Standing::Left | Standing::Removed)
    }

    /// Whether the relay has refused to found the group.
    pub(super) fn was_refused(&self) -> bool {
        self.notes.founding.is_some() && self.has_ended()
    }

    pub(super) fn is_superseded(&self) -> bool {
        matches!(self.notes.standing, Standing::Superseded { .. })
    }

    /// Stops following the group and erases its secrets.
    pub(super) fn end(&mut self, standing: Standing) {
        self.notes.standing = standing;
        self.group.erase();
        self.requests.clear();
        self.notes.ended_blocked |= !self.notes.blocked.is_empty();
        self.notes.blocked.clear();
    }

    /// The error for sending while some member is not trusted.
    pub(super) fn blocker(&self) -> Option<Error> {
        let (device, &(account, reason)) = self.notes.blocked.first_key_value()?;
        let name = self
            .state()
            .find_device(account, *device)?
            .certificate()
            .name()
            .to_owned();
        Some(Error::Untrusted { name, reason })
    }
}

impl Device {
    /// Takes `seat` as the new state of its group, and stages the rows that this changes.
    pub(super) fn save_seat(&mut self, seat: Seat) {
        let id = seat.id();
        for row in seat
            .group
            .changed_rows(self.seats.get(&id).map(|old| &old.group))
        {
            let table = if row.secret {
                Table::GroupSecrets
            } else {
                Table::GroupData
            };
            let key = table.key(&[id.as_bytes(), &row.key]);
            match row.record {
                Some(record) => self.vault.put(key, record),
                None => self.vault.delete(key),
            }
        }
        let stored = Stored {
            leaf: seat.group.leaf_index(),
            requests: seat
                .requests
                .iter()
                .map(|request| Wire(request.to_wire()))
                .collect(),
            notes: seat.notes.clone(),
        };
        self.vault
            .put(Table::Seats.key(&[id.as_bytes()]), Record::of(&stored));
        self.seats.insert(id, seat);
    }

    pub(super) fn edit_seat(&mut self, id: GroupId, edit: impl FnOnce(&mut Seat)) {
        if let Some(mut seat) = self.seats.get(&id).cloned() {
            edit(&mut seat);
            self.save_seat(seat);
        }
    }
}
