//! Which conversations a user wants: starting them, and accepting, declining or blocking others'.

use std::collections::BTreeSet;

use sheaf_proto::{Certificate, Leaf, Name, Request, limits, wire};

use super::{
    Action, Device, Settled,
    outgoing::{actions::Addition, idempotency::Fingerprint, outbox::ORDINARY},
    profile::Settings,
    seat::{Seat, Standing},
};
use crate::{
    Error, EventKind, GroupId, Skipped, Status,
    store::{Key, Record, Table},
};

impl Device {
    /// With a `key` that it has had before, it gives that group, and waits for it again.
    pub(crate) fn create_group(
        &mut self,
        settings: Settings,
        names: &[Name],
        key: Option<&str>,
    ) -> Result<GroupId, Error> {
        if self.is_revoked() {
            return Err(Error::Revoked);
        }
        let id = match key {
            Some(key) => self.keyed_group(key),
            None => self.random_id(),
        };
        if let Some(key) = key {
            let fingerprint = Fingerprint::of_group(key, &settings, names);
            if self.has_group_with_key(key) {
                return self.repeat_creation(id, &fingerprint).map(|()| id);
            }
            self.set_fingerprint(id, None, &fingerprint);
        }
        self.found(id, id, wire::Founding::default())?;
        self.edit_conversation(id, |it| (it.settings, it.accepted) = (Some(settings), true));
        self.touch(id)?;
        self.enqueue(id, ORDINARY, Action::Found);
        let own = vec![self.me.certificate.name().to_owned()];
        self.enqueue(id, ORDINARY, Action::Add(Addition::of_devices(own)));
        self.enqueue_additions(id, names);
        Ok(id)
    }

    /// The key of a group that the relay refused can be used again.
    pub(crate) fn has_group_with_key(&self, key: &str) -> bool {
        let seat = self.current_seat(self.keyed_group(key));
        seat.is_ok_and(|seat| !seat.was_refused())
    }

    /// Those of `names` that were not added to a group, and still are no members.
    pub(crate) fn not_added(&self, id: GroupId, names: &[Name]) -> Result<Vec<Skipped>, Error> {
        let state = self.current_seat(id)?.state();
        let mut missing = BTreeSet::from_iter(names.iter().map(Name::as_str));
        for (_, member) in state.names() {
            missing.remove(member);
        }
        let (mut skipped, mut after) = (Vec::new(), 0);
        // The results of the first adds come before the first message.
        while !missing.is_empty() {
            for event in self.history(id, std::mem::replace(&mut after, 0), limits::CLAIM_NAMES)? {
                after = event.cursor;
                match event.kind {
                    EventKind::NotAdded(it) if missing.remove(it.name.as_str()) => skipped.push(it),
                    EventKind::Message(it) if it.own => return Ok(skipped),
                    _ => {}
                }
            }
            if after == 0 {
                break;
            }
        }
        Ok(skipped)
    }

    fn repeat_creation(&mut self, id: GroupId, fingerprint: &Fingerprint) -> Result<(), Error> {
        if self.has_fingerprint(id, None, fingerprint)? == Some(false) {
            let (group, message) = (id, None);
            return Err(Error::KeyReused { group, message });
        }
        let outbox = self.conversation(id)?.outbox.values();
        let founding = outbox.filter(|it| matches!(it.action, Action::Found | Action::Add(_)));
        let waited_for = founding.filter(|it| !it.action.is_quiet());
        let waited_for = Vec::from_iter(waited_for.map(|it| Settled::Stored(id, it.id)));
        self.settled.extend(waited_for);
        Ok(())
    }

    /// Refuses a direct conversation in which nobody would hear a message at this place in the outbox.
    pub(super) fn check_peer(&self, seat: &Seat, place: u64) -> Result<(), Error> {
        let id = seat.notes.conversation;
        let Some(peer) = self.peer(id) else {
            return Ok(());
        };
        let leaves =
            |it: &Request| it.leaver().and_then(|it| seat.state().name_of(it)) == Some(peer);
        let adds = |action: &Action| match action {
            Action::Add(addition) => addition.names.iter().any(|name| name == peer),
            _ => false,
        };
        let present = seat.has_name(peer) && !seat.requests.iter().any(leaves);
        let coming = self.find_intent(id, |it| adds(&it.action));
        if present || coming.is_some_and(|(earlier, _)| earlier < place) {
            return Ok(());
        }
        Err(Error::NotMember(peer.to_owned()))
    }

    pub(super) fn is_outsider(&self, id: GroupId, leaf: &Leaf) -> bool {
        let name = leaf.certificate().name();
        self.peer(id)
            .is_some_and(|peer| name != peer && name != self.me.certificate.name())
    }

