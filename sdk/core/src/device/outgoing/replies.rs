//! What the device makes of the relay's replies.

use sheaf_proto::{Reason, Refusal};

use super::endings::PAUSE;
use crate::{
    Error, GroupId, Lane, MessageId, Reply,
    clock::HOUR,
    device::{incoming::Came, state::Device},
    records::membership::MembershipState,
    recovery::lineage,
    session::{Answer, Task},
};

/// How often key packages are claimed again when the relay refuses to add those that it gave.
const CLAIMS: u32 = 3;

impl Device {
    /// Takes the reply to the call that a plan has started in this lane.
    pub fn take_reply(&mut self, lane: Lane, reply: Reply) -> Result<(), Error> {
        match lane {
            Lane::Account => {
                match &reply {
                    Reply::Account(listed) => self.take_own_histories(&listed.histories)?,
                    Reply::Stocked(held) => self.stop_awaiting(&held.not_member),
                    _ => {}
                }
                (self.session.account).take_reply(&mut self.tx, &self.account, reply)?;
            }
            Lane::KeyLog => self.take_lookup(reply)?,
            Lane::Signals => self.session.typing.sending = false,
            Lane::Conversation(id) => {
                if let Reply::Claimed(answer) = &reply {
                    self.take_claimed_histories(id, &answer.claims)?;
                }
                self.take_conversation_reply(id, reply);
            }
        }
        self.rescreen()
    }

    fn take_conversation_reply(&mut self, id: GroupId, reply: Reply) {
        let Some(mut task) = self.session.tasks.remove(&id) else {
            return;
        };
        match (reply, &task.needed) {
            (Reply::Claimed(answer), _) if answer.claims.is_empty() => {
                self.report_fault(task.group, "it answered a claim with nothing".into())
            }
            (Reply::Claimed(answer), _) => drop(
                self.session
                    .claims
                    .entry(id)
                    .and_modify(|it| it.answers.extend(answer.claims)),
            ),
            (Reply::Keys(fetched), Some(needed)) => {
                if let Err(violation) = self.session.keys.supply(&self.me.realm, needed, fetched) {
                    self.report_fault(task.group, violation.to_string());
                }
            }
            (Reply::Accepted(seq, more), _) => {
                let places =
                    (seq..=seq.saturating_add(more.into())).take(task.intents.len().max(1));
                task.answer = Some(Answer::Accepted(places.collect()));
                // The relay may keep a renewal until it is asked.
                if task.renewing {
                    self.session.barriers.ask();
                }
            }
            (Reply::Refused(refusal), _) => {
                task.answer = Some(Answer::Refused(refusal, self.session.barriers.ask()))
            }
            _ => {}
        }
        if task.answer.is_some() {
            self.session.tasks.insert(id, task);
        }
    }

    /// Deals with the replies for which enough has been read. Returns whether one was an acceptance.
    pub(super) fn settle_answers(&mut self) -> Result<bool, Error> {
        let (session, mut accepted) = (&mut self.session, false);
        let is_ready = |_: &GroupId, task: &mut Task| match &task.answer {
            Some(Answer::Accepted(places)) => {
                let read = self
                    .conversations
                    .membership(task.group)
                    .filter(|it| it.is_reading() && !session.ignored.contains(&task.group));
                read.is_none_or(|it| places.iter().all(|seq| *seq <= it.progress.seq))
            }
            Some(Answer::Refused(_, barrier)) => session.barriers.has_passed(*barrier),
            None => false,
        };
        for (id, mut task) in Vec::from_iter(session.tasks.extract_if(.., is_ready)) {
            match task.answer.take() {
                Some(Answer::Accepted(places)) => {
                    accepted = true;
                    self.session.stop_gathering(id);
                    self.session
                        .claims
                        .retain(|it, claims| *it != id || claims.outlast_commit);
                    for (index, seq) in places.into_iter().enumerate() {
                        self.take_acceptance(&task, task.intents.get(index).copied(), seq)?;
                    }
                }
                Some(Answer::Refused(refusal, _)) => self.take_refusal(&task, refusal)?,
                None => {}
            }
        }
        Ok(accepted)
    }

