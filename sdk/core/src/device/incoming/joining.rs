//! Founding a group, and taking a welcome to one.

use prost::Message;
use sheaf_proto::{
    Certificate, Cursor, PublicState, Request, Violation,
    wire::{self, content::Kind},
};

use super::inbox::Rejection;
use crate::{
    Error, EventKind, Gap, GapCause, GroupId,
    account::key_packages,
    conversations::acceptances,
    device::state::Device,
    group::{Group, Joined, VerifiedWelcome},
    history::History,
    membership::Membership,
    outbox::Priority,
    records::{
        conversation::{Consent, Conversation, Pinned, Settings},
        event::What,
        membership::{MembershipState, RepairState},
        outbox::{Action, Addition},
        wire::Wire,
    },
    recovery::{
        departures,
        lineage::{self, generation, origin, rank},
    },
    store::Table,
};

impl Device {
    /// Makes a group of one for a conversation. The next plan then tells the relay of it.
    pub(in crate::device) fn found(
        &mut self,
        id: GroupId,
        conversation: GroupId,
        founding: wire::Founding,
    ) -> Result<(), Error> {
        let now = self.tx.now();
        let founded = Group::found(&self.me, id, founding, now, &mut self.tx.env.rng);
        let (group, commit) = founded.map_err(|error| Error::Invalid(error.to_string()))?;
        let mut membership = Membership::new(group, conversation, now);
        membership.progress.founding = Some(Wire(commit));
        membership.progress.last_committer = self.me.certificate.name().to_owned();
        self.save(membership);
        Ok(())
    }

