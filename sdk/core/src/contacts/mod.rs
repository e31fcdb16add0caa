//! Which account key this device believes to belong to each name, and whom its user has blocked.
//!
//! The first key that is seen under a name is *pinned* and trusted. Names that look alike count as
//! one, so `aIice` cannot pass for `alice`.

pub(crate) mod acquaintance;
mod replacements;

use std::sync::Arc;

pub(crate) use replacements::{Verdict, descends_from, take_history, take_siblings};
use sheaf_proto::{Certificate, Name, limits};

use crate::{
    AccountId, Contact, DeviceId, Error,
    group::Identity,
    records::{account::Pin, event::Distrust},
    store::{Key, Table, Vault},
    transaction::Transaction,
};

pub(crate) struct Contacts {
    me: Arc<Identity>,
}

impl Contacts {
    pub(crate) fn new(me: Arc<Identity>) -> Self {
        Self { me }
    }

    /// The keys that have been seen under `name` or a name that looks like it, and have not been
    /// replaced. `own` is this account's key.
    pub(crate) fn named(
        &self,
        vault: &Vault,
        name: &str,
        own: AccountId,
    ) -> Result<Vec<Contact>, Error> {
        let contact = |pin: &Pin| Contact {
            safety_number: self.safety_number((pin.key, &pin.name), own),
            trusted: pin.distrust.is_none(),
            name: pin.name.clone(),
            account: pin.key,
        };
        let pins = pins(vault, name)?;
        let current = pins.iter().filter(|it| !is_replaced(&pins, it));
        Ok(current.map(contact).collect())
    }

    /// Pins the key that stands for a device if it is the first under its name, and says what speaks
    /// against the device. Any key but the account's first must have endorsed it.
    pub(crate) fn pin(
        &self,
        tx: &mut Transaction,
        certificate: &Certificate,
        key: AccountId,
    ) -> Result<Option<Distrust>, Error> {
        let (now, vault) = (tx.now(), &mut tx.vault);
        let (name, account, device) = (
            certificate.name(),
            certificate.account(),
            certificate.device(),
        );
        let mut pins = pins(vault, name)?;
        let known = pins.iter().position(|it| it.key == key && it.name == name);
        let at = known.unwrap_or_else(|| {
            pins.push(Pin::new(
                name,
                key,
                self.first_verdict(&pins, certificate, key),
            ));
            pins.len() - 1
        });
        let mut is_news = key != account && pins[at].note_devices(account, [device]);
        if device != self.me.certificate.device() {
            is_news |= acquaintance::meet(&mut pins, at, device, now);
        } else if acquaintance::known_from(&pins, account, device).is_none() {
            // For the devices that this one links, and hands its pins to.
            acquaintance::note(&mut pins[at], device, 0);
            is_news = true;
        }
        if is_news || known.is_none() {
            save_pins(vault, &pins);
        }
        // A group may lag behind the key that this device trusts.
        let endorses =
            |it: &Pin| it.name == name && it.distrust.is_none() && it.devices.contains(&device);
        Ok(pins[at].distrust.filter(|_| !pins.iter().any(endorses)))
    }

    fn first_verdict(&self, pins: &[Pin], of: &Certificate, key: AccountId) -> Option<Distrust> {
        let (own, name) = (&self.me.certificate, of.name());
        let mut rivals = (pins.iter()).filter(|it| it.distrust != Some(Distrust::DeceptiveName));
        if (name, key) == (own.name(), own.account()) {
            rivals
                .any(|it| it.earlier.contains(&key))
                .then_some(Distrust::KeyChanged)
        } else if !name.parse::<Name>().is_ok_and(|it| it.as_str() == name) {
            Some(Distrust::DeceptiveName)
        } else {
            let taken =
                rivals.next().is_some() || Name::skeleton(name) == Name::skeleton(own.name());
            taken.then_some(Distrust::KeyChanged)
        }
    }

    /// Makes `key` the one trusted key under its name. Gives its account, and those of the keys that
    /// were trusted before.
    pub(crate) fn trust(
        &self,
        vault: &mut Vault,
        name: &str,
        key: AccountId,
    ) -> Result<(AccountId, Vec<AccountId>), Error> {
        let (mut pins, mut replaced) = (pins_with(vault, name, key)?, Vec::new());
        let (own, account) = (self.me.certificate.account(), account_of(&pins, key));
        for pin in &mut pins {
            if pin.key == key {
                (pin.distrust, pin.verified) = (None, true);
            } else if pin.distrust.is_none() && (pin.account() != own || account == own) {
                pin.distrust = Some(Distrust::KeyChanged);
                replaced.push(pin.account());
            }
        }
        save_pins(vault, &pins);
        Ok((account, replaced))
    }

    /// Gives the key's account, if the key was trusted until now.
    pub(crate) fn distrust(
        &self,
        vault: &mut Vault,
        name: &str,
        key: AccountId,
    ) -> Result<Option<AccountId>, Error> {
        let mut pins = pins_with(vault, name, key);
        let account = pins.as_ref().map_or(key, |it| account_of(it, key));
        if account == self.me.certificate.account() {
            let problem = "an account cannot distrust itself; revoke the device instead";
            return Err(Error::Invalid(problem.into()));
        }
        let pins = pins.as_mut().map_err(|it| it.clone())?;
        let trusted = pins.iter().any(|it| it.key == key && it.distrust.is_none());
        if trusted {
            let own = pins.iter_mut().filter(|it| it.key == key);
            own.for_each(|pin| pin.distrust = Some(Distrust::Withdrawn));
            save_pins(vault, pins);
        }
        Ok(trusted.then_some(account))
    }

