//! Turning a job into the next call, on the epoch that the group is in now.

use prost::Message;
use sheaf_proto::{
    FEATURES, Leaf, NoticeKind, Request, Violation, limits,
    wire::{self, content, operation::Kind, submit_request},
};

use super::{outbox::Intent, planner::Job, replies::Task};
use crate::{
    Error, GroupId, MessageId,
    device::{Action, Call, Device, HOUR, Role, Settled, seat::Seat, succession::Packed},
    group::{CommitError, Proposal},
};

impl Device {
    /// `None` if the job needed no call, or has turned out to be impossible.
    pub(in crate::device) fn start(
        &mut self,
        id: GroupId,
        job: Job,
    ) -> Result<Option<Call>, Error> {
        let seat = match &job {
            Job::ReportRollback(group) | Job::WarnRival(group, _) => {
                self.seats.get(group).ok_or(Error::damaged("a group"))?
            }
            _ => self.current_seat(id)?,
        }
        .clone();
        let mut task = Task {
            seat: seat.id(),
            conversation: id,
            seq: seat.notes.seq,
            intent: None,
            needed: None,
        };
        let call = match job {
            Job::Abandon(error) => {
                self.abandon_all(id, &error)?;
                None
            }
            Job::Admit => self.admit(id).map(|()| None)?,
            Job::RetryStragglers => self.retry_stragglers(id).map(|()| None)?,
            Job::Succeed(old) => self.found_successor(old).map(|()| None)?,
            Job::ReportRollback(_) => {
                let submission = self.random_id();
                self.notice(&seat, NoticeKind::Stranded, submission)
            }
            Job::WarnRival(_, kind) => {
                let submission = self.random_id();
                self.notice(&seat, kind, submission)
            }
            Job::SubmitFounding => seat.notes.founding.clone().map(|commit| {
                Call::Commit(wire::CommitSubmission {
                    id: seat.id().to_vec(),
                    commit: Some(commit.0),
                    seen: None,
                })
            }),
            Job::Maintain => {
                let proposal = self.upkeep(&seat);
                self.propose(seat, proposal, &mut task)?
            }
            Job::Intent(place) => {
                let intent = self.conversation(id)?.outbox.get(&place).cloned();
                let intent = intent.ok_or(Error::damaged("the outbox"))?;
                task.intent = Some((place, intent.submission));
                self.start_intent(seat, place, intent, &mut task)?
            }
        };
        self.session.task = call.is_some().then_some(task);
        Ok(call)
    }

