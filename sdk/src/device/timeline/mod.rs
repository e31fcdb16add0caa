//! The stored messages. Each is one row, which edits and deletions change in place; events only
//! refer to it, so that what is deleted is gone from all of them.

mod expiry;
mod reactions;
mod reading;
mod showing;

use prost::Message as _;
use sheaf_crypto::hash;
use sheaf_proto::wire;

pub(super) use reactions::check_emoji;
pub(super) use reading::{Activity, Reader};
pub(super) use showing::Readers;

use super::Device;
use crate::{
    AccountId, DeviceId, Error, GroupId, MessageId,
    store::{Key, Record, Table},
};

/// Added to the number of a queued post's intent, to give a position after all stored ones that
/// a double-precision number still holds exactly.
const QUEUED: u64 = 1 << 52;

/// A message in the store. It is protobuf, since JSON would double its binary content.
#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Row {
    #[prost(string, tag = "1")]
    pub(super) sender: String,
    #[prost(bytes = "vec", tag = "2")]
    pub(super) account: Vec<u8>,
    #[prost(bool, tag = "3")]
    pub(super) trusted: bool,
    #[prost(uint64, tag = "4")]
    pub(super) time: u64,
    #[prost(uint64, tag = "5")]
    pub(super) position: u64,
    /// Why this device gave up sending it.
    #[prost(string, optional, tag = "6")]
    pub(super) failure: Option<String>,
    #[prost(bool, tag = "7")]
    pub(super) edited: bool,
    /// By the device's own time.
    #[prost(uint64, optional, tag = "8")]
    pub(super) expires: Option<u64>,
    /// Absent once it is deleted.
    #[prost(message, optional, tag = "9")]
    pub(super) post: Option<wire::Post>,
    /// On disk, this stands in for the post of a message that will disappear.
    #[prost(message, optional, tag = "10")]
    locked: Option<expiry::Locked>,
    /// Whether it came in a backlog.
    #[prost(bool, tag = "11")]
    pub(super) resent: bool,
}

impl Row {
    pub(super) fn new(sender: &str, account: AccountId, time: u64, post: wire::Post) -> Self {
        Self {
            sender: sender.to_owned(),
            account: account.to_vec(),
            trusted: true,
            time,
            post: Some(post),
            ..Self::default()
        }
    }

    pub(super) fn is_by(&self, account: AccountId) -> bool {
        self.account == account.as_bytes()
    }

    pub(super) fn attachment(&self) -> Option<&wire::Attachment> {
        self.post.as_ref()?.attachment.as_ref()
    }

    pub(super) fn is_queued(&self) -> bool {
        self.position >= QUEUED
    }
}

/// The id that apps and other messages know a post by. Its sender cannot make it another's.
#[cfg_attr(not(feature = "testing"), allow(unreachable_pub))]
pub fn post_id(sender: DeviceId, on_the_wire: MessageId) -> MessageId {
    shorten(hash(
        "post-id",
        &[sender.as_bytes(), on_the_wire.as_bytes()],
    ))
}

pub(super) fn shorten(hash: [u8; 32]) -> MessageId {
    std::array::from_fn(|at| hash[at]).into()
}

impl Device {
    pub(super) fn row(&self, group: GroupId, id: MessageId) -> Result<Option<Row>, Error> {
        let record = self.vault.get(&row_key(group, id))?;
        record.map(|record| self.parse_row(&record)).transpose()
    }

    pub(super) fn parse_row(&self, record: &Record) -> Result<Row, Error> {
        let row = Row::decode(record.data.as_slice()).map_err(|_| Error::damaged("a message"))?;
        self.unlock(row)
    }

    /// Puts a message at the end of its group, and starts its time.
    pub(super) fn append_row(
        &mut self,
        group: GroupId,
        id: MessageId,
        mut row: Row,
    ) -> Result<(), Error> {
        self.counters.position += 1;
        self.save_counters();
        let lifetime = row.post.as_ref().map_or(0, |post| post.lifetime);
        row.position = self.counters.position;
        row.expires = (lifetime > 0).then(|| self.own_time().saturating_add(lifetime));
        self.touch(group)?;
        self.insert_row(group, id, row)
    }

    /// Stores a message that has its position and its time.
    pub(super) fn insert_row(
        &mut self,
        group: GroupId,
        id: MessageId,
        row: Row,
    ) -> Result<(), Error> {
        if let Some(expires) = row.expires {
            self.schedule_expiry(group, id, expires);
        }
        self.list(group, id, &row)?;
        self.save_row(group, id, row)
    }

    pub(super) fn save_row(
        &mut self,
        group: GroupId,
        id: MessageId,
        row: Row,
    ) -> Result<(), Error> {
        let record = Record::plain(self.lock(row)?.encode_to_vec());
        self.vault.put(row_key(group, id), record);
        Ok(())
    }

    /// Leaves a mark where the message was.
    pub(super) fn blank_row(
        &mut self,
        group: GroupId,
        id: MessageId,
        mut row: Row,
    ) -> Result<(), Error> {
        self.release(group, id, &row)?;
        row.post = None;
        self.list(group, id, &row)?;
        self.save_row(group, id, row)
    }

    /// Leaves nothing of the message, nor of the events about it.
    pub(super) fn drop_row(
        &mut self,
        group: GroupId,
        id: MessageId,
        row: &Row,
    ) -> Result<(), Error> {
        self.release(group, id, row)?;
        self.vault.delete(row_key(group, id));
        self.forget_events_about(group, id)
    }

    fn release(&mut self, group: GroupId, id: MessageId, row: &Row) -> Result<(), Error> {
        if let Some(attachment) = row.attachment() {
            let own = row.is_by(self.me.certificate.account());
            self.attachment_gone(group, id, attachment, own);
            self.drop_upload(group, id);
        }
        self.unlist(group, row)?;
        self.drop_reactions(group, id)
    }
}

fn row_key(group: GroupId, id: MessageId) -> Key {
    Table::Messages.key(&[group.as_bytes(), id.as_bytes()])
}
