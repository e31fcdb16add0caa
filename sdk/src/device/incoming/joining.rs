//! Founding a group, and taking a welcome to one.

use prost::Message;
use sheaf_proto::{
    Absent, Certificate, Cursor, Lineage, PublicState, Request, Violation, limits, wire,
};

use super::inbox::Rejection;
use crate::{
    AccountId, DeviceId, Error, EventKind, GroupId,
    device::{
        Action, Conversation, Device, Settings, Wire,
        outgoing::outbox::ORDINARY,
        seat::{Seat, Standing},
        succession::{generation, rank},
    },
    group::{Group, Joined, VerifiedWelcome},
};

impl Device {
    /// Makes a group of one for a conversation. The planner then tells the relay of it.
    pub(in crate::device) fn found(
        &mut self,
        id: GroupId,
        conversation: GroupId,
        founding: wire::Founding,
    ) -> Result<(), Error> {
        let now = self.now();
        let (group, commit) = Group::found(&self.me, id, founding, now, &mut self.env.rng)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        let mut seat = Seat::new(group, conversation, now);
        seat.notes.founding = Some(Wire(commit));
        seat.notes.last_committer = self.me.certificate.name().to_owned();
        self.save_seat(seat);
        Ok(())
    }

    /// Replaces a founding commit that the relay has refused by one of the present time.
    pub(in crate::device) fn found_again(&mut self, seat: &Seat) -> Result<(), Error> {
        let state = seat.state();
        let founding = founding(
            state,
            state.lineage().copied(),
            state.revoked(),
            state.absent(),
        );
        self.found(seat.id(), seat.notes.conversation, founding)
    }

