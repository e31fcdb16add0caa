//! How an intent leaves the outbox: it takes effect, or it is given up.

use sheaf_proto::limits;

use crate::{
    Completion, Effect, Error, EventKind, GroupId, SkipReason, Skipped,
    device::state::Device,
    history::History,
    records::{
        event::What,
        history::StoredMessage,
        outbox::{Action, Intent},
    },
    session::Task,
};

/// Seconds before trying again what the relay refused for a reason that may pass.
pub(super) const PAUSE: u64 = 60;

impl Device {
    /// Takes an intent out of the outbox, because it is in the log at `seq` or nothing is left to do.
    /// An addition that has put names off goes on with those.
    pub(in crate::device) fn finish(&mut self, id: GroupId, place: u64, seq: u64) {
        let Some(intent) = self.outbox.take(&mut self.tx, id, place) else {
            return;
        };
        let mut skipped = Vec::new();
        match intent.action {
            Action::Add(mut addition) if !addition.later.is_empty() => {
                if let Some(claims) = self
                    .session
                    .claims
                    .get_mut(&id)
                    .filter(|it| it.intent == intent.id)
                {
                    claims
                        .answers
                        .drain(..addition.names.len().min(claims.answers.len()));
                    claims.refusals = 0;
                }
                (addition.names, addition.revision) = (std::mem::take(&mut addition.later), None);
                let rest = Intent {
                    submission: self.tx.random_id(),
                    action: Action::Add(addition),
                    ..intent
                };
                return self.outbox.put(&mut self.tx, id, place, rest);
            }
            Action::Add(mut addition) => {
                self.session.claims.remove(&id);
                addition.members.retain(|it| {
                    addition
                        .skipped
                        .iter()
                        .any(|skipped| skipped.name == it.name)
                });
                self.note_stragglers(id, addition.members);
                let asked = !addition.members_only && !addition.again;
                skipped.extend(
                    addition
                        .skipped
                        .into_iter()
                        .filter(|_| asked)
                        .map(Skipped::from),
                );
            }
            _ => {}
        }
        for skipped in skipped
            .iter()
            .filter(|it| it.reason != SkipReason::AlreadyMember)
        {
            self.record_at(
                id,
                seq,
                self.tx.now(),
                EventKind::NotAdded(skipped.clone()).into(),
            );
        }
        self.tx
            .emit(Effect::Finished(intent.id, Ok(Completion { seq, skipped })));
    }

    /// Gives an intent up. The history keeps a post as failed, so that it is not lost.
    pub(in crate::device) fn abandon(
        &mut self,
        id: GroupId,
        place: u64,
        error: &Error,
    ) -> Result<(), Error> {
        let Some(intent) = self.outbox.take(&mut self.tx, id, place) else {
            return Ok(());
        };
        if let Action::Add(addition) = &intent.action {
            self.note_stragglers(id, addition.members.clone());
        } else if intent.action.is_message() && !intent.is_unsent() {
            self.edit_conversation(id, |it| {
                it.given_up.insert(0, intent.id);
                it.given_up.truncate(limits::BATCH_MESSAGES);
            });
        }
        if intent.action.is_quiet() {
            return Ok(());
        }
        let mut message = None;
        if let Some(post) = self.queued_message(place, &intent)
            && History::message(&self.tx.vault, id, post.id)?.is_none()
        {
            message = Some(post.id);
            self.history.append(
                &mut self.tx,
                id,
                StoredMessage {
                    failure: Some(error.to_string()),
                    ..post
                },
            )?;
        }
        let failed = What::Failed {
            request: intent.action.describe().to_owned(),
            reason: error.to_string(),
            message,
        };
        let seq = self
            .conversations
            .current(id)
            .map_or(0, |it| it.progress.seq);
        self.record_at(id, seq, self.tx.now(), failed);
        self.tx
            .emit(Effect::Finished(intent.id, Err(error.clone())));
        Ok(())
    }

    pub(super) fn abandon_all(&mut self, id: GroupId, error: &Error) -> Result<(), Error> {
        let places = Vec::from_iter(self.outbox.iter(id).map(|(place, _)| place));
        places
            .into_iter()
            .try_for_each(|place| self.abandon(id, place, error))
    }

    /// Abandons a task's first intent. If it has none, the group rests before it tries again.
    pub(super) fn give_up(&mut self, task: &Task, error: Error) -> Result<(), Error> {
        let id = task.conversation;
        self.session.stop_gathering(id);
        match task.intents.first() {
            Some(&(place, submission))
                if self
                    .outbox
                    .get(id, place)
                    .is_some_and(|it| it.submission == submission) =>
            {
                self.abandon(id, place, &error)?
            }
            Some(_) => {}
            None => drop(
                self.session
                    .holds
                    .insert(task.group, (self.tx.now() + PAUSE, error)),
            ),
        }
        Ok(())
    }
}
