//! Wakes the streams that have something new to read. It carries no entries, so a stream that
//! lags costs a flag for each of its groups and a few signals, and delays nobody.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use sheaf_proto::{AccountId, DeviceId, GroupId, PublicState, wire};
use tokio::{sync::Notify, time::Instant};

use super::{limits::Limits, pages::Goal};
use crate::support::throttle::{Quota, Share};

pub(crate) struct Hub {
    streams: Quota<DeviceId>,
    index: Arc<Mutex<Index>>,
}

/// The mailboxes, each under the number of its stream.
#[derive(Default)]
struct Index {
    streams: u64,
    by_device: BTreeMap<(DeviceId, u64), Arc<Mailbox>>,
    by_group: BTreeMap<(GroupId, u64), Arc<Mailbox>>,
}

/// Groups that may have something to deliver, and how far each must be read.
#[derive(Default)]
pub(crate) struct Due(pub(crate) BTreeMap<GroupId, Goal>);

impl Due {
    pub(crate) fn add(&mut self, group: GroupId, goal: Goal) {
        let farthest = self.0.entry(group).or_insert(goal);
        *farthest = farthest.and(goal);
    }
}

struct Mailbox {
    account: AccountId,
    device: DeviceId,
    changed: Mutex<Due>,
    recheck: AtomicBool,
    interrupted: AtomicBool,
    /// Oldest first. All mailboxes share one copy of each.
    signals: Mutex<VecDeque<Arc<Signal>>>,
    notify: Notify,
}

impl Mailbox {
    fn wake(&self, group: GroupId, goal: Goal) {
        self.changed.lock().add(group, goal);
        self.notify.notify_one();
    }
}

struct Signal {
    group: GroupId,
    sent: Instant,
    wire: wire::Signal,
}

/// A stream keeps at most this many signals, the newest, each for at most this long.
const WAITING_SIGNALS: usize = 32;
const SIGNAL_LIFETIME: Duration = Duration::from_secs(10);

/// One stream's place in the hub, until it is dropped.
pub(crate) struct Subscription {
    number: u64,
    watched: BTreeSet<GroupId>,
    mailbox: Arc<Mailbox>,
    index: Arc<Mutex<Index>>,
}

impl Hub {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self {
            streams: Quota::new(limits.streams_per_device, usize::MAX),
            index: Arc::default(),
        }
    }

    /// Tells a group's followers, and the devices that join it, that its log may have grown.
    pub(crate) fn wake(&self, group: GroupId, joiners: &[DeviceId]) {
        self.wake_for(group, joiners, Goal::present_end());
    }

    /// As [`Hub::wake`], for a log that has grown up to `goal`. It says how many streams it woke.
    pub(crate) fn wake_for(&self, group: GroupId, joiners: &[DeviceId], goal: Goal) -> usize {
        let index = self.index.lock();
        let joiners = joiners
            .iter()
            .flat_map(|&device| under(&index.by_device, device));
        let mut woken = 0;
        for mailbox in under(&index.by_group, group).chain(joiners) {
            mailbox.wake(group, goal);
            woken += 1;
        }
        woken
    }

    /// As [`Hub::wake_for`], for the streams of one device alone.
    pub(crate) fn wake_device(&self, group: GroupId, device: DeviceId, goal: Goal) {
        for mailbox in under(&self.index.lock().by_device, device) {
            mailbox.wake(group, goal);
        }
    }

    /// Passes a signal to the followers of a group that are members in `state`, but for its sender.
    pub(crate) fn signal(&self, state: &PublicState, sender: DeviceId, wire: wire::Signal) {
        let (group, sent) = (state.group(), Instant::now());
        let signal = Arc::new(Signal { group, sent, wire });
        let followers: Vec<_> = under(&self.index.lock().by_group, group).cloned().collect();
        for mailbox in followers {
            // A removed device follows until it has read of its removal.
            if mailbox.device == sender
                || state.find_device(mailbox.account, mailbox.device).is_none()
            {
                continue;
            }
            let mut signals = mailbox.signals.lock();
            if signals.len() == WAITING_SIGNALS {
                signals.pop_front();
            }
            signals.push_back(signal.clone());
            mailbox.notify.notify_one();
        }
    }

    /// Tells a device's streams that it may have been revoked.
    pub(crate) fn recheck(&self, device: DeviceId) {
        for mailbox in under(&self.index.lock().by_device, device) {
            mailbox.recheck.store(true, Ordering::Release);
            mailbox.notify.notify_one();
        }
    }

    /// Ends every stream, so that its device connects again.
    #[cfg(feature = "cluster")]
    pub(crate) fn interrupt(&self) {
        for mailbox in self.index.lock().by_device.values() {
            mailbox.interrupted.store(true, Ordering::Release);
            mailbox.notify.notify_one();
        }
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn is_followed(&self, group: GroupId) -> bool {
        under(&self.index.lock().by_group, group).next().is_some()
    }

    /// Takes a slot for a stream, unless the device has all that it may. The transport holds it,
    /// since a stream that has ended takes memory until its caller has read the last of it.
    pub(crate) fn slot(&self, device: DeviceId) -> Option<Share<DeviceId>> {
        self.streams.take(device, 1).ok()
    }

    /// How many slots are taken.
    pub(crate) fn streams(&self) -> usize {
        self.streams.held()
    }

    pub(crate) fn subscribe(&self, account: AccountId, device: DeviceId) -> Subscription {
        // A revocation may have come between the check of the token and now.
        let mailbox = Arc::new(Mailbox {
            recheck: AtomicBool::new(true),
            interrupted: AtomicBool::new(false),
            account,
            device,
            changed: Mutex::default(),
            signals: Mutex::default(),
            notify: Notify::new(),
        });
        let mut index = self.index.lock();
        index.streams += 1;
        let (number, watched) = (index.streams, BTreeSet::new());
        index.by_device.insert((device, number), mailbox.clone());
        Subscription {
            number,
            watched,
            mailbox,
            index: self.index.clone(),
        }
    }
}

