//! The accounts that a successor's founder could not add at first, and tries again.
//!
//! A restored relay may not know an account yet, or have no key package of it, until one of its
//! devices next connects. Nor can it tell a successor of the new device of a member without a leaf,
//! since it finds an account's groups by its devices. So admins ask for those too.

use serde::{Deserialize, Serialize};
use sheaf_proto::{PublicState, Request, limits};

use crate::{
    AccountId, Error, GroupId,
    device::{
        Action, Device,
        outgoing::{actions::Addition, outbox::Intent},
        seat::Seat,
    },
};

/// Seconds between two attempts on one connection.
const INTERVAL: u64 = 4 * 60;

/// A member of a predecessor, who is to be one of its successor.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::device) struct Carried {
    pub(in crate::device) name: String,
    pub(in crate::device) account: AccountId,
    pub(in crate::device) admin: bool,
    /// When to give up. It gets as long as a member without a leaf.
    pub(in crate::device) until: u64,
}

impl Carried {
    pub(super) fn new(old: &PublicState, (account, name): (AccountId, &str), now: u64) -> Self {
        Self {
            name: name.to_owned(),
            account,
            admin: old.is_admin(account),
            until: now.saturating_add(limits::ABSENCE),
        }
    }
}

impl Device {
    /// For a founder that a restore has made forget its successor, and whom it had yet to add.
    /// Reading the successor's log strikes off those that it had added.
    pub(in crate::device) fn resume_carrying(&mut self, old: &Seat) -> Result<(), Error> {
        let (id, state, now) = (old.notes.conversation, old.state(), self.now());
        let outbox = self.conversation(id)?.outbox.values();
        let expelled = outbox
            .filter_map(|it| it.action.removes())
            .flatten()
            .copied();
        let gone = Vec::from_iter(expelled.chain(old.requests.iter().filter_map(Request::leaver)));
        let members = state.names().filter(|it| !gone.contains(&it.0));
        self.note_stragglers(id, members.map(|it| Carried::new(state, it, now)).collect());
        self.session.stragglers_tried.remove(&id);
        Ok(())
    }

    pub(in crate::device) fn note_stragglers(&mut self, id: GroupId, mut members: Vec<Carried>) {
        let Ok(seat) = self.current_seat(id) else {
            return;
        };
        members.retain(|it| !seat.state().is_member(it.account));
        if !members.is_empty() {
            self.session.stragglers_tried.insert(id, self.now());
            self.forget_stragglers(id, |old| members.iter().any(|it| it.account == old.account));
            self.edit_conversation(id, |it| it.stragglers.extend(members));
        }
    }

    pub(in crate::device) fn forget_stragglers(
        &mut self,
        id: GroupId,
        done: impl Fn(&Carried) -> bool,
    ) {
        let conversation = self.conversation(id);
        if conversation.is_ok_and(|it| it.stragglers.iter().any(&done)) {
            self.edit_conversation(id, |it| it.stragglers.retain(|it| !done(it)));
        }
    }

    /// When to try again.
    pub(in crate::device) fn stragglers_due(&self, seat: &Seat) -> u64 {
        let id = seat.notes.conversation;
        let any = self
            .conversation(id)
            .is_ok_and(|it| !it.stragglers.is_empty());
        let any = any || absent(seat.state()).next().is_some();
        let may_add = seat.state().is_admin(self.me.certificate.account());
        let adds = |it: &Intent| matches!(it.action, Action::Add(_));
        if !any || !may_add || self.find_intent(id, adds).is_some() {
            return u64::MAX;
        }
        let tried = self.session.stragglers_tried.get(&id);
        tried.map_or(0, |at| at.saturating_add(INTERVAL))
    }

    pub(in crate::device) fn retry_stragglers(&mut self, id: GroupId) -> Result<(), Error> {
        let (now, state) = (self.now(), self.current_seat(id)?.state().clone());
        self.session.stragglers_tried.insert(id, now);
        self.forget_stragglers(id, |it| now >= it.until || state.is_member(it.account));
        let stragglers = self.conversation(id)?.stragglers.clone();
        for members in stragglers.chunks(limits::CLAIM_NAMES) {
            let addition = Addition {
                again: true,
                ..Addition::carrying(members.to_vec(), state.features())
            };
            self.enqueue(id, 0, Action::Add(addition));
        }
        for names in Vec::from_iter(absent(&state)).chunks(limits::CLAIM_NAMES) {
            self.enqueue(id, 0, Action::Add(Addition::of_devices(names.to_vec())));
        }
        Ok(())
    }
}

/// The names of a successor's members without a leaf.
fn absent(state: &PublicState) -> impl Iterator<Item = String> {
    let absent = state.absent().filter(|_| state.lineage().is_some());
    absent.map(|(_, it)| it.name.clone())
}
