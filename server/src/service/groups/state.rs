//! Reading a group's state, log and keys, through the caches where there are any.

use std::sync::Arc;

use sheaf_proto::{
    Certificate, GroupId, Leaf, Position, PublicState, Reason, Violation, limits, wire,
};

use crate::{
    core::{
        Core,
        failure::{Failure, Outcome, invalid, refuse},
        fairness::{Step, round},
        pages::{Goal, Moment, SharedPage},
    },
    storage::{Commit, Content, Head, RenewalCiphertext, RenewalId, StorageError},
};

impl Core {
    /// A group's public state as the commit of an epoch left it.
    pub(crate) async fn state(&self, group: GroupId, epoch: u64) -> Outcome<PublicState> {
        let load = self.load_state(group, epoch);
        self.groups.states.get_or_load((group, epoch), load).await
    }

    pub(crate) async fn load_state(&self, group: GroupId, epoch: u64) -> Outcome<PublicState> {
        let (realm, parts) = (self.realm.clone(), self.storage.state(group, epoch).await?);
        if epoch < self.storage.oldest_state(group).await? {
            return self.replay_state(group, epoch).await;
        }
        let state = self
            .compute
            .run(move || PublicState::restore(&realm, parts))
            .await?;
        Ok(state.map_err(StorageError::damaged)?)
    }

    /// A group's public state at `head`, renewals included. It is a conflict if another relay has
    /// since written a commit or a renewal.
    pub(super) async fn renewed_state(&self, group: GroupId, head: Head) -> Outcome<PublicState> {
        if head.renewals == 0 {
            return self.state(group, head.epoch).await;
        }
        let serves = |it: &PublicState| (it.epoch(), it.renewals()) == (head.epoch, head.renewals);
        let load = async {
            let state = self.load_state(group, head.epoch + 1).await?;
            Ok(Some(state).filter(serves).ok_or(StorageError::Conflict)?)
        };
        self.groups
            .renewed
            .get_or_replace(group, serves, load)
            .await
    }

    /// A group's public state as of its last commit, if there is such a group.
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

    /// The ciphertext of a renewal that a commit has covered, unless it has expired.
    pub(crate) async fn renewal(
        &self,
        group: GroupId,
        id: RenewalId,
    ) -> Outcome<Option<Arc<RenewalCiphertext>>> {
        let load = async { Ok(self.storage.renewal(group, id).await?.map(Arc::new)) };
        self.groups.renewals.get_or_load((group, id), load).await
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
        let head = self.storage.head(group).await?.ok_or_else(not_member)?;
        let (state, account) = (self.state(group, head.epoch).await?, caller.account());
        leaf_of(&state, caller)?;
        let check = |head: Head| {
            if (head.epoch, head.renewals) == (request.epoch, request.renewals) {
                return Ok(());
            } else if !request.for_renewal {
                self.note_step(
                    group,
                    account,
                    Step::Lost(caller.device(), round(head.epoch, head.renewals)),
                );
            }
            Err(other_epoch())
        };
        check(head)?;
        if request.for_renewal {
            self.check_uncontested(group)?;
        } else {
            let admin = state.is_admin(account);
            self.note_step(group, account, Step::Ready { admin });
            self.groups
                .fairness
                .await_turn(group, account, &self.tasks)
                .await?;
        }
        let positions = request.positions.iter().map(|it| Position::from(*it));
        let keys = self.storage.keys(group, positions.collect()).await?;
        // Only the latest keys are stored, so a path since the first look may have replaced some.
        check(self.storage.head(group).await?.unwrap_or_default())?;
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
        "the group has had another commit or renewal; catch up and try again",
    )
}
