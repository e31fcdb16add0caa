//! Keeping blocks, trust, preferences and revocations the same on all of an account's devices.
//!
//! Each change goes to an own group. A device that may have missed some there sends all that it has,
//! and asks the others to do the same.

use std::collections::BTreeSet;

use prost::Message as _;
use sheaf_proto::{
    Certificate, Name, Revocation,
    wire::{self, PrivateState, choice, content::Kind},
};

use super::state::Device;
use crate::{
    AccountId, Error, GroupId, choices, contacts,
    records::{account::Pin, event::Distrust, outbox::Action},
};

/// So many fit in one message, in every suite.
const CHOICE_BYTES: usize = 192 << 10;
const REVOCATIONS: usize = 16;

/// What the user decides.
impl Device {
    /// Makes `key` the one trusted key under its name.
    pub fn trust(&mut self, name: &str, key: AccountId) -> Result<(), Error> {
        let pin = self.current_pin(name, key)?;
        self.pardon(pin.account());
        self.apply_trust(&pin.name, key)?;
        if pin.distrust.is_some() {
            self.bring_in(&pin);
        }
        self.choose(&pin.name, choice::Kind::Trusted(key.to_vec()))
            .map(drop)
    }

    /// Withdraws the trust in a key, which then blocks sending wherever its account is a member.
    pub fn distrust(&mut self, name: &str, key: AccountId) -> Result<(), Error> {
        self.apply_distrust(name, key)?;
        let pin = self.current_pin(name, key)?;
        self.choose(&pin.name, choice::Kind::Distrusted(key.to_vec()))
            .map(drop)
    }

    /// The user may have compared a safety number just before its key was replaced.
    fn current_pin(&self, name: &str, key: AccountId) -> Result<Pin, Error> {
        let pin = contacts::pin_of(&self.tx.vault, name, key)?;
        if contacts::was_replaced(&self.tx.vault, &pin)? {
            return Err(Error::Invalid(format!(
                "that key of {name:?} has been replaced; list the contact's keys again"
            )));
        }
        Ok(pin)
    }

    /// Blocking also declines the account's invitations, and leaves the direct conversation with it.
    pub fn set_blocked(&mut self, name: &Name, blocked: bool) -> Result<(), Error> {
        if name.as_str() == self.me.certificate.name() {
            return Err(Error::Invalid("an account cannot block itself".into()));
        }
        self.apply_block(name.as_str(), blocked)?;
        self.choose(name.as_str(), choice::Kind::Blocked(blocked))
            .map(drop)
    }

    /// Gives the choice's stamp.
    pub(super) fn choose(&mut self, name: &str, kind: choice::Kind) -> Result<u64, Error> {
        self.choose_all([(name.to_owned(), kind)])
    }

    /// Gives the last choice's stamp.
    pub(super) fn choose_all(
        &mut self,
        all: impl IntoIterator<Item = (String, choice::Kind)>,
    ) -> Result<u64, Error> {
        let made = all
            .into_iter()
            .map(|(name, kind)| choices::make(&mut self.tx, &name, kind));
        let made: Vec<_> = made.collect::<Result<_, _>>()?;
        let stamp = made.last().map_or(0, |it| it.stamp);
        pages(made)
            .into_iter()
            .try_for_each(|it| self.share(it))
            .map(|()| stamp)
    }

    pub(super) fn share_revocation(&mut self, revocation: &Revocation) -> Result<(), Error> {
        let revocations = vec![revocation.as_wire().clone()];
        self.share(PrivateState {
            revocations,
            ..Default::default()
        })
    }

    fn share(&mut self, change: PrivateState) -> Result<(), Error> {
        self.tell_own_devices(Kind::PrivateState(change), |_| false)
    }
}

