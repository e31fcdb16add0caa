//! Reading a group's state, log and keys, through the caches where there are any.

use std::sync::Arc;

use sheaf_proto::{
    Certificate, GroupId, Leaf, Position, PublicState, Reason, Violation, limits, wire,
};

use crate::{
    core::{
        Core,
        failure::{Failure, Outcome, invalid, refuse},
        fairness::Step,
        pages::{Goal, Moment, SharedPage},
    },
    storage::{Commit, Content, StorageError},
};

impl Core {
    /// A group's public state in an epoch that it has reached.
    pub(crate) async fn state(&self, group: GroupId, epoch: u64) -> Outcome<PublicState> {
        let load = self.load_state(group, epoch);
        self.groups.states.get_or_load((group, epoch), load).await
    }

    pub(crate) async fn load_state(&self, group: GroupId, epoch: u64) -> Outcome<PublicState> {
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
        let admin = state.is_admin(account);
        self.note_step(group, account, Step::Ready { admin });
        self.groups
            .fairness
            .await_turn(group, account, &self.tasks)
            .await?;
        let positions = request.positions.into_iter().map(Position::from).collect();
        let keys = self.storage.keys(group, positions).await?;
        // Only the latest keys are stored, so a commit since the first look may have replaced some.
        let epoch = self.storage.head(group).await?.unwrap_or_default().epoch;
        if epoch != request.epoch {
            lost(epoch);
            return Err(other_epoch());
        }
        let blank = || invalid("a position is blank or outside the tree");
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

    /// The page of entries that follow `after`. It is empty only if `after` has reached `goal`.
    pub(crate) async fn page(
        &self,
        group: GroupId,
        after: u64,
        goal: Goal,
    ) -> Outcome<Arc<SharedPage>> {
        let load = async {
            let began = Moment::now();
            let page = self.storage.entries(group, after).await?;
            let last = page.entries.last().map_or(after, |entry| entry.place.seq);
            Ok(Arc::new(SharedPage {
                may_remove: page.entries.iter().any(|it| it.content == Content::Commit),
                last,
                last_at: (last >= page.end).then_some(began),
                entries: page.entries,
            }))
        };
        let serves = |page: &Arc<SharedPage>| !page.entries.is_empty() || page.reaches(goal);
        let pages = &self.groups.pages;
        pages.get_or_replace((group, after), serves, load).await
    }

    /// As [`Core::page`], if that takes no waiting and gives some entries.
    pub(crate) fn cached_page(&self, group: GroupId, after: u64) -> Option<Arc<SharedPage>> {
        let page = self.groups.pages.get((group, after));
        page.filter(|page| !page.entries.is_empty())
    }
}

/// Whether a group has a device's account, and could have the device but does not.
pub(crate) fn lacks(state: &PublicState, device: &Certificate) -> bool {
    let (account, id) = (device.account(), device.device());
    state.is_member(account) && state.find_device(account, id).is_none() && !state.is_revoked(id)
}

pub(super) fn leaf_of<'a>(state: &'a PublicState, caller: &Certificate) -> Outcome<&'a Leaf> {
    state
        .find_device(caller.account(), caller.device())
        .ok_or_else(not_member)
}

/// The refusal is the same whether or not the group exists, so that it gives nothing away.
pub(super) fn not_member() -> Failure {
    refuse(
        Reason::NotMember,
        "this device is not in the group, or there is no such group",
    )
}

pub(super) fn other_epoch() -> Failure {
    refuse(
        Reason::Stale,
        "the group is in another epoch; catch up and try again",
    )
}
