//! Erasing messages that the other members keep.
//!
//! Clearing a conversation only notes how far it goes. The work is then done in batches, before anybody
//! is shown the history again, so it takes little memory and is finished after a crash.

use super::{
    events::forget_event,
    messages::{History, edit_index},
};
use crate::{
    AccountId, Effect, Error, GroupId, MessageId,
    attachments::{self, FileId},
    records::history::{Cleared, Clearing, Erased, MessageIndex, StoredMessage},
    store::{Record, Table, Vault, number, split_number},
    transaction::Transaction,
};

/// Rows of one kind that are erased in one transaction.
pub(super) const BATCH: usize = 1_000;

impl History {
    /// Leaves nothing of a message but its id, by which it is refused if it comes again.
    pub(crate) fn erase(
        &self,
        tx: &mut Transaction,
        group: GroupId,
        mut message: StoredMessage,
        cause: Erased,
    ) -> Result<(), Error> {
        // Nobody else has one that has failed, and its id may be used for another try.
        if message.failure.is_none() {
            if let Some(file) = message.post.as_mut().and_then(|it| it.0.attachment.take()) {
                attachments::note_removal(tx, FileId::new(group, message.id, &file), &file, false);
            }
            Self::refuse(&mut tx.vault, group, message.id, cause)?;
        }
        self.remove(tx, group, &message)
    }

    pub(crate) fn refuse(
        vault: &mut Vault,
        group: GroupId,
        id: MessageId,
        cause: Erased,
    ) -> Result<(), Error> {
        edit_index(vault, group, id, |it| it.erased = Some(cause))
    }

    /// Takes over why another device does not want a message back.
    pub(crate) fn note_gone(
        vault: &mut Vault,
        group: GroupId,
        id: MessageId,
        theirs: MessageIndex,
    ) -> Result<(), Error> {
        edit_index(vault, group, id, |it| {
            it.erased = it.erased.or(theirs.erased);
            it.deleters = it.deleters.take().or(theirs.deleters);
        })
    }

    /// Keeps a deletion of a message that the history lacks, and that an archive may have.
    pub(crate) fn note_deleter(
        vault: &mut Vault,
        group: GroupId,
        id: MessageId,
        deleter: (AccountId, bool),
    ) -> Result<(), Error> {
        edit_index(vault, group, id, |it| {
            let all = it.deleters.get_or_insert_default();
            if !all.contains(&deleter) {
                all.push(deleter);
            }
        })
    }

    pub(crate) fn cleared(vault: &Vault, group: GroupId) -> Result<Cleared, Error> {
        vault.load_or_default(&Table::Cleared.key(&[group.as_bytes()]))
    }

    pub(crate) fn note_cleared(
        vault: &mut Vault,
        group: GroupId,
        new: Cleared,
    ) -> Result<(), Error> {
        let old = Self::cleared(vault, group)?;
        let both = Cleared {
            at: old.at.max(new.at),
            unnamed_before: old.unnamed_before.max(new.unnamed_before),
            forgotten_at: old.forgotten_at.max(new.forgotten_at),
        };
        vault.save(Table::Cleared.key(&[group.as_bytes()]), &both);
        Ok(())
    }

    /// The earliest time of a conversation's last `limit` messages, or 0 if it has no others.
    pub(crate) fn time_of_last(vault: &Vault, group: GroupId, limit: usize) -> Result<u64, Error> {
        let rows = rows_through(vault, (Table::Timeline, group), u64::MAX, limit + 1)?;
        if rows.len() <= limit {
            return Ok(0);
        }
        rows[..limit]
            .iter()
            .try_fold(u64::MAX, |time, (position, _)| {
                Ok(time.min(Self::message_at(vault, *position)?.time))
            })
    }

    /// Has [`Self::clear_some`] erase so much of a conversation.
    pub(crate) fn clear(
        &mut self,
        tx: &mut Transaction,
        group: GroupId,
        new: Clearing,
    ) -> Result<(), Error> {
        let key = Table::Clearings.key(&[group.as_bytes()]);
        let old: Clearing = tx.vault.load_or_default(&key)?;
        let (position, cursor) = (old.position.max(new.position), old.cursor.max(new.cursor));
        tx.vault.save(key, &Clearing { position, cursor });
        self.clearing = true;
        tx.emit(Effect::Expiry);
        Ok(())
    }

