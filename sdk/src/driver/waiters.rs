//! The calls that wait to hear what has become of their stored requests.

use std::collections::BTreeMap;

use tokio::sync::oneshot;

use sheaf_core::{Completion, Error, GroupId, MessageId};

use crate::Outcome;

pub(super) type Verdict = Result<Outcome<Completion>, Error>;
/// Several wait for a request whose idempotency key was repeated.
type Waiting = (GroupId, Vec<oneshot::Sender<Verdict>>);

#[derive(Default)]
pub(super) struct Waiters(BTreeMap<MessageId, Waiting>);

impl Waiters {
    pub(super) fn wait(&mut self, group: GroupId, intent: MessageId) -> oneshot::Receiver<Verdict> {
        let (sender, receiver) = oneshot::channel();
        let (_, waiters) = self.0.entry(intent).or_insert((group, Vec::new()));
        waiters.retain(|it| !it.is_closed());
        waiters.push(sender);
        receiver
    }

    pub(super) fn finish(&mut self, intent: MessageId, result: Result<Completion, Error>) {
        tell(self.0.remove(&intent), &result.map(Outcome::Done));
    }

    /// Tells those who wait in one group why its requests stay queued.
    pub(super) fn hold(&mut self, group: GroupId, reason: Error) {
        let waiting = self.0.extract_if(.., |_, it| it.0 == group);
        tell(waiting.map(|(_, it)| it), &Ok(Outcome::Queued(reason)));
    }

    /// Tells everybody.
    pub(super) fn release(&mut self, reason: &Error) {
        let verdict = match reason {
            Error::Revoked | Error::Deleted => Err(reason.clone()),
            _ => Ok(Outcome::Queued(reason.clone())),
        };
        tell(std::mem::take(&mut self.0).into_values(), &verdict);
    }
}

fn tell(waiting: impl IntoIterator<Item = Waiting>, verdict: &Verdict) {
    for waiter in waiting.into_iter().flat_map(|(_, waiters)| waiters) {
        let _ = waiter.send(verdict.clone());
    }
}
