//! Which members block sending, because this device does not trust them.

use sheaf_proto::Leaf;

use super::state::Device;
use crate::{
    AccountId, Contact, Error, EventKind,
    contacts::{Verdict, acquaintance},
    membership::Membership,
    records::{conversation::Conversation, event::Distrust},
    recovery::departures,
};

impl Device {
    /// The account keys that have been seen under `name` or a name that looks like it.
    pub fn contacts(&self, name: &str) -> Result<Vec<Contact>, Error> {
        self.contacts
            .named(&self.tx.vault, name, self.account.key_id())
    }

    /// For a home from before devices were noted: it knows those in its groups, and no other yet.
    pub(crate) fn know_all_members(&mut self) -> Result<(), Error> {
        let leaves = (self.conversations.memberships()).flat_map(|it| it.public().tree().leaves());
        for leaf in leaves {
            acquaintance::know_from(&mut self.tx.vault, leaf.certificate(), 0)?;
        }
        self.know_only_itself()
    }

    /// Takes none of its account's devices that it has yet to meet for an old one.
    pub(super) fn know_only_itself(&mut self) -> Result<(), Error> {
        let own = &self.me.certificate;
        self.contacts.pin(&mut self.tx, own, own.account())?;
        acquaintance::end_first_meeting(&mut self.tx.vault, own)
    }

    /// Lets an account stay wherever it blocks sending now. Another device's choice does not do that,
    /// since it may be older than the account's removal.
    pub(super) fn pardon(&mut self, account: AccountId) {
        for mut membership in self
            .conversations
            .memberships_where(|it| it.is_blocked_by(account))
        {
            departures::set_departed(
                &mut self.tx.vault,
                membership.conversation(),
                account.as_bytes(),
                false,
            );
            membership
                .progress
                .blocked
                .retain(|_, (it, _)| *it != account);
            self.save(membership);
        }
    }

    pub(super) fn apply_trust(&mut self, name: &str, key: AccountId) -> Result<(), Error> {
        let (account, replaced) = self.contacts.trust(&mut self.tx.vault, name, key)?;
        self.adopt_if_offered(key)?;
        self.unblock(account)?;
        replaced
            .into_iter()
            .try_for_each(|it| self.screen_everywhere(it))
    }

    /// Checks the leaves of the accounts that have replaced their keys.
    pub(super) fn rescreen(&mut self) -> Result<(), Error> {
        while let Some((account, verdict)) = self.unscreened.pop_first() {
            match verdict {
                Verdict::Trusted => self.unblock(account)?,
                Verdict::Lost => self.screen_everywhere(account)?,
            }
        }
        Ok(())
    }

    /// Lifts the blocks that an account's trusted key has made needless.
    fn unblock(&mut self, account: AccountId) -> Result<(), Error> {
        let is_of_key = |it: &(AccountId, Distrust)| {
            it.0 == account && !matches!(it.1, Distrust::WasRemoved | Distrust::Outsider)
        };
        for mut membership in self
            .conversations
            .memberships_where(|it| it.progress.blocked.values().any(is_of_key))
        {
            let public = membership.public().clone();
            for leaf in public.leaves_of(account).map(Leaf::certificate) {
                let blocked = &mut membership.progress.blocked;
                if blocked.get(&leaf.device()).is_some_and(is_of_key)
                    && (self
                        .contacts
                        .pin(&mut self.tx, leaf, public.key_id(account))?)
                    .is_none()
                {
                    blocked.remove(&leaf.device());
                }
            }
            self.screen(&mut membership, public.leaves_of(account), true)?;
            self.save(membership);
        }
        for id in self
            .conversations
            .ids_where(|it| it.impostor == Some(account))
        {
            self.edit_conversation(id, |it| it.impostor = None);
            self.merge_direct(id);
        }
        Ok(())
    }

    pub(super) fn apply_distrust(&mut self, name: &str, key: AccountId) -> Result<(), Error> {
        let account = self.contacts.distrust(&mut self.tx.vault, name, key)?;
        account.map_or(Ok(()), |it| self.screen_everywhere(it))
    }

    pub(crate) fn screen_everywhere(&mut self, account: AccountId) -> Result<(), Error> {
        for mut membership in self
            .conversations
            .memberships_where(|it| it.is_member() && it.public().has_leaf(account))
        {
            let public = membership.public().clone();
            self.screen(&mut membership, public.leaves_of(account), false)?;
            self.save(membership);
        }
        Ok(())
    }

    /// Checks leaves that are new to this device. If they were `carried` into a successor, it also
    /// checks that it has not seen them removed.
    pub(super) fn screen<'a>(
        &mut self,
        membership: &mut Membership,
        leaves: impl IntoIterator<Item = &'a Leaf>,
        carried: bool,
    ) -> Result<(), Error> {
        let id = membership.conversation();
        self.people.note_new_names();
        for leaf in leaves {
            let certificate = leaf.certificate();
            let (account, device) = (certificate.account(), certificate.device());
            let key = membership.public().key_id(account);
            let mut distrust = self.contacts.pin(&mut self.tx, certificate, key)?;
            // A group's state has a later key without the history that may pass the trust on to it.
            if distrust == Some(Distrust::KeyChanged) && key != account {
                self.ask_for_history(certificate.name());
            }
            // An impostor's block goes when it leaves, but its messages stay.
            let may_be_peer =
                |it: &Conversation| it.settings.is_none() || it.peer() == Some(certificate.name());
            if distrust.is_some() && self.conversations.get(id).is_ok_and(may_be_peer) {
                self.edit_conversation(id, |it| it.impostor = Some(account));
            }
            distrust = distrust.or(self.is_outsider(id, leaf).then_some(Distrust::Outsider));
            if (carried || membership.is_blocked_by(account))
                && departures::was_removed(&self.tx.vault, id, certificate)?
            {
                distrust = distrust.or(Some(Distrust::WasRemoved));
            }
            if let Some(reason) = distrust.filter(|_| device != self.me.certificate.device()) {
                let known = membership
                    .progress
                    .blocked
                    .insert(device, (account, reason));
                membership.progress.ended_blocked |= membership.has_ended();
                if !membership.is_superseded() && known != Some((account, reason)) {
                    let name = certificate.name().to_owned();
                    self.record(
                        membership,
                        EventKind::Untrusted {
                            name,
                            account: key,
                            reason: reason.into(),
                        },
                    );
                }
            }
        }
        Ok(())
    }
}