/// What the other devices say.
impl Device {
    /// Sends all that this device has, and may `ask` for the others'. In any but an own group it does nothing.
    pub(super) fn exchange_private_state(&mut self, id: GroupId, ask: bool) -> Result<(), Error> {
        if !self.may_confide_in(id) {
            return Ok(());
        }
        let (choices, revocations) = (choices::all(&self.tx.vault)?, self.account.revocations());
        let mut pages = pages(choices);
        pages.extend(revocations.chunks(REVOCATIONS).map(|it| PrivateState {
            revocations: it.iter().map(|it| it.as_wire().clone()).collect(),
            ..Default::default()
        }));
        pages.extend(ask.then(|| PrivateState {
            ask,
            ..Default::default()
        }));
        let outdated =
            |it: &Action| matches!(it.kind(), Some(Kind::PrivateState(it)) if ask || !it.ask);
        self.outbox.drop_unsent(&mut self.tx, id, outdated);
        for page in pages {
            self.confide(id, Kind::PrivateState(page));
        }
        Ok(())
    }

    pub(super) fn take_private_state(
        &mut self,
        came_in: GroupId,
        by: &Certificate,
        state: PrivateState,
    ) -> Result<(), Error> {
        if !self.is_from_sibling(came_in, by) || self.account.has_revoked(by.device()) {
            return Ok(());
        }
        for revocation in &state.revocations {
            // A device's own signature does not show that it was ever the account's.
            let verified = Revocation::verify(&self.me.realm, revocation).ok();
            if let Some(revocation) = verified.filter(Revocation::is_by_account) {
                self.account.keep_revocation(&mut self.tx, &revocation);
                self.post_revocations();
            }
        }
        let mut preferred = BTreeSet::new();
        let (mut keys, mut renamed) = (Vec::new(), false);
        for choice in state.choices {
            match &choice.kind {
                Some(choice::Kind::Card(card)) => self.merge_own_card(wire::Card {
                    stamp: choice.stamp,
                    ..card.clone()
                })?,
                _ if !choices::merge(&mut self.tx, &choice)? => {}
                Some(choice::Kind::State(_)) => keys.push(choice.name),
                Some(choice::Kind::DeviceName(_)) => renamed = true,
                Some(choice::Kind::Link(_)) => {}
                _ => self.apply_choice(choice, &mut preferred)?,
            }
        }
        if renamed || !keys.is_empty() {
            self.announce_account(keys);
        }
        self.announce_preferences(&preferred)?;
        match state.ask {
            true => self.exchange_private_state(came_in, false),
            false => Ok(()),
        }
    }

    /// `preferred` gets the names of the conversations whose preferences have changed.
    fn apply_choice(
        &mut self,
        wire::Choice { name, kind, .. }: wire::Choice,
        preferred: &mut BTreeSet<String>,
    ) -> Result<(), Error> {
        let (id, trusted) = match kind {
            Some(choice::Kind::Blocked(blocked)) if name != self.me.certificate.name() => {
                // The device that blocked has left what there was to leave, and may have unblocked since.
                contacts::set_blocked(&mut self.tx.vault, &name, blocked);
                return Ok(());
            }
            Some(choice::Kind::Trusted(id)) => (id, true),
            Some(choice::Kind::Distrusted(id)) => (id, false),
            Some(choice::Kind::Blocked(_)) | None => return Ok(()),
            Some(_) => {
                preferred.insert(name);
                return Ok(());
            }
        };
        let account = AccountId::from_slice(&id).map_err(|_| Error::damaged("an id"))?;
        contacts::hear_of(&mut self.tx.vault, &name, account)?;
        let pin = contacts::pin_of(&self.tx.vault, &name, account)?;
        // One that is only known by hearsay is distrusted as withdrawn.
        let is_outdated = pin.distrust != Some(Distrust::Withdrawn)
            && contacts::was_replaced(&self.tx.vault, &pin)?;
        if trusted && !is_outdated {
            self.apply_trust(&name, account)?;
        }
        if pin.account() != self.me.certificate.account()
            && choices::is_withdrawn(&self.tx.vault, &name, account)?
        {
            self.apply_distrust(&name, account)?;
        }
        Ok(())
    }
}

/// As many choices in each as fit in a message.
fn pages(choices: Vec<wire::Choice>) -> Vec<PrivateState> {
    let (mut pages, mut room) = (Vec::<PrivateState>::new(), 0);
    for choice in choices {
        let bytes = choice.encoded_len() + 4;
        if bytes > room {
            pages.push(PrivateState::default());
            room = CHOICE_BYTES;
        }
        room -= bytes;
        if let Some(page) = pages.last_mut() {
            page.choices.push(choice);
        }
    }
    pages
}
