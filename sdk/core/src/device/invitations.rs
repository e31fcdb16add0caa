//! Which conversations a user wants: starting them, and accepting, declining or blocking others'.
//!
//! An account's other devices in a group read of an acceptance in the log, since any message of their
//! account shows it. A device that joins later is told by one of those.

use std::collections::BTreeSet;

use sheaf_proto::{
    Certificate, Name, limits,
    wire::{self, content::Kind},
};

use super::state::Device;
use crate::{
    Effect, Error, EventKind, GroupId, Skipped, Status, contacts,
    conversations::is_own_group,
    history::History,
    membership::Membership,
    outbox::{Priority, idempotency::keyed_group},
    records::{
        conversation::{Consent, Fingerprint, Settings},
        outbox::{Action, Addition},
    },
};

/// Starting a conversation.
impl Device {
    /// Fails if a group cannot have this title.
    pub fn check_title(title: &str) -> Result<(), Error> {
        Settings::titled(title).map(drop)
    }

    /// Founds a group. With a `key` that it has had before, it gives that group and waits for it again.
    pub fn create_group(
        &mut self,
        title: &str,
        names: &[Name],
        key: Option<&str>,
    ) -> Result<GroupId, Error> {
        self.begin_conversation(Settings::titled(title)?, names, key)
    }

    pub(super) fn begin_conversation(
        &mut self,
        settings: Settings,
        names: &[Name],
        key: Option<&str>,
    ) -> Result<GroupId, Error> {
        if self.account.is_revoked() {
            return Err(Error::Revoked);
        }
        let id = match key {
            Some(key) => keyed_group(&self.tx.vault, key),
            None => self.tx.random_id(),
        };
        let fingerprint = key.map(|key| Fingerprint::of_group(key, &settings.title, names));
        if key.is_some_and(|key| self.has_group_with_key(key)) {
            return self.repeat_creation(id, fingerprint).map(|()| id);
        }
        self.found_conversation(id, settings, fingerprint)?;
        self.enqueue_additions(id, names);
        Ok(id)
    }

    /// Makes a conversation, and queues the add of this account's other devices.
    pub(super) fn found_conversation(
        &mut self,
        id: GroupId,
        settings: Settings,
        fingerprint: Option<Fingerprint>,
    ) -> Result<(), Error> {
        self.found(id, id, wire::Founding::default())?;
        self.edit_conversation(id, |it| {
            (it.settings, it.consent, it.fingerprint) =
                (Some(settings), Consent::Accepted, fingerprint)
        });
        History::touch(&mut self.tx, id)?;
        self.enqueue(id, Priority::Ordinary, Action::Found);
        let own = vec![self.me.certificate.name().to_owned()];
        self.enqueue(
            id,
            Priority::Ordinary,
            Action::Add(Addition::of_devices(own)),
        );
        Ok(())
    }

    /// Whether an idempotency key has made a group. That of one that the relay refused is free again.
    pub fn has_group_with_key(&self, key: &str) -> bool {
        self.conversations
            .current(keyed_group(&self.tx.vault, key))
            .is_ok_and(|it| !it.was_refused())
    }

    /// Those of `names` that were not added when a group was created, and still are no members.
    pub fn not_added(&self, id: GroupId, names: &[Name]) -> Result<Vec<Skipped>, Error> {
        let mut missing = BTreeSet::from_iter(names.iter().map(Name::as_str));
        for (_, member) in self.conversations.current(id)?.public().names() {
            missing.remove(member);
        }
        let (mut skipped, mut next) = (Vec::new(), Some(0));
        // The results of the first adds come before the first message.
        while let Some(after) = next.take().filter(|_| !missing.is_empty()) {
            for event in self.group_events(id, after, limits::CLAIM_NAMES)? {
                next = Some(event.cursor);
                match event.kind {
                    EventKind::NotAdded(it) if missing.remove(it.name.as_str()) => skipped.push(it),
                    EventKind::Message(it) if it.own => return Ok(skipped),
                    _ => {}
                }
            }
        }
        Ok(skipped)
    }

    fn repeat_creation(
        &mut self,
        id: GroupId,
        fingerprint: Option<Fingerprint>,
    ) -> Result<(), Error> {
        if self
            .conversations
            .get(id)?
            .fingerprint
            .is_some_and(|it| Some(it) != fingerprint)
        {
            return Err(Error::KeyReused {
                group: id,
                message: None,
            });
        }
        for (_, intent) in self.outbox.others(id) {
            if matches!(intent.action, Action::Found | Action::Add(_)) && !intent.action.is_quiet()
            {
                self.tx.emit(Effect::Stored(id, intent.id));
            }
        }
        Ok(())
    }
}

/// Answering an invitation.
impl Device {
    /// Accepts for a user, who is told if there is nothing to accept any more. Returns whether the
    /// account's other devices are to be told.
    pub fn accept_invitation(&mut self, id: GroupId) -> Result<bool, Error> {
        let lead = self.lead(id)?;
        let status = self.conversations.status(self.conversations.current(lead)?);
        if matches!(
            status,
            Status::Left | Status::Removed | Status::Cloned | Status::Declined
        ) {
            return Err(Error::Inactive(status));
        } else if self.conversations.get(lead)?.is_accepted() {
            return Ok(false);
        }
        self.accept(lead)?;
        self.announce_acceptance(&self.conversations.current(lead)?.clone())
    }