    /// It shows all 256 bits of the hash, since somebody in the middle chooses a key on each side.
    fn safety_number(&self, other: (AccountId, &str), own: AccountId) -> String {
        let mut sides = [other, (own, self.me.certificate.name())];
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

impl Pin {
    /// Notes devices that a later key of this account has endorsed. Returns whether that is news.
    fn note_devices(
        &mut self,
        account: AccountId,
        all: impl IntoIterator<Item = DeviceId>,
    ) -> bool {
        let before = (self.earlier.len(), self.devices.last().copied());
        if self.earlier.is_empty() {
            self.earlier.push(account);
        }
        for device in all {
            if !self.devices.contains(&device) {
                self.devices.push(device);
            }
        }
        self.devices
            .drain(..self.devices.len().saturating_sub(limits::ENDORSEMENTS));
        before != (self.earlier.len(), self.devices.last().copied())
    }
}

/// The pin of a key, given the name that it was seen under or one that looks like it.
pub(crate) fn pin_of(vault: &Vault, name: &str, key: AccountId) -> Result<Pin, Error> {
    let pin = pins(vault, name)?.into_iter().find(|it| it.key == key);
    pin.ok_or_else(|| Error::Invalid(format!("the account {key} has not been seen as {name:?}")))
}

/// Whether a key has been seen under this name, or in a history of one that has.
pub(crate) fn has_seen(pins: &[Pin], key: AccountId) -> bool {
    pins.iter().any(|it| descends_from(it, key))
}

/// Whether a history has shown that a key is no longer its account's.
pub(crate) fn was_replaced(vault: &Vault, pin: &Pin) -> Result<bool, Error> {
    Ok(is_replaced(&pins(vault, &pin.name)?, pin))
}

/// A group's state can claim a later key without showing a history, so that alone replaces nothing
/// that is trusted.
fn is_replaced(all: &[Pin], pin: &Pin) -> bool {
    pin.distrust.is_some() && all.iter().any(|it| it.earlier.contains(&pin.key))
}

fn account_of(pins: &[Pin], key: AccountId) -> AccountId {
    pins.iter()
        .find(|it| it.key == key)
        .map_or(key, Pin::account)
}

/// Notes a key that another of the account's devices has seen, without trusting it.
pub(crate) fn hear_of(vault: &mut Vault, name: &str, key: AccountId) -> Result<(), Error> {
    let mut pins = pins(vault, name)?;
    if pins.iter().all(|it| it.key != key) {
        pins.push(Pin::new(name, key, Some(Distrust::Withdrawn)));
        save_pins(vault, &pins);
    }
    Ok(())
}

pub(crate) fn set_blocked(vault: &mut Vault, name: &str, blocked: bool) {
    let key = key(vault, Table::Blocked, name);
    if blocked {
        vault.save(key, &name)
    } else {
        vault.delete(key)
    }
}

pub(crate) fn is_blocked(vault: &Vault, name: &str) -> Result<bool, Error> {
    vault.contains(&key(vault, Table::Blocked, name))
}

/// The blocked names, in order.
pub(crate) fn blocked(vault: &Vault) -> Result<Vec<String>, Error> {
    let rows = vault.scan(&Table::Blocked.key(&[]))?;
    let mut names: Vec<String> = rows
        .iter()
        .map(|it| it.1.parse())
        .collect::<Result<_, _>>()?;
    names.sort();
    Ok(names)
}

/// Stores all the pins of names that look alike.
pub(crate) fn save_pins(vault: &mut Vault, pins: &[Pin]) {
    if let Some(first) = pins.first() {
        vault.save(key(vault, Table::Pins, &first.name), &pins);
    }
}

pub(crate) fn pins(vault: &Vault, name: &str) -> Result<Vec<Pin>, Error> {
    vault.load_or_default(&key(vault, Table::Pins, name))
}

/// The pins under a name, which must include `key`.
fn pins_with(vault: &Vault, name: &str, key: AccountId) -> Result<Vec<Pin>, Error> {
    pin_of(vault, name, key).and_then(|_| pins(vault, name))
}

/// The key of a row that all names which look like this one share.
pub(crate) fn key(vault: &Vault, table: Table, name: &str) -> Key {
    table.key(&[&vault.blind(Name::skeleton(name).as_bytes())])
}

#[cfg(test)]
mod tests {
    use sheaf_crypto::Secret;
    use sheaf_proto::Realm;

    use super::*;

    fn identity(name: &str) -> Identity {
        let realm = Realm::new("test", "mm768").unwrap();
        let signer = realm
            .suite()
            .signatures()
            .signer(&Secret::random(&mut rand::rng()));
        let certificate = Certificate::issue(
            &realm,
            &name.parse().unwrap(),
            &*signer,
            signer.public_key(),
        );
        Identity {
            realm,
            certificate,
            signer,
        }
    }

    #[test]
    fn one_key_under_a_name_is_trusted_at_a_time() {
        let tx = &mut Transaction::in_memory(Arc::default());
        let contacts = Contacts::new(identity("alice").into());
        let [first, second, own_name] = ["bob", "bob", "alice"].map(|it| identity(it).certificate);
        let verdicts = |tx: &mut Transaction| {
            [&first, &second, &own_name]
                .map(|it| contacts.pin(tx, it, it.account()).unwrap().is_none())
        };
        assert_eq!(verdicts(tx), [true, false, false]);
        assert_eq!(
            contacts
                .trust(&mut tx.vault, "bob", second.account())
                .unwrap()
                .1,
            [first.account()]
        );
        assert_eq!(verdicts(tx), [false, true, false]);
        assert!(
            contacts
                .distrust(&mut tx.vault, "bob", second.account())
                .unwrap()
                .is_some()
        );
        assert_eq!(verdicts(tx), [false; 3]);
    }
}
