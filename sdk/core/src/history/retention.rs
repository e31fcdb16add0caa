//! Erasing the messages that the home has had for too long.
//!
//! A message's age counts from when it arrived, and must be over the limit both by the device's own time
//! and by the system's clock. So no sender, no relay and no clock that is set wrongly brings that on alone.

use std::collections::BTreeMap;

use super::{erasing::BATCH, messages::History};
use crate::{
    Effect, Error, GroupId, MessageId,
    records::history::{Erased, StoredMessage},
    store::{Table, Vault},
    transaction::Transaction,
};

pub(super) struct Retention {
    /// 0 keeps messages for good.
    seconds: u64,
    /// No later than the arrival of the first message. `None` if there is none, or all are kept.
    oldest: Option<Arrival>,
}

/// A time by the system's clock, and by the device's own.
type Arrival = [u64; 2];

impl Retention {
    pub(super) fn load(vault: &Vault) -> Result<Self, Error> {
        let seconds = vault.load_or_default(&Table::Retention.key(&[]))?;
        let oldest = match seconds {
            0 => None,
            _ => History::message_from(vault, 0)?.as_ref().map(arrival),
        };
        Ok(Self { seconds, oldest })
    }

    /// Notes a message that is being stored.
    pub(super) fn note(&mut self, tx: &mut Transaction, message: &StoredMessage) {
        let [system, own] = arrival(message);
        let oldest = self
            .oldest
            .map_or([system, own], |it| [it[0].min(system), it[1].min(own)]);
        if self.seconds > 0 && self.oldest.replace(oldest) != Some(oldest) {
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
        Some(self.retention.until_due(tx, self.retention.oldest?))
    }

    /// Erases some of the messages that are too old, with the notices before them, and gives their ids.
    pub(crate) fn trim(
        &mut self,
        tx: &mut Transaction,
    ) -> Result<BTreeMap<GroupId, Vec<MessageId>>, Error> {
        let (mut erased, mut ends) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        let mut next = 0;
        for _ in 0..BATCH {
            let first = Self::message_from(&tx.vault, next)?;
            self.retention.oldest = first.as_ref().map(arrival);
            let Some(message) = first.filter(|_| self.until_trimming(tx) == Some(0)) else {
                break;
            };
            next = message.position + 1;
            let part = message.part.ok_or_else(|| Error::damaged("a message"))?;
            erased.entry(part).or_default().push(message.id);
            ends.insert(part, message.position);
            self.erase(tx, part, message, Erased::ByRetention)?;
        }
        for (part, last) in ends {
            while Self::erase_notices(&mut tx.vault, part, last)? {}
        }
        Ok(erased)
    }
}

fn arrival(message: &StoredMessage) -> Arrival {
    [message.received, message.received_own].map(Option::unwrap_or_default)
}
