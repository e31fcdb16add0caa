//! Erasing the messages that the home has had for too long.
//!
//! A message's age counts from when it arrived, and must be over the limit both by the device's own time
//! and by the system's clock. So no sender, no relay and no clock that is set wrongly brings that on alone.

use std::collections::BTreeMap;

use super::{erasing::BATCH, messages::History, room::end_of_run};
use crate::{
    Effect, Error, GroupId, MessageId,
    records::history::{Erased, StoredMessage},
    store::{Table, Vault},
    transaction::Transaction,
};

pub(super) struct Retention {
    /// 0 keeps messages for good.
    seconds: u64,
    /// For the first message of each [run](end_of_run), one of these is no later than its arrival.
    /// Empty if all are kept.
    oldest: Vec<Arrival>,
}

/// A time by the system's clock, and by the device's own.
type Arrival = [u64; 2];

impl Retention {
    pub(super) fn load(vault: &Vault) -> Result<Self, Error> {
        let seconds = vault.load_or_default(&Table::Retention.key(&[]))?;
        let (mut oldest, mut next) = (Vec::new(), 0);
        while seconds > 0
            && let Some(first) = History::message_from(vault, next)?
        {
            oldest.push(arrival(&first));
            next = end_of_run(first.position);
        }
        Ok(Self { seconds, oldest })
    }

    /// Notes a message that is being stored.
    pub(super) fn note(&mut self, tx: &mut Transaction, message: &StoredMessage) {
        let [system, own] = arrival(message);
        let is_covered = |it: &Arrival| it[0] <= system && it[1] <= own;
        if self.seconds > 0 && !self.oldest.iter().any(is_covered) {
            let earlier = |a: Arrival, b: &Arrival| [a[0].min(b[0]), a[1].min(b[1])];
            self.oldest = vec![self.oldest.iter().fold([system, own], earlier)];
            tx.emit(Effect::Expiry);
        }
    }

    fn until_due(&self, tx: &Transaction, [system, own]: Arrival) -> u64 {
        let left = |since: u64, now| since.saturating_add(self.seconds).saturating_sub(now);
        left(system, tx.now()).max(left(own, tx.certain_time()))
    }
}

impl History {
    pub(crate) fn retention(&self) -> u64 {
        self.retention.seconds
    }

    pub(crate) fn set_retention(
        &mut self,
        tx: &mut Transaction,
        seconds: u64,
    ) -> Result<(), Error> {
        tx.vault.save(Table::Retention.key(&[]), &seconds);
        self.retention = Retention::load(&tx.vault)?;
        tx.emit(Effect::Expiry);
        Ok(())
    }

    /// Whether a message from an archive would be erased at once.
    pub(crate) fn is_too_old(&self, tx: &Transaction, message: &StoredMessage) -> bool {
        let age = tx
            .now()
            .saturating_sub(message.received.unwrap_or(message.time));
        (1..=age).contains(&self.retention.seconds)
    }

    /// Seconds until [`Self::trim`] has something to do.
    pub(crate) fn until_trimming(&self, tx: &Transaction) -> Option<u64> {
        let oldest = self.retention.oldest.iter();
        oldest.map(|it| self.retention.until_due(tx, *it)).min()
    }

    /// Erases some of the messages that are too old, with the notices and events before them, and gives their ids.
    pub(crate) fn trim(
        &mut self,
        tx: &mut Transaction,
    ) -> Result<BTreeMap<GroupId, Vec<MessageId>>, Error> {
        let (mut erased, mut ends) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        let (mut next, mut left) = (0, BATCH);
        self.retention.oldest.clear();
        while let Some(message) = Self::message_from(&tx.vault, next)? {
            if left == 0 || self.retention.until_due(tx, arrival(&message)) > 0 {
                self.retention.oldest.push(arrival(&message));
                next = end_of_run(message.position);
                continue;
            }
            (next, left) = (message.position + 1, left - 1);
            let part = message.part.ok_or_else(|| Error::damaged("a message"))?;
            erased.entry(part).or_default().push(message.id);
            let (position, cursor): &mut (u64, u64) = ends.entry(part).or_default();
            (*position, *cursor) = (message.position, message.event.unwrap_or(*cursor));
            self.erase(tx, part, message, Erased::ByRetention)?;
        }
        for (part, (position, cursor)) in ends {
            while Self::erase_notices(&mut tx.vault, part, position)? {}
            Self::forget_loose_events(&mut tx.vault, part, cursor)?;
        }
        Ok(erased)
    }
}

fn arrival(message: &StoredMessage) -> Arrival {
    [message.received, message.received_own].map(Option::unwrap_or_default)
}