    pub(super) fn take_welcome(
        &mut self,
        id: GroupId,
        parts: Vec<wire::StatePart>,
        welcome: wire::Welcome,
    ) -> Result<(), Rejection> {
        let cursor = Cursor::parse(&welcome.cursor.ok_or(Violation::Malformed("cursor"))?)?;
        let wire::CommitShare { header, share } = welcome.commit.unwrap_or_default();
        let header = header
            .filter(|_| cursor.seq > 0)
            .ok_or(Violation::Malformed("header"))?;
        let old = self.seats.get(&id).cloned();
        let founding = old.as_ref().and_then(|seat| seat.notes.founding.as_ref());
        if founding.is_some_and(|commit| commit.0.header.as_ref() == Some(&header)) {
            self.confirm_founding(id, cursor);
            return Ok(());
        }

        let verified = VerifiedWelcome::new(&self.me, parts, &header)?;
        let (state, inviter) = (verified.state().clone(), verified.inviter().clone());
        if state.group() != id {
            return Err(Violation::WrongGroup.into());
        }
        let by_double = inviter.device() == self.me.certificate.device();
        if let Some(old) = &old {
            let later = state.epoch() > old.state().epoch() && cursor.seq > old.notes.seq;
            if old.notes.standing == Standing::Retired {
                self.session.ignore(id, u64::MAX);
                return Ok(());
            } else if !(old.has_ended() && later || founding.is_some() && by_double) {
                return Err(Violation::WelcomeReplayed.into());
            }
        }
        let requests = welcome
            .pending
            .iter()
            .map(|request| Request::verify(&state, request));
        let requests: Vec<_> = requests.collect::<Result<_, _>>()?;
        let known = old.as_ref().map(|seat| seat.notes.conversation);
        let imported = self.imported(id)?;
        let known = known.or(imported.as_ref().map(|(id, _)| *id));
        let conversation = known.or(self.continued_by(&state, inviter.account())?);
        if conversation.is_none() && self.conversations.contains_key(&id) {
            // A linked device has conversations under the ids of groups that it was never in.
            self.session.ignore(id, u64::MAX);
            return Ok(());
        }
        if self.defer_welcome(&state, conversation.is_some()) {
            return Ok(());
        }
        self.forget_imported(id);

        let package = self.use_package(verified.package())?;
        let Joined { group, profile } = verified.join(package.as_ref(), &share);
        let mut seat = Seat::new(group, conversation.unwrap_or(id), self.now());
        seat.advance(cursor);
        seat.notes.joined_seq = cursor.seq;
        seat.notes.last_committer = inviter.name().to_owned();
        seat.notes.saw_double = by_double;
        let blocked_before = old.as_ref().filter(|it| it.notes.ended_blocked);
        let blocked_before = blocked_before.map(|it| it.state().clone());
        seat.notes.doubles = old.map(|it| it.notes.doubles).unwrap_or_default();
        let core = wire::Core::decode(header.core.as_slice());
        let invited = core.is_ok_and(|core| !core.carried_over) && !by_double;
        let before = self.current_seat(seat.notes.conversation).ok();
        let before = before.filter(|it| it.id() != id).cloned();
        let carried = match &before {
            Some(before) => {
                self.continue_in(&mut seat, before, profile, &inviter, invited)?;
                self.suspect_newcomers(seat.notes.conversation, before.state(), &state)?;
                true
            }
            None => {
                // The device that linked this one may have seen members removed before a rollback.
                let carried =
                    (imported.is_some() || blocked_before.is_some()) && state.lineage().is_some();
                if let Some(known) = blocked_before.filter(|_| carried) {
                    self.suspect_newcomers(seat.notes.conversation, &known, &state)?;
                }
                self.begin_in(&seat, imported.map(|(_, it)| it), profile, &inviter)?;
                carried
            }
        };
        self.screen(&mut seat, state.tree().leaves(), carried)?;
        if !seat.group.is_open() {
            seat.notes.gap = Some((cursor.seq.saturating_add(1), 0));
            let by = inviter.name().to_owned();
            self.record(
                &seat,
                if by_double {
                    EventKind::Restored
                } else {
                    EventKind::CannotOpen { by }
                },
            );
        }
        for request in requests {
            self.take_request(&mut seat, request)?;
        }
        if before.is_some() {
            self.queue_backlog(&seat, state.tree().leaves(), 0)?;
            self.announce_acceptance(&seat)?;
        }
        let conversation = seat.notes.conversation;
        let forgotten = by_double && !seat.is_superseded();
        self.save_seat(seat);
        if let Some(before) = before.filter(|_| forgotten) {
            self.resume_carrying(&before)?;
        }
        self.merge_direct(conversation);
        self.report_split(&state);
        self.session.restock_soon();
        Ok(())
    }

    fn confirm_founding(&mut self, id: GroupId, cursor: Cursor) {
        let Some(mut seat) = self.seats.get(&id).cloned() else {
            return;
        };
        seat.advance(cursor);
        seat.notes.joined_seq = cursor.seq;
        seat.notes.founding = None;
        let by = self.me.certificate.name().to_owned();
        match seat.state().lineage() {
            _ if seat.is_superseded() => {}
            Some(_) => self.record(&seat, EventKind::Continued { by }),
            None => self.record(&seat, EventKind::Joined { by }),
        }
        let state = seat.state().clone();
        self.save_seat(seat);
        self.report_split(&state);
    }

