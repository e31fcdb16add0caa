//! Deciding which devices get a push, and when.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use sheaf_proto::{DeviceId, GroupId};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep},
};

use super::{
    delivery::deliver, format::Recipient, presence::LEASE, tokens::BATCH, webhook::Webhook,
};
use crate::{
    core::{
        Core,
        failure::Outcome,
        push::{NewMessages, has_room},
    },
    storage::{AccountStatus, Device},
};

const TICK: Duration = Duration::from_secs(1);
const BATCHES_AT_ONCE: usize = 8;
/// A ping ends the stream of a vanished device within this many seconds of a message. So only a stream
/// that is still open this long after one is known to have carried it.
const DEAD_STREAM_SECONDS: u64 = 60;
/// The most seconds between looks at a device that has to wait. The pauses double up to it.
const LONGEST_PAUSE: u64 = 30;

struct Scheduler {
    core: Arc<Core>,
    webhook: Arc<Webhook>,
    interval: u64,
    requests: Arc<Semaphore>,
    /// The devices with a push token that have new messages.
    waiting: BTreeMap<DeviceId, Wait>,
}

#[derive(Clone, Copy)]
struct Wait {
    /// The time of its latest message.
    message: u64,
    until: u64,
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Push,
    LookAgain(u64),
    Needless,
}

pub(super) async fn run(core: Arc<Core>, webhook: Webhook, interval: u64) {
    let mut scheduler = Scheduler {
        core,
        webhook: Arc::new(webhook),
        interval,
        requests: Arc::new(Semaphore::new(BATCHES_AT_ONCE)),
        waiting: BTreeMap::new(),
    };
    let mut pause = TICK;
    loop {
        sleep(pause).await;
        let start = Instant::now();
        scheduler.take_pending().await;
        // Busy groups make the looks rarer, and do not make the store busier without end.
        pause = start.elapsed().max(TICK);
        if let Err(error) = scheduler.push_due().await {
            tracing::warn!(%error, "pushes wait for the store");
        }
    }
}

impl Scheduler {
    async fn take_pending(&mut self) {
        let core = self.core.clone();
        let pending = std::mem::take(&mut *core.push.state().pending.lock());
        core.metrics.pushes.of("dropped").inc_by(pending.dropped);
        for (device, time) in pending.joiners {
            self.enqueue(device, time);
        }
        for (group, message) in pending.groups {
            if let Err(error) = self.enqueue_members(group, message).await {
                tracing::debug!(%error, "a group's pushes wait for the store");
                core.push.note(group, Some(message), &[], message.time);
            }
        }
    }

    async fn enqueue_members(&mut self, group: GroupId, message: NewMessages) -> Outcome<()> {
        let Some(state) = self.core.present_state(group).await? else {
            return Ok(());
        };
        let sender = message.sender.and_then(|it| state.tree().leaf(it));
        let author = sender.map(|it| it.certificate().account());
        let others =
            (state.tree().leaves()).filter(|it| Some(it.certificate().account()) != author);
        for some in Vec::from_iter(others.map(|leaf| leaf.certificate().device())).chunks(BATCH) {
            let records = self.core.storage.devices(some.to_vec()).await?;
            for (&device, record) in some.iter().zip(records) {
                if record.is_some_and(|it| it.push_token.is_some()) {
                    self.enqueue(device, message.time);
                }
            }
        }
        Ok(())
    }

    fn enqueue(&mut self, device: DeviceId, time: u64) {
        if has_room(&self.waiting, &device) {
            let message = self
                .waiting
                .get(&device)
                .map_or(time, |it| it.message.max(time));
            self.waiting.insert(device, Wait { message, until: 0 });
        } else {
            self.core.metrics.pushes.of("dropped").inc();
        }
    }

