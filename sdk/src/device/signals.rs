//! Typing notices, and secrets for apps: what a group offers beside its log.

use sheaf_proto::wire;

use super::{Call, Device, Settled};
use crate::{Error, Exported, GroupId, Notice, Status, error::check_limit};

/// Seconds between two notices that this device is typing in one group.
const TYPING_INTERVAL: u64 = 3;
/// Seconds by which a notice's time may differ from this clock. It bounds a relay's replays.
const TYPING_SKEW: u64 = 15 * 60;
const LABEL_BYTES: usize = 255;

impl Device {
    pub(crate) fn export_secret(&self, id: GroupId, label: &str) -> Result<Exported, Error> {
        if label.is_empty() {
            return Err(Error::Invalid("a label cannot be empty".into()));
        }
        check_limit(label.len(), LABEL_BYTES, "bytes of label")?;
        let seat = self.current_seat(self.lead(id)?)?;
        seat.blocker().map_or(Ok(()), Err)?;
        let status = self.status(seat);
        let secret = seat.group.export(label.as_bytes());
        let secret = secret.filter(|_| matches!(status, Status::Active | Status::Request));
        Ok(Exported {
            epoch: seat.state().epoch(),
            secret: secret.ok_or(Error::Inactive(status))?,
        })
    }

    /// Returns whether there is something to send.
    pub(crate) fn set_typing(&mut self, id: GroupId, typing: bool) -> Result<bool, Error> {
        let id = self.lead(id)?;
        let (now, session) = (self.now(), &mut self.session);
        let news = match session.typing_since.get(&id) {
            Some(since) => !typing || now.abs_diff(*since) >= TYPING_INTERVAL,
            None => typing,
        };
        if news {
            session.typing_since.remove(&id);
            session.typing_since.extend(typing.then_some((id, now)));
            session.typing_news.insert(id, typing);
        }
        Ok(news)
    }

    pub(super) fn next_signal(&mut self, now: u64) -> Option<Call> {
        while let Some((id, typing)) = self.session.typing_news.pop_first() {
            let Ok(seat) = self.current_seat(id).cloned() else {
                continue;
            };
            if self.status(&seat) == Status::Active && seat.blocker().is_none() {
                let rng = &mut self.env.rng;
                return Some(Call::Signal(wire::SendSignalRequest {
                    group: seat.id().to_vec(),
                    signal: seat.group.seal_typing(&self.me, now, typing, rng),
                }));
            }
        }
        None
    }

    /// A signal can overtake a commit or trail it, so one that does not open is no fault.
    pub(super) fn take_signal(&mut self, id: GroupId, signal: &wire::Signal) {
        let Some(seat) = self.seats.get(&id) else {
            return;
        };
        if matches!(self.status(seat), Status::Active | Status::Request)
            && let Some((sender, time, typing)) = seat.group.open_typing(signal)
            && time.abs_diff(self.now()) <= TYPING_SKEW
            && sender.account() != self.me.certificate.account()
            && !seat.notes.blocked.contains_key(&sender.device())
        {
            self.settled.push(Settled::Notice(Notice::Typing {
                group: self.shown_id(seat.notes.conversation),
                name: sender.name().to_owned(),
                typing,
            }));
        }
    }
}
