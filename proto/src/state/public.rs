use std::sync::Arc;

use super::{
    roles::{Absent, Roles},
    roster::Roster,
};
use crate::{
    ids::{AccountId, DeviceId, GroupId, Hash},
    realm::{RULES_2, Realm},
    tree::{Leaf, Tree},
    violation::Violation,
    wire,
};

/// A group at one place in its log. Cheap to clone; a commit or a renewal makes a new one and leaves
/// this one alone.
#[derive(Clone, Debug)]
pub struct PublicState {
    pub(crate) realm: Realm,
    pub(crate) group: GroupId,
    pub(crate) epoch: u64,
    pub(crate) time: u64,
    pub(crate) transcript_hash: Hash,
    pub(crate) lineage: Option<Lineage>,
    pub(crate) roles: Arc<Roles>,
    pub(crate) roster: Roster,
    /// The hash of all the fields above, as the last commit left them.
    pub(crate) hash: Hash,
    pub(crate) tag: Hash,
    /// How many renewals there have been since.
    pub(crate) renewals: u32,
}

impl PublicState {
    /// The realm that the group lives in.
    pub fn realm(&self) -> &Realm {
        &self.realm
    }

    /// The group's id.
    pub fn group(&self) -> GroupId {
        self.group
    }

    /// The number of commits since the founding one.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// How many renewals the epoch has had. They are pending until the next commit covers them.
    pub fn renewals(&self) -> u32 {
        self.renewals
    }

    /// The time of the last commit.
    pub fn time(&self) -> u64 {
        self.time
    }

    /// The hash in the last commit's header.
    pub fn state_hash(&self) -> &Hash {
        &self.hash
    }

    /// The last confirmation tag: the hash of this epoch's public repair key.
    pub fn tag(&self) -> &Hash {
        &self.tag
    }

    /// The group that this one continues, if any.
    pub fn lineage(&self) -> Option<&Lineage> {
        self.lineage.as_ref()
    }

    /// The leaves and nodes.
    pub fn tree(&self) -> &Tree {
        self.roster.tree()
    }

    /// What members who are not admins may do.
    pub fn policy(&self) -> wire::Policy {
        self.roles.policy
    }

    /// Whether `account` is an admin.
    pub fn is_admin(&self, account: AccountId) -> bool {
        self.roles.admins.contains(&account)
    }

    /// Whether `device` is listed as revoked.
    pub fn is_revoked(&self, device: DeviceId) -> bool {
        self.roles.revoked.contains(&device)
    }

    /// The devices that are listed as revoked.
    pub fn revoked(&self) -> impl Iterator<Item = DeviceId> {
        self.roles.revoked.iter().copied()
    }

    /// The leaves of an account's devices.
    pub fn leaves_of(&self, account: AccountId) -> impl Iterator<Item = &Leaf> {
        self.roster.leaves_of(account)
    }

    /// Whether `account` has a leaf.
    pub fn has_leaf(&self, account: AccountId) -> bool {
        self.leaves_of(account).next().is_some()
    }

    /// Whether `account` has a leaf, or is [`Absent`].
    pub fn is_member(&self, account: AccountId) -> bool {
        self.has_leaf(account) || self.roles.absent.contains_key(&account)
    }

    /// The members without a leaf.
    pub fn absent(&self) -> impl Iterator<Item = (AccountId, &Absent)> {
        self.roles.absent.iter().map(|(id, absent)| (*id, absent))
    }

    /// The account and the name of each leaf, and of each member without one.
    pub fn names(&self) -> impl Iterator<Item = (AccountId, &str)> {
        let devices = self.tree().leaves().map(Leaf::certificate);
        let absent = self.absent().map(|(id, it)| (id, it.name.as_str()));
        devices.map(|it| (it.account(), it.name())).chain(absent)
    }

    /// The name of a member.
    pub fn name_of(&self, account: AccountId) -> Option<&str> {
        match self.leaves_of(account).next() {
            Some(leaf) => Some(leaf.certificate().name()),
            None => Some(&self.roles.absent.get(&account)?.name),
        }
    }

    /// The additions to the protocol that are on in this group, as bits.
    pub fn features(&self) -> u64 {
        self.roles.features
    }

    /// Whether [`RULES_2`] is on.
    pub fn has_rules_2(&self) -> bool {
        self.features() & RULES_2 != 0
    }

    /// The leaf of one device.
    pub fn find_device(&self, account: AccountId, device: DeviceId) -> Option<&Leaf> {
        self.roster.find_device(account, device)
    }

    /// Whether some leaf or node has this key.
    pub fn has_key(&self, key_hash: &Hash) -> bool {
        self.roster.has_key(key_hash)
    }

    /// The bytes that identify this epoch. They go into everything that is derived, encrypted or
    /// signed in it.
    pub fn context(&self) -> Vec<u8> {
        context(&self.realm, self.group, self.epoch, &self.hash)
    }

    /// The associated data of a repair that the leaf `sender` commits on this state.
    pub fn repair_context(&self, sender: u32) -> Vec<u8> {
        let encoder = self.realm.encode("repair").array(self.group.as_bytes());
        encoder.array(&self.hash).number(sender).finish()
    }

    /// Whether some admin has a leaf, or has lost one only by being silent, which passes no role on.
    pub(crate) fn has_present_admin(&self) -> bool {
        (self.roles.admins.iter()).any(|it| self.has_leaf(*it) || self.awaits(*it))
    }

    pub(crate) fn rehash(&mut self) {
        let mut encoder = self
            .realm
            .encode("state")
            .array(self.group.as_bytes())
            .number(self.epoch)
            .number(self.time)
            .array(&self.transcript_hash)
            .array(self.roles.hash(&self.realm))
            .array(&self.tree().hash(&self.realm, self.group));
        if let Some(lineage) = &self.lineage {
            encoder = encoder
                .array(lineage.origin.as_bytes())
                .number(lineage.generation)
                .array(lineage.predecessor.as_bytes())
                .number(lineage.epoch);
        }
        self.hash = encoder.hash();
    }
}

/// [`PublicState::context`] of the state that has this `hash`.
pub(crate) fn context(realm: &Realm, group: GroupId, epoch: u64, hash: &Hash) -> Vec<u8> {
    let encoder = realm.encode("context").array(group.as_bytes());
    encoder.number(epoch).array(hash).finish()
}

/// Names the group that a successor continues after the relay was rolled back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lineage {
    /// The first group of the conversation.
    pub origin: GroupId,
    /// How many successions lead from the origin to this group.
    pub generation: u32,
    /// The group that was rolled back.
    pub predecessor: GroupId,
    /// The predecessor's last epoch, as this group's founder knew it.
    pub epoch: u64,
}

impl Lineage {
    pub(crate) fn parse(wire: &wire::Lineage) -> Result<Self, Violation> {
        Ok(Self {
            origin: GroupId::from_slice(&wire.origin)?,
            generation: wire.generation,
            predecessor: GroupId::from_slice(&wire.predecessor)?,
            epoch: wire.epoch,
        })
    }

    /// The lineage as a protobuf message.
    pub fn to_wire(self) -> wire::Lineage {
        wire::Lineage {
            origin: self.origin.to_vec(),
            generation: self.generation,
            predecessor: self.predecessor.to_vec(),
            epoch: self.epoch,
        }
    }
}
