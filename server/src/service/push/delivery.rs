//! Sending the pushes that this relay has claimed, and acting on the answers.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream::FuturesUnordered};
use sheaf_proto::DeviceId;

use super::{format::Recipient, webhook::Webhook};
use crate::{core::Core, storage::Device};

/// How many requests one batch of devices may have open, if its format takes several.
const REQUESTS_AT_ONCE: usize = 8;

/// Pushes to devices whose records say that this was decided at the time `claimed`.
pub(super) async fn deliver(core: &Core, webhook: &Webhook, devices: &[Recipient], claimed: u64) {
    let mut unsent = BTreeSet::from_iter(devices.iter().map(|it| it.0));
    let sending = send(core, webhook, devices, &mut unsent);
    let closing = core.tasks.closing();
    if closing.run_until_cancelled(sending).await.is_some() {
        return;
    }
    // The relay is stopping. With the claims withdrawn, the next one to start finds the pushes owed.
    let withdraw = |_, record: &mut Device| {
        if let Some(presence) = record.presence.as_mut().filter(|it| it.pushed == claimed) {
            presence.pushed = 0;
        }
    };
    if let Err(error) = core.edit_devices(&Vec::from_iter(unsent), withdraw).await {
        tracing::warn!(%error, "pushes that were under way are lost");
    }
}

async fn send(
    core: &Core,
    webhook: &Webhook,
    devices: &[Recipient],
    unsent: &mut BTreeSet<DeviceId>,
) {
    let count = |outcome, devices: usize| core.metrics.pushes.of(outcome).inc_by(devices as u64);
    let notices = webhook.format.notices(core.realm.name(), devices);
    let unfit = devices.len() - notices.iter().map(|it| it.recipients.len()).sum::<usize>();
    if unfit > 0 {
        tracing::warn!(
            devices = unfit,
            "with push.format = matrix, a push token must be JSON with app_id and pushkey"
        );
        count("failed", unfit);
    }
    let (mut notices, mut open) = (notices.iter(), FuturesUnordered::new());
    loop {
        for notice in notices.by_ref().take(REQUESTS_AT_ONCE - open.len()) {
            open.push(async move { (notice, webhook.send(core, &notice.body).await) });
        }
        let Some((notice, answer)) = open.next().await else {
            return;
        };
        for ((device, _), _) in &notice.recipients {
            unsent.remove(device);
        }
        let devices = notice.recipients.len();
        match answer {
            Ok(answer) => {
                let rejected = notice.rejected(&answer);
                forget(core, &rejected).await;
                count("rejected", rejected.len());
                count("sent", devices - rejected.len());
            }
            Err(error) => {
                tracing::warn!(error, devices, "the push webhook failed");
                count("failed", devices);
            }
        }
    }
}

/// Drops tokens, unless their devices have set others meanwhile.
async fn forget(core: &Core, rejected: &[&Recipient]) {
    if rejected.is_empty() {
        return;
    }
    let clear = |id, record: &mut Device| {
        let is_held = |it: &&Recipient| it.0 == id && record.push_token.as_ref() == Some(&it.1);
        if rejected.iter().any(is_held) {
            (record.push_token, record.presence) = (None, None);
        }
    };
    let ids = Vec::from_iter(rejected.iter().map(|it| it.0));
    if let Err(error) = core.edit_devices(&ids, clear).await {
        tracing::warn!(%error, "rejected push tokens stay until they are rejected again");
    }
}
