//! Which account key this device believes to belong to each name, and whom its user has blocked.
//!
//! The first key that is seen under a name is *pinned* and trusted. Names that look alike count as
//! one, so `aIice` cannot pass for `alice`.

use std::sync::Arc;

use sheaf_proto::{Certificate, Name};

use crate::{
    AccountId, Contact, Error,
    group::Identity,
    records::{account::Pin, event::Distrust},
    store::{Key, Table, Vault},
};

pub(crate) struct Contacts {
    me: Arc<Identity>,
}

impl Contacts {
    pub(crate) fn new(me: Arc<Identity>) -> Self {
        Self { me }
    }

    /// The keys that have been seen under `name` or a name that looks like it.
    pub(crate) fn named(&self, vault: &Vault, name: &str) -> Result<Vec<Contact>, Error> {
        let contact = |pin: Pin| Contact {
            safety_number: self.safety_number(&pin.name, pin.account),
            trusted: pin.distrust.is_none(),
            name: pin.name,
            account: pin.account,
        };
        Ok(pins(vault, name)?.into_iter().map(contact).collect())
    }

    /// Pins an account's key if it is the first under its name, and says what speaks against it.
    pub(crate) fn pin(
        &self,
        vault: &mut Vault,
        certificate: &Certificate,
    ) -> Result<Option<Distrust>, Error> {
        let (name, account) = (certificate.name(), certificate.account());
        let mut pins = pins(vault, name)?;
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
            (taken || Name::skeleton(name) == Name::skeleton(own.name()))
                .then_some(Distrust::KeyChanged)
        };
        pins.push(Pin {
            name: name.to_owned(),
            account,
            distrust,
        });
        save_pins(vault, &pins);
        Ok(distrust)
    }

    /// Makes `account` the one trusted key under its name, and gives those that were trusted before.
    pub(crate) fn trust(
        &self,
        vault: &mut Vault,
        name: &str,
        account: AccountId,
    ) -> Result<Vec<AccountId>, Error> {
        let (mut pins, mut replaced) = (pins_with(vault, name, account)?, Vec::new());
        for pin in &mut pins {
            if pin.account == account {
                pin.distrust = None;
            } else if pin.distrust.is_none() && pin.account != self.me.certificate.account() {
                pin.distrust = Some(Distrust::KeyChanged);
                replaced.push(pin.account);
            }
        }
        save_pins(vault, &pins);
        Ok(replaced)
    }

    /// Returns whether the key was trusted until now.
    pub(crate) fn distrust(
        &self,
        vault: &mut Vault,
        name: &str,
        account: AccountId,
    ) -> Result<bool, Error> {
        if account == self.me.certificate.account() {
            let problem = "an account cannot distrust itself; revoke the device instead";
            return Err(Error::Invalid(problem.into()));
        }
        let mut pins = pins_with(vault, name, account)?;
        let trusted = pins
            .iter()
            .any(|it| it.account == account && it.distrust.is_none());
        if trusted {
            let own = pins.iter_mut().filter(|it| it.account == account);
            own.for_each(|pin| pin.distrust = Some(Distrust::Withdrawn));
            save_pins(vault, &pins);
        }
        Ok(trusted)
    }

    /// It shows all 256 bits of the hash, since somebody in the middle chooses a key on each side.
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

/// The name that a key was seen under, given one that looks like it.
pub(crate) fn pinned_name(vault: &Vault, name: &str, account: AccountId) -> Result<String, Error> {
    let pin = pins_with(vault, name, account)?
        .into_iter()
        .find(|it| it.account == account);
    Ok(pin.map_or_else(|| name.to_owned(), |it| it.name))
}

/// Notes a key that another of the account's devices has seen, without trusting it.
pub(crate) fn hear_of(vault: &mut Vault, name: &str, account: AccountId) -> Result<(), Error> {
    let mut pins = pins(vault, name)?;
    if pins.iter().all(|it| it.account != account) {
        let (name, distrust) = (name.to_owned(), Some(Distrust::Withdrawn));
        pins.push(Pin {
            name,
            account,
            distrust,
        });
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

fn pins(vault: &Vault, name: &str) -> Result<Vec<Pin>, Error> {
    vault.load_or_default(&key(vault, Table::Pins, name))
}

/// The pins under a name, which must include `account`.
fn pins_with(vault: &Vault, name: &str, account: AccountId) -> Result<Vec<Pin>, Error> {
    let pins = pins(vault, name)?;
    if pins.iter().all(|pin| pin.account != account) {
        return Err(Error::Invalid(format!(
            "the account {account} has not been seen as {name:?}"
        )));
    }
    Ok(pins)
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
    use crate::transaction::Transaction;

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
        let vault = &mut Transaction::in_memory(Arc::default()).vault;
        let contacts = Contacts::new(identity("alice").into());
        let [first, second, own_name] = ["bob", "bob", "alice"].map(|it| identity(it).certificate);
        let verdicts = |vault: &mut Vault| {
            [&first, &second, &own_name].map(|it| contacts.pin(vault, it).unwrap().is_none())
        };
        assert_eq!(verdicts(vault), [true, false, false]);
        assert_eq!(
            contacts.trust(vault, "bob", second.account()).unwrap(),
            [first.account()]
        );
        assert_eq!(verdicts(vault), [false, true, false]);
        assert!(contacts.distrust(vault, "bob", second.account()).unwrap());
        assert_eq!(verdicts(vault), [false; 3]);
    }
}
