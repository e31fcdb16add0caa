//! One conversation with each person.
//!
//! Two people can have several direct conversations: both start one at the same moment, or one
//! leaves and is written to again. Each *part* keeps its own group, outbox and rows. Apps see them
//! as one conversation, under the id of the part that this device knew first. Any part's id finds it.

use sheaf_proto::Name;

use super::{Device, profile::Settings, seat::Standing};
use crate::{Error, GroupId, MessageId};

impl Device {
    /// The id under which apps see a conversation.
    pub(crate) fn shown_id(&self, id: GroupId) -> GroupId {
        let merged = self.conversations.get(&id).and_then(|it| it.merged_into);
        merged.unwrap_or(id)
    }

    /// The parts of a conversation, of which there is at least one. Any but a direct one has just one.
    pub(super) fn parts(&self, id: GroupId) -> Result<Vec<GroupId>, Error> {
        let shown = self.shown_id(id);
        let others = self.merged.get(&shown).into_iter().flatten().copied();
        let mut parts = Vec::from_iter([shown].into_iter().chain(others));
        // A linked device may have been given a later part and not the first.
        parts.retain(|part| self.conversations.contains_key(part));
        let wanted = |part: &GroupId| self.conversation(*part).is_ok_and(|it| !it.declined);
        if parts.iter().any(wanted) {
            parts.retain(wanted);
        }
        (!parts.is_empty())
            .then_some(parts)
            .ok_or(Error::UnknownGroup(id))
    }

    /// The parts that this device is a member of.
    pub(super) fn live_parts(&self, id: GroupId) -> Result<Vec<GroupId>, Error> {
        let mut parts = self.parts(id)?;
        parts.retain(|part| self.is_live(*part));
        Ok(parts)
    }

    /// The part that new messages go to. Of two that both work, both sides choose the lower id.
    pub(super) fn lead(&self, id: GroupId) -> Result<GroupId, Error> {
        let parts = self.parts(id)?;
        let lead = match parts[..] {
            [only] => Some(only),
            _ => {
                (parts.into_iter()).min_by_key(|it| (!self.is_live(*it), self.drawbacks(*it), *it))
            }
        };
        lead.ok_or(Error::UnknownGroup(id))
    }

    /// The part that has a message, or else the lead.
    pub(crate) fn part_with(&self, id: GroupId, message: MessageId) -> Result<GroupId, Error> {
        let parts = self.parts(id)?;
        for &part in parts.iter().filter(|_| parts.len() > 1) {
            if self.row(part, message)?.is_some() || self.find_queued(part, message).is_some() {
                return Ok(part);
            }
        }
        self.lead(id)
    }

    /// Seconds after which new messages disappear, or 0. The shortest time of any live part holds.
    pub(super) fn lifetime(&self, id: GroupId) -> Result<u64, Error> {
        let parts = self.live_parts(id)?.into_iter().chain([id]);
        let times = parts.filter_map(|it| Some(self.conversations.get(&it)?.lifetime()));
        Ok(times.filter(|time| *time > 0).min().unwrap_or(0))
    }

    /// The direct conversation with `peer`, and whether it can still reach `peer`.
    pub(crate) fn find_direct(&self, peer: &Name) -> Option<(GroupId, bool)> {
        let usable = self.directs_with(peer.as_str()).filter_map(|id| {
            let drawbacks @ (deserted, untrusted) = self.is_live(id).then(|| self.drawbacks(id))?;
            let state = self.current_seat(id).ok()?.state();
            let usable = !deserted || !untrusted && state.is_admin(self.me.certificate.account());
            usable.then_some((drawbacks, id))
        });
        usable.min().map(|((deserted, _), id)| (id, !deserted))
    }

    pub(crate) fn open_direct(&mut self, peer: &Name) -> Result<GroupId, Error> {
        if peer.as_str() == self.me.certificate.name() {
            let problem = "that is this account's own name; create a group for notes to oneself";
            return Err(Error::Invalid(problem.into()));
        } else if self.is_blocked(peer.as_str())? {
            return Err(Error::Invalid(format!("{:?} is blocked", peer.as_str())));
        }
        let names = std::slice::from_ref(peer);
        let id = match self.find_direct(peer) {
            Some((id, true)) => id,
            Some((id, false)) => self.add_to_part(id, names).map(|()| id)?,
            None => self.create_group(Settings::direct(peer), names, None)?,
        };
        self.merge_direct(id);
        Ok(self.shown_id(id))
    }

    /// Makes a direct conversation one with the others that have the same peer. One that has
    /// had an untrusted account stays apart until that is trusted.
    pub(super) fn merge_direct(&mut self, id: GroupId) {
        let shown = self.shown_id(id);
        let trusted = |id: &GroupId| !self.drawbacks(*id).1;
        let Some(peer) = self.peer(id).filter(|_| trusted(&id)) else {
            return;
        };
        let mut all = Vec::from_iter(self.directs_with(peer));
        all.retain(|it| self.shown_id(*it) == shown || trusted(it));
        let joined = |id| self.current_seat(id).map_or(0, |it| it.notes.joined_at);
        let first = all.iter().min_by_key(|it| (joined(**it), **it == id));
        let Some(first) = first
            .map(|it| self.shown_id(*it))
            .filter(|_| all.contains(&id))
        else {
            return;
        };
        let is_accepted = |it: &GroupId| self.conversations[it].accepted && self.is_live(*it);
        let accepted = all.iter().any(is_accepted);
        for part in all {
            let (old, accept) = (self.shown_id(part), accepted && self.is_live(part));
            if old != first || accept && !self.conversations[&part].accepted {
                self.edit_conversation(part, |it| {
                    it.merged_into = Some(first).filter(|first| *first != part);
                    it.accepted |= accept;
                });
            }
        }
    }

    fn directs_with<'a>(&'a self, peer: &'a str) -> impl Iterator<Item = GroupId> {
        let all = self.conversations.iter();
        all.filter(move |(_, it)| !it.declined && it.peer() == Some(peer))
            .map(|(id, _)| *id)
    }

    fn is_live(&self, part: GroupId) -> bool {
        let seat = self.current_seat(part);
        seat.is_ok_and(|it| it.notes.standing == Standing::Member)
    }

    /// Whether the peer has gone, and whether somebody there is or was untrusted.
    fn drawbacks(&self, part: GroupId) -> (bool, bool) {
        self.current_seat(part).map_or((true, true), |seat| {
            let deserted = self.check_peer(seat, u64::MAX).is_err();
            let impostor = self
                .conversation(part)
                .is_ok_and(|it| it.impostor.is_some());
            (deserted, impostor || !seat.notes.blocked.is_empty())
        })
    }
}
