//! Whom this device believes to be who, and who therefore blocks sending.

use serde::{Deserialize, Serialize};
use sheaf_proto::{Certificate, Leaf, Name, PublicState};

use crate::{
    AccountId, Contact, Distrust, Error, EventKind, GroupId,
    device::{
        Conversation, Device,
        seat::{Seat, Standing},
    },
    store::{Key, Record, Table},
};

/// One of the account keys seen under names that look alike.
#[derive(Serialize, Deserialize)]
pub(in crate::device) struct Pin {
    pub(in crate::device) name: String,
    account: AccountId,
    distrust: Option<Distrust>,
}

impl Device {
    pub(crate) fn contacts(&self, name: &str) -> Result<Vec<Contact>, Error> {
        let contact = |Pin {
                           name,
                           account,
                           distrust,
                       }| Contact {
            safety_number: self.safety_number(&name, account),
            trusted: distrust.is_none(),
            name,
            account,
        };
        Ok(self
            .pins(&self.pin_key(name))?
            .into_iter()
            .map(contact)
            .collect())
    }

    /// Makes `account` the one trusted key under its name.
    pub(crate) fn trust(&mut self, name: &str, account: AccountId) -> Result<(), Error> {
        let pins = self.pins_with(name, account)?;
        let own = self.me.certificate.account();
        let replaced =
            |it: &&Pin| it.distrust.is_none() && it.account != account && it.account != own;
        for old in pins.iter().filter(replaced) {
            self.withdraw_trust(name, old.account, Distrust::KeyChanged)?;
        }
        self.set_distrust(name, account, None)?;
        let blocks = |seat: &&Seat| seat.notes.blocked.values().any(|(it, _)| *it == account);
        let seats = self.seats.values().filter(blocks);
        for (id, conversation) in Vec::from_iter(seats.map(|it| (it.id(), it.notes.conversation))) {
            self.set_departed(conversation, account.as_bytes(), false);
            self.edit_seat(id, |seat| {
                seat.notes.blocked.retain(|_, (it, _)| *it != account)
            });
        }
        let cleared = self
            .conversations
            .iter()
            .filter(|(_, it)| it.impostor == Some(account));
        for id in Vec::from_iter(cleared.map(|(id, _)| *id)) {
            self.edit_conversation(id, |it| it.impostor = None);
            self.merge_direct(id);
        }
        Ok(())
    }

    pub(crate) fn distrust(&mut self, name: &str, account: AccountId) -> Result<(), Error> {
        if account == self.me.certificate.account() {
            let problem = "an account cannot distrust itself; revoke the device instead";
            return Err(Error::Invalid(problem.into()));
        }
        let pins = self.pins_with(name, account)?;
        if pins
            .iter()
            .any(|it| it.account == account && it.distrust.is_none())
        {
            self.withdraw_trust(name, account, Distrust::Withdrawn)?;
        }
        Ok(())
    }

    /// Version 1 went on trusting a key after the user had accepted a later one.
    pub(in crate::device) fn keep_latest_trusted_keys(&mut self) -> Result<(), Error> {
        for (_, record) in self.vault.scan(&Table::Pins.key(&[]))? {
            let mut trusted: Vec<Pin> = record.parse()?;
            trusted.retain(|pin| pin.distrust.is_none());
            trusted.pop();
            for old in trusted {
                if old.account != self.me.certificate.account() {
                    self.withdraw_trust(&old.name, old.account, Distrust::KeyChanged)?;
                }
            }
        }
        Ok(())
    }

    /// Also blocks sending wherever the account is a member.
    fn withdraw_trust(
        &mut self,
        name: &str,
        account: AccountId,
        why: Distrust,
    ) -> Result<(), Error> {
        self.set_distrust(name, account, Some(why))?;
        let has_it = |seat: &&Seat| {
            seat.notes.standing == Standing::Member && seat.state().has_leaf(account)
        };
        for mut seat in Vec::from_iter(self.seats.values().filter(has_it).cloned()) {
            let state = seat.state().clone();
            self.screen(&mut seat, state.leaves_of(account), false)?;
            self.save_seat(seat);
        }
        Ok(())
    }

    fn set_distrust(
        &mut self,
        name: &str,
        account: AccountId,
        distrust: Option<Distrust>,
    ) -> Result<(), Error> {
        let mut pins = self.pins_with(name, account)?;
        for pin in pins.iter_mut().filter(|pin| pin.account == account) {
            pin.distrust = distrust;
        }
        self.vault.put(self.pin_key(name), Record::of(&pins));
        Ok(())
    }

    /// The pins under a name, which must include `account`.
    fn pins_with(&self, name: &str, account: AccountId) -> Result<Vec<Pin>, Error> {
        let pins = self.pins(&self.pin_key(name))?;
        if pins.iter().all(|pin| pin.account != account) {
            return Err(Error::Invalid(format!(
                "the account {account} has not been seen as {name:?}"
            )));
        }
        Ok(pins)
    }

