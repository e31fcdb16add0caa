//! A group's state machine together with how far this device has come in it.

use std::collections::BTreeMap;

use sheaf_proto::{Certificate, Cursor, Leaf, PublicState, Realm, Request, limits};

use crate::{
    AccountId, DeviceId, Error, GroupId,
    clock::HOUR,
    group::Group,
    records::{
        membership::{
            Arrivals, MembershipState, Missed, Progress, Repair, Rivalry, Rollback,
            StoredMembership,
        },
        wire::Wire,
    },
    store::{Record, Table, Vault},
};

/// Cheap to clone: change a copy, and give it to `Conversations::save`.
#[derive(Clone)]
pub(crate) struct Membership {
    pub(crate) group: Group,
    /// The leave requests, revocations and deletions that no commit has carried out yet.
    pub(crate) requests: Vec<Request>,
    pub(crate) progress: Progress,
}

impl Membership {
    pub(crate) fn new(group: Group, conversation: GroupId, now: u64) -> Self {
        let progress = Progress {
            conversation,
            state: MembershipState::Member,
            seq: 0,
            chain: [0; 32],
            joined_seq: 0,
            joined_at: now,
            founding: None,
            requests_since: now,
            arrivals: Arrivals::default(),
            blocked: BTreeMap::new(),
            ended_blocked: false,
            missed: Missed::default(),
            sent_seq: 0,
            last_committer: String::new(),
            upload: None,
            must_update: false,
            acceptance_shown: false,
            profile_owed: false,
            repair: Repair::default(),
            rollback: Rollback::Intact,
            rivalry: Rivalry::Unrivalled,
            fault_at: None,
            pending_since: None,
            put_off_since: None,
            stay_at_relay: None,
            last_repair: None,
            asked_at: None,
            inviter: None,
            head_shown: None,
            head_refused: false,
            rolled_back_at: None,
            card_shown: 0,
            knockers: BTreeMap::new(),
            history_room: None,
        };
        Self {
            group,
            requests: Vec::new(),
            progress,
        }
    }