    pub(crate) fn is_clearing(&self) -> bool {
        self.clearing
    }

    /// Does a batch of that. Gives the conversation if that was its last.
    pub(crate) fn clear_some(&mut self, tx: &mut Transaction) -> Result<Option<GroupId>, Error> {
        let next = next_clearing(&tx.vault)?;
        self.clearing = next.is_some();
        let Some((group, Clearing { position, cursor })) = next else {
            return Ok(None);
        };
        let mut more = false;
        for table in [Table::Timeline, Table::Silent] {
            let rows = rows_through(&tx.vault, (table, group), position, BATCH)?;
            more |= rows.len() == BATCH;
            for (position, _) in rows {
                let message = Self::message_at(&tx.vault, position)?;
                self.erase(tx, group, message, Erased::ByUser)?;
            }
        }
        let vault = &mut tx.vault;
        if more || Self::erase_notices(vault, group, position)? {
            return Ok(None);
        }
        let events = rows_through(vault, (Table::EventIndex, group), cursor, BATCH)?;
        for (cursor, _) in &events {
            forget_event(vault, group, &number(*cursor));
        }
        if events.len() == BATCH {
            return Ok(None);
        }
        vault.delete(Table::Clearings.key(&[group.as_bytes()]));
        Ok(Some(group))
    }

    /// Erases a batch of the notices up to a position, and the undecoded content between them. Returns
    /// whether there may be more.
    pub(super) fn erase_notices(
        vault: &mut Vault,
        group: GroupId,
        last: u64,
    ) -> Result<bool, Error> {
        let rows = rows_through(vault, (Table::Notices, group), last, BATCH)?;
        for (position, cursor) in &rows {
            vault.delete(Table::Notices.key(&[group.as_bytes(), &number(*position)]));
            forget_event(vault, group, &number(cursor.parse()?));
        }
        Self::erase_undecoded_through(vault, group, last)?;
        Ok(rows.len() == BATCH)
    }

    /// The ids of a conversation's last posts that other devices can have too.
    pub(crate) fn last_posts(
        vault: &Vault,
        group: GroupId,
        limit: usize,
    ) -> Result<Vec<MessageId>, Error> {
        let mut ids = Vec::new();
        for table in [Table::Timeline, Table::Silent] {
            for (position, _) in rows_through(vault, (table, group), u64::MAX, limit)? {
                let message = Self::message_at(vault, position)?;
                ids.extend(message.failure.is_none().then_some(message.id));
            }
        }
        Ok(ids)
    }

    /// The position of a conversation's last row that is known to be from its log up to `seq`, or 0.
    pub(crate) fn last_row_through(vault: &Vault, group: GroupId, seq: u64) -> Result<u64, Error> {
        let mut found = 0;
        for table in [Table::Timeline, Table::Silent, Table::Notices] {
            let mut last = u64::MAX;
            while let Some((position, record)) = rows_through(vault, (table, group), last, 1)?.pop()
                && position > found
            {
                let cursor = match table {
                    Table::Notices => Some(record.parse()?),
                    _ => Self::message_at(vault, position)?.event,
                };
                let event = cursor.map(|it| Self::event_at(vault, it)).transpose()?;
                if event.is_some_and(|it| it.seq <= seq) {
                    found = position;
                }
                last = position - 1;
            }
        }
        Ok(found)
    }
}

pub(super) fn next_clearing(vault: &Vault) -> Result<Option<(GroupId, Clearing)>, Error> {
    let first = vault.scan_from(&Table::Clearings.key(&[]), &[], 1)?.pop();
    let parse = |(key, record): (Vec<u8>, Record)| {
        let group = GroupId::from_slice(&key).map_err(|_| Error::damaged("an id"))?;
        Ok((group, record.parse()?))
    };
    first.map(parse).transpose()
}

/// The last rows that a conversation has in a table by number, up to and including `last`, newest first.
pub(super) fn rows_through(
    vault: &Vault,
    (table, group): (Table, GroupId),
    last: u64,
    limit: usize,
) -> Result<Vec<(u64, Record)>, Error> {
    let (prefix, end) = (
        table.key(&[group.as_bytes()]),
        number(last.saturating_add(1)),
    );
    let rows = vault.scan_before(&prefix, &end, limit)?.into_iter();
    rows.map(|(key, record)| Ok((split_number(&key)?.0, record)))
        .collect()
}