fn under<K: Copy + Ord>(
    mailboxes: &BTreeMap<(K, u64), Arc<Mailbox>>,
    key: K,
) -> impl Iterator<Item = &Arc<Mailbox>> {
    mailboxes
        .range((key, 0)..=(key, u64::MAX))
        .map(|(_, mailbox)| mailbox)
}

impl Subscription {
    /// Subscribes to a group, and says whether it is new. If so, the stream has missed the wake-ups
    /// so far, and must read to the end that the log has after this call.
    pub(crate) fn watch(&mut self, group: GroupId) -> bool {
        let new = self.watched.insert(group);
        if new {
            self.index
                .lock()
                .by_group
                .insert((group, self.number), self.mailbox.clone());
        }
        new
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.mailbox.interrupted.load(Ordering::Acquire)
    }

    pub(crate) fn unwatch(&mut self, group: GroupId) {
        if self.watched.remove(&group) {
            self.index.lock().by_group.remove(&(group, self.number));
        }
    }

    pub(crate) fn move_changed(&self, due: &mut Due) {
        let changed = &mut self.mailbox.changed.lock().0;
        while let Some((group, goal)) = changed.pop_first() {
            due.add(group, goal);
        }
    }

    /// Takes the oldest signal that has not expired, of a group that is still watched.
    pub(crate) fn take_signal(&self) -> Option<(GroupId, wire::Signal)> {
        let signal = std::iter::from_fn(|| self.mailbox.signals.lock().pop_front())
            .find(|it| it.sent.elapsed() < SIGNAL_LIFETIME && self.watched.contains(&it.group))?;
        Some((signal.group, signal.wire.clone()))
    }

    pub(crate) fn take_recheck(&self) -> bool {
        self.mailbox.recheck.swap(false, Ordering::AcqRel)
    }

    /// Returns at once if there has been a wake-up since it last returned.
    pub(crate) async fn woken(&self) {
        self.mailbox.notify.notified().await;
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut index = self.index.lock();
        index.by_device.remove(&(self.mailbox.device, self.number));
        for &group in &self.watched {
            index.by_group.remove(&(group, self.number));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wakes_only_watchers_and_joiners_and_forgets_closed_streams() {
        let (hub, group) = (Hub::new(&Limits::default()), GroupId::from([1; 16]));
        let devices = [1, 2, 3].map(|byte| DeviceId::from([byte; 32]));
        let mut streams = devices.map(|device| hub.subscribe([0; 32].into(), device));
        streams[0].watch(group);
        hub.wake(group, &[devices[1]]);
        hub.wake(group, &[]);
        assert_eq!(
            streams
                .each_ref()
                .map(|it| it.mailbox.changed.lock().0.len()),
            [1, 1, 0]
        );
        drop(streams);
        let index = hub.index.lock();
        assert!(index.by_device.is_empty() && index.by_group.is_empty());
    }
}
