//! Decides how much of each log a retention pass may delete.
//!
//! No cursor is stored, but a group's public state bounds what each device has fetched, since a
//! device catches up before it replaces its keys. If Bob's phone last replaced its keys on 10 May, it
//! has everything up to 8 May (see [`MARGIN`]), and later messages are kept for it.

use sheaf_proto::{GroupId, Leaf, PublicState, decode_core, limits};

use crate::{
    core::{Core, failure::Outcome},
    storage::{Cutoffs, KeptLog, StorageError},
};

const DAY: u64 = 24 * 60 * 60;

/// How far before a commit's time its author may have stopped reading: once for its clock, and as
/// much again for what came while the commit was on its way.
const MARGIN: u64 = 2 * limits::CLOCK_SKEW;

/// What is kept past `retention_days` for devices that have yet to fetch it.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    Everything,
    /// Only the ciphertexts of commits. They are small, and a device needs them to open any message.
    Ciphertexts,
    Nothing,
}

impl Core {
    /// Runs one retention pass.
    pub(crate) async fn expire(&self) {
        let logs = self.expire_logs().await;
        self.groups.forget_commits();
        let packages = self.storage.expire_packages(self.retention_cutoff()).await;
        // Blobs expire even if the logs failed, since that is what makes room on a full disk.
        let blobs = self.storage.expire_blobs(self.blob_expiry()).await;
        if let Err(error) = logs.and(packages.and(blobs).map_err(Into::into)) {
            tracing::warn!(%error, "a retention pass failed; the next one will carry on");
        }
    }

    /// The time before which `retention_days` keeps nothing.
    pub(crate) fn retention_cutoff(&self) -> u64 {
        self.days_ago(self.limits.retention_days)
    }

    fn days_ago(&self, days: u32) -> u64 {
        self.now().saturating_sub(u64::from(days) * DAY)
    }

    /// Goes over all logs, and then keeps less of those that are still short of room.
    pub(crate) async fn expire_logs(&self) -> Outcome<()> {
        let (mut outcome, mut total) = (Ok(()), 0);
        for keep in [Keep::Everything, Keep::Ciphertexts, Keep::Nothing] {
            let mut after = None;
            while let logs @ [.., last] = &self.storage.logs_after(after).await?[..] {
                after = Some(last.group);
                for log in logs.iter().filter(|log| self.is_due(log, keep, total)) {
                    // A damaged log must not keep the others from making room.
                    outcome = outcome.and(self.expire_log(log.group, keep).await);
                }
            }
            total = self.storage.recount().await?;
        }
        outcome
    }

    fn is_due(&self, log: &KeptLog, keep: Keep, total: u64) -> bool {
        let crowded = |bytes: u64, limit: u64| bytes > limit - limit / 4;
        match keep {
            Keep::Everything => log.oldest.is_some_and(|it| it < self.retention_cutoff()),
            Keep::Ciphertexts | Keep::Nothing => {
                crowded(log.bytes, self.limits.stored_bytes_per_group)
                    || crowded(total, self.limits.stored_bytes)
            }
        }
    }

    async fn expire_log(&self, group: GroupId, keep: Keep) -> Outcome<()> {
        let cutoff = self.retention_cutoff();
        let ciphertexts = match keep {
            Keep::Nothing => cutoff,
            _ => self.fetched_until(group, cutoff).await?,
        };
        let messages = match keep {
            Keep::Everything => ciphertexts.max(self.days_ago(self.limits.unfetched_days)),
            _ => cutoff,
        };
        let cutoffs = Cutoffs {
            messages: messages.min(cutoff),
            ciphertexts,
        };
        self.storage.expire_log(group, cutoffs).await?;
        if keep == Keep::Everything {
            self.expire_states(group, ciphertexts).await?;
        }
        Ok(())
    }

    /// Keeps the public states from the one that held at `time`. Earlier ones follow from the headers.
    async fn expire_states(&self, group: GroupId, time: u64) -> Outcome<()> {
        if let Some(header) = self.storage.header_before(group, time).await? {
            let epoch = decode_core(&header).map_err(StorageError::damaged)?.epoch;
            if epoch > self.storage.oldest_state(group).await? {
                self.storage.forget_states(group, epoch).await?;
            }
        }
        Ok(())
    }

    /// The latest time, up to `cutoff`, before which no device has anything left to fetch.
    ///
    /// Those that count were in the group at `cutoff`. So a device that is removed has
    /// `retention_days` from then, and one that joined later needs nothing so old.
    async fn fetched_until(&self, group: GroupId, cutoff: u64) -> Outcome<u64> {
        let Some(header) = self.storage.header_before(group, cutoff).await? else {
            return Ok(cutoff);
        };
        let epoch = decode_core(&header).map_err(StorageError::damaged)?.epoch;
        let head = self.storage.head(group).await?.unwrap_or_default();
        // This bypasses the cache, which is for the groups that are in use.
        let then = self.load_state(group, epoch).await?;
        let now = match head.epoch {
            same if same == epoch => then.clone(),
            later => self.load_state(group, later).await?,
        };
        let leaves = || then.tree().leaves().map(|leaf| latest(leaf, &now));
        let updated = leaves().filter_map(Leaf::updated).min();
        let never_updated = leaves().filter(|leaf| leaf.updated().is_none());
        let joined = match never_updated.map(Leaf::joined).min() {
            Some(epoch) => Some(self.load_state(group, epoch).await?.time()),
            None => None,
        };
        let times = updated.into_iter().chain(joined);
        Ok(times.fold(cutoff, |it, time| it.min(time.saturating_sub(MARGIN))))
    }
}

/// The same leaf as it is `now`, or as it was if its membership has ended.
fn latest<'a>(leaf: &'a Leaf, now: &'a PublicState) -> &'a Leaf {
    let same = now.tree().leaf(leaf.index());
    same.filter(|it| it.joined() == leaf.joined())
        .unwrap_or(leaf)
}
