//! Keeping in the store which devices with a push token follow this relay.

use std::{sync::Arc, time::Duration};

use sheaf_proto::DeviceId;
use tokio::time::{Instant, sleep};

use super::tokens::BATCH;
use crate::{
    core::{Core, push::Visit},
    storage::Device,
};

const TICK: Duration = Duration::from_millis(250);
const RENEWAL: Duration = Duration::from_secs(60);
/// Seconds after which the word of a relay that may have died no longer counts.
pub(super) const LEASE: u64 = 150;

/// Counts a device as online until it is dropped.
pub(crate) struct Attendance(Arc<Core>, DeviceId);

impl Core {
    pub(crate) fn attend(self: &Arc<Self>, device: DeviceId) -> Option<Attendance> {
        let mut roll = self.push.0.get()?.roll.lock();
        let streams = roll.present.get(&device).map_or(0, |it| it.streams) + 1;
        let visit = Visit {
            streams,
            came: self.now(),
        };
        roll.present.insert(device, visit);
        roll.news.insert(device, visit);
        Some(Attendance(self.clone(), device))
    }
}

impl Drop for Attendance {
    fn drop(&mut self) {
        let (roll, device) = (&mut *self.0.push.state().roll.lock(), self.1);
        if let Some(visit) = roll.present.get_mut(&device) {
            visit.streams -= 1;
            if visit.streams == 0 {
                roll.news.insert(device, *visit);
                roll.present.remove(&device);
            }
        }
    }
}

pub(super) async fn keep(core: Arc<Core>) {
    let (roll, mut renewed) = (&core.push.state().roll, Instant::now());
    loop {
        sleep(TICK).await;
        let mut news = roll.lock().take_news();
        if renewed.elapsed() >= RENEWAL {
            renewed = Instant::now();
            news.extend(&roll.lock().present);
        }
        for some in Vec::from_iter(news.keys().copied()).chunks(BATCH) {
            let now = core.now();
            let tell = |id, record: &mut Device| {
                if record.push_token.is_some() {
                    record.presence =
                        Some(news[&id].told(record.presence.unwrap_or_default(), now));
                }
            };
            // The next renewal, or the end of the lease, puts it right.
            if let Err(error) = core.edit_devices(some, tell).await {
                tracing::warn!(%error, "cannot record who is online, so a push may be late or needless");
            }
        }
    }
}
