//! One conversation with each person, however many parts it has.

use sheaf_proto::{Leaf, Name, Request};

use super::state::Device;
use crate::{
    Error, GroupId, MessageId, contacts,
    membership::Membership,
    records::{
        conversation::{Consent, Settings},
        outbox::Action,
    },
};

impl Device {
    /// The id under which apps see a conversation.
    pub fn shown_id(&self, id: GroupId) -> GroupId {
        self.conversations.shown_id(id)
    }

    /// The part that new messages go to. Of two that both work, both sides choose the lower id.
    pub(super) fn lead(&self, id: GroupId) -> Result<GroupId, Error> {
        let parts = self.conversations.parts(id)?;
        let lead = match parts[..] {
            [only] => Some(only),
            _ => parts
                .into_iter()
                .min_by_key(|it| (!self.conversations.is_live(*it), self.drawbacks(*it), *it)),
        };
        lead.ok_or(Error::UnknownGroup(id))
    }

    /// The part that has a message, or else the lead.
    pub(super) fn part_with(&self, id: GroupId, message: MessageId) -> Result<GroupId, Error> {
        let parts = self.conversations.parts(id)?;
        for &part in parts.iter().filter(|_| parts.len() > 1) {
            if self.look_up(part, message)?.is_some() {
                return Ok(part);
            }
        }
        self.lead(id)
    }

    /// The direct conversation with `peer`, and whether it can still reach `peer`.
    pub fn find_direct(&self, peer: &Name) -> Option<(GroupId, bool)> {
        let usable = self
            .directs_with(peer.as_str())
            .into_iter()
            .filter_map(|id| {
                let drawbacks @ (deserted, untrusted) =
                    self.conversations.is_live(id).then(|| self.drawbacks(id))?;
                let is_admin = self
                    .conversations
                    .current(id)
                    .ok()?
                    .public()
                    .is_admin(self.me.certificate.account());
                (!deserted || !untrusted && is_admin).then_some((drawbacks, id))
            });
        usable.min().map(|((deserted, _), id)| (id, !deserted))
    }

    /// Finds the direct conversation with `peer`, invites `peer` to it again, or starts one.
    pub fn open_direct(&mut self, peer: &Name) -> Result<GroupId, Error> {
        if peer.as_str() == self.me.certificate.name() {
            let problem = "that is this account's own name; create a group for notes to oneself";
            return Err(Error::Invalid(problem.into()));
        } else if contacts::is_blocked(&self.tx.vault, peer.as_str())? {
            return Err(Error::Invalid(format!("{:?} is blocked", peer.as_str())));
        }
        let names = std::slice::from_ref(peer);
        let id = match self.find_direct(peer) {
            Some((id, true)) => id,
            Some((id, false)) => self.add_to_part(id, names).map(|()| id)?,
            None => self.begin_conversation(Settings::direct(peer), names, None)?,
        };
        self.merge_direct(id);
        Ok(self.shown_id(id))
    }

    /// Makes a direct conversation one with the others that have the same peer. One that has had an
    /// untrusted account stays apart until that is trusted.
    pub(super) fn merge_direct(&mut self, id: GroupId) {
        let (all, trusted) = (&self.conversations, |id: &GroupId| !self.drawbacks(*id).1);
        let Some(peer) = all.peer(id).filter(|_| trusted(&id)) else {
            return;
        };
        let mut parts = self.directs_with(peer);
        parts.retain(|it| all.shown_id(*it) == all.shown_id(id) || trusted(it));
        let joined = |id| all.current(id).map_or(0, |it| it.progress.joined_at);
        let first = parts.iter().min_by_key(|it| (joined(**it), **it == id));
        let Some(first) = first
            .map(|it| all.shown_id(*it))
            .filter(|_| parts.contains(&id))
        else {
            return;
        };
        let is_accepted = |it: GroupId| all.get(it).is_ok_and(|it| it.is_accepted());
        let accepted = parts.iter().any(|it| is_accepted(*it) && all.is_live(*it));
        let changes = parts
            .into_iter()
            .map(|part| (part, accepted && all.is_live(part) && !is_accepted(part)));
        for (part, accept) in
            Vec::from_iter(changes.filter(|(part, accept)| *accept || all.shown_id(*part) != first))
        {
            self.edit_conversation(part, |it| {
                it.merged_into = Some(first).filter(|first| *first != part);
                it.consent = if accept {
                    Consent::Accepted
                } else {
                    it.consent
                };
            });
        }
    }

    /// Version 1 kept all direct conversations apart.
    pub(crate) fn merge_all_directs(&mut self) {
        for id in self.conversations.ids_where(|_| true).into_iter().rev() {
            self.merge_direct(id);
        }
    }

    /// Refuses a direct conversation in which nobody would hear a message at this place in the outbox.
    pub(super) fn check_peer(&self, membership: &Membership, place: u64) -> Result<(), Error> {
        let id = membership.conversation();
        let Some(peer) = self.conversations.peer(id) else {
            return Ok(());
        };
        let leaves =
            |it: &Request| it.leaver().and_then(|it| membership.public().name_of(it)) == Some(peer);
        let adds = |action: &Action| {
            action
                .addition()
                .is_some_and(|it| it.names.iter().any(|name| name == peer))
        };
        let present = membership.has_name(peer) && !membership.requests.iter().any(leaves);
        if present
            || self
                .outbox
                .find(id, adds)
                .is_some_and(|earlier| earlier < place)
        {
            return Ok(());
        }
        Err(Error::NotMember(peer.to_owned()))
    }

    /// Whether a leaf is a third account's in a direct conversation.
    pub(super) fn is_outsider(&self, id: GroupId, leaf: &Leaf) -> bool {
        let name = leaf.certificate().name();
        self.conversations
            .peer(id)
            .is_some_and(|peer| name != peer && name != self.me.certificate.name())
    }

    fn directs_with(&self, peer: &str) -> Vec<GroupId> {
        self.conversations
            .ids_where(|it| !it.is_declined() && it.peer() == Some(peer))
    }

    /// Whether the peer has gone, and whether somebody there is or was untrusted.
    fn drawbacks(&self, part: GroupId) -> (bool, bool) {
        self.conversations
            .current(part)
            .map_or((true, true), |membership| {
                let deserted = self.check_peer(membership, u64::MAX).is_err();
                let impostor = self
                    .conversations
                    .get(part)
                    .is_ok_and(|it| it.impostor.is_some());
                (
                    deserted,
                    impostor || !membership.progress.blocked.is_empty(),
                )
            })
    }
}
