//! Turning a change of a group into a commit or a renewal, on the state that the group is in now.

use std::collections::BTreeMap;

use prost::Message;
use sheaf_proto::{
    FEATURES, HEIRS, KeyHistory, Leaf, NoticeKind, PublicState, Request, Violation, limits,
    wire::{self, operation::Kind},
};

use crate::{
    AccountId, Call, Error, MessageId, Role,
    device::state::Device,
    group::{CommitError, Proposal},
    membership::Membership,
    records::outbox::{Action, Intent},
    recovery::departures,
    session::Task,
};

/// Bytes of a commit from which it pays to ask first whether the relay has renewals that would make
/// it stale.
const LARGE_COMMIT: usize = 64 << 10;

const NO_HEIRS: &str =
    "a group can have an heir only once its relay and all its devices are upgraded";

impl Device {
    /// The next call for an intent that is no message, or an update that is to be a commit.
    pub(super) fn submit_change(
        &mut self,
        membership: Membership,
        place: u64,
        intent: Intent,
        task: &mut Task,
    ) -> Result<Option<Call>, Error> {
        let (id, public) = (task.conversation, membership.public());
        let mut proposal = Proposal {
            label: Some(intent.id),
            ..self.upkeep(&membership)
        };
        let operations = match &intent.action {
            Action::Leave => {
                return Ok(self.notice(&membership, NoticeKind::Leave, intent.submission));
            }
            Action::Rotate => return self.propose(membership, proposal, task),
            Action::Add(addition) => {
                if let Some(claim) = self.claim(&membership, intent.id, addition) {
                    return Ok(Some(Call::ClaimKeyPackages(claim)));
                }
                let mut addition = addition.clone();
                let operations = self.choose_packages(&membership, &mut addition, &mut proposal)?;
                addition.revision = addition.revision.or(self.conversations.get(id)?.revision());
                self.outbox.edit(&mut self.tx, id, place, |it| {
                    it.action = Action::Add(addition)
                });
                operations
            }
            Action::SetRole { accounts, role } => {
                // The other admins may have gone since, and the heir could be the very same account.
                if *role == Role::Member
                    && let Err(error) = self.check_rights(&membership, &intent.action)
                    && accounts.iter().any(|it| public.is_admin(*it))
                {
                    return self.give_up(task, error).map(|()| None);
                }
                if *role == Role::Removed {
                    self.forget_stragglers(id, |it| accounts.contains(&it.account));
                    // One that has left first is not to come back by a later link either.
                    for account in accounts.iter().filter(|it| !public.is_member(**it)) {
                        departures::set_expelled(&mut self.tx.vault, id, *account, true);
                    }
                }
                let members = accounts
                    .iter()
                    .filter(|account| public.is_member(**account));
                let change =
                    members.filter_map(|&account| match (role, public.is_admin(account)) {
                        (Role::Removed, _) => Some(Kind::Remove(account.to_vec())),
                        (Role::Admin, false) => Some(Kind::Promote(account.to_vec())),
                        (Role::Member, true) => Some(Kind::Demote(account.to_vec())),
                        _ => None,
                    });
                change.collect()
            }
            &Action::SetPolicy { anyone_may_add } => {
                let policy = wire::Policy { anyone_may_add };
                Vec::from_iter((policy != public.policy()).then_some(Kind::Policy(policy)))
            }
            Action::PinProfile => Vec::from_iter(
                self.first_pin(&membership)
                    .map(|it| it.operation(public.realm())),
            ),
            action if let Some(update) = self.update_to_commit(&membership, action) => {
                match self.pin_update(&membership, update, None) {
                    Ok(operation) => vec![operation],
                    Err(error) => return self.give_up(task, error).map(|()| None),
                }
            }
            Action::OpenLink {
                group,
                opening,
                voucher,
            } => {
                let features = public.features() | self.new_features(&membership, &proposal)?;
                match self.open_link(&membership, features, (*group, &opening.0, &voucher.0)) {
                    Ok(operations) => operations,
                    Err(error) => return self.give_up(task, error).map(|()| None),
                }
            }
            &Action::CloseLink(link) => Vec::from_iter(
                public
                    .link(link.into())
                    .map(|_| Kind::CloseLink(link.to_vec())),
            ),
            &Action::NameHeir { heir, quiet } => {
                if (public.features() | self.new_features(&membership, &proposal)?) & HEIRS == 0 {
                    return self
                        .give_up(task, Error::Incompatible(NO_HEIRS.into()))
                        .map(|()| None);
                }
                let is_news = heir != public.heir()
                    && (!quiet || heir.is_some_and(|it| public.is_member(it)));
                Vec::from_iter(
                    is_news.then(|| Kind::Heir(heir.map(AccountId::to_vec).unwrap_or_default())),
                )
            }
            _ => Vec::new(),
        };
        if operations.is_empty() && proposal.adds.is_empty() {
            self.finish(id, place, membership.progress.seq);
            return Ok(None);
        }
        proposal
            .operations
            .truncate(limits::OPERATIONS.saturating_sub(operations.len() + proposal.adds.len()));
        proposal.operations.extend(
            operations
                .into_iter()
                .map(|kind| wire::Operation { kind: Some(kind) }),
        );
        self.propose(membership, proposal, task)
    }

