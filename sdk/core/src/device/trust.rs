//! Which members block sending, because this device does not trust them.

use sheaf_proto::Leaf;

use super::state::Device;
use crate::{
    AccountId, Contact, Error, EventKind,
    membership::Membership,
    records::{conversation::Conversation, event::Distrust},
    recovery::departures,
};

impl Device {
    /// The account keys that have been seen under `name` or a name that looks like it.
    pub fn contacts(&self, name: &str) -> Result<Vec<Contact>, Error> {
        self.contacts.named(&self.tx.vault, name)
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

    pub(super) fn apply_trust(&mut self, name: &str, account: AccountId) -> Result<(), Error> {
        for replaced in self.contacts.trust(&mut self.tx.vault, name, account)? {
            self.screen_everywhere(replaced)?;
        }
        let is_of_key = |it: &(AccountId, Distrust)| {
            it.0 == account && !matches!(it.1, Distrust::WasRemoved | Distrust::Outsider)
        };
        for mut membership in self
            .conversations
            .memberships_where(|it| it.progress.blocked.values().any(is_of_key))
        {
            membership.progress.blocked.retain(|_, it| !is_of_key(it));
            let public = membership.public().clone();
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

    pub(super) fn apply_distrust(&mut self, name: &str, account: AccountId) -> Result<(), Error> {
        match self.contacts.distrust(&mut self.tx.vault, name, account)? {
            true => self.screen_everywhere(account),
            false => Ok(()),
        }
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
        for leaf in leaves {
            let certificate = leaf.certificate();
            let (account, device) = (certificate.account(), certificate.device());
            let mut distrust = self.contacts.pin(&mut self.tx.vault, certificate)?;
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
                membership
                    .progress
                    .blocked
                    .insert(device, (account, reason));
                if !membership.is_superseded() {
                    let name = certificate.name().to_owned();
                    self.record(
                        membership,
                        EventKind::Untrusted {
                            name,
                            account,
                            reason: reason.into(),
                        },
                    );
                }
            }
        }
        Ok(())
    }
}