    async fn push_due(&mut self) -> Outcome<()> {
        let (core, now) = (self.core.clone(), self.core.now());
        let due = self.waiting.iter().filter(|(_, it)| it.until <= now);
        for some in Vec::from_iter(due.map(|(&device, _)| device)).chunks(BATCH) {
            // The permit comes first, so that a device that connects during the wait gets no push.
            let Ok(permit) = self.requests.clone().acquire_owned().await else {
                break;
            };
            let claimed = core.now();
            let tokens = self.claim(some, claimed).await?;
            if tokens.is_empty() {
                continue;
            }
            let (webhook, shared) = (self.webhook.clone(), core.clone());
            core.tasks.spawn(async move {
                deliver(&shared, &webhook, &tokens, claimed).await;
                drop(permit);
            });
        }
        Ok(())
    }

    /// Gives the tokens of the devices that need a push now, and records that, so no other relay
    /// pushes.
    async fn claim(&mut self, devices: &[DeviceId], now: u64) -> Outcome<Vec<Recipient>> {
        let core = &self.core;
        let later = parking_lot::Mutex::new(BTreeMap::new());
        let decide = |id, record: &mut Device| {
            let here = core.push.state().online.lock().has(id);
            match judge(record, here, self.waiting[&id].message, now, self.interval) {
                Verdict::Push => record.presence.get_or_insert_default().pushed = now,
                Verdict::LookAgain(time) => drop(later.lock().insert(id, time)),
                Verdict::Needless => {}
            }
        };
        let claimed = core.edit_devices(devices, decide).await?;
        let later = later.into_inner();
        for device in devices {
            if let (Some(wait), Some(&until)) = (self.waiting.remove(device), later.get(device)) {
                self.waiting.insert(*device, Wait { until, ..wait });
            }
        }
        Ok(Vec::from_iter(
            claimed
                .into_iter()
                .filter_map(|(id, it)| Some((id, it.push_token?))),
        ))
    }
}

/// Decides on one device. `here` says whether it follows this relay, which its record may not say
/// yet.
fn judge(device: &Device, here: bool, message: u64, now: u64, interval: u64) -> Verdict {
    let known = device.presence.unwrap_or_default();
    let next = known.pushed.saturating_add(interval);
    let soon = now + now.saturating_sub(message).clamp(2, LONGEST_PAUSE);
    if !is_owed(device, message) {
        Verdict::Needless
    } else if here || known.following && now < known.seen.saturating_add(LEASE) {
        Verdict::LookAgain(soon)
    } else if now < next {
        // A session that its record does not show yet would end the interval.
        Verdict::LookAgain(next.min(soon))
    } else {
        Verdict::Push
    }
}

/// Whether a device wants pushes, and is not known to have had a message of that time or a push for it.
pub(super) fn is_owed(device: &Device, message: u64) -> bool {
    let known = device.presence.unwrap_or_default();
    let has_it = known.came > message || known.seen >= message.saturating_add(DEAD_STREAM_SECONDS);
    device.push_token.is_some()
        && device.status() == AccountStatus::Active
        && !has_it
        && known.pushed <= message
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};
    use crate::storage::Presence;

    #[test]
    fn judges_by_what_any_relay_has_recorded() {
        let (message, now, interval) = (1_000, 1_100, 300);
        let cases = [
            ("never seen", (0, 0, false, 0), Push),
            ("left before the message", (900, 990, false, 0), Push),
            (
                "may have vanished before the message",
                (900, 1_040, false, 0),
                Push,
            ),
            (
                "stayed long after the message",
                (900, 1_060, false, 0),
                Needless,
            ),
            ("came after the message", (1_001, 1_002, false, 0), Needless),
            (
                "follows another relay",
                (900, 990, true, 0),
                LookAgain(1_130),
            ),
            ("followed a relay that died", (900, 950, true, 0), Push),
            ("another relay has pushed", (0, 0, false, 1_001), Needless),
            (
                "had a push for an earlier message",
                (0, 0, false, 810),
                LookAgain(1_110),
            ),
            ("had a push long ago", (0, 0, false, 800), Push),
        ];
        for (case, (came, seen, following, pushed), verdict) in cases {
            let device = Device {
                push_token: Some("token".into()),
                presence: Some(Presence {
                    came,
                    seen,
                    following,
                    pushed,
                }),
                ..Device::default()
            };
            assert_eq!(
                judge(&device, false, message, now, interval),
                verdict,
                "{case}"
            );
        }
    }
}