    /// The next call for a commit that only does what any commit must.
    pub(super) fn maintain(
        &mut self,
        membership: Membership,
        task: &mut Task,
    ) -> Result<Option<Call>, Error> {
        let mut proposal = self.upkeep(&membership);
        if proposal.operations.is_empty() {
            let own = self.me.certificate.account();
            let promotion = self
                .must_inherit(&membership)
                .then(|| Kind::Promote(own.to_vec()));
            let kinds = promotion
                .into_iter()
                .chain(membership.overdue_leaves(self.tx.now()).map(Kind::Evict));
            proposal
                .operations
                .extend(kinds.map(|kind| wire::Operation { kind: Some(kind) }));
        }
        self.propose(membership, proposal, task)
    }

    /// The renewal, or the fetch of the keys that it lacks.
    pub(super) fn renew(
        &mut self,
        mut membership: Membership,
        task: &mut Task,
    ) -> Result<Option<Call>, Error> {
        let (keys, now) = (&self.session.keys, self.tx.now());
        let renewal = match membership
            .group
            .renew(&self.me, keys, now, &mut self.tx.env.rng)
        {
            Ok(renewal) => renewal,
            Err(error) => return self.fetch_or_give_up(&membership, error, task),
        };
        let id: MessageId = self.tx.random_id();
        let submission = wire::CommitSubmission {
            id: id.to_vec(),
            commit: None,
            seen: Some(membership.cursor().to_wire()),
            renewal: Some(renewal),
        };
        self.save(membership);
        Ok(Some(Call::SubmitCommit(None, Box::new(submission))))
    }

    /// Any commit carries out the open requests, and repairs if that is due.
    fn upkeep(&self, membership: &Membership) -> Proposal {
        let (requests, mut histories) = (self.open_requests(membership), 0);
        // Two of the longest key histories would leave no room for the rest.
        let fits = |it: &&Request| {
            !matches!(it, Request::Replacement(_)) || std::mem::replace(&mut histories, 1) == 0
        };
        let operations = requests
            .iter()
            .filter(fits)
            .filter_map(|it| it.operation(membership.public()))
            .take(self.me.realm.capacity().requests);
        Proposal {
            operations: operations.collect(),
            repair: membership.progress.repair.is_due(),
            ..Proposal::default()
        }
    }

    /// The features that every device has, and that this commit should turn on. While others are
    /// still to be added, who may lack one, it stays off unless a predecessor had it or a member
    /// needs it now.
    fn new_features(&self, membership: &Membership, proposal: &Proposal) -> Result<u64, Error> {
        let (id, public) = (membership.conversation(), membership.public());
        let mut features = FEATURES & self.session.relay.features & !public.features();
        if features == 0 {
            return Ok(0);
        }
        let mut all_in = membership.progress.arrivals.devices.is_empty()
            && self.conversations.get(id)?.stragglers.is_empty();
        let mut inherited = 0;
        for (_, intent) in self.outbox.others(id) {
            if let Some(addition) = intent.action.addition() {
                all_in &= proposal.label == Some(intent.id) && addition.later.is_empty();
                inherited |= addition.features;
            }
        }
        let is_last_leaf = |account| public.leaves_of(account).count() == 1;
        if self
            .open_requests(membership)
            .iter()
            .any(|it| matches!(it, Request::Revocation(it) if is_last_leaf(it.account())))
        {
            // That account would fall out, which is right only if it has deleted itself.
            all_in = !membership
                .requests
                .iter()
                .any(|it| matches!(it, Request::Deleted(_)));
        }
        if !all_in {
            features &= inherited;
        }
        let others = public
            .tree()
            .leaves()
            .filter(|it| it.index() != membership.group.leaf_index());
        let added = proposal
            .adds
            .iter()
            .filter_map(|it| it.package.as_ref()?.terms.as_ref());
        Ok(others
            .map(Leaf::features)
            .chain(added.map(|it| it.features))
            .fold(features, |all, one| all & one))
    }

