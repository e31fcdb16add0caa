//! What is left to do about attachments. A chore is stored together with the change that calls for
//! it, so a crash cannot leave a deleted message's file behind.

use sheaf_proto::wire;

use super::{DAY, Device, Settled};
use crate::{
    Error, GroupId, MessageId,
    files::{Chore, FileId, Scope},
    store::{Key, Record, Table},
};

/// Chores that are read at a time.
const BATCH: usize = 64;
/// A day's unasked fetches, in files of the largest size. A sender can name one blob again and again.
const DAILY_FILES: u64 = 100;

impl Chore {
    fn key(self, file: FileId) -> Key {
        Table::Chores.key(&[&[self as u8], &file.to_bytes()])
    }
}

impl Device {
    /// `wanted` says whether the message is one whose file may be fetched unasked.
    pub(super) fn attachment_arrived(
        &mut self,
        group: GroupId,
        id: MessageId,
        attachment: &wire::Attachment,
        wanted: bool,
    ) {
        let (most, today) = (self.env.auto_download, self.now() / DAY);
        let (day, fetched) = self.counters.fetched;
        let total = attachment
            .size
            .saturating_add(if day == today { fetched } else { 0 });
        let affordable = attachment.size <= most && total <= most.saturating_mul(DAILY_FILES);
        if wanted && most > 0 && affordable {
            self.counters.fetched = (today, total);
            self.save_counters();
            self.add_chore(Chore::Fetch, FileId::new(group, id, attachment), Vec::new());
        }
    }

    /// `own` says whether this account sent it. Anybody else may have named a blob of ours.
    pub(super) fn attachment_gone(
        &mut self,
        group: GroupId,
        id: MessageId,
        attachment: &wire::Attachment,
        own: bool,
    ) {
        let file = FileId::new(group, id, attachment);
        self.vault.delete(Chore::Fetch.key(file));
        self.add_chore(Chore::Remove, file, Vec::new());
        if own {
            self.add_chore(Chore::Release, file, attachment.blob.clone());
        }
    }

    /// Gives up the blob of a message of this account whose deletion has to wait. The relay may
    /// need that room before it can take the deletion.
    pub(crate) fn release_early(&mut self, group: GroupId, id: MessageId) -> Result<(), Error> {
        let row = match self.find_row(group, id) {
            Ok(row) => row,
            Err(error @ Error::Storage(_)) => return Err(error),
            Err(_) => return Ok(()),
        };
        let own = row.is_by(self.me.certificate.account());
        if let Some(attachment) = row.attachment().filter(|_| own) {
            let file = FileId::new(group, id, attachment);
            self.add_chore(Chore::Release, file, attachment.blob.clone());
        }
        Ok(())
    }

    /// Some of the chores of one kind. Those of [`Chore::Release`] come with the blob's id.
    pub(crate) fn chores(
        &self,
        chore: Chore,
        scope: Scope,
    ) -> Result<Vec<(FileId, Vec<u8>)>, Error> {
        let start = scope.prefix();
        let prefix = Table::Chores.key(&[&[chore as u8], &start]);
        let rows = self.vault.scan_from(&prefix, &[], BATCH)?.into_iter();
        rows.map(|(key, record)| {
            let file = FileId::from_bytes(&[&start[..], &key].concat());
            let file = file.ok_or_else(|| Error::damaged("a file's name"))?;
            Ok((file, record.data))
        })
        .collect()
    }

    pub(crate) fn has_chore(&self, chore: Chore, file: FileId) -> Result<bool, Error> {
        Ok(self.vault.get(&chore.key(file))?.is_some())
    }

    pub(crate) fn finish_chores(&mut self, chore: Chore, files: &[FileId]) -> Result<(), Error> {
        for file in files {
            self.vault.delete(chore.key(*file));
        }
        Ok(())
    }

    /// What the message says of a file. `None` if no message has the file any more.
    pub(crate) fn attachment_of(&self, file: FileId) -> Result<Option<wire::Attachment>, Error> {
        match self.attachment(file.group, file.message) {
            Ok(it) => Ok(Some(it).filter(|it| FileId::new(file.group, file.message, it) == file)),
            Err(error @ Error::Storage(_)) => Err(error),
            Err(_) => Ok(None),
        }
    }

    fn add_chore(&mut self, chore: Chore, file: FileId, data: Vec<u8>) {
        self.vault.put(chore.key(file), Record::plain(data));
        self.settled.push(Settled::Chores);
    }
}
