//! What the relay keeps in memory about groups: write queues, caches and rate limits.
//!
//! Only what never changes is cached: the state after one commit or renewal, and the entries and
//! ciphertexts at one seq. Each write starts from the head in storage, so no failure can leave a cache out of date.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use prost::Message;
use sheaf_proto::{AccountId, DeviceId, GroupId, PublicState};
use tokio::time::Instant;

use super::{
    fairness::Fairness,
    limits::Limits,
    pages::Pages,
    queues::{Queues, WAITING_BYTES, WAITING_BYTES_EACH},
};
use crate::{
    storage::{Commit, RenewalCiphertext, RenewalId},
    support::{
        cache::Cache,
        throttle::{Quota, Rate},
    },
};

pub(crate) struct Groups {
    pub(crate) queues: Queues,
    /// When this relay last lost a race with another for a group's log.
    pub(crate) raced: Cache<GroupId, Instant>,
    pub(crate) fairness: Fairness,
    /// Public states, by group and epoch.
    pub(crate) states: Cache<(GroupId, u64), PublicState>,
    /// Held to compute a state from a log, so that this takes one core at most.
    pub(crate) replaying: tokio::sync::Mutex<()>,
    /// For each group that has renewals, the state after one of them.
    pub(crate) renewed: Cache<GroupId, PublicState>,
    /// The ciphertexts of renewals that a commit has covered.
    pub(crate) renewals: Cache<(GroupId, RenewalId), Option<Arc<RenewalCiphertext>>>,
    /// Commits, by group and seq.
    pub(crate) commits: Cache<(GroupId, u64), Arc<Commit>>,
    pub(crate) pages: Pages,
    /// The groups whose wake-ups are paused, each with the last seq written since its pause began.
    pub(crate) pauses: Mutex<BTreeMap<GroupId, Option<u64>>>,
    /// The bytes of submissions that have arrived and have no answer yet.
    pub(crate) waiting: Quota<DeviceId>,
    pub(crate) repairs: Rate<(GroupId, DeviceId)>,
    pub(crate) commits_when_full: Rate<(GroupId, DeviceId)>,
    pub(crate) signals: Rate<(GroupId, DeviceId)>,
    pub(crate) knocks: Rate<AccountId>,
}

const RACED_GROUPS: usize = 4 << 10;
const CACHED_DEVICES: usize = 256 << 10;
const CACHED_COMMIT_BYTES: usize = 64 << 20;
const CACHED_PAGE_BYTES: usize = 32 << 20;

impl Groups {
    pub(crate) fn new(limits: &Limits) -> Self {
        // Even the smallest state takes room.
        let devices = |state: &PublicState| state.tree().size() as usize + 4;
        Self {
            queues: Queues::default(),
            raced: Cache::new(RACED_GROUPS, |_| 1),
            fairness: Fairness::new(),
            states: Cache::new(CACHED_DEVICES, devices),
            replaying: tokio::sync::Mutex::default(),
            renewed: Cache::new(CACHED_DEVICES, devices),
            renewals: Cache::new(CACHED_COMMIT_BYTES, |it| {
                it.as_deref().map_or(0, Message::encoded_len) + 512
            }),
            commits: Cache::new(CACHED_COMMIT_BYTES, |commit| commit.bytes() + 512),
            pages: Cache::new(CACHED_PAGE_BYTES, |page| page.bytes()),
            pauses: Mutex::default(),
            waiting: Quota::new(WAITING_BYTES_EACH, WAITING_BYTES),
            repairs: Rate::per_hour(limits.repairs_per_hour),
            commits_when_full: Rate::per_hour(limits.commits_per_hour_when_full),
            signals: Rate::per_second(limits.signals_per_second),
            knocks: Rate::per_hour(limits.knocks_per_hour),
        }
    }

    /// Drops the ciphertexts and messages that retention may have deleted.
    pub(crate) fn forget_commits(&self) {
        self.commits.clear();
        self.renewals.clear();
        self.pages.clear();
    }

    /// Drops all caches, for when storage may have gone back in time, as after a failover.
    #[cfg(feature = "cluster")]
    pub(crate) fn forget_all(&self) {
        self.states.clear();
        self.renewed.clear();
        self.forget_commits();
    }
}
