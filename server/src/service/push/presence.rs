//! Keeping in the store which devices with a push token follow this relay.

use std::{sync::Arc, time::Duration};

use sheaf_proto::{
    DeviceId,
    wire::{FollowResponse, entry, follow_response::Kind},
};
use tokio::time::{Instant, sleep};

use super::tokens::BATCH;
use crate::{
    core::{Core, push::Session},
    storage::Device,
    support::keepalive::Keepalive,
};

const TICK: Duration = Duration::from_millis(250);
const RENEWAL: Duration = Duration::from_secs(60);
/// A device counts as online for this many seconds after a relay last said so, as it may have died.
pub(super) const LEASE: u64 = 150;

/// Counts a device as online until it is dropped.
pub(crate) struct OnlineGuard(Arc<Core>, DeviceId);

impl Core {
    pub(crate) fn mark_online(self: &Arc<Self>, device: DeviceId) -> Option<OnlineGuard> {
        let mut online = self.push.0.get()?.online.lock();
        let streams = online.present.get(&device).map_or(0, |it| it.streams) + 1;
        let session = Session {
            streams,
            came: self.now(),
        };
        online.present.insert(device, session);
        online.unsaved.insert(device, session);
        Some(OnlineGuard(self.clone(), device))
    }

    /// Has the connection pinged after each delivery that an offline device would get a push for. So
    /// the stream of a device that has vanished ends in time for that push.
    pub(crate) fn confirm_presence(
        &self,
        keepalive: Option<Keepalive>,
    ) -> impl Fn(&FollowResponse) + Send + Sync + use<> {
        let keepalive = keepalive.filter(|_| self.push.0.get().is_some());
        move |delivery: &FollowResponse| {
            let is_mail = match &delivery.kind {
                Some(Kind::Entry(it)) => matches!(it.kind, Some(entry::Kind::Message(_))),
                other => matches!(other, Some(Kind::Welcome(_))),
            };
            if is_mail && let Some(keepalive) = &keepalive {
                keepalive.hurry();
            }
        }
    }
}

impl Drop for OnlineGuard {
    fn drop(&mut self) {
        let (online, device) = (&mut *self.0.push.state().online.lock(), self.1);
        if let Some(session) = online.present.get_mut(&device) {
            session.streams -= 1;
            if session.streams == 0 {
                online.unsaved.insert(device, *session);
                online.present.remove(&device);
            }
        }
    }
}

pub(super) async fn keep(core: Arc<Core>) {
    let (online, mut renewed) = (&core.push.state().online, Instant::now());
    loop {
        sleep(TICK).await;
        let mut unsaved = online.lock().take_unsaved();
        if renewed.elapsed() >= RENEWAL {
            renewed = Instant::now();
            unsaved.extend(&online.lock().present);
        }
        for some in Vec::from_iter(unsaved.keys().copied()).chunks(BATCH) {
            let now = core.now();
            let tell = |id, record: &mut Device| {
                if record.push_token.is_some() {
                    record.presence =
                        Some(unsaved[&id].update(record.presence.unwrap_or_default(), now));
                }
            };
            // The next renewal, or the end of the lease, puts it right.
            if let Err(error) = core.edit_devices(some, tell).await {
                tracing::warn!(%error, "cannot record who is online, so a push may be late or needless");
            }
        }
    }
}
