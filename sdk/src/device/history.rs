//! The stored events.

use super::{Device, seat::Seat};
use crate::{
    Error, Event, EventKind, GroupId,
    store::{Record, Table},
};

impl Device {
    pub(crate) fn last_event(&self) -> u64 {
        self.counters.event
    }

    pub(crate) fn events(&self, after: u64, limit: usize) -> Result<Vec<Event>, Error> {
        let start = after.saturating_add(1).to_be_bytes();
        let rows = self
            .vault
            .scan_from(&Table::Events.key(&[]), &start, limit)?;
        rows.iter().map(|(_, record)| record.parse()).collect()
    }

    pub(crate) fn history(
        &self,
        id: GroupId,
        after: u64,
        limit: usize,
    ) -> Result<Vec<Event>, Error> {
        self.conversation(id)?;
        let start = after.saturating_add(1).to_be_bytes();
        let index = self
            .vault
            .scan_from(&Table::History.key(&[id.as_bytes()]), &start, limit)?;
        let event = |(number, _): &(Vec<u8>, Record)| {
            self.vault
                .get(&Table::Events.key(&[number]))?
                .ok_or(Error::damaged("an event"))?
                .parse()
        };
        index.iter().map(event).collect()
    }

    /// Adds an event at the seat's cursor and the present time.
    pub(super) fn record(&mut self, seat: &Seat, kind: EventKind) {
        self.record_at(seat.notes.conversation, seat.notes.seq, self.now(), kind);
    }

    pub(super) fn record_at(&mut self, group: GroupId, seq: u64, time: u64, kind: EventKind) {
        self.counters.event += 1;
        self.save_counters();
        let event = Event {
            cursor: self.counters.event,
            group,
            seq,
            time,
            kind,
        };
        let number = event.cursor.to_be_bytes();
        self.vault
            .put(Table::Events.key(&[&number]), Record::of(&event));
        self.vault.put(
            Table::History.key(&[group.as_bytes(), &number]),
            Record::default(),
        );
    }
}
