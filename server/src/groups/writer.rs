//! One writer for each group that has submissions waiting. It takes as many as have queued up,
//! and writes them together.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use sheaf_proto::{GroupId, Reason};
use tokio::sync::oneshot;

use super::{
    line::Step,
    staging::{Staging, Verdict},
    submission::{Payload, Submission},
};
use crate::{
    failure::{Failure, Outcome, retrying},
    relay::Core,
    storage::StorageError,
    support::tasks::Interrupted,
};

/// A group has a queue here exactly while its writer runs.
#[derive(Default)]
pub(super) struct Queues(Mutex<BTreeMap<GroupId, VecDeque<Job>>>);

/// The submission comes back with its verdict.
type Job = (Submission, oneshot::Sender<(Submission, Verdict)>);

const BATCH_JOBS: usize = 512;
const BATCH_BYTES: usize = 4 << 20;

impl Core {
    /// Gives the submission's seq once it is durable. Dropping the future stops only a commit
    /// that is held.
    pub(crate) async fn append(
        self: &Arc<Self>,
        group: GroupId,
        mut submission: Submission,
    ) -> Outcome<u64> {
        loop {
            let verdict;
            (submission, verdict) = self.enqueue(group, submission).await?;
            if let Some(seq) = verdict? {
                return Ok(seq);
            }
            if let Payload::Commit(proposal) = &submission.payload {
                let caller = &proposal.caller;
                self.await_overtaken(group, caller.account(), &proposal.removes)
                    .await?;
                // The device may have been shut out meanwhile.
                self.registered(caller.device()).await?;
            }
        }
    }

    async fn enqueue(
        self: &Arc<Self>,
        group: GroupId,
        submission: Submission,
    ) -> Result<(Submission, Verdict), Interrupted> {
        let (answer, outcome) = oneshot::channel();
        if self.groups.queues.push(group, (submission, answer)) {
            self.tasks.spawn(
                Writer {
                    core: self.clone(),
                    group,
                    finished: false,
                }
                .run(),
            );
        }
        outcome.await.map_err(|_| Interrupted)
    }
}

impl Queues {
    /// Says whether the group needs a writer.
    fn push(&self, group: GroupId, job: Job) -> bool {
        let mut queues = self.0.lock();
        let idle = !queues.contains_key(&group);
        queues.entry(group).or_default().push_back(job);
        idle
    }

    /// The next batch, which ends with its first commit. `None` retires the writer.
    fn next_batch(&self, group: GroupId) -> Option<Vec<Job>> {
        let mut queues = self.0.lock();
        let queue = queues.get_mut(&group)?;
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(job) = queue.pop_front() {
            let is_commit = matches!(job.0.payload, Payload::Commit(_));
            bytes += job.0.bytes;
            batch.push(job);
            if is_commit || batch.len() == BATCH_JOBS || bytes >= BATCH_BYTES {
                break;
            }
        }
        if batch.is_empty() {
            queues.remove(&group);
            return None;
        }
        Some(batch)
    }
}

struct Writer {
    core: Arc<Core>,
    group: GroupId,
    finished: bool,
}

impl Writer {
    async fn run(mut self) {
        while let Some(batch) = self.core.groups.queues.next_batch(self.group) {
            let (submissions, answers): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
            // Even a refusal may rest on an earlier entry of the batch, so all share its fate.
            let outcomes = match self.write(&submissions).await {
                Err(Failure::Storage(StorageError::Conflict)) => {
                    retrying(|| self.write_in_turn(&submissions)).await
                }
                outcomes => outcomes,
            };
            let outcomes = outcomes.unwrap_or_else(|failure| vec![Err(failure); answers.len()]);
            for (answer, outcome) in answers
                .into_iter()
                .zip(submissions.into_iter().zip(outcomes))
            {
                // The caller may have gone.
                let _ = answer.send(outcome);
            }
        }
        self.finished = true;
    }

    async fn write_in_turn(&self, submissions: &[Submission]) -> Outcome<Vec<Verdict>> {
        let _turn = self.core.storage.turn(self.group).await?;
        self.write(submissions).await
    }

    async fn write(&self, submissions: &[Submission]) -> Outcome<Vec<Verdict>> {
        let mut staging = Staging::begin(&self.core, self.group, submissions).await?;
        let (epoch, mut outcomes) = (staging.head.epoch, Vec::with_capacity(submissions.len()));
        for submission in submissions {
            outcomes.push(match staging.stage(submission).await {
                outcome @ (Ok(_) | Err(Failure::Refused(_))) => outcome,
                Err(failure) => return staging.check_current().await.and(Err(failure)),
            });
        }
        staging.write().await?;
        for (submission, verdict) in submissions.iter().zip(&outcomes) {
            self.tell_line(&submission.payload, verdict, epoch);
        }
        Ok(outcomes)
    }

    /// This comes before the next batch, so that not even commits which were sent together get
    /// past those who wait. Only a member is ever refused as stale.
    fn tell_line(&self, payload: &Payload, verdict: &Verdict, epoch: u64) {
        let note = |account, step| self.core.note_step(self.group, account, step);
        let caller = match payload {
            Payload::Message { caller, .. } => caller,
            Payload::Commit(proposal) => &proposal.caller,
            _ => return,
        };
        let (account, device) = (caller.account(), caller.device());
        match (verdict, payload) {
            (Ok(None), _) => {}
            (Ok(Some(_)), Payload::Commit(proposal)) if proposal.epoch > epoch => {
                note(account, Step::Committed(proposal.epoch));
                for &removed in &proposal.removes {
                    note(removed, Step::Removed);
                }
            }
            (Err(Failure::Refused(refusal)), _) if refusal.reason == Reason::Stale => {
                note(account, Step::Lost(device, epoch));
            }
            _ => note(account, Step::Served(device)),
        }
    }
}

/// A writer that is killed or panics fails its queue, so that the next submission starts another.
impl Drop for Writer {
    fn drop(&mut self) {
        if !self.finished {
            self.core.groups.queues.0.lock().remove(&self.group);
        }
    }
}
