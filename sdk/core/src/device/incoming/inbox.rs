//! The stream of deliveries: where it starts, and what to do when the relay breaks the rules.

use sheaf_proto::{
    Violation,
    wire::{self, entry, follow_response::Kind},
};

use crate::{
    Error, EventKind, GroupId, RelayInfo, device::state::Device, membership::Membership,
    records::membership::Rollback, session::Session,
};

/// Seconds after which a delivery that broke a rule is asked for again.
const ASK_AGAIN: u64 = 60;

/// Why a delivery was not taken.
pub(super) enum Rejection {
    /// The relay has broken a rule. The group is unchanged.
    Relay(Violation),
    Device(Error),
}

impl From<Violation> for Rejection {
    fn from(violation: Violation) -> Self {
        Self::Relay(violation)
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self::Device(error)
    }
}

impl Device {
    /// The first request of a new connection's `Follow`.
    pub fn follow_request(&self) -> wire::FollowRequest {
        let known = self
            .conversations
            .memberships()
            .filter(|it| it.progress.seq > 0);
        let cursors = known.map(|it| wire::GroupCursor {
            group: it.id().to_vec(),
            // A stranded device is not told otherwise that it has been added to the group again.
            cursor: (it.is_followed() || it.is_stranded()).then(|| it.cursor().to_wire()),
        });
        wire::FollowRequest {
            cursors: cursors.collect(),
            barrier: 1,
        }
    }

    /// Forgets the last connection. The relay has accepted the [`Self::follow_request`] of a new one.
    pub fn connect(&mut self, relay: RelayInfo) {
        self.session = Session::begin(self.account.has_news_for_relay());
        self.session.relay = relay;
        self.deferred.interrupt();
        self.tx.check_time(relay.time);
        // The relay may have been restored, and have lost blobs and notices.
        self.outbox.doubt_uploads(&mut self.tx);
        self.conversations.doubt_rollback_reports();
    }

    /// Notes that nothing can be submitted until the next connection.
    pub fn disconnect(&mut self) {
        self.session = Session::disconnected();
    }

    /// Takes deliveries. One that breaks a rule moves no cursor: it is reported, the rest of its
    /// group is ignored, and the next connection asks for it again.
    pub fn deliver(&mut self, deliveries: Vec<wire::FollowResponse>) -> Result<(), Error> {
        let mut deliveries = deliveries.into_iter().peekable();
        while let Some(next) = deliveries.peek() {
            match self.reader_of_message(next).cloned() {
                Some(membership) => {
                    let (id, read) = (membership.id(), membership.progress.seq);
                    let next = |seq| deliveries.next_if(|it| message_place(it) == Some((id, seq)));
                    let run = (read + 1..=u64::MAX).map_while(next);
                    self.take_messages(membership, Vec::from_iter(run.filter_map(into_message)))?;
                }
                None => deliveries
                    .next()
                    .map_or(Ok(()), |it| self.take_delivery(it))?,
            }
        }
        Ok(())
    }

    /// The membership that has this delivery as its next entry, if that is a message.
    fn reader_of_message(&self, delivery: &wire::FollowResponse) -> Option<&Membership> {
        let (id, seq) = message_place(delivery)?;
        let is_heard = self.session.connected && !self.session.ignored.contains(&id);
        let follows = |read: u64| read > 0 && read.checked_add(1) == Some(seq);
        let membership = self.conversations.membership(id).filter(|_| is_heard);
        membership.filter(|it| it.is_reading() && follows(it.progress.seq))
    }

    fn take_delivery(&mut self, delivery: wire::FollowResponse) -> Result<(), Error> {
        let id = GroupId::from_slice(&delivery.group)
            .ok()
            .filter(|it| !self.session.ignored.contains(it));
        let (id, taken) = match (id, delivery.kind.filter(|_| self.session.connected)) {
            (_, Some(Kind::CaughtUp(barrier))) => {
                self.session.barriers.take_echo(barrier);
                return Ok(());
            }
            (None, _) | (_, None) => return Ok(()),
            (Some(id), Some(Kind::RolledBack(it))) => {
                self.take_rollback(id, it.stay);
                return Ok(());
            }
            // A further restore can bring back the log that the cursor is in.
            (Some(id), _)
                if (self.conversations.membership(id)).is_some_and(|it| it.is_stranded()) =>
            {
                return Ok(());
            }
            (Some(id), Some(Kind::Entry(entry))) => (id, self.take_entry(id, entry)),
            (Some(id), Some(Kind::State(parts))) => (
                id,
                self.session.keep_state(id, parts).map_err(Rejection::from),
            ),
            (Some(id), Some(Kind::Welcome(welcome))) => (id, self.take_welcome(id, welcome)),
            (Some(id), Some(Kind::Signal(signal))) => {
                self.take_signal(id, &signal);
                return Ok(());
            }
        };
        match taken {
            Ok(()) => self.rescreen()?,
            Err(Rejection::Device(error)) => return Err(error),
            Err(Rejection::Relay(violation)) => self.report_fault(id, violation.to_string()),
        }
        Ok(())
    }

    pub(in crate::device) fn report_fault(&mut self, id: GroupId, detail: String) {
        tracing::warn!(group = %id, "the relay broke the protocol: {detail}");
        self.session.ignore(id, self.tx.now() + ASK_AGAIN);
        let Some(mut membership) = self.conversations.membership(id).cloned() else {
            return;
        };
        let error = Error::Relay(format!("the relay broke the protocol: {detail}"));
        self.session.holds.insert(id, (u64::MAX, error));
        let seq = membership.progress.seq;
        if membership.progress.fault_at.replace(seq) != Some(seq) {
            self.record(&membership, EventKind::RelayFault { detail });
            self.save(membership);
        }
    }

    fn take_rollback(&mut self, id: GroupId, stay: Option<wire::Stay>) {
        let Some(mut membership) = self
            .conversations
            .membership(id)
            .filter(|it| it.progress.seq > 0)
            .cloned()
        else {
            return;
        };
        let (stay, progress) = (
            stay.map(|it| (it.leaf, it.joined)),
            &mut membership.progress,
        );
        let is_new_stay = std::mem::replace(&mut progress.stay_at_relay, stay) != stay;
        if !progress.rollback.strand() {
            // Those who have added it again believe that it reads there.
            if is_new_stay && stay.is_some() {
                progress.rollback.doubt_report();
                self.save(membership);
            }
            return;
        }
        progress.rolled_back_at.get_or_insert(self.tx.now());
        // This restore may have lost the notices of earlier ones.
        for mut earlier in self
            .conversations
            .memberships_where(|it| it.progress.rollback == Rollback::Reported)
        {
            earlier.progress.rollback.doubt_report();
            self.save(earlier);
        }
        // The device will neither read nor send here again.
        membership.group.erase();
        if membership.is_member_or_leaving() {
            self.end_gap(&mut membership);
            self.record(&membership, EventKind::RolledBack { reported_by: None });
        }
        self.save(membership);
    }
}

/// The group and the seq of a delivery that is a message.
fn message_place(delivery: &wire::FollowResponse) -> Option<(GroupId, u64)> {
    match &delivery.kind {
        Some(Kind::Entry(wire::Entry {
            seq,
            kind: Some(entry::Kind::Message(_)),
        })) => Some((GroupId::from_slice(&delivery.group).ok()?, *seq)),
        _ => None,
    }
}

fn into_message(delivery: wire::FollowResponse) -> Option<wire::SealedMessage> {
    match delivery.kind? {
        Kind::Entry(wire::Entry {
            kind: Some(entry::Kind::Message(message)),
            ..
        }) => Some(message),
        _ => None,
    }
}
