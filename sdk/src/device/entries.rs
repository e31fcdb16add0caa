//! Reading a group's log, entry by entry.

use prost::Message as _;
use sheaf_proto::{
    Certificate, Cursor, Leaf, PublicState, Request, Verified, Violation, fixed, limits,
    wire::{self, content, entry::Kind},
};

use super::{
    Action, Device, WEEK,
    inbox::Rejection,
    outbox::{Intent, ORDINARY},
    seat::{Seat, Standing},
};
use crate::{
    AccountId, Change, Error, EventKind, Gap, GapCause, GroupId, Message, MessageId,
    group::{Applied, Author, Opened},
    store::{Key, Record, Table},
};

impl Device {
    pub(super) fn take_entry(&mut self, id: GroupId, entry: wire::Entry) -> Result<(), Rejection> {
        let seat = self.seats.get(&id).filter(|seat| seat.is_reading());
        let Some(mut seat) = seat.filter(|seat| entry.seq > seat.notes.seq).cloned() else {
            return Ok(());
        };
        let kind = entry.kind.ok_or(Violation::Malformed("entry"))?;
        let (realm, cursor) = (self.me.realm.clone(), seat.cursor());
        if cursor.seq == 0 || (entry.seq - 1 != cursor.seq && !matches!(kind, Kind::Expired(_))) {
            return Err(Violation::EntrySkipped.into());
        }
        match kind {
            Kind::Commit(wire::CommitShare { header, share }) => {
                let header = header.ok_or(Violation::Malformed("header"))?;
                let before = seat.state().clone();
                let applied = seat.group.receive_commit(&header, &share)?;
                seat.advance(cursor.after_commit(&realm, &header));
                self.after_commit(&mut seat, &before, &applied)?;
            }
            Kind::Message(sealed) => {
                seat.advance(cursor.after_message(&realm, &sealed));
                self.take_message(&mut seat, &sealed)?;
            }
            Kind::Request(wire) => {
                let request = Request::verify(seat.state(), &wire)?;
                seat.advance(cursor.after_request(&realm, &wire));
                self.take_request(&mut seat, request);
            }
            Kind::Expired(expired) => {
                seat.advance(Cursor {
                    seq: entry.seq,
                    chain: fixed(&expired.chain, "cursor")?,
                });
                seat.notes.must_update = true;
                let (first, last) = (cursor.seq + 1, entry.seq);
                let gap = Gap {
                    first,
                    last,
                    messages: last - cursor.seq,
                    cause: GapCause::Expired,
                };
                self.record(&seat, EventKind::Gap(gap));
            }
        }
        self.save_seat(seat);
        Ok(())
    }

    pub(super) fn take_request(&mut self, seat: &mut Seat, request: Request) {
        let (id, own) = (seat.notes.conversation, self.me.certificate.clone());
        let (event, ends_own_stay) = match &request {
            Request::Leave(by, _) => (
                Some(EventKind::Leaving {
                    name: by.name().into(),
                }),
                by.account() == own.account(),
            ),
            Request::Revocation(revocation) => {
                self.note_revocation(revocation);
                (None, revocation.device() == own.device())
            }
            Request::Stranded(by, _) => {
                let first = !std::mem::replace(&mut seat.notes.successor_wanted, true);
                (
                    first.then(|| EventKind::RolledBack {
                        reported_by: Some(by.name().into()),
                    }),
                    false,
                )
            }
        };
        if seat.is_superseded() || seat.requests.contains(&request) {
            return;
        }
        event.into_iter().for_each(|event| self.record(seat, event));
        if ends_own_stay {
            seat.notes.standing = Standing::Leaving;
            while let Some((place, _)) =
                self.find_intent(id, |it| matches!(it.action, Action::Leave))
            {
                self.finish(id, place, seat.notes.seq);
            }
        }
        if request.is_open(seat.state()) {
            if seat.requests.is_empty() {
                seat.notes.requests_since = self.now();
            }
            seat.requests.push(request);
        }
    }

    /// Reports the messages that went by while the epoch was closed.
    pub(super) fn close_gap(&mut self, seat: &mut Seat) {
        if let Some((first, messages @ 1..)) = seat.notes.gap.take() {
            let gap = Gap {
                first,
                last: seat.notes.seq,
                messages,
                cause: GapCause::Closed,
            };
            self.record(seat, EventKind::Gap(gap));
        }
    }