    pub(crate) fn load(
        vault: &Vault,
        realm: &Realm,
        id: GroupId,
        row: &Record,
    ) -> Result<Self, Error> {
        let StoredMembership {
            leaf,
            requests,
            progress,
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
            progress,
        })
    }

    /// Writes the rows in which it differs from `old`.
    pub(crate) fn save(&self, vault: &mut Vault, old: Option<&Self>) {
        let id = self.id();
        for row in self.group.changed_rows(old.map(|old| &old.group)) {
            let table = if row.secret {
                Table::GroupSecrets
            } else {
                Table::GroupData
            };
            let key = table.key(&[id.as_bytes(), &row.key]);
            match row.record {
                Some(record) => vault.put(key, record),
                None => vault.delete(key),
            }
        }
        let stored = StoredMembership {
            leaf: self.group.leaf_index(),
            requests: self.requests.iter().map(|it| Wire(it.to_wire())).collect(),
            progress: self.progress.clone(),
        };
        vault.save(Table::Memberships.key(&[id.as_bytes()]), &stored);
    }

    pub(crate) fn id(&self) -> GroupId {
        self.public().group()
    }

    pub(crate) fn conversation(&self) -> GroupId {
        self.progress.conversation
    }

    pub(crate) fn public(&self) -> &PublicState {
        self.group.public()
    }

    pub(crate) fn cursor(&self) -> Cursor {
        Cursor {
            seq: self.progress.seq,
            chain: self.progress.chain,
        }
    }

    pub(crate) fn advance(&mut self, cursor: Cursor) {
        (self.progress.seq, self.progress.chain) = (cursor.seq, cursor.chain);
    }

    pub(crate) fn has_name(&self, name: &str) -> bool {
        let mut leaves = self.public().tree().leaves();
        leaves.any(|leaf| leaf.certificate().name() == name)
    }

    /// Whether the group has more than one device of this account.
    pub(crate) fn has_siblings(&self, account: AccountId) -> bool {
        self.public().leaves_of(account).nth(1).is_some()
    }

    /// False if this device followed its account into a group in which that has been active. Whoever
    /// added the device then invited nobody.
    pub(crate) fn came_with(&self, account: AccountId) -> bool {
        let joined = self.group.leaf().map_or(0, Leaf::joined);
        let mut own = self.public().leaves_of(account);
        own.all(|leaf| leaf.joined() >= joined || leaf.updated().is_none())
    }

    /// Seconds that this member waits, so that the members of a large group do not all commit at once.
    pub(crate) fn spread(&self) -> u64 {
        self.jitter(u64::from(self.public().tree().size()).min(HOUR))
    }

    /// A number below `bound` by which members spread their commits out, so that they do not all race.
    pub(crate) fn jitter(&self, bound: u64) -> u64 {
        let [a, b, c, ..] = self.group.leaf().map_or([0; 32], |leaf| *leaf.key_hash());
        u64::from_le_bytes([a, b, c, 0, 0, 0, 0, 0]) % bound
    }

    pub(crate) fn is_member(&self) -> bool {
        self.progress.state == MembershipState::Member
    }

    /// Whether the device has a leaf in what is still its conversation's group.
    pub(crate) fn is_member_or_leaving(&self) -> bool {
        self.is_member() || self.progress.state == MembershipState::Leaving
    }

    pub(crate) fn is_superseded(&self) -> bool {
        matches!(self.progress.state, MembershipState::Superseded { .. })
    }

    /// Whether the device is out of the group, and could be added again.
    pub(crate) fn has_ended(&self) -> bool {
        matches!(
            self.progress.state,
            MembershipState::Left | MembershipState::Removed | MembershipState::Dormant
        )
    }

    pub(crate) fn is_dormant(&self) -> bool {
        self.progress.state == MembershipState::Dormant
    }

    /// Whether it is only what the device that linked this one knew of a group that it had left.
    pub(crate) fn was_handed_over(&self) -> bool {
        self.progress.seq == 0 && self.progress.founding.is_none()
    }

    pub(crate) fn is_stranded(&self) -> bool {
        self.progress.rollback.is_stranded()
    }

    /// Whether the device holds a leaf and follows the log.
    pub(crate) fn is_reading(&self) -> bool {
        (self.is_member_or_leaving() || self.is_superseded()) && !self.is_stranded()
    }

    /// Whether the device asks the relay for this log. After a removal it may be added again.
    pub(crate) fn is_followed(&self) -> bool {
        self.is_reading() || self.has_ended() && !self.is_stranded()
    }

    /// Whether the relay has refused to found the group.
    pub(crate) fn was_refused(&self) -> bool {
        self.progress.founding.is_some() && self.has_ended()
    }

    /// Stops following the group and erases its secrets.
    pub(crate) fn end(&mut self, state: MembershipState) {
        self.progress.state = state;
        self.group.erase();
        self.requests.clear();
        self.progress.ended_blocked |= !self.progress.blocked.is_empty();
        self.progress.blocked.clear();
    }

    /// Whether a device of this account blocks sending.
    pub(crate) fn is_blocked_by(&self, account: AccountId) -> bool {
        self.progress.blocked.values().any(|(it, _)| *it == account)
    }

    /// The error for sending while some member is not trusted.
    pub(crate) fn blocker(&self) -> Option<Error> {
        let (device, &(account, reason)) = self.progress.blocked.first_key_value()?;
        let name = self
            .public()
            .find_device(account, *device)?
            .certificate()
            .name()
            .to_owned();
        Some(Error::Untrusted {
            name,
            reason: reason.into(),
        })
    }

    /// The open requests in the log that a device of `own` can carry out. Committing a new key of its
    /// own account would vouch for that, so those are left out.
    pub(crate) fn requests_for(&self, own: AccountId) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(move |request| match request {
            Request::Deleted(account) => *account != own && self.public().is_admin(own),
            Request::Replacement(history) => history.account() != own,
            _ => true,
        })
    }

    /// Notes the relay's word that a member has a new device.
    pub(crate) fn note_arrival(&mut self, device: &Certificate, now: u64) {
        let (account, id, arrivals) = (
            device.account(),
            device.device(),
            &mut self.progress.arrivals,
        );
        if is_missing(self.group.public(), account, id)
            && arrivals.devices.len() < limits::CLAIM_NAMES
        {
            if arrivals.devices.is_empty() {
                arrivals.since = now;
            }
            arrivals.devices.insert(id, account);
        }
    }

    /// Forgets the requests and the arrivals that a commit has dealt with.
    pub(crate) fn forget_what_is_done(&mut self) {
        let (public, arrivals) = (self.group.public(), &mut self.progress.arrivals.devices);
        self.requests.retain(|request| request.is_open(public));
        arrivals.retain(|device, account| is_missing(public, *account, *device));
    }
}

fn is_missing(public: &PublicState, account: AccountId, device: DeviceId) -> bool {
    public.is_member(account)
        && public.find_device(account, device).is_none()
        && !public.is_revoked(device)
}
