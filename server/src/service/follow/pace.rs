//! Spaces out the wake-ups of a large group that is busy. Waking a stream costs as much as dozens of
//! deliveries, so without pauses such a group would spend the relay on wake-ups.

use std::{collections::btree_map::Entry, sync::Arc, time::Duration};

use sheaf_proto::{DeviceId, GroupId};

use crate::core::{Core, pages::Goal};

/// A pause is this long for each follower: several times what waking one and filling its socket take.
const PAUSE_EACH: Duration = Duration::from_micros(250);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

impl Core {
    /// Wakes a group's streams for the entries after `before`, up to `end`. Only a write of several
    /// entries begins a pause, so a group that writes one at a time never waits.
    pub(crate) fn announce_entries(
        self: &Arc<Self>,
        group: GroupId,
        joiners: &[DeviceId],
        (before, end): (u64, u64),
    ) {
        let pauses = &self.groups.pauses;
        if joiners.is_empty()
            && let Some(written) = pauses.lock().get_mut(&group)
        {
            *written = Some(end).max(*written);
            return;
        }
        let woken = self.hub.wake_for(group, joiners, Goal::entry(end));
        let length = (PAUSE_EACH * woken as u32).min(LONGEST_PAUSE);
        if end - before < 2 || length < SHORTEST_PAUSE {
            return;
        }
        match pauses.lock().entry(group) {
            Entry::Vacant(place) => place.insert(None),
            Entry::Occupied(_) => return,
        };
        let core = self.clone();
        self.tasks.background(async move {
            tokio::time::sleep(length).await;
            let written = core.groups.pauses.lock().remove(&group);
            if let Some(later) = written.flatten().filter(|&later| later > end) {
                core.announce_entries(group, &[], (end, later));
            }
        });
    }
}
