//! What `send` said is what happened.

use sheaf_sdk::{Error, EventKind, Outcome, Status};

use super::{Case, View};
use crate::{
    ledger::Entry,
    workload::{Letter, text},
};

impl Case<'_> {
    pub(super) fn check_sending(&self) {
        for (number, letter) in self.letters.iter().enumerate() {
            let label = &self.devices[letter.author].label;
            if let Some(view) = self.views.iter().find(|it| it.device.label == *label)
                && let Err(what) = self.check_letter(view, number, letter)
            {
                self.fail(view.device, format!("wrote {}, which {what}", text(number)));
            }
        }
    }

    fn check_letter(&self, view: &View<'_>, number: usize, letter: &Letter) -> Result<(), &str> {
        let is_letter = |id| self.numbers.get(&id) == Some(&number);
        let entries = self.ledger.entries.iter();
        let logged = Vec::from_iter(entries.filter(|it| it.message().is_some_and(is_letter)));
        let origin = self.ledger.origin(letter.group);
        let failed = view.events(origin).any(|event| {
            matches!(&event.kind, EventKind::Failed { message: Some(it), .. } if it.text == text(number))
        });
        if logged.iter().any(|entry| entry.origin() != origin) {
            return Err("went to another conversation");
        }
        if let [first, ..] = logged[..] {
            if self.is_repeated(view, &logged) {
                return Err("is in the log twice");
            }
            if failed && !(first.expired || self.relay_was_restored() || view.device.was_restored())
            {
                return Err("is in the log and is reported as failed");
            }
        }
        let answer = letter.answer.as_ref().ok_or("got no answer")?;
        match answer.as_ref().map(|sent| &sent.seq) {
            Ok(Outcome::Done(seq)) if logged.iter().any(|it| it.seq == *seq) => {
                self.world.count("send: acknowledged");
            }
            Ok(Outcome::Done(_)) => return Err("is not in the log where it was acknowledged"),
            _ if letter.probe => return Err("cannot be sent although all is quiet"),
            Ok(Outcome::Queued(_)) if !logged.is_empty() => self.world.count("send: queued, sent"),
            Ok(Outcome::Queued(_)) if failed => self.world.count("send: queued, failed"),
            Ok(Outcome::Queued(_)) => {
                let why = why_unsent(view, number, letter);
                self.excuse(why.ok_or("was queued and has vanished")?);
            }
            // These say that the request may have been stored.
            Err(Error::Storage(_) | Error::Revoked) => self.world.count("send: outcome unknown"),
            Err(_) if logged.is_empty() || failed => self.world.count("send: refused"),
            Err(_) if view.device.restores.iter().any(|it| number < it.start) => {
                self.excuse("refused, and sent from a backup");
            }
            Err(_) => return Err("was refused and is in the log"),
        }
        Ok(())
    }

    /// Whether one log has the message again, although the relay and the readers had it already.
    fn is_repeated(&self, view: &View<'_>, logged: &[&Entry]) -> bool {
        logged.iter().enumerate().any(|(index, first)| {
            let unreadable = view.events(first.origin()).any(|event| {
                event.seq == first.seq && matches!(event.kind, EventKind::Unreadable { .. })
            });
            let mut later = logged[index + 1..].iter();
            later.any(|it| it.state.group() == first.state.group())
                && !(first.lost || first.expired || unreadable)
        })
    }
}

fn why_unsent(view: &View<'_>, number: usize, letter: &Letter) -> Option<&'static str> {
    let mut groups = view.conversations.iter().map(|it| &it.info);
    if view.device.is_revoked() {
        Some("queued by a revoked device")
    } else if view.device.restores.iter().any(|it| it.contains(&number)) {
        Some("queued in a store that a backup replaced")
    } else if groups.any(|it| it.id == letter.group && it.status == Status::RolledBack) {
        Some("queued for a successor")
    } else {
        None
    }
}
