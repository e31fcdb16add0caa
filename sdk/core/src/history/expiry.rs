//! Disappearing messages.

use super::messages::{History, first_expiry};
use crate::{
    Error, GroupId, MessageId,
    records::handover::take,
    store::{Table, number, split_number},
    transaction::Transaction,
};

/// Messages that disappear in one transaction.
const BATCH: usize = 1_000;

impl History {
    /// Seconds until [`Self::expire`] has something to do.
    pub(crate) fn until_expiry(&self, tx: &Transaction) -> Option<u64> {
        Some(self.next_expiry?.saturating_sub(tx.own_time()))
    }

    /// Removes some of the messages whose time has run out, and gives them with their conversations.
    pub(crate) fn expire(
        &mut self,
        tx: &mut Transaction,
    ) -> Result<Vec<(GroupId, MessageId)>, Error> {
        let (expiries, mut gone) = (Table::Expiries.key(&[]), Vec::new());
        for (key, _) in
            tx.vault
                .scan_before(&expiries, &number(tx.own_time().saturating_add(1)), BATCH)?
        {
            let (time, mut ids) = split_number(&key)?;
            let (group, id) = take(&mut ids)
                .zip(take(&mut ids))
                .ok_or_else(|| Error::damaged("a message's time"))?;
            tx.vault.delete(expiries.clone().join(&key));
            // One that failed may since have been sent again, with another time.
            if let Some(message) =
                Self::message(&tx.vault, group, id)?.filter(|it| it.expires == Some(time))
            {
                self.remove(tx, group, &message)?;
                gone.push((group, id));
            }
        }
        self.next_expiry = first_expiry(&tx.vault)?;
        Ok(gone)
    }
}
