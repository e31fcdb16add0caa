//! Finding and changing conversations and memberships.
//!
//! Two people can have several direct conversations: both start one at the same moment, or one
//! leaves and is written to again. Each such *part* keeps its own group, outbox and messages. Apps see
//! them as one conversation, under the id of the part that this device knew first.

use std::collections::{BTreeMap, BTreeSet};

use sheaf_proto::Realm;

use crate::{
    Error, GroupId, Status,
    membership::Membership,
    records::{
        conversation::{Consent, Conversation},
        membership::MembershipState,
    },
    store::{Table, Vault},
};

#[derive(Default)]
pub(crate) struct Conversations {
    by_id: BTreeMap<GroupId, Conversation>,
    /// By the id of the protocol's group.
    memberships: BTreeMap<GroupId, Membership>,
    /// For each direct conversation that others have been merged into, those others.
    merged: BTreeMap<GroupId, BTreeSet<GroupId>>,
    /// Those that have changed since [`Self::take_changed`], themselves or in one of their groups.
    changed: BTreeSet<GroupId>,
}

impl Conversation {
    /// The other account's name, if this is a direct conversation.
    pub(crate) fn peer(&self) -> Option<&str> {
        self.settings.as_ref()?.peer.as_deref()
    }

    pub(crate) fn revision(&self) -> Option<u64> {
        self.settings.as_ref().map(|it| it.revision)
    }

    pub(crate) fn is_accepted(&self) -> bool {
        self.consent == Consent::Accepted
    }

    /// A declined conversation is not listed, and nor is a forgotten one.
    pub(crate) fn is_declined(&self) -> bool {
        self.consent == Consent::Declining || self.is_closed()
    }

    /// Whether nothing more of it is stored.
    pub(crate) fn is_closed(&self) -> bool {
        matches!(self.consent, Consent::Declined | Consent::Forgotten)
    }
}

impl Conversations {
    pub(crate) fn load(vault: &Vault, realm: &Realm) -> Result<Self, Error> {
        let (mut this, id) = (Self::default(), |key: &[u8]| {
            GroupId::from_slice(key).map_err(|_| Error::damaged("an id"))
        });
        for (key, record) in vault.scan(&Table::Memberships.key(&[]))? {
            this.memberships.insert(
                id(&key)?,
                Membership::load(vault, realm, id(&key)?, &record)?,
            );
        }
        for (key, record) in vault.scan(&Table::Conversations.key(&[]))? {
            this.insert(id(&key)?, record.parse()?);
        }
        Ok(this)
    }