    fn start_intent(
        &mut self,
        seat: Seat,
        place: u64,
        intent: Intent,
        task: &mut Task,
    ) -> Result<Option<Call>, Error> {
        let (id, state) = (task.conversation, seat.state());
        let mut proposal = Proposal {
            label: Some(intent.id),
            ..self.upkeep(&seat)
        };
        let operations = match &intent.action {
            Action::Send { .. } | Action::SendProfile | Action::AskProfile | Action::Resend(_) => {
                return self.seal_message(&seat, place, intent, task);
            }
            Action::Leave => return Ok(self.notice(&seat, NoticeKind::Leave, intent.submission)),
            Action::Rotate => return self.propose(seat, proposal, task),
            Action::Found | Action::Upload { .. } => Vec::new(),
            Action::Add(addition) => {
                if let Some(claim) = self.claim(&seat, intent.id, addition) {
                    return Ok(Some(Call::Claim(claim)));
                }
                let mut addition = addition.clone();
                let operations = self.choose_packages(&seat, &mut addition, &mut proposal)?;
                addition.revision = addition.revision.or(self.conversation(id)?.revision());
                self.save_intent(
                    id,
                    place,
                    Intent {
                        action: Action::Add(addition),
                        ..intent
                    },
                );
                operations
            }
            Action::SetRole { accounts, role } => {
                // The other admins may have gone since, and the heir could be the very same account.
                if *role == Role::Member
                    && let Err(error) = self.check_rights(&seat, &intent.action)
                    && accounts.iter().any(|it| state.is_admin(*it))
                {
                    return self.give_up(task, error).map(|()| None);
                }
                if *role == Role::Removed {
                    self.forget_stragglers(id, |it| accounts.contains(&it.account));
                }
                let members = accounts.iter().filter(|account| state.is_member(**account));
                let change = members.filter_map(|&account| match (role, state.is_admin(account)) {
                    (Role::Removed, _) => Some(Kind::Remove(account.to_vec())),
                    (Role::Admin, false) => Some(Kind::Promote(account.to_vec())),
                    (Role::Member, true) => Some(Kind::Demote(account.to_vec())),
                    _ => None,
                });
                change.collect()
            }
            &Action::SetPolicy { anyone_may_add } => {
                let policy = wire::Policy { anyone_may_add };
                Vec::from_iter((policy != state.policy()).then_some(Kind::Policy(policy)))
            }
        };
        if operations.is_empty() && proposal.adds.is_empty() {
            self.finish(id, place, seat.notes.seq);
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
        self.propose(seat, proposal, task)
    }

    /// What any commit must do: carry out the open requests, and repair after a double.
    fn upkeep(&self, seat: &Seat) -> Proposal {
        let requests = self.open_requests(seat);
        let operations = requests.iter().filter_map(Request::operation);
        Proposal {
            operations: operations.take(self.me.realm.capacity().requests).collect(),
            repair: seat.notes.saw_double,
            ..Proposal::default()
        }
    }

    /// The features that every device has, and that this commit should turn on. None is while
    /// others are still to be added, who may lack it, unless a predecessor had it or a member
    /// needs it now.
    fn new_features(&self, seat: &Seat, proposal: &Proposal) -> Result<u64, Error> {
        let state = seat.state();
        let mut features = FEATURES & self.session.relay_features & !state.features();
        if features == 0 {
            return Ok(0);
        }
        let conversation = self.conversation(seat.notes.conversation)?;
        let mut all_in = seat.notes.arrivals.is_empty() && conversation.stragglers.is_empty();
        let mut inherited = 0;
        for intent in conversation.outbox.values() {
            if let Action::Add(addition) = &intent.action {
                all_in &= proposal.label == Some(intent.id) && addition.later.is_empty();
                inherited |= addition.features;
            }
        }
        let revokes_last_leaf = |request: &Request| matches!(request, Request::Revocation(it) if state.leaves_of(it.account()).count() == 1);
        let requests = self.open_requests(seat);
        if requests.iter().any(revokes_last_leaf) {
            // That account would fall out, which is right only if it has deleted itself.
            all_in = !seat
                .requests
                .iter()
                .any(|it| matches!(it, Request::Deleted(_)));
        }
        if !all_in {
            features &= inherited;
        }
        let others = state
            .tree()
            .leaves()
            .filter(|it| it.index() != seat.group.leaf_index());
        let added = proposal
            .adds
            .iter()
            .filter_map(|it| it.package.as_ref()?.terms.as_ref());
        let known = others
            .map(Leaf::features)
            .chain(added.map(|it| it.features));
        Ok(known.fold(features, |all, one| all & one))
    }

    /// The commit, or the fetch of the keys that it lacks.
    fn propose(
        &mut self,
        mut seat: Seat,
        mut proposal: Proposal,
        task: &mut Task,
    ) -> Result<Option<Call>, Error> {
        let now = self.now();
        proposal.features = self.new_features(&seat, &proposal)?;
        match seat.group.commit(
            &self.me,
            &proposal,
            &self.session.keys,
            now,
            &mut self.env.rng,
        ) {
            Ok(commit) => {
                let id = task
                    .intent
                    .map_or_else(|| self.random_id(), |(_, submission)| submission);
                let seen = Some(seat.cursor().to_wire());
                let tag = commit.header.as_ref().map(|it| it.tag.clone());
                seat.notes.upload = tag.zip(Some(commit.encoded_len()));
                self.save_seat(seat);
                Ok(Some(Call::Commit(wire::CommitSubmission {
                    id: id.to_vec(),
                    commit: Some(commit),
                    seen,
                })))
            }
            Err(error) => self.fetch_or_give_up(&seat, error, task),
        }
    }

    fn fetch_or_give_up(
        &mut self,
        seat: &Seat,
        error: CommitError,
        task: &mut Task,
    ) -> Result<Option<Call>, Error> {
        let error = match error {
            CommitError::NeedKeys(mut needed) => {
                needed.tree.truncate(limits::FETCH_KEYS);
                let request = wire::FetchKeysRequest {
                    group: seat.id().to_vec(),
                    epoch: seat.state().epoch(),
                    positions: needed
                        .tree
                        .iter()
                        .map(|(position, _)| (*position).into())
                        .collect(),
                    repair_key: needed.repair.is_some(),
                };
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

    fn seal_message(
        &mut self,
        seat: &Seat,
        place: u64,
        mut intent: Intent,
        task: &mut Task,
    ) -> Result<Option<Call>, Error> {
        if let Err(error) = self.check_content(seat, place, &intent.action) {
            return self.give_up(task, error).map(|()| None);
        }
        if let Action::Send { uploaded, .. } = &mut intent.action
            && uploaded
                .take_if(|at| self.now().abs_diff(*at) >= HOUR)
                .is_some()
        {
            // The blob may have expired while the message was held up.
            self.save_intent(task.conversation, place, intent);
            self.settled.push(Settled::Chores);
            return Ok(None);
        }
        let content = match &intent.action {
            Action::Send { content, .. } => {
                let mut content = content.0.clone();
                if !seat.notes.acceptance_shown {
                    content.acceptance = self.sign_acceptance(seat.state());
                }
                content
            }
            Action::Resend(backlog) => {
                match self.pack_backlog(seat, (place, &intent), backlog.clone())? {
                    Packed::Requeued => return Ok(None),
                    Packed::Sealed(Err(error)) => return self.fetch_or_give_up(seat, error, task),
                    Packed::Sealed(Ok(it)) => {
                        wire::Content::new(self.now(), content::Kind::Resent(it))
                    }
                }
            }
            Action::AskProfile => {
                wire::Content::new(self.now(), content::Kind::Profile(Default::default()))
            }
            _ => {
                let profile = self.profile_of(task.conversation)?.unwrap_or_default();
                wire::Content::new(self.now(), content::Kind::Profile(profile))
            }
        };
        let rng = &mut self.env.rng;
        let Some(sealed) = seat.group.seal(&self.me, intent.id, &content, rng) else {
            let error = Error::damaged("a group's message keys");
            return self.give_up(task, error).map(|()| None);
        };
        let call = submit(
            seat,
            intent.submission,
            submit_request::Kind::Message(sealed),
        );
        self.note_submitted(task.conversation, place);
        Ok(Some(call))
    }

    fn notice(&self, seat: &Seat, kind: NoticeKind, submission: MessageId) -> Option<Call> {
        let request = kind.sign(seat.state(), seat.group.leaf()?, &*self.me.signer);
        Some(submit(
            seat,
            submission,
            submit_request::Kind::Request(request),
        ))
    }
}

fn submit(seat: &Seat, id: MessageId, kind: submit_request::Kind) -> Call {
    let seen = matches!(kind, submit_request::Kind::Message(_)).then(|| seat.cursor().to_wire());
    Call::Submit(wire::SubmitRequest {
        id: id.to_vec(),
        group: seat.id().to_vec(),
        seen,
        kind: Some(kind),
    })
}
