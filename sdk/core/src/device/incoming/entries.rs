//! Reading a group's log, entry by entry.

use prost::Message;
use sheaf_proto::{
    Certificate, Cursor, Request, Violation, fixed,
    wire::{self, entry::Kind},
};

use super::inbox::Rejection;
use crate::{
    Error, EventKind, Gap, GroupId,
    device::state::Device,
    membership::Membership,
    records::{conversation::Consent, membership::MembershipState, outbox::Action},
};

impl Device {
    pub(super) fn take_entry(&mut self, id: GroupId, entry: wire::Entry) -> Result<(), Rejection> {
        let membership = self
            .conversations
            .membership(id)
            .filter(|it| it.is_reading() && entry.seq > it.progress.seq);
        let Some(mut membership) = membership.cloned() else {
            return Ok(());
        };
        let kind = entry.kind.ok_or(Violation::Malformed("entry"))?;
        let (realm, cursor) = (self.me.realm.clone(), membership.cursor());
        let covered = entry.seq - cursor.seq;
        let follows = match &kind {
            Kind::Expired(_) => true,
            Kind::Renewals(run) => covered == run.renewals.len() as u64,
            _ => covered == 1,
        };
        if cursor.seq == 0 || !follows {
            return Err(Violation::EntrySkipped.into());
        }
        let was_direct = self.is_direct(&membership);
        match kind {
            Kind::Commit(commit) => {
                let downloaded = commit.encoded_len();
                let header = commit.header.ok_or(Violation::Malformed("header"))?;
                let before = membership.public().clone();
                let keys = membership.group.profile_keys();
                let applied = membership.group.receive_commit(
                    &header,
                    &commit.share,
                    &commit.renewal_shares,
                )?;
                membership.advance(cursor.after_commit(&realm, &header));
                if before.profile() != membership.public().profile() {
                    self.take_pin(&membership, &applied.commit, keys)?;
                }
                self.after_commit(&mut membership, &before, &applied, &header, downloaded)?;
            }
            Kind::Renewals(run) => self.take_renewals(&mut membership, &run.renewals)?,
            Kind::Message(sealed) => return Ok(self.take_messages(membership, vec![sealed])?),
            Kind::Request(wire) => {
                let request = Request::verify(membership.public(), &wire)?;
                membership.advance(cursor.after_request(&realm, &wire));
                self.take_request(&mut membership, request)?;
            }
            Kind::Expired(expired) => {
                membership.advance(Cursor {
                    seq: entry.seq,
                    chain: fixed(&expired.chain, "cursor")?,
                });
                membership.progress.must_update = true;
                let gap = membership.progress.missed.expired(cursor.seq, entry.seq);
                self.record(&membership, EventKind::Gap(gap));
                // Any of those messages may have been an update.
                if self.pinned(&membership).is_none() {
                    self.queue_once(&membership, Action::AskProfile);
                }
                self.exchange_private_state(membership.conversation(), true)?;
            }
        }
        let conversation = membership.conversation();
        self.keep_progress(membership, was_direct);
        Ok(self.forget_if_due(conversation)?)
    }

    /// Takes the messages that are next in a log. Their signatures are checked side by side, and the
    /// membership is stored once.
    pub(super) fn take_messages(
        &mut self,
        mut membership: Membership,
        messages: Vec<wire::SealedMessage>,
    ) -> Result<(), Error> {
        let was_direct = self.is_direct(&membership);
        let mut authentic = membership
            .group
            .authenticate(&self.me, &messages)
            .into_iter();
        for sealed in &messages {
            membership.advance(membership.cursor().after_message(&self.me.realm, sealed));
            self.take_message(&mut membership, sealed, authentic.next())?;
        }
        self.keep_progress(membership, was_direct);
        Ok(())
    }

    fn is_direct(&self, membership: &Membership) -> bool {
        self.conversations.peer(membership.conversation()).is_some()
    }

    /// Stores a membership that has read on.
    fn keep_progress(&mut self, mut membership: Membership, was_direct: bool) {
        if !membership.is_member() {
            self.report_gap_so_far(&mut membership);
        }
        let (before, id) = (
            self.conversations.membership(membership.id()),
            membership.conversation(),
        );
        let unblocked = before.is_some_and(|it| !it.progress.blocked.is_empty())
            && membership.progress.blocked.is_empty();
        self.save(membership);
        if unblocked || !was_direct {
            self.merge_direct(id);
        }
    }

