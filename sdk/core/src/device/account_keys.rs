//! Replacing this account's key, and following others that replace theirs.

use std::collections::BTreeSet;

use sheaf_proto::{ACCOUNT_KEYS, Certificate, KeyHistory, PublicState, Request, wire};

use super::state::Device;
use crate::{
    AccountId, Authority, DeviceId, Error, RecoveryPhrase, Role,
    account::Account,
    contacts::{self, Verdict, acquaintance},
    membership::Membership,
    outbox::Priority,
    records::{
        account::Pin,
        outbox::{Action, Addition},
    },
};

/// This account.
impl Device {
    /// How its first key has been replaced, if it has.
    pub fn key_history(&self) -> Option<wire::KeyHistory> {
        self.account.history().map(|it| it.as_wire().clone())
    }

    /// The account's keys, from the phrase that is given or else from the one that this device keeps.
    pub fn authority(&mut self, phrase: Option<RecoveryPhrase>) -> Result<Authority, Error> {
        let authority = self.account.authority(&self.tx, phrase)?;
        if let Some(typed) = &authority.history
            && typed.id() != self.account.key_id()
        {
            self.adopt(typed.clone())?;
        }
        Ok(authority)
    }

    /// Makes and stores a key that is to replace the account's, and that keeps this device and `kept`.
    pub fn propose_key(
        &mut self,
        kept: BTreeSet<DeviceId>,
        phrase: Option<RecoveryPhrase>,
    ) -> Result<wire::KeyHistory, Error> {
        Ok((self.account.propose(&mut self.tx, kept, phrase)?)
            .as_wire()
            .clone())
    }

    /// The relay has refused the proposed key.
    pub fn withdraw_key(&mut self) {
        self.account.withdraw_proposal(&mut self.tx);
    }

    /// The relay has taken the proposed key, and has shut these devices out. Gives the new phrase.
    pub fn confirm_key(&mut self, shut_out: &[wire::Certificate]) -> Result<RecoveryPhrase, Error> {
        // A group's log may have told of it first.
        if let Some(proposed) = self.account.proposed().cloned() {
            self.adopt(proposed)?;
        }
        let verified = shut_out
            .iter()
            .flat_map(|it| Certificate::verify(&self.me.realm, it));
        self.revoke_unendorsed(verified.collect())?;
        Account::recovery_phrase(&self.tx)?.ok_or(Error::NeedsPhrase)
    }

    /// Takes what the relay lists for this account.
    pub(super) fn take_own_histories(&mut self, listed: &[wire::KeyHistory]) -> Result<(), Error> {
        let me = self.me.clone();
        let listed = self.take_listed_histories(me.certificate.name(), listed)?;
        // A restore has lost it.
        let lost = (self.account.history()).filter(|own| !listed.iter().any(|it| it.includes(own)));
        let lost = lost.filter(|_| self.session.relay.features & ACCOUNT_KEYS != 0);
        self.session
            .account
            .post_history(lost.map(|it| it.as_wire().clone()));
        Ok(())
    }

    /// The history that this device goes by, if a group may commit it. Unless the log
    /// has it too, the device must know that it shuts out nobody who should stay.
    pub(super) fn own_replacement(&self, membership: &Membership) -> Option<KeyHistory> {
        let own = self.account.history()?;
        let mut merged = own.clone();
        let mut is_logged = false;
        for request in &membership.requests {
            if let Request::Replacement(logged) = request {
                is_logged |= logged.id() == own.id();
                merged.merge(logged, |_| false);
            }
        }
        let mut devices =
            (membership.public().leaves_of(own.account())).map(|it| it.certificate().device());
        let is_settled = |it| own.endorsement(it).is_some() || self.account.has_revoked(it);
        (is_logged || devices.all(is_settled)).then_some(merged)
    }

    /// Goes by a history from now on, on the user's word or a known device's.
    fn adopt(&mut self, history: KeyHistory) -> Result<(), Error> {
        let me = self.me.clone();
        contacts::take_history(
            &mut self.tx.vault,
            (me.certificate.name(), &history),
            true,
            |_| true,
        )?;
        self.unscreened
            .insert((history.account(), Verdict::Trusted));
        let is_own = self.account.has_made(&history);
        self.account.adopt(&mut self.tx, history)?;
        self.post_revocations();
        if is_own {
            let all = self.conversations.memberships().filter(|it| it.is_member());
            let own = all.flat_map(|it| it.public().leaves_of(me.certificate.account()));
            self.revoke_unendorsed(own.map(|it| it.certificate().clone()).collect())?;
        }
        Ok(())
    }

    /// Groups with older rules know no other way to shut a device out.
    fn revoke_unendorsed(&mut self, devices: Vec<Certificate>) -> Result<(), Error> {
        for it in devices {
            let (device, history) = (it.device(), self.account.history());
            let is_out = history.is_some_and(|own| {
                own.account() == it.account() && own.endorsement(device).is_none()
            });
            if is_out && !self.account.has_revoked(device) {
                self.revoke(device, Some(it), None)?;
            }
        }
        self.post_revocations();
        Ok(())
    }

