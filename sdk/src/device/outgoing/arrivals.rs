//! Adding a member's new devices without anybody asking.
//!
//! The relay says in the log that a device has arrived. Its account's other devices add it at once.
//! Everybody else does so before sending, or after a pause, in case the account has no other left.

use std::collections::BTreeSet;

use sheaf_proto::{Certificate, PublicState, Request, limits};

use super::{actions::Addition, outbox::Intent, planner::Job};
use crate::{
    AccountId, DeviceId, Error, GroupId,
    device::{Action, Device, HOUR, seat::Seat},
};

/// Seconds that other accounts leave to the device's own.
const HEAD_START: u64 = 5;

impl Seat {
    pub(in crate::device) fn note_arrival(&mut self, device: &Certificate, now: u64) {
        let (account, id) = (device.account(), device.device());
        if is_missing(self.state(), account, id) && self.notes.arrivals.len() < limits::CLAIM_NAMES
        {
            if self.notes.arrivals.is_empty() {
                self.notes.arrivals_since = now;
            }
            self.notes.arrivals.insert(id, account);
        }
    }

    pub(in crate::device) fn forget_admitted(&mut self) {
        let state = self.group.public();
        let arrivals = &mut self.notes.arrivals;
        arrivals.retain(|device, account| is_missing(state, *account, *device));
    }
}

impl Device {
    pub(super) fn admission_due(&self, seat: &Seat, has_intents: bool) -> u64 {
        let (notes, own) = (&seat.notes, self.me.certificate.account());
        if notes.arrivals.is_empty() {
            return u64::MAX;
        }
        let set_back = notes.arrivals_since > self.now();
        let urgent = has_intents || self.session.flush.is_some() || set_back;
        if urgent || notes.arrivals.values().any(|account| *account == own) {
            return 0;
        }
        let spread = u64::from(seat.state().tree().size()).min(HOUR);
        let pause = HEAD_START + seat.jitter() % spread;
        notes.arrivals_since.saturating_add(pause)
    }

    /// What adds an account's new device in the commit that carries out the revocation of another.
    /// The account then never lacks a leaf, which under version 1's rules would end its membership,
    /// and under any would give a group whose only admin it is a further one.
    pub(super) fn replacement(&self, seat: &Seat) -> Option<Job> {
        if !seat.group.is_open() {
            return None;
        }
        self.open_requests(seat).iter().find_map(|request| {
            let Request::Revocation(revocation) = request else {
                return None;
            };
            if seat.notes.arrivals.values().any(|it| *it == revocation.account()) {
                return Some(Job::Admit);
            }
            let name = seat.state().name_of(revocation.account())?;
            let admits = |it: &Intent| {
                matches!(&it.action, Action::Add(it) if it.members_only && it.names.iter().any(|it| it == name))
            };
            Some(Job::Intent(self.find_intent(seat.notes.conversation, admits)?.0))
        })
    }

    /// Queues the add before all that a user has asked for, so that the devices get those messages.
    pub(super) fn admit(&mut self, id: GroupId) -> Result<(), Error> {
        let mut seat = self.current_seat(id)?.clone();
        let accounts = std::mem::take(&mut seat.notes.arrivals).into_values();
        let names = accounts.filter_map(|account| seat.state().name_of(account));
        let names = BTreeSet::from_iter(names.map(str::to_owned));
        self.save_seat(seat);
        self.enqueue(
            id,
            0,
            Action::Add(Addition::of_devices(Vec::from_iter(names))),
        );
        Ok(())
    }
}

fn is_missing(state: &PublicState, account: AccountId, device: DeviceId) -> bool {
    state.is_member(account)
        && state.find_device(account, device).is_none()
        && !state.is_revoked(device)
}