    /// Starts a conversation in a new seat, or starts it again after a removal. `imported` is what
    /// the device that linked this one knew of it.
    fn begin_in(
        &mut self,
        seat: &Seat,
        imported: Option<Conversation>,
        profile: Option<wire::Profile>,
        inviter: &Certificate,
    ) -> Result<(), Error> {
        let (id, by) = (seat.notes.conversation, inviter.name());
        let acceptances = profile.as_ref().map_or(&[][..], |it| &it.acceptances);
        // A device that knows the conversation knows better than a signature from an earlier stay.
        let proven = self.take_acceptances(seat, inviter, acceptances)?
            && !self.conversations.contains_key(&id);
        let own = &self.me.certificate;
        let vouched =
            inviter.account() == own.account() && profile.as_ref().is_some_and(|it| it.accepted);
        let settings = profile.and_then(|it| Settings::parse(it, own.name(), by));
        let accepted = vouched || proven || seat.notes.saw_double;
        match imported {
            Some(imported) => self.edit_conversation(id, |it| *it = imported),
            None => self.take_invitation(seat, inviter)?,
        }
        self.edit_conversation(id, |it| {
            (it.current, it.accepted) = (seat.id(), it.accepted || accepted && !it.declined);
            it.settings = settings.or(it.settings.take());
        });
        self.record(seat, EventKind::Joined { by: by.to_owned() });
        match self.activity(id)?.at {
            0 => self.touch(id),
            _ => Ok(()),
        }
    }

    /// Moves a conversation to a successor's seat, unless that successor has lost. `invited` if
    /// somebody chose to add this device, and did not just copy a roster.
    fn continue_in(
        &mut self,
        seat: &mut Seat,
        before: &Seat,
        profile: Option<wire::Profile>,
        inviter: &Certificate,
        invited: bool,
    ) -> Result<(), Error> {
        let (id, by) = (seat.notes.conversation, inviter.name().to_owned());
        if rank(seat.state()) < rank(before.state()) {
            seat.notes.standing = Standing::Superseded { since: self.now() };
            return Ok(());
        }
        // The welcome can arrive before the old group's own news of the rollback.
        let was_told =
            before.notes.rolled_back || before.notes.successor_wanted || before.has_ended();
        if !was_told && generation(seat.state()) > generation(before.state()) {
            self.record(
                before,
                EventKind::RolledBack {
                    reported_by: Some(by.clone()),
                },
            );
        }
        self.move_conversation(id, seat.id());
        let settings = profile.and_then(|it| Settings::parse(it, self.me.certificate.name(), &by));
        self.record(seat, EventKind::Continued { by });
        // Members may disagree on what the lost log changed, so all take their inviter's word.
        let known = self.conversation(id)?.settings.clone();
        if let Some(new) =
            settings.filter(|new| known.as_ref().is_none_or(|it| it.peer == new.peer))
        {
            // An admin that has seen later updates than the founder makes them again.
            let is_admin = seat.state().is_admin(self.me.certificate.account());
            let lost = known.filter(|it| is_admin && it.revision > new.revision);
            if let Some(update) = lost.and_then(|it| new.update_to(it)) {
                self.enqueue(id, 0, self.sending(wire::content::Kind::Update(update)));
            }
            if let Some(news) = self.replace_settings(id, inviter, new) {
                self.record(seat, news);
            }
        }
        let left = matches!(before.notes.standing, Standing::Leaving | Standing::Left);
        if left && !invited {
            // A leave request that the relay lost still stands.
            self.enqueue(id, ORDINARY, Action::Leave);
        } else if left || before.has_ended() {
            self.take_invitation(seat, inviter)?;
        }
        Ok(())
    }
}

/// The start of a group with the policy of `state`, and the roles that `absent` have there.
pub(in crate::device) fn founding<'a>(
    state: &PublicState,
    lineage: Option<Lineage>,
    revoked: impl Iterator<Item = DeviceId>,
    absent: impl Iterator<Item = (AccountId, &'a Absent)>,
) -> wire::Founding {
    let absent = Vec::from_iter(absent.take(limits::ABSENT_MEMBERS));
    let admins = absent.iter().filter(|it| state.is_admin(it.0));
    wire::Founding {
        absent_admins: admins.map(|it| it.0.to_vec()).collect(),
        absent: absent
            .iter()
            .map(|(account, it)| it.to_wire(*account))
            .collect(),
        founder: None,
        policy: Some(state.policy()),
        lineage: lineage.map(Lineage::to_wire),
        revoked: revoked
            .take(limits::REVOKED_DEVICES)
            .map(DeviceId::to_vec)
            .collect(),
    }
}
