//! Wakes the streams that have something new to read. It carries no entries, so a stream that
//! lags costs a flag for each of its groups and delays nobody.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::Mutex;
use sheaf_proto::{DeviceId, GroupId};
use tokio::sync::Notify;

use crate::{
    Limits,
    throttle::{Quota, Share},
};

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

#[derive(Default)]
struct Mailbox {
    changed: Mutex<BTreeSet<GroupId>>,
    recheck: AtomicBool,
    notify: Notify,
}

/// One stream's place in the hub, until it is dropped.
pub(super) struct Subscription {
    number: u64,
    device: DeviceId,
    watched: BTreeSet<GroupId>,
    mailbox: Arc<Mailbox>,
    index: Arc<Mutex<Index>>,
    _stream: Share<DeviceId>,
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
        let index = self.index.lock();
        let joiners = joiners
            .iter()
            .flat_map(|&device| under(&index.by_device, device));
        for mailbox in under(&index.by_group, group).chain(joiners) {
            mailbox.changed.lock().insert(group);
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

    /// `None` if the device has all the streams that it may.
    pub(super) fn subscribe(&self, device: DeviceId) -> Option<Subscription> {
        let _stream = self.streams.take(device, 1).ok()?;
        // A revocation may have come between the check of the token and now.
        let mailbox = Arc::new(Mailbox {
            recheck: AtomicBool::new(true),
            ..Mailbox::default()
        });
        let mut index = self.index.lock();
        index.streams += 1;
        let (number, watched) = (index.streams, BTreeSet::new());
        index.by_device.insert((device, number), mailbox.clone());
        Some(Subscription {
            number,
            device,
            watched,
            mailbox,
            index: self.index.clone(),
            _stream,
        })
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
    /// Call it before reading the group, or an entry could slip between the read and the watch.
    pub(super) fn watch(&mut self, group: GroupId) {
        if self.watched.insert(group) {
            self.index
                .lock()
                .by_group
                .insert((group, self.number), self.mailbox.clone());
        }
    }

    pub(super) fn unwatch(&mut self, group: GroupId) {
        if self.watched.remove(&group) {
            self.index.lock().by_group.remove(&(group, self.number));
        }
    }

    pub(super) fn take_changed(&self) -> BTreeSet<GroupId> {
        std::mem::take(&mut self.mailbox.changed.lock())
    }

    pub(super) fn take_recheck(&self) -> bool {
        self.mailbox.recheck.swap(false, Ordering::AcqRel)
    }

    /// Returns at once if there has been a wake-up since it last returned.
    pub(super) async fn woken(&self) {
        self.mailbox.notify.notified().await;
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut index = self.index.lock();
        index.by_device.remove(&(self.device, self.number));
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
        let mut streams = devices.map(|device| hub.subscribe(device).unwrap());
        streams[0].watch(group);
        hub.wake(group, &[devices[1]]);
        hub.wake(group, &[]);
        assert_eq!(
            streams.each_ref().map(|it| it.take_changed().len()),
            [1, 1, 0]
        );
        drop(streams);
        let index = hub.index.lock();
        assert!(index.by_device.is_empty() && index.by_group.is_empty());
    }
}
