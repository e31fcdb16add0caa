//! Asking for the messages of a gap once a repair has ended it, and answering that.

use sheaf_proto::{RULES_2, limits, wire};

use super::state::Device;
use crate::{
    Error, Gap,
    conversations::is_own_group,
    group::Opened,
    membership::Membership,
    outbox::Priority,
    records::{
        outbox::{Action, Backlog},
        wire::Wire,
    },
    recovery::missed,
};

impl Device {
    /// The request goes out before any other message, which would acknowledge the gap's epochs.
    pub(super) fn ask_again(
        &mut self,
        membership: &mut Membership,
        gap: &Gap,
    ) -> Result<(), Error> {
        let id = membership.conversation();
        if is_own_group(id) {
            return self.exchange_private_state(id, true);
        }
        // A device of version 1 takes any message of its account for an acceptance.
        let own = &self.me.certificate;
        let would_accept = !self.conversations.get(id)?.is_accepted()
            && (membership.public().leaves_of(own.account()))
                .any(|it| it.certificate() != own && !it.supports(RULES_2));
        if !membership.is_member() || would_accept || self.is_shut(id)? {
            return Ok(());
        }
        let mut missed = wire::Missed {
            group: membership.id().to_vec(),
            first: gap.first,
            last: gap.last,
        };
        // Only the first request counts, so it must cover a gap that has not been asked for yet.
        let waiting = self
            .outbox
            .others(id)
            .find_map(|(place, it)| match &it.action {
                Action::AskAgain(Wire(it)) if it.group == missed.group => Some((place, it.first)),
                _ => None,
            });
        missed.first = waiting.map_or(missed.first, |it| it.1);
        let action = Action::AskAgain(Wire(missed));
        match waiting {
            Some((place, _)) => self
                .outbox
                .edit(&mut self.tx, id, place, |it| it.action = action),
            None => self.enqueue(id, Priority::Urgent, action),
        }
        membership.progress.asked_at = Some(self.tx.now());
        Ok(())
    }

    /// Queues what the sender of a request is owed. Devices that are owed the same share a backlog.
    pub(super) fn answer_missed(
        &mut self,
        membership: &Membership,
        request: &Opened,
        missed: &wire::Missed,
    ) -> Result<(), Error> {
        let (id, device) = (
            membership.conversation(),
            (request.sender.account(), request.sender.device()),
        );
        let leaf = membership.public().find_device(device.0, device.1);
        let Some(leaf) = leaf.filter(|_| membership.is_member()) else {
            return Ok(());
        };
        let own = (membership, self.me.certificate.device());
        let owed = missed::owed(&self.tx, own, (leaf, request.previous_epoch), missed)?;
        let messages = Vec::from_iter(owed.into_iter().map(|number| (number, true)));
        let fits = |it: &Backlog| {
            it.asked && it.messages == messages && it.devices.len() < limits::FETCH_KEYS
        };
        let shared = self
            .outbox
            .others(id)
            .find(|(_, it)| it.is_unsent() && matches!(&it.action, Action::Resend(it) if fits(it)));
        match shared.map(|it| it.0) {
            Some(place) => self.outbox.edit(&mut self.tx, id, place, |intent| {
                if let Action::Resend(backlog) = &mut intent.action {
                    backlog.devices.push(device);
                }
            }),
            None if messages.is_empty() => {}
            None => {
                let backlog = Backlog {
                    devices: vec![device],
                    messages,
                    asked: true,
                };
                self.enqueue(id, Priority::Urgent, Action::Resend(backlog));
            }
        }
        Ok(())
    }
}
