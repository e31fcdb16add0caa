//! The stream of deliveries: where it starts, and what to do when the relay breaks the rules.

use sheaf_proto::{
    Violation,
    wire::{self, follow_response::Kind},
};

use crate::{
    Error, EventKind, GroupId, RelayInfo, device::state::Device, records::membership::Rollback,
    session::Session,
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
            cursor: it.is_followed().then(|| it.cursor().to_wire()),
        });
        wire::FollowRequest {
            cursors: cursors.collect(),
            barrier: 1,
        }
    }

    /// Forgets the last connection. The relay has accepted the [`Self::follow_request`] of a new one.
    pub fn connect(&mut self, relay: RelayInfo) {
        self.session = Session::begin(!self.account.revocations().is_empty());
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

    /// Takes one delivery. One that breaks a rule moves no cursor: it is reported, the rest of its
    /// group is ignored, and the next connection asks for it again.
    pub fn deliver(&mut self, delivery: wire::FollowResponse) -> Result<(), Error> {
        let id = GroupId::from_slice(&delivery.group)
            .ok()
            .filter(|it| !self.session.ignored.contains(it));
        let (id, taken) = match (id, delivery.kind.filter(|_| self.session.connected)) {
            (_, Some(Kind::CaughtUp(barrier))) => {
                self.session.barriers.take_echo(barrier);
                return Ok(());
            }
            (None, _) | (_, None) => return Ok(()),
            (Some(id), Some(Kind::Entry(entry))) => (id, self.take_entry(id, entry)),
            (Some(id), Some(Kind::State(parts))) => (
                id,
                self.session.keep_state(id, parts).map_err(Rejection::from),
            ),
            (Some(id), Some(Kind::Welcome(welcome))) => (id, self.take_welcome(id, welcome)),
            (Some(id), Some(Kind::RolledBack(_))) => {
                self.take_rollback(id);
                return Ok(());
            }
            (Some(id), Some(Kind::Signal(signal))) => {
                self.take_signal(id, &signal);
                return Ok(());
            }
        };
        match taken {
            Ok(()) => {}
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

    fn take_rollback(&mut self, id: GroupId) {
        let Some(mut membership) = self
            .conversations
            .membership(id)
            .filter(|it| it.progress.seq > 0)
            .cloned()
        else {
            return;
        };
        if !membership.progress.rollback.strand() {
            return;
        }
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
