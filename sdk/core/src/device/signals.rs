//! Typing notices, and secrets for apps: what a group offers beside its log.

use sheaf_proto::wire;

use super::state::Device;
use crate::{Call, Effect, Error, Exported, GroupId, Status, check_limit};

/// Seconds by which a notice's time may differ from this clock. It bounds a relay's replays.
const TYPING_SKEW: u64 = 15 * 60;
const LABEL_BYTES: usize = 255;

impl Device {
    /// Derives a secret that all members share in this epoch.
    pub fn export_secret(&self, id: GroupId, label: &str) -> Result<Exported, Error> {
        if label.is_empty() {
            return Err(Error::Invalid("a label cannot be empty".into()));
        }
        check_limit(label.len(), LABEL_BYTES, "bytes of label")?;
        let membership = self.conversations.current(self.lead(id)?)?;
        membership.blocker().map_or(Ok(()), Err)?;
        let status = self.conversations.status(membership);
        let secret = membership
            .group
            .export(label.as_bytes())
            .filter(|_| matches!(status, Status::Active | Status::Request));
        Ok(Exported {
            epoch: membership.public().epoch(),
            secret: secret.ok_or(Error::Inactive(status))?,
        })
    }

    /// Has the members who are connected told that this account is typing, or has stopped.
    pub fn set_typing(&mut self, id: GroupId, typing: bool) -> Result<(), Error> {
        let id = self.lead(id)?;
        self.session.typing.set(id, typing, self.tx.now());
        Ok(())
    }

    /// A notice waits for its conversation's own call, so that it cannot overtake a message.
    pub(super) fn next_signal(&mut self, now: u64) -> Option<Call> {
        while let Some((id, typing)) = self
            .session
            .typing
            .take(|id| !self.session.tasks.contains_key(&id))
        {
            let membership = self.conversations.current(id).ok();
            let usable = membership.filter(|it| {
                self.conversations.status(it) == Status::Active && it.blocker().is_none()
            });
            if let Some(membership) = usable {
                self.session.typing.sending = true;
                let signal =
                    membership
                        .group
                        .seal_typing(&self.me, now, typing, &mut self.tx.env.rng);
                return Some(Call::SendSignal(wire::SendSignalRequest {
                    group: membership.id().to_vec(),
                    signal,
                }));
            }
        }
        None
    }

    /// A signal can overtake a commit or trail it, so one that does not open is no fault.
    pub(super) fn take_signal(&mut self, id: GroupId, signal: &wire::Signal) {
        if let Some(membership) = self.conversations.membership(id)
            && matches!(
                self.conversations.status(membership),
                Status::Active | Status::Request
            )
            && let Some((sender, time, typing)) = membership.group.open_typing(signal)
            && time.abs_diff(self.tx.now()) <= TYPING_SKEW
            && sender.account() != self.me.certificate.account()
            && !membership.progress.blocked.contains_key(&sender.device())
        {
            let group = self.conversations.shown_id(membership.conversation());
            self.tx
                .emit(Effect::Typing(group, sender.name().to_owned(), typing));
        }
    }
}