    /// A device that was made under a later key trusts that from the start.
    pub(super) fn pin_own_key(&mut self) -> Result<(), Error> {
        let name = self.me.certificate.name();
        match self.account.history() {
            Some(own) => {
                contacts::take_history(&mut self.tx.vault, (name, own), true, |_| true).map(drop)
            }
            None => Ok(()),
        }
    }
}

/// Any account.
impl Device {
    /// Takes the histories that the relay gives for a name, and returns those that are valid.
    pub(super) fn take_listed_histories(
        &mut self,
        name: &str,
        listed: &[wire::KeyHistory],
    ) -> Result<Vec<KeyHistory>, Error> {
        let listed = listed.iter().take(sheaf_proto::limits::RIVAL_KEYS);
        let valid = Vec::from_iter(listed.flat_map(|it| KeyHistory::verify(&self.me.realm, it)));
        for history in &valid {
            // Nothing in a history says what its account is called.
            let own = &self.me.certificate;
            let is_known = (name, history.account()) == (own.name(), own.account())
                || (contacts::pins(&self.tx.vault, name)?.iter())
                    .any(|it| it.name == name && it.account() == history.account());
            if is_known {
                self.take_history(name, history, None)?;
            }
        }
        Ok(valid)
    }

    /// Takes the history of an account that has this name. `here` is the state of the group that has
    /// told of it. Call [`Self::rescreen`] once that group has been saved.
    pub(super) fn take_history(
        &mut self,
        name: &str,
        history: &KeyHistory,
        here: Option<&PublicState>,
    ) -> Result<(), Error> {
        let (account, me) = (history.account(), self.me.clone());
        let is_own = account == me.certificate.account();
        if is_own && self.account.has_made(history) {
            return self.adopt(history.clone());
        } else if is_own {
            self.contacts
                .pin(&mut self.tx, &me.certificate, self.account.key_id())?;
            self.account.note_history(&mut self.tx, history);
        }
        let (pins, now) = (contacts::pins(&self.tx.vault, name)?, self.tx.now());
        // A group can tell that a device is new which was there when this one first met the account.
        let is_known = |device: &DeviceId| {
            let stored = self.conversations.memberships().filter(|it| it.is_member());
            let mut groups = here.into_iter().chain(stored.map(Membership::public));
            acquaintance::knows(&pins, (account, *device), now)
                && !(acquaintance::is_recent(&pins, account, now)
                    && groups.any(|it| it.is_newcomer((account, *device), now)))
        };
        let is_vouched =
            |from| (history.witnesses_since(from)).is_some_and(|all| all.iter().all(is_known));
        let verdict =
            contacts::take_history(&mut self.tx.vault, (name, history), false, is_vouched)?;
        self.unscreened.extend(verdict.map(|it| (account, it)));
        if verdict == Some(Verdict::Trusted) {
            self.adopt_if_offered(history.id())?;
            self.look_up_key(name, false)?;
        }
        Ok(())
    }

    /// For a key that has become trusted, which may be one of this account.
    pub(super) fn adopt_if_offered(&mut self, key: AccountId) -> Result<(), Error> {
        let offered = self.account.offered(key).cloned();
        offered.map_or(Ok(()), |it| self.adopt(it))
    }

    /// Brings the devices of a key that the user has chosen to trust into the groups of its account.
    /// Where a rival key has got in first, an admin removes the account and adds it afresh.
    pub(super) fn bring_in(&mut self, pin: &Pin) {
        let (account, own) = (pin.account(), self.me.certificate.account());
        let is_shared = |it: &Membership| it.is_member() && it.public().is_member(account);
        if pin.key == account || account == own {
            return;
        }
        for membership in self.conversations.memberships_where(is_shared) {
            let (id, public, names) = (
                membership.conversation(),
                membership.public(),
                vec![pin.name.clone()],
            );
            if contacts::descends_from(pin, public.key_id(account)) {
                // No user can give roles in a direct conversation, where both sides are admins.
                if self.conversations.peer(id) == Some(&pin.name) && !public.is_admin(account) {
                    let (accounts, role) = ([account].into(), Role::Admin);
                    self.enqueue(id, Priority::Ordinary, Action::SetRole { accounts, role });
                }
                self.enqueue(
                    id,
                    Priority::Ordinary,
                    Action::Add(Addition::of_devices(names)),
                );
            } else if public.is_admin(own) {
                let (accounts, role) = ([account].into(), Role::Removed);
                self.enqueue(id, Priority::Ordinary, Action::SetRole { accounts, role });
                self.enqueue(
                    id,
                    Priority::Ordinary,
                    Action::Add(Addition::of_accounts(names)),
                );
            }
        }
    }
}