    /// Pins an account's key if it is the first under its name, and says what speaks against it.
    pub(in crate::device) fn pin(
        &mut self,
        certificate: &Certificate,
    ) -> Result<Option<Distrust>, Error> {
        let (name, account) = (certificate.name(), certificate.account());
        let key = self.pin_key(name);
        let mut pins = self.pins(&key)?;
        if let Some(pin) = pins
            .iter()
            .find(|pin| pin.account == account && pin.name == name)
        {
            return Ok(pin.distrust);
        }
        let own = &self.me.certificate;
        let distrust = if (name, account) == (own.name(), own.account()) {
            None
        } else if !name
            .parse::<Name>()
            .is_ok_and(|parsed| parsed.as_str() == name)
        {
            Some(Distrust::DeceptiveName)
        } else {
            let taken = pins
                .iter()
                .any(|pin| pin.distrust != Some(Distrust::DeceptiveName));
            (taken || key == self.pin_key(own.name())).then_some(Distrust::KeyChanged)
        };
        pins.push(Pin {
            name: name.to_owned(),
            account,
            distrust,
        });
        self.vault.put(key, Record::of(&pins));
        Ok(distrust)
    }

    /// Checks leaves that are new to this device. If they were `carried` into a successor, its
    /// founder may not know of every removal: a relay can fake a rollback to undo one.
    pub(in crate::device) fn screen<'a>(
        &mut self,
        seat: &mut Seat,
        leaves: impl IntoIterator<Item = &'a Leaf>,
        carried: bool,
    ) -> Result<(), Error> {
        for leaf in leaves {
            let certificate = leaf.certificate();
            let (account, device) = (certificate.account(), certificate.device());
            let outsider = self.is_outsider(seat.notes.conversation, leaf);
            let mut distrust = self.pin(certificate)?;
            let id = seat.notes.conversation;
            // Its block goes when it leaves, and its messages stay.
            let may_be_peer =
                |it: &Conversation| it.settings.is_none() || it.peer() == Some(certificate.name());
            if distrust.is_some() && self.conversation(id).is_ok_and(may_be_peer) {
                self.edit_conversation(id, |it| it.impostor = Some(account));
            }
            distrust = distrust.or(outsider.then_some(Distrust::Outsider));
            let suspect = carried || seat.notes.blocked.values().any(|(it, _)| *it == account);
            if suspect && self.was_removed(seat.notes.conversation, certificate)? {
                distrust = distrust.or(Some(Distrust::WasRemoved));
            }
            if let Some(reason) = distrust.filter(|_| device != self.me.certificate.device()) {
                seat.notes.blocked.insert(device, (account, reason));
                if !seat.is_superseded() {
                    let name = certificate.name().to_owned();
                    self.record(
                        seat,
                        EventKind::Untrusted {
                            name,
                            account,
                            reason,
                        },
                    );
                }
            }
        }
        Ok(())
    }

    pub(in crate::device) fn has_departed(
        &self,
        conversation: GroupId,
        id: &[u8; 32],
    ) -> Result<bool, Error> {
        Ok(self.vault.get(&departed_key(conversation, id))?.is_some())
    }

    pub(in crate::device) fn was_removed(
        &self,
        conversation: GroupId,
        member: &Certificate,
    ) -> Result<bool, Error> {
        Ok(
            self.has_departed(conversation, member.account().as_bytes())?
                || self.has_departed(conversation, member.device().as_bytes())?,
        )
    }

    /// If a welcome's roster has a member that was removed, any account that this device did not
    /// know in the conversation may have been added by it, and counts as removed too.
    pub(in crate::device) fn suspect_newcomers(
        &mut self,
        conversation: GroupId,
        known: &PublicState,
        welcome: &PublicState,
    ) -> Result<(), Error> {
        let members = || welcome.tree().leaves().map(Leaf::certificate);
        let mut any = false;
        for member in members() {
            any = any
                || self.has_departed(conversation, member.account().as_bytes())?
                    && member.account() != self.me.certificate.account();
        }
        for member in members().filter(|it| any && !known.is_member(it.account())) {
            if member.account() != self.me.certificate.account() {
                self.set_departed(conversation, member.account().as_bytes(), true);
            }
        }
        Ok(())
    }

    /// Remembers, or with `departed` false forgets, that a device or an account was removed.
    pub(in crate::device) fn set_departed(
        &mut self,
        conversation: GroupId,
        id: &[u8; 32],
        departed: bool,
    ) {
        let key = departed_key(conversation, id);
        if departed {
            self.vault.put(key, Record::default())
        } else {
            self.vault.delete(key)
        }
    }

    fn pins(&self, key: &Key) -> Result<Vec<Pin>, Error> {
        self.vault.get_or_default(key)
    }

    pub(super) fn pin_key(&self, name: &str) -> Key {
        Table::Pins.key(&[&self.vault.blind(Name::skeleton(name).as_bytes())])
    }

    /// All 256 bits of the hash, since somebody in the middle chooses a key on each side.
    fn safety_number(&self, name: &str, account: AccountId) -> String {
        let mut sides = [
            (account, name),
            (self.me.certificate.account(), self.me.certificate.name()),
        ];
        sides.sort_unstable();
        let encoder = sides
            .iter()
            .fold(self.me.realm.encode("safety-number"), |encoder, side| {
                encoder.array(side.0.as_bytes()).bytes(side.1.as_bytes())
            });
        let hash = encoder.hash();
        let groups = hash
            .as_chunks()
            .0
            .iter()
            .map(|it| format!("{:05}", u16::from_be_bytes(*it)));
        groups.collect::<Vec<_>>().join(" ")
    }
}

fn departed_key(conversation: GroupId, id: &[u8; 32]) -> Key {
    Table::Departed.key(&[conversation.as_bytes(), id])
}
