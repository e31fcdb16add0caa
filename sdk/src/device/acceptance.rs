//! Letting all of an account's devices know that it has accepted a conversation.
//!
//! Devices that are in the group read it in the log: any message of their account shows it. A
//! device that joins later is told by one of those. If all of them are lost, whoever adds the new
//! one passes on a signature that one of them left, so that no stranger can claim the same.

use prost::Message as _;
use sheaf_proto::{Certificate, PublicState, wire};

use super::{
    Action, Device,
    outgoing::outbox::ORDINARY,
    seat::{Seat, Standing},
};
use crate::{
    AccountId, Error, GroupId,
    store::{Key, Record, Table},
};

/// The bytes of acceptances that fit in a welcome beside the longest profile.
const WELCOME_BYTES: usize = 18 << 10;

impl Device {
    /// Makes a conversation no longer a request. It also takes back a decline that is not in the
    /// log yet, since another device of the account has accepted.
    pub(super) fn accept(&mut self, id: GroupId) -> Result<(), Error> {
        for part in self.live_parts(id)?.into_iter().chain([id]) {
            let conversation = self.conversation(part)?;
            let (declining, accepted) = (conversation.declining, conversation.accepted);
            while declining
                && let Some((place, _)) = self.find_intent(part, |it| it.action.is_leave())
            {
                self.take_intent(part, place);
            }
            if declining || !accepted {
                self.edit_conversation(part, |it| {
                    (it.accepted, it.declining) = (true, false);
                    it.declined &= !declining;
                });
            }
        }
        Ok(())
    }

    /// Tells the account's other devices in a group, if it has any and has accepted. Returns
    /// whether it has queued that.
    pub(super) fn announce_acceptance(&mut self, seat: &Seat) -> Result<bool, Error> {
        let id = seat.notes.conversation;
        let due = self.conversation(id)?.accepted
            && seat.notes.standing == Standing::Member
            && self.has_siblings(seat);
        if due {
            self.drop_unsent(id, Action::is_acceptance);
            let kind = wire::content::Kind::Accepted(wire::Accepted {});
            self.enqueue(id, ORDINARY, self.sending(kind));
        }
        Ok(due)
    }

    /// Whether another device of this account is in the group.
    pub(super) fn has_siblings(&self, seat: &Seat) -> bool {
        let mut own = seat.state().leaves_of(self.me.certificate.account());
        own.nth(1).is_some()
    }

    pub(super) fn sign_acceptance(&self, state: &PublicState) -> Vec<u8> {
        self.me.signer.sign(&statement(state, &self.me.certificate))
    }

    /// Keeps a member's signature if it holds, and is the first of its account.
    pub(super) fn keep_acceptance(
        &mut self,
        seat: &Seat,
        by: &Certificate,
        signature: Vec<u8>,
    ) -> Result<(), Error> {
        let key = key(seat, by.account());
        if self.vault.get(&key)?.is_none() && holds(seat.state(), by, &signature) {
            let device = Some(by.as_wire().clone());
            let acceptance = wire::Acceptance { device, signature };
            self.vault
                .put(key, Record::plain(acceptance.encode_to_vec()));
        }
        Ok(())
    }

    /// An account that has gone must accept again if it is invited again.
    pub(super) fn forget_acceptance(&mut self, seat: &Seat, account: AccountId) {
        self.vault.delete(key(seat, account));
    }

    /// The acceptances for the welcome of devices of these accounts.
    pub(super) fn acceptances_for(
        &self,
        seat: &Seat,
        accounts: impl IntoIterator<Item = AccountId>,
    ) -> Result<Vec<wire::Acceptance>, Error> {
        let (id, mut all) = (seat.notes.conversation, Vec::new());
        for account in accounts {
            if let Some(record) = self.vault.get(&key(seat, account))? {
                let acceptance = wire::Acceptance::decode(record.data.as_slice());
                all.push(acceptance.map_err(|_| Error::damaged("an acceptance"))?);
            }
        }
        // A founder may never send a message that could carry its own.
        all.extend(self.conversation(id)?.accepted.then(|| wire::Acceptance {
            device: Some(self.me.certificate.as_wire().clone()),
            signature: self.sign_acceptance(seat.state()),
        }));
        let mut bytes = 0;
        all.retain(|it| {
            bytes += it.encoded_len();
            bytes <= WELCOME_BYTES
        });
        Ok(all)
    }

    /// Keeps the inviter's acceptance, and says whether there is one of this account.
    pub(super) fn take_acceptances(
        &mut self,
        seat: &Seat,
        inviter: &Certificate,
        acceptances: &[wire::Acceptance],
    ) -> Result<bool, Error> {
        let signed_by = |by: &Certificate| {
            let account_key = &by.as_wire().account_key;
            let is_own = |it: &wire::Certificate| it.account_key == *account_key;
            (acceptances.iter()).find(|it| it.device.as_ref().is_some_and(is_own))
        };
        if let Some(acceptance) = signed_by(inviter) {
            self.keep_acceptance(seat, inviter, acceptance.signature.clone())?;
        }
        Ok(signed_by(&self.me.certificate).is_some_and(|it| {
            let device = it.device.as_ref();
            let device = device.and_then(|it| Certificate::verify(&self.me.realm, it).ok());
            device.is_some_and(|device| holds(seat.state(), &device, &it.signature))
        }))
    }
}

fn holds(state: &PublicState, by: &Certificate, signature: &[u8]) -> bool {
    by.signed(state.realm(), &statement(state, by), signature)
}

/// It names the group and not the conversation, since any founder can claim to continue one.
fn statement(state: &PublicState, by: &Certificate) -> Vec<u8> {
    let encoder = state.realm().encode("acceptance").array(by.hash());
    encoder.array(state.group().as_bytes()).finish()
}

fn key(seat: &Seat, account: AccountId) -> Key {
    let (id, group) = (seat.notes.conversation, seat.id());
    Table::Acceptances.key(&[id.as_bytes(), account.as_bytes(), group.as_bytes()])
}
