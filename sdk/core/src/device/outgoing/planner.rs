//! Deciding what the device does next, in all its conversations side by side.

use std::collections::BTreeSet;

use sheaf_proto::wire;

use super::duties::{Job, Need};
use crate::{
    Call, Effect, Error, GroupId, Lane, Plan,
    device::state::Device,
    membership::Membership,
    outbox::Priority,
    records::outbox::{Action, Addition},
    session::{Circumstances, Task},
};

/// The clock may jump, as when the machine sleeps, so it is read at least this often, in seconds.
const LONGEST_SLEEP: u64 = 60;
/// A commit among so many devices takes some tens of kilobytes.
const FEW_DEVICES: u32 = 16;

impl Device {
    /// Catches up, and then carries out what is queued or due and can be done now. [`Plan::flushed`]
    /// reaches the ticket that this gives once that is done. `None` without a connection.
    pub fn flush(&mut self) -> Option<u64> {
        self.session.connected.then(|| self.session.flush())
    }

    /// Has a plan ask for a new connection.
    pub fn reconnect(&mut self) {
        self.session.reconnect_at = 0;
    }

    /// What to say to the relay now. Ask after everything that is handed in, and before the commit.
    /// `None` without a connection.
    pub fn plan(&mut self) -> Result<Option<Plan>, Error> {
        if !self.session.connected {
            return Ok(None);
        }
        self.rescreen()?;
        let mut plan = Plan {
            wake_in: LONGEST_SLEEP,
            progressed: self.settle_answers()?,
            ..Plan::default()
        };
        if self.session.barriers.has_passed(self.session.paused_until) {
            self.plan_calls(&mut plan)?;
        }
        plan.barrier = self.session.barriers.take_unsent();
        plan.expects_delivery = self.session.barriers.expects_echo()
            || self.session.tasks.values().any(|it| it.answer.is_some());
        if plan.reconnect {
            self.disconnect();
        }
        Ok(Some(plan))
    }

    fn plan_calls(&mut self, plan: &mut Plan) -> Result<(), Error> {
        let (now, session) = (self.tx.now(), &mut self.session);
        let last = session.planned_at.replace(now);
        plan.caught_up = last.is_none();
        // A session's waits are times of the clock, so setting it back would stretch them all.
        if last > Some(now) {
            session.reconnect_at = 0;
        }
        if self.deferred.needs_catching_up() {
            session.paused_until = session.barriers.ask();
            return Ok(());
        } else if now >= session.reconnect_at {
            plan.reconnect = !session.is_calling();
            return Ok(());
        }
        session.begin_flushes(self.outbox.end());
        session
            .account
            .begin_check(now, &mut session.barriers, plan.caught_up);
        let mut call = self
            .session
            .account
            .next_call(self.me.certificate.name(), &self.session.barriers);
        // The count comes now and then, just after catching up, so those groups have been read to their end.
        if call.is_some() && self.session.account.is_counting() {
            self.retire_superseded(now)?;
            if let Some(Call::StockKeyPackages(request)) = &mut call {
                request.evicted_from = self.awaited_groups();
            }
        }
        plan.calls.extend(call.map(|call| (Lane::Account, call)));
        if self.session.account.is_revoking() {
            return Ok(());
        }
        let first_undone = self.plan_conversations(plan, now)?;
        plan.calls
            .extend(self.next_signal(now).map(|call| (Lane::Signals, call)));
        plan.calls
            .extend(self.next_lookup(now)?.map(|call| (Lane::KeyLog, call)));
        if !self.session.account.has_work(now) && self.session.key_log.asked.is_none() {
            plan.flushed = self.session.end_flushes(first_undone);
        }
        Ok(())
    }

    /// Starts a call in each conversation that needs one and has none. Gives the first place in the
    /// outbox for which a flush must still wait.
    fn plan_conversations(&mut self, plan: &mut Plan, now: u64) -> Result<u64, Error> {
        loop {
            let (mut ready, mut wake) = (Vec::new(), self.session.reconnect_at);
            let under_way = self
                .session
                .tasks
                .values()
                .map(|it| it.intents.first().map_or(0, |it| it.0));
            let mut first_undone = under_way.min().unwrap_or(u64::MAX);
            for id in self.conversations_due(now) {
                let ((need, next), is_free) =
                    (self.need(id, now)?, !self.session.tasks.contains_key(&id));
                wake = wake.min(next);
                match need {
                    Need::Now(job) => {
                        first_undone = first_undone.min(job.place());
                        ready.extend(is_free.then_some((id, job)));
                    }
                    Need::Held(until, error) => {
                        wake = wake.min(until);
                        self.tx.effects.extend(
                            (is_free && !self.outbox.is_empty(id))
                                .then_some(Effect::Held(id, error)),
                        );
                    }
                    Need::Upload(place)
                        if place <= self.inherited && !self.session.stalled.contains(&id) =>
                    {
                        first_undone = 0
                    }
                    Need::At(_) if is_free && self.outbox.is_empty(id) => {
                        self.session.agenda.rest(id, next)
                    }
                    Need::Upload(_) | Need::At(_) => {}
                }
            }
            wake = wake.min(self.session.agenda.next_alarm());
            // If there is not room for all, those go first that a user waits for.
            ready.sort_by_key(|(id, job)| (self.outbox.is_empty(*id), job.place()));
            let mut changed = false;
            for (id, job) in ready {
                let heavy = self.is_heavy(id, &job);
                if self.session.room(heavy) == 0 {
                    let turn = (self.outbox.is_empty(id), job.place());
                    self.session.agenda.line_up(id, turn, heavy);
                    continue;
                }
                let call = self.start(id, job, heavy)?;
                changed |= call.is_none();
                plan.calls
                    .extend(call.map(|call| (Lane::Conversation(id), call)));
            }
            // One that was called up may have had nothing to do after all.
            let agenda = &self.session.agenda;
            changed |= [false, true]
                .into_iter()
                .any(|it| agenda.has_line(it) && self.session.room(it) > 0);
            if !changed {
                let first_undone = first_undone.min(agenda.first_waiting().unwrap_or(u64::MAX));
                plan.wake_in = wake.saturating_sub(now).clamp(1, LONGEST_SLEEP);
                return Ok(first_undone);
            }
        }
    }