    pub(super) fn take_request(
        &mut self,
        membership: &mut Membership,
        request: Request,
    ) -> Result<(), Error> {
        let (id, own) = (membership.conversation(), self.me.certificate.clone());
        let (event, ends_own_stay) = match &request {
            Request::Leave(by, _) => (
                Some(EventKind::Leaving {
                    name: by.name().into(),
                }),
                by.account() == own.account(),
            ),
            Request::Revocation(revocation) => {
                let (account, device) = (revocation.account(), revocation.device());
                let leaf = membership.public().find_device(account, device);
                if revocation.is_by_account() {
                    self.account.keep_revocation(&mut self.tx, revocation);
                } else if leaf.is_some() && account == own.account() {
                    // Without a leaf, nothing would show that the signer was ever the account's.
                    self.account
                        .countersign(&mut self.tx, revocation.clone(), None)?;
                    self.post_revocations();
                }
                let copy = leaf.filter(|_| revocation.is_for_copy());
                (
                    copy.map(|leaf| copied(leaf.certificate(), true)),
                    device == own.device() && !self.account.overrules(revocation),
                )
            }
            Request::Deleted(_) | Request::Deletion(_) => {
                let name = request
                    .leaver()
                    .and_then(|it| membership.public().name_of(it));
                (name.map(|it| EventKind::Leaving { name: it.into() }), false)
            }
            Request::Replacement(history) => {
                let public = membership.public();
                if let Some(name) = public.name_of(history.account()) {
                    self.take_history(name, history, Some(public))?;
                }
                (None, false)
            }
            Request::Knock(knock) => {
                self.take_knock(membership, knock);
                (None, false)
            }
            Request::Arrival(device) => {
                membership.note_arrival(device, self.tx.now());
                (None, false)
            }
            Request::Moved(by, _) => {
                let news = membership.progress.rivalry.announce();
                (
                    news.then(|| EventKind::Split {
                        name: by.name().into(),
                    }),
                    false,
                )
            }
            Request::Stranded(by, _) => {
                // Its sender is online, and so may now have key packages.
                self.session.stragglers_tried.remove(&id);
                let news = membership.progress.rollback.hear();
                membership
                    .progress
                    .rolled_back_at
                    .get_or_insert(self.tx.now());
                (
                    news.then(|| EventKind::RolledBack {
                        reported_by: Some(by.name().into()),
                    }),
                    false,
                )
            }
        };
        if membership.is_superseded() || membership.requests.contains(&request) {
            return Ok(());
        }
        if ends_own_stay && self.conversations.get(id)?.consent == Consent::Declining {
            self.edit_conversation(id, |it| it.consent = Consent::Declined);
        }
        event
            .into_iter()
            .for_each(|event| self.record(membership, event));
        if ends_own_stay {
            membership.progress.state = MembershipState::Leaving;
            while let Some(place) = self.outbox.find(id, Action::is_leave) {
                self.finish(id, place, membership.progress.seq);
            }
        }
        if request.is_open(membership.public()) {
            if membership.requests_for(own.account()).next().is_none() {
                membership.progress.requests_since = self.tx.now();
            }
            membership.requests.push(request);
        }
        Ok(())
    }

    /// For a membership that this device will not repair, so that its gap may never end.
    pub(in crate::device) fn report_gap_so_far(&mut self, membership: &mut Membership) {
        if membership.progress.missed.is_in_gap() {
            self.end_gap(membership);
            membership
                .progress
                .missed
                .begin_gap(membership.progress.seq);
        }
    }

    /// Reports the messages that went by while the epoch was closed.
    pub(in crate::device) fn end_gap(&mut self, membership: &mut Membership) -> Option<Gap> {
        let gap = membership
            .progress
            .missed
            .end_gap(membership.progress.seq)?;
        self.record(membership, EventKind::Gap(gap.clone()));
        Some(gap)
    }
}

pub(super) fn copied(device: &Certificate, revoked: bool) -> EventKind {
    EventKind::Copied {
        name: device.name().to_owned(),
        device: device.device(),
        revoked,
    }
}
