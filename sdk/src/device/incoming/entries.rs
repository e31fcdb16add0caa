//! Reading a group's log, entry by entry.

use prost::Message;
use sheaf_proto::{
    Cursor, Request, Violation, fixed,
    wire::{self, entry::Kind},
};

use super::{copies::copied, inbox::Rejection};
use crate::{
    Error, EventKind, Gap, GapCause, GroupId,
    device::{
        Device,
        seat::{Seat, Standing},
    },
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
        let was_blocked = !seat.notes.blocked.is_empty();
        let was_direct = self.peer(seat.notes.conversation).is_some();
        match kind {
            Kind::Commit(commit) => {
                let downloaded = commit.encoded_len();
                let wire::CommitShare { header, share } = commit;
                let header = header.ok_or(Violation::Malformed("header"))?;
                let before = seat.state().clone();
                let applied = seat.group.receive_commit(&header, &share)?;
                seat.advance(cursor.after_commit(&realm, &header));
                self.after_commit(&mut seat, &before, &applied, &header, downloaded)?;
            }
            Kind::Message(sealed) => {
                seat.advance(cursor.after_message(&realm, &sealed));
                self.take_message(&mut seat, &sealed)?;
            }
            Kind::Request(wire) => {
                let request = Request::verify(seat.state(), &wire)?;
                seat.advance(cursor.after_request(&realm, &wire));
                self.take_request(&mut seat, request)?;
            }
            Kind::Expired(expired) => {
                seat.advance(Cursor {
                    seq: entry.seq,
                    chain: fixed(&expired.chain, "cursor")?,
                });
                seat.notes.must_update = true;
                let (first, last) = (cursor.seq + 1, entry.seq);
                let messages = last - cursor.seq;
                seat.notes.reported = seat.notes.reported.saturating_add(messages);
                let gap = Gap {
                    first,
                    last,
                    messages,
                    cause: GapCause::Expired,
                };
                self.record(&seat, EventKind::Gap(gap));
                self.ask_for_profile(&seat);
            }
        }
        if seat.notes.standing != Standing::Member {
            self.report_gap_so_far(&mut seat);
        }
        let conversation = seat.notes.conversation;
        let unblocked = was_blocked && seat.notes.blocked.is_empty();
        self.save_seat(seat);
        if unblocked || !was_direct {
            self.merge_direct(conversation);
        }
        Ok(())
    }

    pub(super) fn take_request(&mut self, seat: &mut Seat, request: Request) -> Result<(), Error> {
        let (id, own) = (seat.notes.conversation, self.me.certificate.clone());
        let (event, ends_own_stay) = match &request {
            Request::Leave(by, _) => (
                Some(EventKind::Leaving {
                    name: by.name().into(),
                }),
                by.account() == own.account(),
            ),
            Request::Revocation(revocation) => {
                let (account, device) = (revocation.account(), revocation.device());
                let leaf = seat.state().find_device(account, device);
                if revocation.is_by_account() {
                    self.note_revocation(revocation);
                } else if leaf.is_some() && account == own.account() {
                    // Without a leaf, nothing would show that the signer was ever the account's.
                    self.note_revocation(&self.countersign(revocation.clone(), None)?);
                    self.post_revocations()?;
                }
                let copy = leaf.filter(|_| revocation.is_for_copy());
                let event = copy.map(|leaf| copied(leaf.certificate(), true));
                (event, device == own.device())
            }
            Request::Deleted(_) | Request::Deletion(_) => {
                let name = request.leaver().and_then(|it| seat.state().name_of(it));
                (name.map(|it| EventKind::Leaving { name: it.into() }), false)
            }
            Request::Arrival(device) => {
                seat.note_arrival(device, self.now());
                (None, false)
            }
            Request::Moved(by, _) => {
                let first =
                    !std::mem::replace(&mut seat.notes.split, true) && !seat.notes.outranked;
                (
                    first.then(|| EventKind::Split {
                        name: by.name().into(),
                    }),
                    false,
                )
            }
            Request::Stranded(by, _) => {
                // Its sender is online, and so may now have key packages.
                self.session.stragglers_tried.remove(&id);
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
            return Ok(());
        }
        if ends_own_stay && self.conversation(id)?.declining {
            self.edit_conversation(id, |it| it.declining = false);
        }
        event.into_iter().for_each(|event| self.record(seat, event));
        if ends_own_stay {
            seat.notes.standing = Standing::Leaving;
            while let Some((place, _)) = self.find_intent(id, |it| it.action.is_leave()) {
                self.finish(id, place, seat.notes.seq);
            }
        }
        if request.is_open(seat.state()) {
            if self.logged_requests(seat).next().is_none() {
                seat.notes.requests_since = self.now();
            }
            seat.requests.push(request);
        }
        Ok(())
    }

    /// For a seat that this device will not repair, so that its gap may never close.
    pub(in crate::device) fn report_gap_so_far(&mut self, seat: &mut Seat) {
        if seat.notes.gap.is_some() {
            self.close_gap(seat);
            seat.notes.gap = Some((seat.notes.seq.saturating_add(1), 0));
        }
    }

    /// Reports the messages that went by while the epoch was closed.
    pub(in crate::device) fn close_gap(&mut self, seat: &mut Seat) {
        if let Some((first, messages @ 1..)) = seat.notes.gap.take() {
            seat.notes.reported = seat.notes.reported.saturating_add(messages);
            let gap = Gap {
                first,
                last: seat.notes.seq,
                messages,
                cause: GapCause::Closed,
            };
            self.record(seat, EventKind::Gap(gap));
        }
    }
}