    /// Makes a conversation no longer a request. It also takes back a decline that is not in the
    /// log yet, since another device of the account has accepted.
    pub(super) fn accept(&mut self, id: GroupId) -> Result<(), Error> {
        for part in self.conversations.live_parts(id)?.into_iter().chain([id]) {
            match self.conversations.get(part)?.consent {
                Consent::Accepted | Consent::Declined | Consent::Forgotten => continue,
                Consent::Declining => self.outbox.discard(&mut self.tx, part, Action::is_leave),
                Consent::Pending => {}
            }
            self.edit_conversation(part, |it| it.consent = Consent::Accepted);
            let public = self.conversations.current(part)?.public().clone();
            if public.lineage().is_some() {
                self.report_split(&public);
            }
        }
        Ok(())
    }

    /// Tells the account's other devices in a group, if it has any and has accepted. Returns
    /// whether it has queued that.
    pub(super) fn announce_acceptance(&mut self, membership: &Membership) -> Result<bool, Error> {
        let id = membership.conversation();
        let due = self.conversations.get(id)?.is_accepted()
            && membership.is_member()
            && membership.has_siblings(self.me.certificate.account());
        if due {
            self.outbox
                .drop_unsent(&mut self.tx, id, Action::is_acceptance);
            self.enqueue(
                id,
                Priority::Ordinary,
                Action::send(self.tx.now(), Kind::Accepted(wire::Accepted {})),
            );
        }
        Ok(due)
    }

    /// Turns an invitation down, and leaves its group.
    pub fn decline(&mut self, id: GroupId) -> Result<(), Error> {
        if self.conversations.get(self.lead(id)?)?.is_accepted() {
            return Err(Error::Invalid(
                "the group is not a request; leave it instead".into(),
            ));
        }
        self.conversations
            .parts(id)?
            .into_iter()
            .try_for_each(|part| self.decline_part(part))
    }

    fn decline_part(&mut self, id: GroupId) -> Result<(), Error> {
        let membership = self.conversations.current(id)?;
        if self.conversations.get(id)?.consent == Consent::Pending {
            let undecided =
                membership.has_siblings(self.me.certificate.account()) && membership.is_member();
            self.edit_conversation(id, |it| {
                it.consent = if undecided {
                    Consent::Declining
                } else {
                    Consent::Declined
                }
            });
            self.leave_if_member(id);
        }
        Ok(())
    }

    pub(super) fn apply_block(&mut self, name: &str, blocked: bool) -> Result<(), Error> {
        contacts::set_blocked(&mut self.tx.vault, name, blocked);
        for id in self.conversations.ids_where(|_| blocked) {
            let conversation = self.conversations.get(id)?;
            if !conversation.is_accepted() && conversation.invited_by.as_deref() == Some(name) {
                if self
                    .conversations
                    .current(id)?
                    .came_with(self.me.certificate.account())
                {
                    self.decline_part(id)?;
                }
            } else if conversation.peer() == Some(name) {
                self.leave_if_member(id);
            }
        }
        Ok(())
    }

    /// The blocked names, in order.
    pub fn blocked(&self) -> Result<Vec<String>, Error> {
        contacts::blocked(&self.tx.vault)
    }

    /// Makes a new membership's conversation a request, or declines it unseen if the inviter is blocked.
    /// An own group needs no answer, and is declined if it has another account.
    pub(super) fn take_invitation(
        &mut self,
        membership: &Membership,
        by: &Certificate,
    ) -> Result<(), Error> {
        let id = membership.conversation();
        let blocked = contacts::is_blocked(&self.tx.vault, by.name())?
            && membership.came_with(self.me.certificate.account());
        let consent = match is_own_group(id) {
            true if self.is_alone_in(membership) => Consent::Accepted,
            false if !blocked => Consent::Pending,
            _ => Consent::Declined,
        };
        self.edit_conversation(id, |it| {
            it.consent = consent;
            it.invited_by = Some(by.name().to_owned());
        });
        if consent == Consent::Declined {
            self.enqueue(id, Priority::Ordinary, Action::Leave);
        }
        Ok(())
    }

    /// Whether a conversation's messages are dropped. A leave request does not stop them, since the
    /// others need never commit it.
    pub(super) fn is_shut(&self, id: GroupId) -> Result<bool, Error> {
        let conversation = self.conversations.get(id)?;
        let blocked = conversation
            .peer()
            .map_or(Ok(false), |it| contacts::is_blocked(&self.tx.vault, it))?;
        Ok(blocked || conversation.is_closed())
    }

    fn leave_if_member(&mut self, id: GroupId) {
        if self.conversations.is_live(id) && self.outbox.find(id, Action::is_leave).is_none() {
            self.enqueue(id, Priority::Ordinary, Action::Leave);
        }
    }
}
