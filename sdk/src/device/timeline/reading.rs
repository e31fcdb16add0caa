//! The order of a group's messages, and how far each account has read them.

use serde::{Deserialize, Serialize};
use sheaf_proto::Certificate;

use super::Row;
use crate::{
    Error, GroupId, MessageId,
    device::Device,
    store::{Key, Record, Table},
};

/// What changes with every message, kept apart from the rest of its conversation.
#[derive(Default, Serialize, Deserialize)]
pub(in crate::device) struct Activity {
    /// The position up to which this account has read.
    pub(in crate::device) read: u64,
    pub(in crate::device) unread: u64,
    /// When the last message arrived.
    pub(in crate::device) at: u64,
}

/// An account's last read receipt.
#[derive(Default, Serialize, Deserialize)]
pub(in crate::device) struct Reader {
    pub(in crate::device) name: String,
    pub(in crate::device) position: u64,
}

/// A message's place in the order.
#[derive(Serialize, Deserialize)]
struct Listing {
    id: MessageId,
    /// Whether it is unread until this account has read up to it.
    counts: bool,
}

impl Device {
    pub(in crate::device) fn activity(&self, group: GroupId) -> Result<Activity, Error> {
        self.vault.get_or_default(&activity_key(group))
    }

    pub(in crate::device) fn touch(&mut self, group: GroupId) -> Result<(), Error> {
        let now = self.now();
        self.edit_activity(group, |activity| activity.at = now)
    }

    /// The positions and ids of the last `limit` messages before a position, newest first.
    pub(in crate::device) fn listed_before(
        &self,
        group: GroupId,
        position: u64,
        limit: usize,
    ) -> Result<Vec<(u64, MessageId)>, Error> {
        let rows = self
            .vault
            .scan_before(&timeline(group), &position.to_be_bytes(), limit)?;
        let listed = |(key, record): (Vec<u8>, Record)| {
            let position = key.try_into().map_err(|_| Error::damaged("a message"))?;
            Ok((u64::from_be_bytes(position), record.parse::<Listing>()?.id))
        };
        rows.into_iter().map(listed).collect()
    }

    /// Moves this account's mark forward. Returns whether it moved.
    pub(in crate::device) fn read_up_to(
        &mut self,
        group: GroupId,
        position: u64,
    ) -> Result<bool, Error> {
        let read = self.activity(group)?.read;
        if position <= read {
            return Ok(false);
        }
        let (start, end) = ((read + 1).to_be_bytes(), (position + 1).to_be_bytes());
        let mut count = 0;
        for (_, record) in self.vault.scan_between(&timeline(group), &start, &end)? {
            count += u64::from(record.parse::<Listing>()?.counts);
        }
        self.edit_activity(group, |it| {
            (it.read, it.unread) = (position, it.unread.saturating_sub(count));
        })?;
        Ok(true)
    }

    /// The position of an account's last read receipt.
    pub(in crate::device) fn receipt(
        &self,
        group: GroupId,
        of: &Certificate,
    ) -> Result<u64, Error> {
        let reader: Reader = self.vault.get_or_default(&receipt_key(group, of))?;
        Ok(reader.position)
    }

    pub(in crate::device) fn set_receipt(
        &mut self,
        group: GroupId,
        of: &Certificate,
        position: u64,
    ) {
        let name = of.name().to_owned();
        let record = Record::of(&Reader { name, position });
        self.vault.put(receipt_key(group, of), record);
    }

    /// The receipts of the other accounts, by name.
    pub(super) fn readers(&self, group: GroupId) -> Result<Vec<Reader>, Error> {
        let own = self.me.certificate.account();
        let rows = self.vault.scan(&Table::Receipts.key(&[group.as_bytes()]))?;
        let others = rows.iter().filter(|(account, _)| account != own.as_bytes());
        let mut readers: Vec<Reader> = others.map(|it| it.1.parse()).collect::<Result<_, _>>()?;
        readers.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(readers)
    }

    pub(super) fn list(&mut self, group: GroupId, id: MessageId, row: &Row) -> Result<(), Error> {
        let counts = self.counts(row);
        self.vault.put(
            timeline(group).join(&row.position.to_be_bytes()),
            Record::of(&Listing { id, counts }),
        );
        self.edit_activity(group, |it| {
            it.unread += u64::from(counts && row.position > it.read);
        })
    }

    pub(super) fn unlist(&mut self, group: GroupId, row: &Row) -> Result<(), Error> {
        let counts = self.counts(row);
        self.vault
            .delete(timeline(group).join(&row.position.to_be_bytes()));
        self.edit_activity(group, |it| {
            let unread = counts && row.position > it.read;
            it.unread = it.unread.saturating_sub(unread.into());
        })
    }

    fn counts(&self, row: &Row) -> bool {
        row.post.is_some() && !row.is_by(self.me.certificate.account())
    }

    fn edit_activity(
        &mut self,
        group: GroupId,
        edit: impl FnOnce(&mut Activity),
    ) -> Result<(), Error> {
        let mut activity = self.activity(group)?;
        edit(&mut activity);
        self.vault.put(activity_key(group), Record::of(&activity));
        Ok(())
    }
}

fn timeline(group: GroupId) -> Key {
    Table::Timeline.key(&[group.as_bytes()])
}

fn activity_key(group: GroupId) -> Key {
    Table::Activity.key(&[group.as_bytes()])
}

fn receipt_key(group: GroupId, of: &Certificate) -> Key {
    Table::Receipts.key(&[group.as_bytes(), of.account().as_bytes()])
}
