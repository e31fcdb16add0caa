//! Renewals that the relay has turned away. No message has to wait for one, so a device that keeps
//! losing the race steps back and sends without it.

use std::collections::BTreeMap;

use crate::GroupId;

/// A relay may keep other members' renewals until it is asked, so the first attempt often fails.
const ATTEMPTS: u32 = 3;

/// By conversation.
#[derive(Default)]
pub(crate) struct Renewals(BTreeMap<GroupId, Setback>);

enum Setback {
    Lost(u32),
    PutOff(u64),
}

impl Renewals {
    /// Notes a lost race, and says whether to try again at once.
    pub(crate) fn lose(&mut self, id: GroupId) -> bool {
        let losses = match self.0.get(&id) {
            Some(Setback::Lost(earlier)) => earlier + 1,
            _ => 1,
        };
        self.0.insert(id, Setback::Lost(losses));
        losses < ATTEMPTS
    }

    pub(crate) fn put_off(&mut self, id: GroupId, until: u64) {
        self.0.insert(id, Setback::PutOff(until));
    }

    /// When to try again, if a renewal is still owed.
    pub(crate) fn next_attempt(&self, id: GroupId) -> Option<u64> {
        self.0.get(&id).map(|it| match it {
            Setback::Lost(_) => 0,
            Setback::PutOff(until) => *until,
        })
    }

    /// The device's leaf has a new key.
    pub(crate) fn done(&mut self, id: GroupId) {
        self.0.remove(&id);
    }
}