    fn after_commit(
        &mut self,
        seat: &mut Seat,
        before: &PublicState,
        applied: &Applied,
    ) -> Result<(), Error> {
        let (commit, id) = (&applied.commit, seat.notes.conversation);
        let (core, changes, by) = (commit.core(), commit.changes(), commit.sender().name());
        seat.notes.must_update = false;
        seat.requests
            .retain(|request| request.is_open(commit.state()));
        for leaf in &changes.removed {
            seat.notes.blocked.remove(&leaf.certificate().device());
        }
        let previous = std::mem::replace(&mut seat.notes.last_committer, by.to_owned());
        if seat.group.is_open() || applied.removed {
            self.close_gap(seat);
        }
        if !seat.is_superseded() {
            let change = describe(before, commit, previous);
            self.record_at(id, seat.notes.seq, core.time, EventKind::Changed(change));
            self.note_departures(id, commit);
        }
        self.screen(seat, &changes.added, core.carried_over)?;

        match applied.author {
            Author::Me(label) => {
                if let Some((place, _)) = self.find_intent(id, |intent| Some(intent.id) == label) {
                    self.finish(id, place, seat.notes.seq);
                }
                if core.repair.is_some() && std::mem::take(&mut seat.notes.saw_double) {
                    seat.notes.repaired_double_at = Some(self.now());
                }
            }
            Author::Double if seat.notes.standing == Standing::Member => self.after_double(seat),
            _ if core.repair.is_some() => self.offer_profile(seat, commit),
            _ => {}
        }
        if applied.removed {
            seat.end(match seat.notes.standing {
                Standing::Superseded { .. } => Standing::Retired,
                _ if changes.left.contains(&self.me.certificate.account()) => Standing::Left,
                _ => Standing::Removed,
            });
        } else if seat.is_reading() && !seat.group.is_open() && seat.notes.gap.is_none() {
            seat.notes.gap = Some((seat.notes.seq + 1, 0));
            self.record(seat, EventKind::CannotOpen { by: by.to_owned() });
        }
        Ok(())
    }

    fn note_departures(&mut self, id: GroupId, commit: &Verified) {
        let changes = commit.changes();
        for account in changes.expelled.union(&changes.left) {
            self.set_departed(id, account.as_bytes(), true);
        }
        for leaf in &changes.removed {
            self.set_departed(id, leaf.certificate().device().as_bytes(), true);
        }
        for added in changes.added.iter().filter(|_| !commit.core().carried_over) {
            self.set_departed(id, added.certificate().account().as_bytes(), false);
            self.set_departed(id, added.certificate().device().as_bytes(), false);
        }
    }

    /// Two copies of a device that both repaired would lock each other out for ever.
    fn after_double(&mut self, seat: &mut Seat) {
        if seat
            .notes
            .repaired_double_at
            .is_some_and(|at| self.now() < at.saturating_add(WEEK))
        {
            self.close_gap(seat);
            self.record(seat, EventKind::Cloned);
            seat.end(Standing::Cloned);
        } else if !std::mem::replace(&mut seat.notes.saw_double, true) {
            self.record(seat, EventKind::Restored);
        }
    }

    /// A device that repairs may have missed the profile. Admins send it again; for an admin, who
    /// may be the only one, so does the first other leaf.
    fn offer_profile(&mut self, seat: &Seat, repair: &Verified) {
        let (id, state) = (seat.notes.conversation, seat.state());
        let first_other = || {
            state
                .tree()
                .leaves()
                .map(Leaf::index)
                .find(|it| *it != repair.core().sender)
        };
        let own_turn = state.is_admin(self.me.certificate.account())
            || (state.is_admin(repair.sender().account())
                && first_other() == Some(seat.group.leaf_index()));
        let has_title = self.conversation(id).is_ok_and(|it| it.title.is_some());
        let queued = self
            .find_intent(id, |it| matches!(it.action, Action::SendProfile))
            .is_some();
        if own_turn && has_title && !queued && seat.notes.standing == Standing::Member {
            self.enqueue(id, ORDINARY, Action::SendProfile);
        }
    }

    fn take_message(&mut self, seat: &mut Seat, sealed: &wire::SealedMessage) -> Result<(), Error> {
        if let Some((_, missed)) = &mut seat.notes.gap {
            *missed += 1;
            return Ok(());
        }
        let id = seat.notes.conversation;
        let claimed = seat
            .state()
            .tree()
            .leaf(sealed.sender)
            .map(|leaf| leaf.certificate().clone());
        let message_id = MessageId::from_slice(&sealed.id).ok();
        let seen = match claimed.as_ref().zip(message_id) {
            Some((sender, message)) => self.vault.get(&seen_key(id, sender, message))?.is_some(),
            None => false,
        };
        let own = self.find_intent(id, |intent| {
            sealed.sender == seat.group.leaf_index() && Some(intent.id) == message_id
        });
        match seat.group.open(sealed) {
            Ok(opened) => {
                own.into_iter()
                    .for_each(|(place, _)| self.finish(id, place, seat.notes.seq));
                if opened.skipped > 0 {
                    let cause = GapCause::Skipped(opened.sender.name().into());
                    let (first, last) = (seat.notes.joined_seq + 1, seat.notes.seq - 1);
                    let gap = Gap {
                        first,
                        last,
                        messages: opened.skipped,
                        cause,
                    };
                    self.record(seat, EventKind::Gap(gap));
                }
                if !seen {
                    self.take_content(seat, &opened);
                }
            }
            Err(_) if seen => {}
            Err(_) => {
                // Another copy of this device spent the key first, so nobody could read it.
                if let Some((place, intent)) = own {
                    let submission = self.random_id();
                    self.save_intent(
                        id,
                        place,
                        Intent {
                            submission,
                            ..intent
                        },
                    );
                }
                let sender = claimed.map(|sender| sender.name().to_owned());
                self.record(seat, EventKind::Unreadable { sender });
            }
        }
        Ok(())
    }

