//! The stream of deliveries: where it starts, and what to do when the relay breaks the rules.

use prost::Message;
use sheaf_proto::{
    Violation,
    wire::{self, follow_response::Kind},
};

use crate::{
    Error, EventKind, GroupId,
    device::{
        Connected, Device, RelayInfo,
        seat::{Seat, Standing},
    },
};

/// Bytes of public state that may wait for their welcome.
const STATE_BYTES: usize = 64 << 20;

/// Why a delivery was not taken.
pub(in crate::device) enum Rejection {
    /// The relay's doing. The group is unchanged.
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
    /// Forgets the last connection, and says where the new one's deliveries are to start.
    pub(crate) fn begin_session(&mut self, relay: RelayInfo) -> Vec<wire::GroupCursor> {
        self.session = Connected::begin(!self.revocations.is_empty(), relay.features);
        self.check_time(relay.time);
        self.doubt_uploads();
        // Another restore may have lost the stranded notice. The relay keeps only one.
        for seat in self.seats.values_mut().filter(|it| !it.is_superseded()) {
            seat.notes.reported_rollback = false;
        }
        let known = self.seats.values().filter(|seat| seat.notes.seq > 0);
        known
            .map(|seat| {
                let cursor = seat.is_followed().then(|| seat.cursor().to_wire());
                wire::GroupCursor {
                    group: seat.id().to_vec(),
                    cursor,
                }
            })
            .collect()
    }

    /// Notes that nothing can be submitted until the next connection.
    pub(crate) fn end_session(&mut self) {
        self.session.online = false;
    }

    /// Takes one delivery. One that breaks a rule moves no cursor: it is reported, the rest of its
    /// group is ignored, and the next connection asks for it again.
    pub(crate) fn deliver(&mut self, delivery: wire::FollowResponse) -> Result<(), Error> {
        self.session.check()?;
        let (Ok(id), Some(kind)) = (GroupId::from_slice(&delivery.group), delivery.kind) else {
            return Ok(());
        };
        if self.session.ignored.contains(&id) {
            return Ok(());
        }
        let taken = match kind {
            Kind::Entry(entry) => self.take_entry(id, entry),
            Kind::State(parts) => self.take_parts(id, parts),
            Kind::Welcome(welcome) => {
                let (_, parts) = self.session.parts.remove(&id).unwrap_or_default();
                self.take_welcome(id, parts, welcome)
            }
            Kind::RolledBack(_) => {
                self.take_rollback(id);
                Ok(())
            }
            Kind::Signal(signal) => {
                self.take_signal(id, &signal);
                Ok(())
            }
            Kind::CaughtUp(_) => Ok(()),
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
        let now = self.now();
        self.session.ignore(id, now + 60);
        let Some(mut seat) = self.seats.get(&id).cloned() else {
            return;
        };
        let error = Error::Relay(format!("the relay broke the protocol: {detail}"));
        self.session.holds.insert(id, (u64::MAX, error));
        if seat.notes.fault_at.replace(seat.notes.seq) != Some(seat.notes.seq) {
            self.record(&seat, EventKind::RelayFault { detail });
            self.save_seat(seat);
        }
    }

    fn take_parts(&mut self, id: GroupId, more: wire::StateParts) -> Result<(), Rejection> {
        let bytes = more.encoded_len() + more.parts.len() * size_of::<wire::StatePart>();
        let waiting: usize = self.session.parts.values().map(|(bytes, _)| bytes).sum();
        Violation::check_limit(waiting + bytes, STATE_BYTES, "bytes of public state")?;
        let (size, parts) = self.session.parts.entry(id).or_default();
        *size += bytes;
        parts.extend(more.parts);
        Ok(())
    }

    fn take_rollback(&mut self, id: GroupId) {
        let Some(mut seat) = self.seats.get(&id).cloned() else {
            return;
        };
        if seat.notes.rolled_back || seat.notes.seq == 0 {
            return;
        }
        // This restore may have lost the notices of earlier ones.
        let warned = self.seats.values().filter(|it| it.notes.reported_rollback);
        for id in Vec::from_iter(warned.map(Seat::id)) {
            self.edit_seat(id, |it| it.notes.reported_rollback = false);
        }
        seat.notes.rolled_back = true;
        // The device will neither read nor send here again.
        seat.group.erase();
        if matches!(seat.notes.standing, Standing::Member | Standing::Leaving) {
            self.close_gap(&mut seat);
            self.record(&seat, EventKind::RolledBack { reported_by: None });
        }
        self.save_seat(seat);
    }
}
