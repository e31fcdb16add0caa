//! The accounts that a successor's founder could not add at first, and tries again.
//!
//! A restored relay may not know an account yet, or have no key package of it, until one of its
//! devices next connects. Nor can it tell a successor of the new device of a member without a leaf,
//! since it finds an account's groups by its devices. So admins ask for those too.

use sheaf_proto::{PublicState, Request, limits};

use crate::{
    AccountId, Error, GroupId,
    device::state::Device,
    membership::Membership,
    outbox::Priority,
    records::{
        conversation::Carried,
        outbox::{Action, Addition},
    },
};

/// Seconds between two attempts on one connection.
const INTERVAL: u64 = 4 * 60;

impl Carried {
    pub(super) fn new(old: &PublicState, (account, name): (AccountId, &str), now: u64) -> Self {
        Self {
            name: name.to_owned(),
            account,
            admin: old.is_admin(account),
            until: now.saturating_add(limits::ABSENCE),
            key: old.current_key(account).map(|_| old.key_id(account)),
        }
    }
}

impl Device {
    /// For a founder that a restore has made forget its successor, and whom it had yet to add.
    /// Reading the successor's log strikes off those that it had added.
    pub(in crate::device) fn resume_carrying(&mut self, old: &Membership) {
        let (id, public, now) = (old.conversation(), old.public(), self.tx.now());
        let expelled = self
            .outbox
            .others(id)
            .filter_map(|(_, it)| it.action.removes())
            .flatten()
            .copied();
        let gone = Vec::from_iter(expelled.chain(old.requests.iter().filter_map(Request::leaver)));
        let members = public.names().filter(|it| !gone.contains(&it.0));
        self.note_stragglers(
            id,
            members.map(|it| Carried::new(public, it, now)).collect(),
        );
        self.session.stragglers_tried.remove(&id);
    }

    pub(in crate::device) fn note_stragglers(&mut self, id: GroupId, mut members: Vec<Carried>) {
        members.retain(|it| {
            self.conversations
                .current(id)
                .is_ok_and(|current| !current.public().is_member(it.account))
        });
        if !members.is_empty() {
            self.session.stragglers_tried.insert(id, self.tx.now());
            self.forget_stragglers(id, |old| members.iter().any(|it| it.account == old.account));
            self.edit_conversation(id, |it| it.stragglers.extend(members));
        }
    }

    pub(in crate::device) fn forget_stragglers(
        &mut self,
        id: GroupId,
        done: impl Fn(&Carried) -> bool,
    ) {
        if self
            .conversations
            .get(id)
            .is_ok_and(|it| it.stragglers.iter().any(&done))
        {
            self.edit_conversation(id, |it| it.stragglers.retain(|it| !done(it)));
        }
    }

    /// When to try again.
    pub(in crate::device) fn stragglers_due(&self, membership: &Membership) -> u64 {
        let (id, public) = (membership.conversation(), membership.public());
        let any = self
            .conversations
            .get(id)
            .is_ok_and(|it| !it.stragglers.is_empty())
            || absent(public).next().is_some();
        if !any
            || !public.is_admin(self.me.certificate.account())
            || self.outbox.find(id, |it| it.addition().is_some()).is_some()
        {
            return u64::MAX;
        }
        self.session
            .stragglers_tried
            .get(&id)
            .map_or(0, |at| at.saturating_add(INTERVAL))
    }

    pub(in crate::device) fn retry_stragglers(
        &mut self,
        membership: &Membership,
    ) -> Result<(), Error> {
        let (id, public, now) = (
            membership.conversation(),
            membership.public(),
            self.tx.now(),
        );
        self.session.stragglers_tried.insert(id, now);
        self.forget_stragglers(id, |it| now >= it.until || public.is_member(it.account));
        for members in self
            .conversations
            .get(id)?
            .stragglers
            .clone()
            .chunks(limits::CLAIM_NAMES)
        {
            let addition = Addition {
                again: true,
                ..Addition::carrying(members.to_vec(), public.features())
            };
            self.enqueue(id, Priority::Urgent, Action::Add(addition));
        }
        for names in Vec::from_iter(absent(public)).chunks(limits::CLAIM_NAMES) {
            self.enqueue(
                id,
                Priority::Urgent,
                Action::Add(Addition::of_devices(names.to_vec())),
            );
        }
        Ok(())
    }
}

/// The names of a successor's members without a leaf.
fn absent(public: &PublicState) -> impl Iterator<Item = String> {
    public
        .lineage()
        .into_iter()
        .flat_map(|_| public.absent())
        .map(|(_, it)| it.name.clone())
}
