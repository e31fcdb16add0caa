//! The names whose trusted keys the log has yet to confirm.

use sheaf_proto::limits;

use crate::{
    AccountId, Error,
    clock::WEEK,
    contacts,
    records::{
        account::Pin,
        event::Distrust,
        key_log::{Lookup, Patience},
    },
    store::{Key, Table, Vault},
    transaction::Transaction,
};

/// Has a name looked up, unless the log has confirmed its key in this era. Returns whether that is new.
pub(crate) fn queue(vault: &mut Vault, name: &str, era: Option<u64>) -> Result<bool, Error> {
    let is_open = |it: &Pin| is_checked(it, name) && (era.is_none() || it.logged != era);
    let wanted =
        contacts::pins(vault, name)?.iter().any(is_open) && !vault.contains(&key(vault, name))?;
    if wanted {
        let lookup = Lookup {
            name: name.to_owned(),
            patience: Patience::default(),
        };
        vault.save(key(vault, name), &lookup);
    }
    Ok(wanted)
}

/// The names whose keys the log has confirmed, in any era.
pub(crate) fn confirmed(vault: &Vault) -> Result<Vec<String>, Error> {
    let mut names = Vec::new();
    for (_, row) in vault.scan(&Table::Pins.key(&[]))? {
        let pins = row.parse::<Vec<Pin>>()?.into_iter();
        names.extend(pins.filter(|it| it.logged.is_some()).map(|it| it.name));
    }
    Ok(names)
}

/// As many as fit in a call, of those that have waited longest.
pub(crate) fn waiting(vault: &Vault) -> Result<Vec<String>, Error> {
    let rows = vault.scan(&Table::Lookups.key(&[]))?;
    let mut all = Result::<Vec<Lookup>, _>::from_iter(rows.iter().map(|it| it.1.parse()))?;
    all.sort_by_key(|it| it.patience.last);
    Ok(all
        .into_iter()
        .take(limits::LOOKUPS)
        .map(|it| it.name)
        .collect())
}

/// What comes of a lookup.
pub(crate) enum Settled {
    Nothing,
    /// The log lists keys that came after the trusted one, so their history is needed.
    Unexplained,
    /// This account has lost the device's trust.
    Lost(AccountId),
}

/// Takes the keys that the log lists for a name.
pub(crate) fn settle(
    tx: &mut Transaction,
    name: &str,
    (era, listed): (u64, &[AccountId]),
) -> Result<Settled, Error> {
    let (now, vault) = (tx.own_time(), &mut tx.vault);
    let Some(mut lookup) = vault.load::<Lookup>(&key(vault, name))? else {
        return Ok(Settled::Nothing);
    };
    let (mut pins, mut settled) = (contacts::pins(vault, name)?, Settled::Nothing);
    let is_explained = listed.iter().all(|it| contacts::has_seen(&pins, *it));
    if let Some(pin) = pins.iter_mut().find(|it| is_checked(it, name)) {
        let is_its_own = listed.first().is_none_or(|it| *it == pin.account());
        // A restored relay lacks an account or a key until one of its devices connects.
        let grace = if is_explained { WEEK } else { 0 };
        if is_its_own && is_explained && listed.contains(&pin.key) {
            pin.logged = Some(era);
        } else if is_its_own && !lookup.patience.runs_out(now, grace) {
            vault.save(key(vault, name), &lookup);
            return Ok(if is_explained {
                settled
            } else {
                Settled::Unexplained
            });
        } else {
            (pin.distrust, settled) = (Some(Distrust::NotLogged), Settled::Lost(pin.account()));
        }
        contacts::save_pins(vault, &pins);
    }
    vault.delete(key(vault, name));
    Ok(settled)
}

/// A safety number outweighs the relay's word.
fn is_checked(pin: &Pin, name: &str) -> bool {
    pin.name == name && pin.distrust.is_none() && !pin.verified
}

fn key(vault: &Vault, name: &str) -> Key {
    contacts::key(vault, Table::Lookups, name)
}
