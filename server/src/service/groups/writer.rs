//! One writer for each group that has submissions waiting. It takes as many as have queued up,
//! and writes them together.

use std::{sync::Arc, time::Duration};

use sheaf_proto::{GroupId, Reason, wire};
use tokio::{sync::oneshot, time::Instant};

use super::staging::Staging;
use crate::{
    core::{
        Core,
        failure::{Failure, Outcome, retrying},
        fairness::{Step, round},
        queues::{Payload, Submission, Verdict},
    },
    storage::{Head, StorageError, Stored, Turn},
    support::tasks::Interrupted,
};

/// After losing a race for a log, a relay waits for its turn there for this long, without trying first.
const CONTENDED: Duration = Duration::from_millis(250);

impl Core {
    /// Gives the submission's seq once it is durable. Dropping the future stops only a commit
    /// that is held.
    pub(crate) async fn append(
        self: &Arc<Self>,
        group: GroupId,
        submission: Submission,
    ) -> Outcome<u64> {
        Ok(self.append_all(group, submission).await?.seq)
    }

    /// As [`Self::append`], and also says how many further messages have followed.
    pub(super) async fn append_all(
        self: &Arc<Self>,
        group: GroupId,
        mut submission: Submission,
    ) -> Outcome<wire::SubmitResponse> {
        loop {
            let verdict;
            (submission, verdict) = self.enqueue(group, submission).await?;
            if let Some(appended) = verdict? {
                return Ok(appended);
            }
            if let Payload::Commit(proposal) = &submission.payload {
                let caller = &proposal.caller;
                self.groups
                    .fairness
                    .await_overtaken(group, caller.account(), &proposal.removes, &self.tasks)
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

struct Writer {
    core: Arc<Core>,
    group: GroupId,
    finished: bool,
}

impl Writer {
    async fn run(mut self) {
        loop {
            // The turn comes first, so that the batch has all that arrives meanwhile.
            let turn = self.turn_if_contended().await;
            let Some(batch) = self.core.groups.queues.next_batch(self.group) else {
                break;
            };
            let (submissions, answers): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
            let outcomes = match turn {
                Ok(_turn) => self.write(&submissions).await,
                Err(error) => Err(error.into()),
            };
            // Even a refusal may rest on an earlier entry of the batch, so all share its fate.
            let outcomes = match outcomes {
                Err(Failure::Storage(StorageError::Conflict)) => {
                    self.core.groups.raced.insert(self.group, Instant::now());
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

    async fn turn_if_contended(&self) -> Stored<Turn> {
        let (groups, group) = (&self.core.groups, self.group);
        let is_recent = |raced: Instant| raced.elapsed() < CONTENDED;
        if groups.raced.get(group).is_some_and(is_recent) && groups.queues.has_jobs(group) {
            return self.core.storage.turn(group).await;
        }
        Ok(None)
    }

    async fn write_in_turn(&self, submissions: &[Submission]) -> Outcome<Vec<Verdict>> {
        let _turn = self.core.storage.turn(self.group).await?;
        self.write(submissions).await
    }

    async fn write(&self, submissions: &[Submission]) -> Outcome<Vec<Verdict>> {
        let mut staging = Staging::begin(&self.core, self.group, submissions).await?;
        let (head, mut outcomes) = (staging.head, Vec::with_capacity(submissions.len()));
        for submission in submissions {
            outcomes.push(match staging.stage(submission).await {
                outcome @ (Ok(_) | Err(Failure::Refused(_))) => outcome,
                Err(failure) => return staging.check_current().await.and(Err(failure)),
            });
        }
        staging.write().await?;
        for (submission, verdict) in submissions.iter().zip(&outcomes) {
            self.note_outcome(submission, verdict, head);
        }
        Ok(outcomes)
    }

    /// This comes before the next batch, so that not even commits which were sent together get
    /// past those who wait. Only a member is ever refused as stale.
    fn note_outcome(&self, submission: &Submission, verdict: &Verdict, before: Head) {
        let (payload, bytes) = (&submission.payload, submission.bytes as u64);
        let note = |account, step| self.core.note_step(self.group, account, step);
        let caller = match payload {
            Payload::Message { caller, .. } => caller,
            Payload::Commit(proposal) => &proposal.caller,
            _ => return,
        };
        let (account, device) = (caller.account(), caller.device());
        match (verdict, payload) {
            (Ok(None), _) => {}
            (Ok(Some(_)), Payload::Commit(proposal)) if proposal.epoch > before.epoch => {
                note(account, Step::Committed(round(proposal.epoch, 0)));
                for &removed in &proposal.removes {
                    note(removed, Step::Removed);
                }
            }
            (Err(Failure::Refused(refusal)), _) if refusal.reason == Reason::Stale => {
                note(
                    account,
                    Step::Lost(device, round(before.epoch, before.renewals)),
                );
                if let Payload::Commit(_) = payload {
                    note(account, Step::Reuploading { bytes });
                }
            }
            _ => note(account, Step::Served(device)),
        }
    }
}

/// A writer that is killed or panics fails its queue, so that the next submission starts another.
impl Drop for Writer {
    fn drop(&mut self) {
        if !self.finished {
            self.core.groups.queues.abandon(self.group);
        }
    }
}