    pub(crate) fn get(&self, id: GroupId) -> Result<&Conversation, Error> {
        self.by_id.get(&id).ok_or(Error::UnknownGroup(id))
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (GroupId, &Conversation)> {
        self.by_id.iter().map(|(id, it)| (*id, it))
    }

    pub(crate) fn ids_where(&self, wanted: impl Fn(&Conversation) -> bool) -> Vec<GroupId> {
        self.iter()
            .filter(|(_, it)| wanted(it))
            .map(|(id, _)| id)
            .collect()
    }

    /// Changes a conversation, or makes it with `id` as its current group.
    pub(crate) fn edit(
        &mut self,
        vault: &mut Vault,
        id: GroupId,
        edit: impl FnOnce(&mut Conversation),
    ) {
        let mut conversation = self
            .by_id
            .remove(&id)
            .unwrap_or_else(|| Conversation::new(id));
        if let Some(parts) = conversation
            .merged_into
            .and_then(|it| self.merged.get_mut(&it))
        {
            parts.remove(&id);
        }
        edit(&mut conversation);
        vault.save(Table::Conversations.key(&[id.as_bytes()]), &conversation);
        self.insert(id, conversation);
        self.changed.insert(id);
    }

    pub(crate) fn take_changed(&mut self) -> BTreeSet<GroupId> {
        std::mem::take(&mut self.changed)
    }

    fn insert(&mut self, id: GroupId, conversation: Conversation) {
        if let Some(shown) = conversation.merged_into {
            self.merged.entry(shown).or_default().insert(id);
        }
        self.by_id.insert(id, conversation);
    }

    pub(crate) fn peer(&self, id: GroupId) -> Option<&str> {
        self.by_id.get(&id)?.peer()
    }

    /// The membership in the group that a conversation is sent to.
    pub(crate) fn current(&self, id: GroupId) -> Result<&Membership, Error> {
        self.membership(self.get(id)?.current)
            .ok_or_else(|| Error::damaged("a group"))
    }

    pub(crate) fn membership(&self, group: GroupId) -> Option<&Membership> {
        self.memberships.get(&group)
    }

    pub(crate) fn memberships(&self) -> impl Iterator<Item = &Membership> {
        self.memberships.values()
    }

    /// Copies, which the caller can change and save.
    pub(crate) fn memberships_where(
        &self,
        wanted: impl Fn(&Membership) -> bool,
    ) -> Vec<Membership> {
        self.memberships()
            .filter(|it| wanted(it))
            .cloned()
            .collect()
    }

    /// Takes `membership` as the new state of its group.
    pub(crate) fn save(&mut self, vault: &mut Vault, membership: Membership) {
        membership.save(vault, self.membership(membership.id()));
        self.changed.insert(membership.conversation());
        self.memberships.insert(membership.id(), membership);
    }

    /// Has each rollback of a current group reported again on this connection. Nothing is stored,
    /// since every connection begins with this.
    pub(crate) fn doubt_rollback_reports(&mut self) {
        for membership in self
            .memberships
            .values_mut()
            .filter(|it| !it.is_superseded())
        {
            membership.progress.rollback.doubt_report();
        }
    }

    pub(crate) fn status(&self, membership: &Membership) -> Status {
        let conversation = self.get(membership.conversation()).ok();
        match membership.progress.state {
            _ if conversation.is_some_and(Conversation::is_declined) => Status::Declined,
            MembershipState::Leaving | MembershipState::Left => Status::Left,
            MembershipState::Removed => Status::Removed,
            MembershipState::Cloned => Status::Cloned,
            MembershipState::Dormant => Status::Repairing,
            MembershipState::Superseded { .. } | MembershipState::Retired => Status::RolledBack,
            MembershipState::Member if membership.is_stranded() => Status::RolledBack,
            MembershipState::Member if !membership.group.is_open() => Status::Repairing,
            MembershipState::Member if conversation.is_some_and(Conversation::is_accepted) => {
                Status::Active
            }
            MembershipState::Member => Status::Request,
        }
    }

    /// The id under which apps see a conversation.
    pub(crate) fn shown_id(&self, id: GroupId) -> GroupId {
        self.by_id
            .get(&id)
            .and_then(|it| it.merged_into)
            .unwrap_or(id)
    }

    /// The parts of a conversation, of which there is at least one. Any part's id finds them.
    pub(crate) fn parts(&self, id: GroupId) -> Result<Vec<GroupId>, Error> {
        let mut parts = self.all_parts(id)?;
        parts.retain(|part| self.by_id[part].consent != Consent::Forgotten);
        let wanted = |part: &GroupId| !self.by_id[part].is_declined();
        if parts.iter().any(wanted) {
            parts.retain(wanted);
        }
        (!parts.is_empty())
            .then_some(parts)
            .ok_or(Error::UnknownGroup(id))
    }

    /// As [`Self::parts`], with those that are declined or forgotten.
    pub(crate) fn all_parts(&self, id: GroupId) -> Result<Vec<GroupId>, Error> {
        let shown = self.shown_id(id);
        let others = self.merged.get(&shown).into_iter().flatten().copied();
        let mut parts = Vec::from_iter([shown].into_iter().chain(others));
        // A linked device may have been given a later part and not the first.
        parts.retain(|part| self.by_id.contains_key(part));
        (!parts.is_empty())
            .then_some(parts)
            .ok_or(Error::UnknownGroup(id))
    }

    /// Whether this device is a member of a part.
    pub(crate) fn is_live(&self, part: GroupId) -> bool {
        self.current(part).is_ok_and(Membership::is_member)
    }

    pub(crate) fn live_parts(&self, id: GroupId) -> Result<Vec<GroupId>, Error> {
        // One that is forgotten has none.
        let mut parts = self
            .parts(id)
            .or_else(|_| self.get(id).map(|_| Vec::new()))?;
        parts.retain(|part| self.is_live(*part));
        Ok(parts)
    }

    /// Seconds after which new messages disappear, or 0. The shortest time of any live part holds.
    pub(crate) fn lifetime(&self, id: GroupId) -> Result<u64, Error> {
        let parts = self.live_parts(id)?.into_iter().chain([id]);
        let times = parts.filter_map(|it| Some(self.by_id.get(&it)?.settings.as_ref()?.lifetime));
        Ok(times.filter(|time| *time > 0).min().unwrap_or(0))
    }
}