    fn take_content(
        &mut self,
        seat: &Seat,
        Opened {
            sender,
            id,
            content,
            ..
        }: &Opened,
    ) {
        let content = wire::Content::decode(content.as_slice()).unwrap_or_default();
        match content.kind {
            Some(content::Kind::Text(text)) => {
                self.record_message(seat, sender, *id, content.time, text)
            }
            Some(content::Kind::Profile(profile)) => self.take_profile(seat, sender, profile),
            None => self.record(
                seat,
                EventKind::Unreadable {
                    sender: Some(sender.name().into()),
                },
            ),
        }
    }

    /// Adds a message at the seat's cursor, and remembers its id.
    pub(super) fn record_message(
        &mut self,
        seat: &Seat,
        by: &Certificate,
        id: MessageId,
        time: u64,
        text: String,
    ) {
        let message = Message {
            id,
            sender: by.name().to_owned(),
            account: by.account(),
            own: by.account() == self.me.certificate.account(),
            trusted: !seat.notes.blocked.contains_key(&by.device()),
            text,
        };
        self.vault
            .put(seen_key(seat.notes.conversation, by, id), Record::default());
        self.record_at(
            seat.notes.conversation,
            seat.notes.seq,
            time,
            EventKind::Message(message),
        );
    }

    fn take_profile(
        &mut self,
        seat: &Seat,
        sender: &Certificate,
        wire::Profile { title }: wire::Profile,
    ) {
        let id = seat.notes.conversation;
        if seat.is_superseded() || !(1..=limits::TITLE_BYTES).contains(&title.len()) {
            return;
        }
        let known = self.conversation(id).ok().and_then(|it| it.title.clone());
        if known.as_ref() == Some(&title) {
            // Somebody else has answered the repair.
            if let Some((place, _)) =
                self.find_intent(id, |it| matches!(it.action, Action::SendProfile))
            {
                self.take_intent(id, place);
            }
        } else if known.is_none() || seat.state().is_admin(sender.account()) {
            self.edit_conversation(id, |it| it.title = Some(title.clone()));
            self.record(seat, EventKind::Titled { title });
        }
    }
}

pub(super) fn seen_key(conversation: GroupId, sender: &Certificate, id: MessageId) -> Key {
    Table::Seen.key(&[
        conversation.as_bytes(),
        sender.device().as_bytes(),
        id.as_bytes(),
    ])
}

fn describe(before: &PublicState, commit: &Verified, previous_committer: String) -> Change {
    let (after, core, changes) = (commit.state(), commit.core(), commit.changes());
    let names = |leaves: &[Leaf], wanted: &dyn Fn(AccountId) -> bool| {
        let mut seen = std::collections::BTreeSet::new();
        let certificates = leaves.iter().map(Leaf::certificate);
        let once = certificates.filter(|it| wanted(it.account()) && seen.insert(it.account()));
        once.map(|certificate| certificate.name().to_owned())
            .collect()
    };
    let members = |accounts: &[AccountId]| {
        let leaves = accounts
            .iter()
            .filter_map(|account| after.leaves_of(*account).next());
        leaves
            .map(|leaf| leaf.certificate().name().to_owned())
            .collect()
    };
    let (expelled, left) = (&changes.expelled, &changes.left);
    Change {
        by: commit.sender().name().to_owned(),
        epoch: after.epoch(),
        added: names(&changes.added, &|it| !before.is_member(it)),
        linked: names(&changes.added, &|it| before.is_member(it)),
        removed: names(&changes.removed, &|it| {
            expelled.contains(&it) && !left.contains(&it)
        }),
        left: names(&changes.removed, &|it| left.contains(&it)),
        revoked: names(&changes.removed, &|it| {
            !expelled.contains(&it) && !left.contains(&it)
        }),
        promoted: members(&changes.promoted),
        demoted: members(&changes.demoted),
        anyone_may_add: (after.policy() != before.policy())
            .then_some(after.policy().anyone_may_add),
        rotated: core.path.is_some(),
        repair_after: core.repair.as_ref().map(|_| previous_committer),
    }
}