    /// The commit, or the fetch of the keys that it lacks.
    fn propose(
        &mut self,
        mut membership: Membership,
        mut proposal: Proposal,
        task: &mut Task,
    ) -> Result<Option<Call>, Error> {
        proposal.features = self.new_features(&membership, &proposal)?;
        tidy(&mut proposal, membership.public());
        let commit = match membership.group.commit(
            &self.me,
            &proposal,
            &self.session.keys,
            self.tx.now(),
            &mut self.tx.env.rng,
        ) {
            Ok(commit) => commit,
            Err(error) => return self.fetch_or_give_up(&membership, error, task),
        };
        let id = task
            .intents
            .first()
            .map_or_else(|| self.tx.random_id(), |(_, submission)| *submission);
        // A relay passes on an epoch's first renewal at once, and may keep the others.
        let unsure = membership.public().renewals() > 0
            && commit.encoded_len() > LARGE_COMMIT
            && !self.session.gathering.contains(&task.conversation);
        let turn = (unsure || self.session.overtaken.contains(&task.conversation))
            .then(|| fetch(&membership));
        let seen = Some(membership.cursor().to_wire());
        membership.progress.upload = commit
            .header
            .as_ref()
            .map(|it| (it.tag.clone(), commit.encoded_len() as u64));
        self.save(membership);
        Ok(Some(Call::SubmitCommit(
            turn,
            Box::new(wire::CommitSubmission {
                id: id.to_vec(),
                commit: Some(commit),
                seen,
                renewal: None,
            }),
        )))
    }

    pub(super) fn fetch_or_give_up(
        &mut self,
        membership: &Membership,
        error: CommitError,
        task: &mut Task,
    ) -> Result<Option<Call>, Error> {
        let error = match error {
            CommitError::NeedKeys(mut needed) => {
                needed.tree.truncate(limits::FETCH_KEYS);
                let positions = needed
                    .tree
                    .iter()
                    .map(|(position, _)| (*position).into())
                    .collect();
                let request = wire::FetchKeysRequest {
                    positions,
                    repair_key: needed.repair.is_some(),
                    for_renewal: task.renewing,
                    ..fetch(membership)
                };
                self.session.gathering.insert(task.conversation);
                task.needed = Some(needed);
                return Ok(Some(Call::FetchKeys(request)));
            }
            CommitError::Invalid(Violation::NotAdmin) => Error::NotAdmin,
            CommitError::Invalid(limit @ Violation::Limit { .. }) => {
                Error::Limit(limit.to_string())
            }
            error => Error::Invalid(error.to_string()),
        };
        self.give_up(task, error).map(|()| None)
    }
}

/// Drops the operations of features that stay off, and leaves at most one key history for each account
/// that stays. Adds and open requests each bring their own.
fn tidy(proposal: &mut Proposal, public: &PublicState) {
    let (features, mut histories) = (
        public.features() | proposal.features,
        BTreeMap::<_, KeyHistory>::new(),
    );
    let mut leavers = Vec::new();
    proposal.operations.retain(|it| {
        let Some(kind) = it.kind.as_ref().filter(|it| it.feature() & !features == 0) else {
            return false;
        };
        match kind {
            Kind::Remove(account) => leavers.extend(AccountId::from_slice(account)),
            Kind::Deletion(it) => leavers.push(AccountId::of_key(public.realm(), &it.account_key)),
            Kind::Leave(it) => leavers.extend(
                public
                    .tree()
                    .leaf(it.leaf)
                    .map(|it| it.certificate().account()),
            ),
            Kind::Keys(wire) => {
                // The add's comes last, and endorses the devices that it adds.
                if let Ok(mut history) = KeyHistory::verify(public.realm(), wire) {
                    histories
                        .get(&history.account())
                        .inspect(|it| history.merge(it, |_| false));
                    histories.insert(history.account(), history);
                }
                return false;
            }
            _ => {}
        }
        true
    });
    histories.retain(|account, _| !leavers.contains(account));
    proposal
        .operations
        .extend(histories.values().map(|it| wire::Operation {
            kind: Some(Kind::Keys(it.as_wire().clone())),
        }));
}

/// A fetch of no keys.
fn fetch(membership: &Membership) -> wire::FetchKeysRequest {
    wire::FetchKeysRequest {
        group: membership.id().to_vec(),
        epoch: membership.public().epoch(),
        renewals: membership.public().renewals(),
        ..Default::default()
    }
}
