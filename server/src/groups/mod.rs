//! The groups: their logs' writers, and what is cached of them.
//!
//! Only what never changes is cached: the state of one epoch, the entries and the commit at one
//! seq. Each write starts from the head in storage, so no failure can leave a cache behind it.

mod commit;
mod line;
mod pages;
mod retention;
mod signal;
mod staging;
mod submission;
mod writer;

use std::sync::Arc;

use line::Lines;
pub(crate) use line::Step;
use pages::Pages;
pub(crate) use pages::{Goal, SharedPage};
use sheaf_proto::{
    Certificate, DeviceId, GroupId, Leaf, Position, PublicState, Reason, Violation, limits, wire,
};
pub(crate) use submission::Submission;
use writer::Queues;

use crate::{
    Limits,
    failure::{Failure, Outcome, refuse},
    follow::Pauses,
    relay::Core,
    storage::{Commit, StorageError},
    support::{
        cache::Cache,
        throttle::{Quota, Rate},
    },
};

pub(crate) struct Groups {
    queues: Queues,
    pub(crate) lines: Lines,
    /// By epoch.
    states: Cache<(GroupId, u64), PublicState>,
    /// By seq.
    commits: Cache<(GroupId, u64), Arc<Commit>>,
    pages: Pages,
    pub(crate) pauses: Pauses,
    /// The bytes of submissions that have arrived and have no answer yet.
    waiting: Quota<DeviceId>,
    repairs: Rate<(GroupId, DeviceId)>,
    commits_when_full: Rate<(GroupId, DeviceId)>,
    signals: Rate<(GroupId, DeviceId)>,
}

const CACHED_DEVICES: usize = 256 << 10;
const CACHED_COMMIT_BYTES: usize = 64 << 20;
const CACHED_PAGE_BYTES: usize = 32 << 20;

impl Groups {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self {
            queues: Queues::default(),
            lines: Lines::new(),
            // Even the smallest state and commit take room.
            states: Cache::new(CACHED_DEVICES, |state| state.tree().size() as usize + 4),
            commits: Cache::new(CACHED_COMMIT_BYTES, |commit| commit.bytes() + 512),
            pages: Cache::new(CACHED_PAGE_BYTES, |page| page.bytes()),
            pauses: Pauses::default(),
            waiting: Quota::new(submission::WAITING_BYTES_EACH, submission::WAITING_BYTES),
            repairs: Rate::per_hour(limits.repairs_per_hour),
            commits_when_full: Rate::per_hour(limits.commits_per_hour_when_full),
            signals: Rate::per_second(limits.signals_per_second),
        }
    }

    /// Drops the ciphertexts and messages that retention may have deleted.
    pub(crate) fn forget_commits(&self) {
        self.commits.clear();
        self.pages.clear();
    }

    /// For when storage may have gone back in time.
    #[cfg(feature = "cluster")]
    pub(crate) fn forget_all(&self) {
        self.states.clear();
        self.forget_commits();
    }
}

impl Core {
    /// A group's public state in an epoch that it has reached.
    pub(crate) async fn state(&self, group: GroupId, epoch: u64) -> Outcome<PublicState> {
        let load = self.load_state(group, epoch);
        self.groups.states.get_or_load((group, epoch), load).await
    }

    async fn load_state(&self, group: GroupId, epoch: u64) -> Outcome<PublicState> {
        let (realm, parts) = (self.realm.clone(), self.storage.state(group, epoch).await?);
        let state = self
            .compute
            .run(move || PublicState::restore(&realm, parts))
            .await?;
        Ok(state.map_err(StorageError::damaged)?)
    }

    /// A group's public state now, if there is such a group.
    pub(crate) async fn present_state(&self, group: GroupId) -> Outcome<Option<PublicState>> {
        match self.storage.head(group).await? {
            Some(head) => self.state(group, head.epoch).await.map(Some),
            None => Ok(None),
        }
    }

    pub(crate) async fn commit(&self, group: GroupId, seq: u64) -> Outcome<Arc<Commit>> {
        let load = async { Ok(Arc::new(self.storage.commit(group, seq).await?)) };
        self.groups.commits.get_or_load((group, seq), load).await
    }

    pub(crate) async fn fetch_keys(
        &self,
        caller: &Certificate,
        request: wire::FetchKeysRequest,
    ) -> Outcome<wire::FetchKeysResponse> {
        let group = GroupId::from_slice(&request.group)?;
        Violation::check_limit(
            request.positions.len(),
            limits::FETCH_KEYS,
            "keys in a fetch",
        )?;
        let state = self.present_state(group).await?.ok_or_else(not_member)?;
        leaf_of(&state, caller)?;
        let account = caller.account();
        let lost = |epoch| self.note_step(group, account, Step::Lost(caller.device(), epoch));
        if request.epoch != state.epoch() {
            lost(state.epoch());
            return Err(other_epoch());
        }
        self.await_turn(group, account, state.is_admin(account))
            .await?;
        let positions = request.positions.into_iter().map(Position::from).collect();
        let keys = self.storage.keys(group, positions).await?;
        // Only the latest keys are stored, so a commit since the first look may have replaced some.
        let epoch = self.storage.head(group).await?.unwrap_or_default().epoch;
        if epoch != request.epoch {
            lost(epoch);
            return Err(other_epoch());
        }
        let blank = || refuse(Reason::Invalid, "a position is blank or outside the tree");
        Ok(wire::FetchKeysResponse {
            keys: keys
                .tree
                .into_iter()
                .collect::<Option<_>>()
                .ok_or_else(blank)?,
            repair_key: keys
                .repair
                .filter(|_| request.repair_key)
                .unwrap_or_default(),
        })
    }
}

/// Whether a group has a device's account, and could have the device but does not.
pub(crate) fn lacks(state: &PublicState, device: &Certificate) -> bool {
    let (account, id) = (device.account(), device.device());
    state.is_member(account) && state.find_device(account, id).is_none() && !state.is_revoked(id)
}

fn leaf_of<'a>(state: &'a PublicState, caller: &Certificate) -> Outcome<&'a Leaf> {
    state
        .find_device(caller.account(), caller.device())
        .ok_or_else(not_member)
}

/// The same whether or not the group exists.
fn not_member() -> Failure {
    refuse(
        Reason::NotMember,
        "this device is not in the group, or there is no such group",
    )
}

fn other_epoch() -> Failure {
    refuse(
        Reason::Stale,
        "the group is in another epoch; catch up and try again",
    )
}
