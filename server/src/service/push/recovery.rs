//! Finding the pushes that were still waiting when a relay stopped.
//!
//! Nothing is stored for this. The logs say when mail came, and the devices' records who has had it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use sheaf_proto::{AccountId, GroupId, PublicState};
use tokio::time::sleep;

use super::{schedule::is_owed, tokens::BATCH};
use crate::{
    core::{Core, failure::Outcome},
    storage::{Content, EntryInfo},
};

/// How many seconds a push may be late, beyond its interval, and still be sent.
const LATEST: u64 = 24 * 60 * 60;
/// How many entries are read at the end of each log.
const TAIL: usize = 256;
/// In a cluster a relay may go and never come back, so the others look again this often.
const PERIOD: Duration = Duration::from_hours(1);
const RETRY_AFTER: Duration = Duration::from_secs(60);

pub(super) async fn run(core: Arc<Core>, interval: u64) {
    let mut age = LATEST;
    loop {
        let since = core.now().saturating_sub(age + interval);
        if let Err(error) = recover_all(&core, since).await {
            tracing::warn!(%error, "cannot look for the pushes that a stopped relay has left");
            sleep(RETRY_AFTER).await;
        } else if core.peers.is_some() {
            age = 2 * PERIOD.as_secs();
            sleep(PERIOD).await;
        } else {
            return;
        }
    }
}

async fn recover_all(core: &Core, since: u64) -> Outcome<()> {
    let mut after = None;
    while let logs @ [.., last] = &core.storage.logs_after(after).await?[..] {
        after = Some(last.group);
        for log in logs {
            // A damaged log must not hold up the pushes of the others.
            if let Err(error) = recover(core, log.group, since).await {
                tracing::warn!(%error, "cannot look for a group's waiting pushes");
            }
        }
    }
    Ok(())
}

async fn recover(core: &Core, group: GroupId, since: u64) -> Outcome<()> {
    let Some(head) = core.storage.head(group).await? else {
        return Ok(());
    };
    let last = async |count: usize| {
        // The first entry is the founding, which brings no push.
        let after = head.end.seq.saturating_sub(count as u64).max(1);
        let mut entries = core.storage.entries_after(group, after, count).await?;
        entries.retain(|it| it.time >= since);
        Outcome::Ok(entries)
    };
    let Some(newest) = last(1).await?.pop() else {
        return Ok(());
    };
    let state = core.state(group, head.epoch).await?;
    let members = state.tree().leaves().map(|leaf| leaf.certificate());
    let members = Vec::from_iter(members.map(|it| (it.device(), it.account())));
    let mut behind = Vec::new();
    for some in members.chunks(BATCH) {
        let records = core.storage.devices(some.iter().map(|it| it.0).collect());
        let owed = some.iter().zip(records.await?).filter(|(_, record)| {
            (record.as_ref()).is_some_and(|it| is_owed(it, just_before(newest.time)))
        });
        behind.extend(owed.map(|(&member, _)| member));
    }
    if behind.is_empty() {
        return Ok(());
    }
    let tail = last(TAIL).await?;
    let mail = latest_mail(core, group, &state, &tail).await?;
    for (device, account) in behind {
        let from_others = mail.iter().filter(|(author, _)| **author != Some(account));
        let mut time = from_others.map(|(_, &time)| time).max();
        if tail.iter().any(|it| it.is_commit)
            && let Some(joined) = core.storage.memberships(device, group).await?.pop()
        {
            time = time.max(time_of(&tail, joined.from));
        }
        if let Some(time) = time {
            core.push.note(group, None, &[device], just_before(time));
        }
    }
    Ok(())
}

/// For each author in `tail`, when it last wrote something that a person should hear of.
async fn latest_mail(
    core: &Core,
    group: GroupId,
    state: &PublicState,
    tail: &[EntryInfo],
) -> Outcome<BTreeMap<Option<AccountId>, u64>> {
    let mut mail = BTreeMap::new();
    let (Some(first), Some(last)) = (tail.first(), tail.last()) else {
        return Ok(mail);
    };
    let mut after = first.seq - 1;
    while after < last.seq {
        let scan = core.storage.scan_log(group, after).await?;
        for entry in &scan.entries {
            if let Content::Message(message) = &entry.content
                && let Some(time) = time_of(tail, entry.place.seq).filter(|_| !message.quiet)
            {
                let sender = state.tree().leaf(message.sender);
                mail.insert(sender.map(|it| it.certificate().account()), time);
            }
        }
        after = scan.through.max(after + 1);
    }
    Ok(mail)
}

fn time_of(tail: &[EntryInfo], seq: u64) -> Option<u64> {
    let index = tail.binary_search_by_key(&seq, |it| it.seq).ok()?;
    Some(tail[index].time)
}

/// A push often goes out in the very second of its message, and must then count as sent.
fn just_before(time: u64) -> u64 {
    time.saturating_sub(1)
}