    /// Accepts for a user, who is told if there is nothing to accept any more. Returns whether the
    /// account's other devices are to be told.
    pub(crate) fn accept_invitation(&mut self, id: GroupId) -> Result<bool, Error> {
        let lead = self.lead(id)?;
        let status = self.status(self.current_seat(lead)?);
        if matches!(
            status,
            Status::Left | Status::Removed | Status::Cloned | Status::Declined
        ) {
            return Err(Error::Inactive(status));
        } else if self.conversation(lead)?.accepted {
            return Ok(false);
        }
        self.accept(lead)?;
        self.announce_acceptance(&self.current_seat(lead)?.clone())
    }

    pub(crate) fn decline(&mut self, id: GroupId) -> Result<(), Error> {
        if self.conversation(self.lead(id)?)?.accepted {
            let problem = "the group is not a request; leave it instead";
            return Err(Error::Invalid(problem.into()));
        }
        (self.parts(id)?.into_iter()).try_for_each(|part| self.decline_part(part))
    }

    fn decline_part(&mut self, id: GroupId) -> Result<(), Error> {
        let (conversation, seat) = (self.conversation(id)?, self.current_seat(id)?);
        if !conversation.accepted && !conversation.declined {
            let declining = self.has_siblings(seat) && seat.notes.standing == Standing::Member;
            self.edit_conversation(id, |it| (it.declined, it.declining) = (true, declining));
            self.leave_if_member(id)?;
        }
        Ok(())
    }

    pub(crate) fn set_blocked(&mut self, name: &Name, blocked: bool) -> Result<(), Error> {
        let name = name.as_str();
        if name == self.me.certificate.name() {
            return Err(Error::Invalid("an account cannot block itself".into()));
        } else if !blocked {
            self.vault.delete(self.block_key(name));
            return Ok(());
        }
        self.vault.put(self.block_key(name), Record::of(&name));
        for id in Vec::from_iter(self.conversations.keys().copied()) {
            let conversation = self.conversation(id)?;
            if !conversation.accepted && conversation.invited_by.as_deref() == Some(name) {
                if self.came_with_account(self.current_seat(id)?) {
                    self.decline_part(id)?;
                }
            } else if self.peer(id) == Some(name) {
                self.leave_if_member(id)?;
            }
        }
        Ok(())
    }

    pub(crate) fn blocked(&self) -> Result<Vec<String>, Error> {
        let rows = self.vault.scan(&Table::Blocked.key(&[]))?;
        let mut names: Vec<String> = rows
            .iter()
            .map(|it| it.1.parse())
            .collect::<Result<_, _>>()?;
        names.sort();
        Ok(names)
    }

    /// Makes a new seat's conversation a request, or declines it unseen if the inviter is blocked.
    pub(super) fn take_invitation(&mut self, seat: &Seat, by: &Certificate) -> Result<(), Error> {
        let id = seat.notes.conversation;
        let declined = self.is_blocked(by.name())? && self.came_with_account(seat);
        self.edit_conversation(id, |it| {
            (it.accepted, it.declined, it.declining) = (false, declined, false);
            it.invited_by = Some(by.name().to_owned());
        });
        if declined {
            self.enqueue(id, ORDINARY, Action::Leave);
        }
        Ok(())
    }

    /// Whether a conversation's messages are dropped. A leave request does not stop them, since the
    /// others need never commit it.
    pub(super) fn is_shut(&self, id: GroupId) -> Result<bool, Error> {
        let blocked = self.peer(id).map_or(Ok(false), |it| self.is_blocked(it))?;
        Ok(blocked || self.conversation(id)?.is_refused())
    }

    pub(super) fn block_key(&self, name: &str) -> Key {
        Table::Blocked.key(&[&self.vault.blind(Name::skeleton(name).as_bytes())])
    }

    pub(super) fn is_blocked(&self, name: &str) -> Result<bool, Error> {
        Ok(self.vault.get(&self.block_key(name))?.is_some())
    }

    /// False if this device followed its account into a group in which that has been active.
    /// Whoever added it then invited nobody.
    fn came_with_account(&self, seat: &Seat) -> bool {
        let joined = seat.group.leaf().map_or(0, Leaf::joined);
        let mut own = seat.state().leaves_of(self.me.certificate.account());
        own.all(|leaf| leaf.joined() >= joined || leaf.updated().is_none())
    }

    fn leave_if_member(&mut self, id: GroupId) -> Result<(), Error> {
        let queued = self.find_intent(id, |it| it.action.is_leave());
        if self.current_seat(id)?.notes.standing == Standing::Member && queued.is_none() {
            self.enqueue(id, ORDINARY, Action::Leave);
        }
        Ok(())
    }
}