    /// The conversations that may have something to do, by id.
    fn conversations_due(&mut self, now: u64) -> Vec<GroupId> {
        let revocations = self.account.revocations();
        let signed = revocations.iter().filter(|it| it.is_by_account());
        let circumstances = Circumstances {
            flushing: self.session.is_flushing(),
            revocations: (revocations.len(), signed.count()),
            key: self.account.key_id(),
        };
        let room = [false, true].map(|heavy| self.session.room(heavy));
        let agenda = &mut self.session.agenda;
        agenda.call_up(|heavy| room[usize::from(heavy)]);
        if agenda.is_new(circumstances) {
            agenda.wake(self.conversations.iter().map(|it| it.0));
        }
        agenda.wake(self.conversations.take_changed());
        agenda.wake(self.outbox.take_changed());
        let due = agenda.due(now);
        debug_assert!(
            (self.session.agenda.resting().take(8))
                .all(|id| matches!(self.need(id, now), Ok((Need::At(_) | Need::Held(..), _)))),
            "a conversation rests that has work"
        );
        due
    }

    /// Whether a job may claim key packages, fetch keys or upload a commit or a renewal.
    fn is_commit(&self, id: GroupId, job: &Job) -> bool {
        match job {
            Job::Maintain | Job::Renew => true,
            Job::Intent(place) => self
                .outbox
                .get(id, *place)
                .zip(self.conversations.current(id).ok())
                .is_some_and(|(it, membership)| {
                    it.action.content().is_none()
                        || self.update_to_commit(membership, &it.action).is_some()
                }),
            _ => false,
        }
    }

    /// Whether a job's calls may carry the keys of more than a few devices.
    fn is_heavy(&self, id: GroupId, job: &Job) -> bool {
        let additions = self
            .outbox
            .get(id, job.place())
            .and_then(|it| it.action.addition());
        let joining = additions.map_or(0, |it| it.names.len() + it.later.len());
        let members = self
            .conversations
            .current(id)
            .map_or(0, |it| it.public().tree().size());
        self.is_commit(id, job) && (joining > 1 || members > FEW_DEVICES)
    }

    /// `None` if the job needed no call, or has turned out to be impossible.
    fn start(&mut self, id: GroupId, job: Job, heavy: bool) -> Result<Option<Call>, Error> {
        let membership = match &job {
            Job::Succeed(group) | Job::Notify(group, _) => self
                .conversations
                .membership(*group)
                .ok_or(Error::damaged("a group")),
            _ => self.conversations.current(id),
        };
        let membership = membership?.clone();
        let mut task = Task {
            conversation: id,
            group: membership.id(),
            seq: membership.progress.seq,
            intents: Vec::new(),
            needed: None,
            committing: self.is_commit(id, &job),
            heavy,
            renewing: matches!(job, Job::Renew),
            answer: None,
        };
        let call = match job {
            Job::Abandon(error) => self.abandon_all(id, &error).map(|()| None)?,
            Job::Succeed(_) => self.found_successor(&membership).map(|()| None)?,
            Job::RetryStragglers => self.retry_stragglers(&membership).map(|()| None)?,
            Job::Admit => {
                self.admit(membership);
                None
            }
            Job::LetIn(account) => self.let_in(membership, account, false).map(|()| None)?,
            Job::ShowCard => {
                self.queue_card(membership);
                None
            }
            Job::Notify(_, kind) => {
                let submission = self.tx.random_id();
                self.notice(&membership, kind, submission)
            }
            Job::SubmitFounding => membership.progress.founding.clone().map(|commit| {
                let founding = wire::CommitSubmission {
                    id: membership.id().to_vec(),
                    commit: Some(commit.0),
                    ..Default::default()
                };
                Call::SubmitCommit(None, Box::new(founding))
            }),
            Job::Maintain => self.maintain(membership, &mut task)?,
            Job::Renew => self.renew(membership, &mut task)?,
            Job::Intent(place) => {
                let intent = self
                    .outbox
                    .get(id, place)
                    .cloned()
                    .ok_or(Error::damaged("the outbox"))?;
                task.intents.push((place, intent.submission));
                let is_commit = self.update_to_commit(&membership, &intent.action).is_some();
                match intent.action.is_message() && !is_commit {
                    true => self.submit_messages(&membership, place, intent, &mut task)?,
                    false => self.submit_change(membership, place, intent, &mut task)?,
                }
            }
        };
        if call.is_some() {
            self.session.overtaken.remove(&id);
            self.session.tasks.insert(id, task);
        }
        Ok(call)
    }

    /// Queues the add of the devices that have arrived. It comes before all that the user has asked
    /// for, so that they get those messages.
    fn admit(&mut self, mut membership: Membership) {
        let accounts = std::mem::take(&mut membership.progress.arrivals.devices).into_values();
        let names = BTreeSet::from_iter(
            accounts
                .filter_map(|it| membership.public().name_of(it))
                .map(str::to_owned),
        );
        self.enqueue(
            membership.conversation(),
            Priority::Urgent,
            Action::Add(Addition::of_devices(Vec::from_iter(names))),
        );
        self.save(membership);
    }
}
