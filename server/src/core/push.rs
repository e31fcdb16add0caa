//! What has happened since the push tasks last looked: new messages, and devices that came or went.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::OnceLock,
};

use parking_lot::Mutex;
use sheaf_proto::{DeviceId, GroupId};

use crate::storage::{Content, NewEntry, Presence};

/// The state of push. It is empty, and costs nothing, unless the relay has a webhook.
#[derive(Default)]
pub(crate) struct Push(pub(crate) OnceLock<State>);

#[derive(Default)]
pub(crate) struct State {
    pub(crate) pending: Mutex<Pending>,
    pub(crate) online: Mutex<OnlineDevices>,
}

/// What has been written since the last look.
#[derive(Default)]
pub(crate) struct Pending {
    pub(crate) groups: BTreeMap<GroupId, NewMessages>,
    /// Devices that were added to a group or are found to be owed a push, and since when.
    pub(crate) joiners: BTreeMap<DeviceId, u64>,
    /// How many did not fit.
    pub(crate) dropped: u64,
}

/// Some messages in one group that a person should hear of.
#[derive(Clone, Copy)]
pub(crate) struct NewMessages {
    /// The time of the latest.
    pub(crate) time: u64,
    /// The leaf that sent them all, if one did.
    pub(crate) sender: Option<u32>,
}

/// The most groups, and the most devices, that wait to be looked at.
const WAITING: usize = 100_000;

impl NewMessages {
    pub(crate) fn of(entries: &[NewEntry], time: u64) -> Option<Self> {
        let messages = |it: &NewEntry| match &it.entry.content {
            Content::Message(message) if !message.quiet => Some(Self {
                time,
                sender: Some(message.sender),
            }),
            _ => None,
        };
        entries.iter().filter_map(messages).reduce(Self::and)
    }

    fn and(self, later: Self) -> Self {
        let sender = self.sender.filter(|_| self.sender == later.sender);
        Self { sender, ..later }
    }
}

impl Push {
    /// Notes what has been written to a group. It never waits for the store or the webhook.
    pub(crate) fn note(
        &self,
        group: GroupId,
        messages: Option<NewMessages>,
        joiners: &[DeviceId],
        time: u64,
    ) {
        let Some(state) = self.0.get() else { return };
        let pending = &mut *state.pending.lock();
        if let Some(messages) = messages {
            if has_room(&pending.groups, &group) {
                pending
                    .groups
                    .entry(group)
                    .and_modify(|it| *it = it.and(messages))
                    .or_insert(messages);
            } else {
                pending.dropped += 1;
            }
        }
        for &device in joiners {
            if has_room(&pending.joiners, &device) {
                let latest = pending.joiners.entry(device).or_default();
                *latest = time.max(*latest);
            } else {
                pending.dropped += 1;
            }
        }
    }

    pub(crate) fn state(&self) -> &State {
        self.0.get_or_init(State::default)
    }
}

pub(crate) fn has_room<K: Ord, V>(waiting: &BTreeMap<K, V>, key: &K) -> bool {
    waiting.len() < WAITING || waiting.contains_key(key)
}

#[derive(Default)]
pub(crate) struct OnlineDevices {
    /// The devices that have a stream here.
    pub(crate) present: BTreeMap<DeviceId, Session>,
    /// The devices that came or went, which the store has yet to be told of.
    pub(crate) unsaved: BTreeMap<DeviceId, Session>,
    /// The devices that are being written to the store now.
    saving: BTreeSet<DeviceId>,
}

#[derive(Clone, Copy)]
pub(crate) struct Session {
    pub(crate) streams: usize,
    /// When the latest stream began.
    pub(crate) came: u64,
}

impl OnlineDevices {
    /// Whether a device counts as online. It also does until its session is stored. Otherwise the
    /// session would pass for a return after a push of the same second, and earn another push.
    pub(crate) fn has(&self, device: DeviceId) -> bool {
        self.present.contains_key(&device)
            || self.unsaved.contains_key(&device)
            || self.saving.contains(&device)
    }

    /// Takes the next sessions to store. Those of the last call have been written by now.
    pub(crate) fn take_unsaved(&mut self) -> BTreeMap<DeviceId, Session> {
        self.saving = self.unsaved.keys().copied().collect();
        std::mem::take(&mut self.unsaved)
    }
}

impl Session {
    pub(crate) fn update(self, known: Presence, now: u64) -> Presence {
        if self.streams == 0 && known.came > self.came {
            // The device has since connected to another relay.
            return known;
        }
        Presence {
            came: self.came.max(known.came),
            seen: now,
            following: self.streams > 0,
            pushed: if self.came >= known.pushed {
                0
            } else {
                known.pushed
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_counts_as_here_until_its_session_is_in_the_store() {
        let (mut online, device) = (OnlineDevices::default(), DeviceId::from([1; 32]));
        online.unsaved.insert(
            device,
            Session {
                streams: 0,
                came: 1,
            },
        );
        assert!(online.has(device));
        online.take_unsaved();
        assert!(online.has(device));
        online.take_unsaved();
        assert!(!online.has(device));
    }

    #[test]
    fn the_late_end_of_an_old_stream_does_not_hide_a_new_one_elsewhere() {
        let session = |streams, came| Session { streams, came };
        let moved = session(1, 20).update(session(1, 10).update(Presence::default(), 10), 20);
        assert!(session(0, 10).update(moved, 30).following);
        assert!(!session(0, 20).update(moved, 30).following);
    }
}
