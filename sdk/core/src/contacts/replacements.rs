//! What the replacement of an account's key does to the trust in it.
//!
//! A thief with the old phrase can sign all that an owner can who has lost every device. So trust
//! passes to the new key only if a device that was known before has signed too.

use sheaf_proto::{Certificate, KeyHistory};

use super::{pins, save_pins};
use crate::{
    AccountId, Error,
    records::{account::Pin, event::Distrust},
    store::Vault,
};

/// How a history has changed the trust in its account.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    /// Its last key is trusted, and may stand for more devices than before.
    Trusted,
    /// The key that was trusted no longer is.
    Lost,
}

/// Takes a history of the account that has this name. `is_vouched` is asked whether known devices
/// have signed the replacements since a key. A history that the `user` has confirmed needs none.
pub(crate) fn take_history(
    vault: &mut Vault,
    (name, history): (&str, &KeyHistory),
    user: bool,
    is_vouched: impl Fn(AccountId) -> bool,
) -> Result<Option<Verdict>, Error> {
    let (mut pins, account, id) = (pins(vault, name)?, history.account(), history.id());
    let earlier = &history.ids()[..history.ids().len() - 1];
    if !user && pins.iter().any(|it| it.earlier.contains(&id)) {
        return Ok(None);
    }
    let trusted = (pins.iter()).position(|it| it.account() == account && it.distrust.is_none());
    let at = pins.iter().position(|it| it.key == id).unwrap_or_else(|| {
        let reason = trusted.map_or(Distrust::KeyChanged, |_| Distrust::Replaced);
        pins.push(Pin::new(name, id, Some(reason)));
        pins.len() - 1
    });
    pins[at].earlier = earlier.to_vec();
    pins[at].note_devices(account, history.endorsed());

    let mut verdict = None;
    if let Some(old) = trusted.filter(|it| *it != at) {
        let follows = earlier.contains(&pins[old].key);
        let is_wanted = pins[at].distrust != Some(Distrust::Withdrawn);
        let is_disputed = pins
            .iter()
            .any(|it| is_rival(it, history) && it.earlier.contains(&pins[old].key));
        if user || follows && is_wanted && !is_disputed && is_vouched(pins[old].key) {
            (pins[old].distrust, pins[at].distrust) = (Some(Distrust::KeyChanged), None);
        } else if follows || !pins[old].verified {
            pins[old].distrust = Some(Distrust::Replaced);
            verdict = Some(Verdict::Lost);
        }
    }
    if user {
        (pins[at].distrust, pins[at].verified) = (None, true);
    }
    save_pins(vault, &pins);
    Ok(verdict.or(pins[at].distrust.is_none().then_some(Verdict::Trusted)))
}

/// Lets the trusted key that stands for `adder` stand for its account's devices among `added` too.
pub(crate) fn take_siblings<'a>(
    vault: &mut Vault,
    adder: &Certificate,
    added: impl Iterator<Item = &'a Certificate>,
) -> Result<(), Error> {
    let (mut pins, account) = (pins(vault, adder.name())?, adder.account());
    let siblings = added
        .filter(|it| it.account() == account)
        .map(Certificate::device);
    let pin =
        (pins.iter_mut()).find(|it| it.distrust.is_none() && it.devices.contains(&adder.device()));
    if pin.is_some_and(|it| it.note_devices(account, siblings)) {
        save_pins(vault, &pins);
    }
    Ok(())
}

/// Whether a pinned key is `ancestor`, or has replaced it.
pub(crate) fn descends_from(pin: &Pin, ancestor: AccountId) -> bool {
    pin.key == ancestor || pin.earlier.contains(&ancestor)
}

/// Only a key that came with a history counts, since a group's state can claim any.
fn is_rival(pin: &Pin, history: &KeyHistory) -> bool {
    pin.distrust == Some(Distrust::Replaced) && !history.ids().contains(&pin.key)
}