    pub(super) fn take_welcome(
        &mut self,
        id: GroupId,
        welcome: wire::Welcome,
    ) -> Result<(), Rejection> {
        let parts = self.session.take_state(id);
        let cursor = Cursor::parse(&welcome.cursor.ok_or(Violation::Malformed("cursor"))?)?;
        let wire::CommitShare { header, share, .. } = welcome.commit.unwrap_or_default();
        let header = header
            .filter(|_| cursor.seq > 0)
            .ok_or(Violation::Malformed("header"))?;
        let old = self.conversations.membership(id).cloned();
        let founding = old.as_ref().and_then(|it| it.progress.founding.as_ref());
        if let Some(own) = old
            .as_ref()
            .filter(|_| founding.is_some_and(|it| it.0.header.as_ref() == Some(&header)))
        {
            self.confirm_founding(own.clone(), cursor);
            return Ok(());
        }

        let verified = VerifiedWelcome::new(&self.me, parts, &header)?;
        let (public, inviter, own) = (
            verified.state().clone(),
            verified.inviter().clone(),
            self.me.certificate.account(),
        );
        if public.group() != id {
            return Err(Violation::WrongGroup.into());
        }
        let by_duplicate = inviter.device() == self.me.certificate.device();
        if let Some(old) = &old {
            let later = old.was_handed_over()
                || public.epoch() > old.public().epoch() && cursor.seq > old.progress.seq;
            if old.progress.state == MembershipState::Retired {
                self.session.ignore(id, u64::MAX);
                return Ok(());
            } else if !(old.has_ended() && later || founding.is_some() && by_duplicate) {
                return Err(Violation::WelcomeReplayed.into());
            }
        }
        let requests = welcome
            .pending
            .iter()
            .map(|request| Request::verify(&public, request));
        let requests: Vec<_> = requests.collect::<Result<_, _>>()?;
        // This is the conversation that the device which linked this one has for the group.
        let imported_key = Table::Imported.key(&[id.as_bytes()]);
        let imported: Option<(GroupId, Conversation)> = self.tx.vault.load(&imported_key)?;
        let imported = imported.filter(|(id, _)| self.conversations.get(*id).is_err());
        let known = old
            .as_ref()
            .map(Membership::conversation)
            .or(imported.as_ref().map(|(id, _)| *id));
        let conversation = known.or(lineage::continued_by(
            &self.conversations,
            &self.tx.vault,
            &public,
            inviter.account(),
        )?);
        if conversation.is_none() && self.conversations.get(id).is_ok() {
            // A linked device has conversations under the ids of groups that it was never in.
            self.session.ignore(id, u64::MAX);
            return Ok(());
        }
        if self.defer_welcome(&public, conversation.is_some()) {
            self.session.ignore(id, 0);
            return Ok(());
        }
        self.tx.vault.delete(imported_key);

        let package_hash = *verified.package();
        let package = key_packages::take(&mut self.tx, &package_hash)?;
        let Joined { group, profile } = verified.join(package.as_ref(), &share);
        let conversation = conversation.unwrap_or(id);
        let pinned = profile
            .as_ref()
            .and_then(|it| Pinned::proven_by(it, &public));
        let is_doubted = public.profile().is_some() && pinned.is_none() && group.is_open();
        // The rest of a profile says who has accepted, for which the inviter needs nobody's word.
        let profile = profile.map(|it| match is_doubted {
            true => wire::Profile {
                accepted: it.accepted,
                acceptances: it.acceptances,
                ..Default::default()
            },
            false => it,
        });
        let away_since = old
            .as_ref()
            .filter(|it| it.is_dormant())
            .map(|it| it.progress.seq);
        let mut membership = Membership::new(group, conversation, self.tx.now());
        membership.advance(cursor);
        membership.progress.joined_seq = cursor.seq;
        let is_first = public
            .leaves_of(own)
            .all(|it| it.joined() == public.epoch());
        membership.progress.inviter = is_first.then(|| inviter.account());
        membership.progress.last_committer = inviter.name().to_owned();
        let by_link = self.matches_link(&membership, &package_hash, pinned.as_ref())?;
        let shares = pinned
            .as_ref()
            .is_some_and(|it| it.settings.extras.0.shares_history);
        if shares && is_first && away_since.is_none() {
            self.expect_history(&mut membership);
        }
        membership.progress.repair.state = if by_duplicate {
            RepairState::RepairDue
        } else {
            RepairState::Sound
        };
        let blocked_before = old
            .as_ref()
            .filter(|it| it.progress.ended_blocked)
            .map(|it| it.public().clone());
        membership.progress.repair.unrecognised = old
            .map(|it| it.progress.repair.unrecognised)
            .unwrap_or_default();
        let invited = wire::Core::decode(header.core.as_slice())
            .is_ok_and(|core| !core.carried_over)
            && !by_duplicate;
        let before = self
            .conversations
            .current(conversation)
            .ok()
            .filter(|it| it.id() != id)
            .cloned();
        let carried = match &before {
            Some(before) => {
                self.continue_in(&mut membership, before, profile, &inviter, invited)?;
                departures::suspect_newcomers(
                    &mut self.tx.vault,
                    conversation,
                    own,
                    before.public(),
                    &public,
                )?;
                true
            }
            None => {
                // The device that linked this one may have seen members removed before a rollback.
                let carried =
                    (imported.is_some() || blocked_before.is_some()) && public.lineage().is_some();
                if let Some(known) = blocked_before.filter(|_| carried) {
                    departures::suspect_newcomers(
                        &mut self.tx.vault,
                        conversation,
                        own,
                        &known,
                        &public,
                    )?;
                }
                if public.lineage().is_none() && self.conversations.get(conversation).is_ok() {
                    departures::readmit_all(&mut self.tx.vault, conversation, &public)?;
                }
                let known =
                    away_since.and_then(|_| self.conversations.get(conversation).ok().cloned());
                self.begin_in(
                    &membership,
                    known.or(imported.map(|(_, it)| it)),
                    profile,
                    (&inviter, by_link),
                )?;
                carried
            }
        };
        self.screen(&mut membership, public.tree().leaves(), carried)?;
        self.look_up_key(inviter.name(), true)?;
        self.look_up_members(&membership)?;
        if !membership.is_superseded() {
            self.edit_conversation(conversation, |it| it.pinned = pinned.or(it.pinned.take()));
        }
        if by_link == Some(true) {
            self.accept(conversation)?;
            let own = Addition::of_devices(vec![self.me.certificate.name().to_owned()]);
            self.enqueue(conversation, Priority::Urgent, Action::Add(own));
        }
        if is_doubted {
            self.queue_once(&membership, Action::AskProfile);
        }
        if let Some(first) = away_since.map(|it| it + 1).filter(|it| *it < cursor.seq) {
            let gap = Gap {
                first,
                last: cursor.seq - 1,
                messages: 0,
                cause: GapCause::Away,
            };
            self.record(&membership, EventKind::Gap(gap));
        }
        if !membership.group.is_open() {
            membership.progress.missed.begin_gap(cursor.seq);
            let by = inviter.name().to_owned();
            self.record(
                &membership,
                if by_duplicate {
                    EventKind::Restored
                } else {
                    EventKind::CannotOpen { by }
                },
            );
        }
        for request in requests {
            self.take_request(&mut membership, request)?;
        }
        if before.is_some() {
            self.queue_backlog(&membership, public.tree().leaves(), 0)?;
            self.announce_acceptance(&membership)?;
        }
        let forgotten = by_duplicate && !membership.is_superseded();
        self.save(membership);
        if let Some(before) = before.filter(|_| forgotten) {
            self.resume_carrying(&before);
        }
        self.merge_direct(conversation);
        self.report_split(&public);
        self.session.account.check_packages_soon();
        Ok(self.exchange_private_state(conversation, true)?)
    }

