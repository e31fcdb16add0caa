//! Which of an account's devices this one knows well enough to take their word for a new key.
//!
//! It knows those that the account had when they first met, and any other a week after it has
//! appeared. This is kept for each account and not by group, since a thief can leave groups and found new ones.

use sheaf_proto::{Certificate, limits};

use super::{pins, save_pins};
use crate::{AccountId, DeviceId, Error, records::account::Pin, store::Vault};

/// Notes a device under the pin at `at`. Returns whether it is new.
pub(super) fn meet(pins: &mut [Pin], at: usize, device: DeviceId, now: u64) -> bool {
    let account = pins[at].account();
    if known_from(pins, account, device).is_some() {
        return false;
    }
    let first = first_met(pins, account).unwrap_or(now);
    pins[at].first_met = Some(first);
    let later = (first != now).then(|| now.saturating_add(limits::NEWCOMER));
    note(&mut pins[at], device, later.unwrap_or(0));
    true
}

/// Notes that a device counts as known from this time, unless it has been met before.
pub(crate) fn know_from(vault: &mut Vault, device: &Certificate, time: u64) -> Result<(), Error> {
    let (mut pins, account) = (pins(vault, device.name())?, device.account());
    if known_from(&pins, account, device.device()).is_none()
        && let Some(pin) = pins.iter_mut().find(|it| it.account() == account)
    {
        note(pin, device.device(), time);
        save_pins(vault, &pins);
    }
    Ok(())
}

/// Takes no device of the account that is met from now on for one that it has always had.
pub(crate) fn end_first_meeting(vault: &mut Vault, of: &Certificate) -> Result<(), Error> {
    let mut pins = pins(vault, of.name())?;
    let own = pins.iter_mut().filter(|it| it.account() == of.account());
    own.for_each(|it| it.first_met = Some(0));
    save_pins(vault, &pins);
    Ok(())
}

pub(crate) fn knows(pins: &[Pin], (account, device): (AccountId, DeviceId), now: u64) -> bool {
    known_from(pins, account, device).is_some_and(|it| it <= now)
}

/// Whether the first meeting is so recent that a device which was there then may still be new.
pub(crate) fn is_recent(pins: &[Pin], account: AccountId, now: u64) -> bool {
    first_met(pins, account).is_none_or(|it| now < it.saturating_add(limits::NEWCOMER))
}

fn first_met(pins: &[Pin], account: AccountId) -> Option<u64> {
    of(pins, account).filter_map(|it| it.first_met).min()
}

pub(super) fn known_from(pins: &[Pin], account: AccountId, device: DeviceId) -> Option<u64> {
    let mut met = of(pins, account).flat_map(|it| &it.met);
    met.find(|it| it.0 == device).map(|it| it.1)
}

/// A device that is pushed out of the list is new again, so a flood of devices gains no trust.
pub(super) fn note(pin: &mut Pin, device: DeviceId, from: u64) {
    pin.met.push((device, from));
    pin.met
        .drain(..pin.met.len().saturating_sub(limits::ENDORSEMENTS));
}

fn of(pins: &[Pin], account: AccountId) -> impl Iterator<Item = &Pin> {
    pins.iter().filter(move |it| it.account() == account)
}