    /// Usually the device has read its submission back by now, and nothing is left to do.
    fn take_acceptance(
        &mut self,
        task: &Task,
        intent: Option<(u64, MessageId)>,
        seq: u64,
    ) -> Result<(), Error> {
        let (id, Some(membership)) = (task.conversation, self.conversations.membership(task.group))
        else {
            return Ok(());
        };
        if membership.is_stranded() {
            self.note_report(task);
            return Ok(());
        }
        let read = membership.progress.seq;
        if read < seq || (intent.is_none() && read > task.seq) {
            return Ok(());
        }
        let Some((place, submission)) = intent else {
            self.report_fault(
                task.group,
                "it accepted a commit that is not in the log".into(),
            );
            return Ok(());
        };
        // The intent is still here if the device was restored from a backup made before it was
        // carried out, or if its entry expired before the device could read it back.
        let Some(intent) = self
            .outbox
            .get(id, place)
            .filter(|it| it.submission == submission)
            .cloned()
        else {
            return Ok(());
        };
        let mut membership = membership.clone();
        let was_commit = intent.action.is_update() && intent.is_unsent();
        if intent.action.is_message() && !was_commit {
            // Each stay in a group counts from zero, and readers count on from its last message.
            if seq
                > membership
                    .progress
                    .joined_seq
                    .max(membership.progress.sent_seq)
            {
                membership.group.count_unseen_message();
            }
        } else if self.conversations.get(id)?.current != task.group {
            // It is tried again in the successor.
            return Ok(());
        } else if membership
            .progress
            .repair
            .unrecognised
            .extract_if(.., |it| *it == seq)
            .count()
            == 0
        {
            // Headers and requests never expire, so the device has read whatever is there.
            self.report_fault(
                task.group,
                "it accepted a request that is not in the log".into(),
            );
            return Ok(());
        }
        if let Some(content) = intent.action.content() {
            self.take_content(
                &mut membership,
                &self.me.certificate.clone(),
                intent.id,
                content.clone(),
                Came::Logged(None),
            )?;
        }
        self.save(membership);
        self.finish(id, place, seq);
        Ok(())
    }

    fn take_refusal(&mut self, task: &Task, refusal: Refusal) -> Result<(), Error> {
        let (id, Some(membership)) = (
            task.conversation,
            self.conversations.membership(task.group).cloned(),
        ) else {
            return Ok(());
        };
        let (now, error, public) = (
            self.tx.now(),
            Error::from(refusal.clone()),
            membership.public(),
        );
        let (founding, claims) = (
            membership.progress.founding.is_some(),
            self.session.claims.get_mut(&id),
        );
        self.session
            .overtaken
            .extend((refusal.reason == Reason::Stale).then_some(id));
        let later = now.saturating_add(refusal.retry_after.as_secs().min(HOUR) + 1);
        match (refusal.reason, claims) {
            (Reason::Busy | Reason::Contested, _) if task.renewing => {
                self.put_off_renewal(&membership, later)
            }
            (Reason::Stale, _) if task.renewing && membership.progress.seq > task.seq => {
                if !self.session.renewals.lose(id) {
                    self.put_off_renewal(&membership, later);
                }
            }
            (Reason::Busy, _) => drop(self.session.holds.insert(task.group, (later, error))),
            // The relay may have lost the whole group, and then there is nobody to tell.
            _ if membership.is_stranded() => self.note_report(task),
            // The next attempt starts from what has been read since.
            (Reason::Stale | Reason::NotMember, _) if membership.progress.seq > task.seq => {}
            // It was made for a stay that has ended, and the device has been added again.
            _ if membership.progress.joined_seq > task.seq && task.seq > 0 => {}
            (Reason::Stale | Reason::NotMember, _) => self.report_fault(
                task.group,
                format!("nothing in the log explains its refusal: {error}"),
            ),
            (Reason::CannotAdd, Some(claims)) if claims.refusals < CLAIMS => {
                claims.refusals += 1;
                claims.answers.clear();
            }
            // A founding commit may have grown old in the outbox, so it is made again.
            (Reason::Clock, _) if founding && now.abs_diff(public.time()) > HOUR => {
                self.found(
                    task.group,
                    id,
                    lineage::founding(
                        public,
                        public.lineage().copied(),
                        public.revoked(),
                        public.absent(),
                    ),
                )?;
            }
            (Reason::Clock, _) => drop(self.session.holds.insert(task.group, (now + PAUSE, error))),
            _ if founding && public.lineage().is_none() => {
                self.abandon_all(id, &error)?;
                self.edit_membership(task.group, |it| it.end(MembershipState::Left));
            }
            _ => self.give_up(task, error)?,
        }
        Ok(())
    }

    /// The relay has answered a call in a group in which this device is stranded.
    fn note_report(&mut self, task: &Task) {
        if task.intents.is_empty() && !task.committing {
            self.edit_membership(task.group, |it| it.progress.rollback.report());
        }
    }
}