    /// Whether the welcome to a successor must wait. `placed` says whether its conversation is known.
    fn defer_welcome(&mut self, public: &PublicState, placed: bool) -> bool {
        public.lineage().is_some_and(|lineage| {
            let mut line = self
                .conversations
                .memberships()
                .filter(|it| it.id() != public.group() && origin(it.public()) == lineage.origin);
            self.deferred.defers(
                public.group(),
                lineage,
                !placed || line.any(Membership::is_followed),
            )
        })
    }

    fn confirm_founding(&mut self, mut membership: Membership, cursor: Cursor) {
        membership.advance(cursor);
        membership.progress.joined_seq = cursor.seq;
        membership.progress.founding = None;
        let (by, public) = (
            self.me.certificate.name().to_owned(),
            membership.public().clone(),
        );
        match public.lineage() {
            _ if membership.is_superseded() => {}
            Some(_) => self.record(&membership, EventKind::Continued { by }),
            None => self.record(&membership, EventKind::Joined { by }),
        }
        // The week for late messages begins only now that the others can move on too.
        let (id, since) = (membership.conversation(), self.tx.now());
        for mut old in (self.conversations)
            .memberships_where(|it| it.conversation() == id && it.is_superseded())
        {
            old.progress.state = MembershipState::Superseded { since };
            self.save(old);
        }
        self.save(membership);
        self.report_split(&public);
    }

    /// Starts a conversation in a new membership, or starts it again after a removal. `imported` is
    /// what the device that linked this one knew of it, or what this one knew before it was evicted.
    fn begin_in(
        &mut self,
        membership: &Membership,
        imported: Option<Conversation>,
        profile: Option<wire::Profile>,
        (inviter, by_link): (&Certificate, Option<bool>),
    ) -> Result<(), Error> {
        let (id, by, own) = (
            membership.conversation(),
            inviter.name(),
            &self.me.certificate,
        );
        let is_known = self
            .conversations
            .get(id)
            .is_ok_and(|it| it.awaited.is_none());
        if is_known {
            acceptances::forget_all(&mut self.tx.vault, id)?;
        }
        let signed = profile.as_ref().map_or(&[][..], |it| &it.acceptances);
        // A device that knows the conversation knows better than a signature from an earlier stay.
        let proven =
            acceptances::take_from_welcome(&mut self.tx.vault, membership, [own, inviter], signed)?
                && !is_known;
        let vouched = self.vouches(inviter, profile.as_ref());
        let settings = profile.and_then(|it| Settings::from_profile(it, own.name(), by));
        let accepted = vouched || proven || membership.progress.repair.is_due();
        match (imported, by_link) {
            (Some(imported), _) => self.edit_conversation(id, |it| *it = imported),
            (None, None) => self.take_invitation(membership, inviter)?,
            (None, Some(matches)) => self.take_admission(membership, by, matches),
        }
        self.edit_conversation(id, |it| {
            (it.current, it.awaited) = (membership.id(), None);
            it.consent = if accepted && !it.is_declined() {
                Consent::Accepted
            } else {
                it.consent
            };
            it.settings = settings.or(it.settings.take());
        });
        self.record(membership, EventKind::Joined { by: by.to_owned() });
        match History::activity(&self.tx.vault, id)?.at {
            0 => History::touch(&mut self.tx, id),
            _ => Ok(()),
        }
    }

