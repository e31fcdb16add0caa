//! Room for messages from an archive, which come before all that the device has.
//!
//! Positions begin at 1, so the first restore lifts the rows that are there, and all keep their order.
//!
//! | Positions from | Hold |
//! |---|---|
//! | 1 | The rows of a home that has never been restored to |
//! | `RESTORED` | A band for each hour in which an archive can have been made |
//! | `LIFT` | The rows that have been lifted |
//! | `LIFT + RESTORED` | Those that have come since |

use std::{cmp::Reverse, collections::BTreeSet};

use super::{
    erasing::rows_through,
    messages::{History, edit_index, message_key},
    undecoded::undecoded_key,
};
use crate::{
    Error, GroupId,
    clock::HOUR,
    records::{
        handover::take,
        history::{Receipt, StoredMessage},
    },
    store::{Table, Vault, number},
    transaction::Transaction,
};

const RESTORED: u64 = 1 << 40;
const BAND: u64 = 1 << 24;
const BANDS: u64 = 1 << 21;
const LIFT: u64 = 1 << 46;
/// Rows that are lifted at a time.
const BATCH: usize = 256;

/// Where one archive's messages go. Each has the same place whenever that archive is restored.
pub(crate) struct Band {
    /// The place of the message that is next in the archive.
    own: u64,
    /// Another archive of the same hour may have taken the places before this.
    free: u64,
}

impl Band {
    /// For an archive that was made at this time.
    pub(crate) fn new(time: u64) -> Self {
        let own = RESTORED + (time / HOUR).min(BANDS) * BAND;
        Self { own, free: own }
    }

    /// Goes on to the archive's next message.
    pub(crate) fn advance(&mut self) {
        self.own += 1;
    }
}

impl History {
    /// A number that changes when rows get other positions.
    pub(crate) fn layout(&self) -> usize {
        self.moved
    }

    /// Fails if rows have moved under a walk through the history that began with this `layout`.
    pub(crate) fn check_layout(&self, layout: usize) -> Result<(), Error> {
        let problem = || Error::Invalid("an archive was restored meanwhile; try again".into());
        (layout == self.moved).then_some(()).ok_or_else(problem)
    }

    /// Puts later rows above the bands, and gives the conversations that have had a message or a mark.
    pub(crate) fn begin_lifting(&mut self, vault: &mut Vault) -> Result<BTreeSet<GroupId>, Error> {
        self.reserve_position(vault, RESTORED);
        let mut rows = vault.scan(&Table::Activity.key(&[]))?;
        rows.extend(vault.scan(&Table::Undecoded.key(&[]))?);
        Ok(rows
            .iter()
            .filter_map(|(key, _)| take(&mut key.as_slice()))
            .collect())
    }

    /// Where a position is now that may have been noted before the first restore.
    pub(crate) fn lifted(&self, position: u64) -> u64 {
        match position < RESTORED && self.end.position >= RESTORED {
            true => position + LIFT,
            false => position,
        }
    }

    /// Lifts the newest of a conversation's low rows, and the marks between them. Returns whether any are left.
    pub(crate) fn lift(&mut self, vault: &mut Vault, group: GroupId) -> Result<bool, Error> {
        let mut rows = Vec::new();
        for table in [Table::Timeline, Table::Silent, Table::Notices] {
            let some = rows_through(vault, (table, group), RESTORED - 1, BATCH)?;
            rows.extend(
                some.into_iter()
                    .map(|(position, record)| (position, table, record)),
            );
        }
        rows.sort_by_key(|it| Reverse(it.0));
        rows.truncate(BATCH);
        let lowest = rows.get(BATCH - 1).map(|it| it.0);
        self.moved += rows.len();
        for (position, table, record) in rows {
            if table != Table::Notices {
                self.lift_message(vault, group, position)?;
            }
            vault.delete(table.key(&[group.as_bytes(), &number(position)]));
            vault.put(
                table.key(&[group.as_bytes(), &number(position + LIFT)]),
                record,
            );
        }

        let lifted = lowest.unwrap_or(0)..RESTORED;
        if lifted.contains(&Self::activity(vault, group)?.read) {
            Self::edit_activity(vault, group, |it| it.read += LIFT)?;
        }
        let receipts = Table::Receipts.key(&[group.as_bytes()]);
        for (account, record) in vault.scan(&receipts)? {
            let mut receipt: Receipt = record.parse()?;
            if lifted.contains(&receipt.position) {
                receipt.position += LIFT;
                vault.save(receipts.clone().join(&account), &receipt);
            }
        }
        let undecoded = undecoded_key(group, &[]);
        for (rest, record) in vault.scan(&undecoded)? {
            let position: u64 = record.parse()?;
            if lifted.contains(&position) {
                // A search index may share the position's key.
                self.indexes.outdate(vault, position)?;
                lift_content(vault, position)?;
                vault.save(undecoded.clone().join(&rest), &(position + LIFT));
            }
        }
        Ok(lowest.is_some())
    }

    /// Stores a message of an archive, as one that has been read. All conversations must have been lifted.
    pub(crate) fn insert_restored(
        &mut self,
        tx: &mut Transaction,
        group: GroupId,
        band: &mut Band,
        message: StoredMessage,
    ) -> Result<(), Error> {
        let mut position = band.free.max(band.own);
        while tx.vault.contains(&message_key(position))? {
            position += 1;
        }
        band.free = position + 1;
        Self::edit_activity(&mut tx.vault, group, |it| it.read = it.read.max(LIFT))?;
        self.insert(
            tx,
            group,
            StoredMessage {
                position,
                ..message
            },
        )
    }

    fn lift_message(&self, vault: &mut Vault, group: GroupId, from: u64) -> Result<(), Error> {
        let (id, to) = (Self::message_at(vault, from)?.id, from + LIFT);
        self.indexes.outdate(vault, from)?;
        self.indexes.outdate(vault, to)?;
        lift_content(vault, from)?;
        edit_index(vault, group, id, |it| {
            it.position = Some(to);
            it.seen.iter_mut().for_each(|seen| seen.position = to);
        })
    }
}

fn lift_content(vault: &mut Vault, from: u64) -> Result<(), Error> {
    for (rest, record) in vault.scan(&message_key(from))? {
        vault.delete(message_key(from).join(&rest));
        vault.put(message_key(from + LIFT).join(&rest), record);
    }
    // The old copy would otherwise outlast a deletion.
    vault.erase_message(from);
    Ok(())
}

/// The end of the *run* that has a position: the messages that are in the order of their arrival.
pub(super) fn end_of_run(position: u64) -> u64 {
    match position {
        ..RESTORED => RESTORED,
        RESTORED..LIFT => (position + 1).next_multiple_of(BAND),
        _ => u64::MAX,
    }
}

/// The end of a history that has a row at this position.
pub(super) fn end_after(position: u64) -> u64 {
    match position {
        ..RESTORED => position,
        _ => position.max(LIFT + RESTORED),
    }
}