    /// The user has asked for this group, whoever lets it in. One that only has its id is left unseen.
    fn take_admission(&mut self, membership: &Membership, by: &str, matches_link: bool) {
        let id = membership.conversation();
        if !matches_link {
            let failed = What::Failed {
                request: "join by an invite link".into(),
                reason: "the welcome does not show that it is from the link's group".into(),
                message: None,
            };
            self.record_at(id, membership.progress.seq, self.tx.now(), failed);
            self.enqueue(id, Priority::Ordinary, Action::Leave);
        }
        self.edit_conversation(id, |it| {
            it.consent = if matches_link {
                Consent::Accepted
            } else {
                Consent::Declined
            };
            it.invited_by = Some(by.to_owned());
        });
    }

    /// Whether another device of this account says that its user has accepted the conversation.
    fn vouches(&self, inviter: &Certificate, profile: Option<&wire::Profile>) -> bool {
        inviter.account() == self.me.certificate.account() && profile.is_some_and(|it| it.accepted)
    }

    /// Moves a conversation to a successor, unless that successor has lost. `invited` says that
    /// somebody chose to add this device, and did not just copy a roster.
    fn continue_in(
        &mut self,
        membership: &mut Membership,
        before: &Membership,
        profile: Option<wire::Profile>,
        inviter: &Certificate,
        invited: bool,
    ) -> Result<(), Error> {
        let (id, by) = (membership.conversation(), inviter.name().to_owned());
        if rank(membership.public()) < rank(before.public()) {
            membership.progress.state = MembershipState::Superseded {
                since: self.tx.now(),
            };
            return Ok(());
        }
        // The welcome can arrive before the old group's own news of the rollback.
        let was_told = before.progress.rollback.needs_successor() || before.has_ended();
        if !was_told && generation(membership.public()) > generation(before.public()) {
            self.record(
                before,
                EventKind::RolledBack {
                    reported_by: Some(by.clone()),
                },
            );
        }
        if self.vouches(inviter, profile.as_ref()) {
            self.accept(id)?;
        }
        self.move_conversation(id, membership.id());
        let settings =
            profile.and_then(|it| Settings::from_profile(it, self.me.certificate.name(), &by));
        self.record(membership, EventKind::Continued { by });
        // Members may disagree on what the lost log changed, so all take their inviter's word.
        let known = self.conversations.get(id)?.settings.clone();
        if let Some(new) =
            settings.filter(|new| known.as_ref().is_none_or(|it| it.peer == new.peer))
        {
            // An admin that has seen later updates than the founder makes them again.
            let is_admin = membership.public().is_admin(self.me.certificate.account());
            let lost = known.filter(|it| is_admin && it.revision > new.revision);
            if let Some(update) = lost.and_then(|it| new.update_to(it)) {
                self.enqueue(
                    id,
                    Priority::Urgent,
                    Action::send(self.tx.now(), Kind::Update(update)),
                );
            }
            if let Some(news) = self.replace_settings(id, inviter, new) {
                self.record(membership, news);
            }
        }
        let left = matches!(
            before.progress.state,
            MembershipState::Leaving | MembershipState::Left
        );
        if left && !invited {
            // A leave request that the relay lost still stands.
            self.enqueue(id, Priority::Ordinary, Action::Leave);
        } else if left || before.has_ended() && !before.is_dormant() {
            self.take_invitation(membership, inviter)?;
        }
        Ok(())
    }
}
