//! The history that a device hands to a newly linked one, page by page.
//!
//! The new device is in the groups before the first page is made, and reads their logs only after
//! the last. So whatever happens in between reaches it through the log, and the pages need not be
//! of one moment.

use prost::Message as _;
use sheaf_proto::limits;

use super::pins::Pin;
use crate::{
    Error, GroupId, MessageId,
    device::{
        Conversation, Device,
        seat::Standing,
        timeline::{Activity, Reader, Row},
    },
    store::{Record, Table},
};

/// A page ends with the item that takes it past this. No item is over 300 KiB.
const PAGE_BYTES: usize = limits::PIECE_BYTES / 2;
/// Rows that are read at a time.
const ROWS: usize = 32;

/// The tables that travel, in order. An item names its table by its place here, so add at the end.
const TABLES: [Table; 10] = [
    Table::Pins,
    Table::Blocked,
    Table::Conversations,
    Table::Activity,
    Table::Messages,
    Table::Reactions,
    Table::Receipts,
    Table::Departed,
    Table::Deposed,
    Table::Acceptances,
];

/// How far an export has come.
#[derive(Clone, Default)]
pub(crate) struct Bookmark {
    table: usize,
    /// The lowest key that is still to come.
    next: Vec<u8>,
    /// The last position when the export began. Later messages are left to the log, which has
    /// them in order.
    until: Option<u64>,
}

#[derive(prost::Message)]
struct Page {
    #[prost(message, repeated, tag = "1")]
    items: Vec<Item>,
    /// The sender's own time, by which its messages disappear.
    #[prost(uint64, optional, tag = "2")]
    time: Option<u64>,
}

#[derive(prost::Message)]
struct Item {
    #[prost(uint32, tag = "1")]
    table: u32,
    #[prost(bytes = "vec", tag = "2")]
    key: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    data: Vec<u8>,
}

impl Device {
    /// The next page, or `None` after the last.
    pub(crate) fn export_page(&self, mark: &mut Bookmark) -> Result<Option<Vec<u8>>, Error> {
        let until = *mark.until.get_or_insert(self.counters.position);
        let (mut items, mut bytes) = (Vec::new(), 0);
        'page: while let Some(&table) = TABLES.get(mark.table) {
            let rows = self.vault.scan_from(&table.key(&[]), &mark.next, ROWS)?;
            if rows.is_empty() {
                (mark.table, mark.next) = (mark.table + 1, Vec::new());
            }
            for (key, record) in rows {
                mark.next = [&key[..], &[0]].concat();
                if let Some(Record { data, .. }) = self.export_row(table, &key, record, until)? {
                    bytes += key.len() + data.len() + 16;
                    let table = mark.table as u32;
                    items.push(Item { table, key, data });
                }
                if bytes > PAGE_BYTES {
                    break 'page;
                }
            }
        }
        let time = Some(self.own_time());
        Ok((!items.is_empty()).then(|| Page { items, time }.encode_to_vec()))
    }

    /// Call it only before this device first follows the relay.
    pub(crate) fn import_page(&mut self, page: &[u8]) -> Result<(), Error> {
        let Page { items, time } = Page::decode(page).map_err(|_| malformed())?;
        let ahead = time.and_then(|time| self.own_time().checked_signed_diff(time));
        for Item { table, key, data } in items {
            // A later release may send more.
            if let Some(&table) = TABLES.get(table as usize) {
                self.import_row(table, &key, Record::plain(data), ahead.unwrap_or(0))?;
            }
        }
        Ok(())
    }

    /// The conversation that another device of this account has for a group, with its id.
    pub(in crate::device) fn imported(
        &self,
        group: GroupId,
    ) -> Result<Option<(GroupId, Conversation)>, Error> {
        let key = Table::Imported.key(&[group.as_bytes()]);
        let Some(record) = self.vault.get(&key)? else {
            return Ok(None);
        };
        let (id, conversation) = record.parse()?;
        Ok((!self.conversations.contains_key(&id)).then_some((id, conversation)))
    }

    pub(in crate::device) fn forget_imported(&mut self, group: GroupId) {
        self.vault.delete(Table::Imported.key(&[group.as_bytes()]));
    }

    fn export_row(
        &self,
        table: Table,
        key: &[u8],
        record: Record,
        until: u64,
    ) -> Result<Option<Record>, Error> {
        if matches!(table, Table::Pins | Table::Blocked) {
            return Ok(Some(record));
        }
        let id = split(key).map_err(|_| Error::damaged("an id"))?.0;
        let seat = self.current_seat(id).ok();
        if !seat.is_some_and(|it| it.notes.standing == Standing::Member)
            || self.conversation(id)?.declined
        {
            return Ok(None);
        }
        Ok(match table {
            Table::Activity => {
                let Activity { read, at, .. } = record.parse()?;
                let (read, unread) = (read.min(until), 0);
                Some(Record::of(&Activity { read, unread, at }))
            }
            Table::Receipts => {
                let Reader { name, position } = record.parse()?;
                let position = position.min(until);
                Some(Record::of(&Reader { name, position }))
            }
            Table::Messages => Some(self.parse_row(&record)?)
                .filter(|row| row.position <= until && row.failure.is_none())
                .map(|row| Record::plain(row.encode_to_vec())),
            _ => Some(record),
        })
    }

    /// `ahead` is how far this device's own time is ahead of the other's.
    fn import_row(
        &mut self,
        table: Table,
        key: &[u8],
        record: Record,
        ahead: i64,
    ) -> Result<(), Error> {
        let key = match table {
            // The keys of these two are blinded, by each device in its own way.
            Table::Pins => {
                let pins: Vec<Pin> = parse(&record)?;
                self.pin_key(&pins.first().ok_or_else(malformed)?.name)
            }
            Table::Blocked => self.block_key(&parse::<String>(&record)?),
            Table::Conversations => {
                let conversation: Conversation = parse(&record)?;
                let imported = Table::Imported.key(&[conversation.current.as_bytes()]);
                self.vault
                    .put(imported, Record::of(&(split(key)?.0, conversation)));
                return Ok(());
            }
            Table::Messages => {
                let (group, id) = split(key)?;
                let id = MessageId::from_slice(id).map_err(|_| malformed())?;
                let row = Row::decode(record.data.as_slice()).ok();
                let mut row = row.filter(|it| !it.is_queued()).ok_or_else(malformed)?;
                row.expires = row.expires.map(|it| it.saturating_add_signed(ahead));
                self.reserve_position(row.position);
                return self.insert_row(group, id, row);
            }
            Table::Activity => {
                self.reserve_position(parse::<Activity>(&record)?.read);
                table.key(&[key])
            }
            Table::Receipts => {
                self.reserve_position(parse::<Reader>(&record)?.position);
                table.key(&[key])
            }
            _ => table.key(&[key]),
        };
        self.vault.put(key, record);
        Ok(())
    }

    /// Makes the messages that this device reads for itself come after a position.
    fn reserve_position(&mut self, position: u64) {
        self.counters.position = self.counters.position.max(position);
        self.save_counters();
    }
}

fn split(key: &[u8]) -> Result<(GroupId, &[u8]), Error> {
    let (group, rest) = key.split_first_chunk().ok_or_else(malformed)?;
    Ok((GroupId::from(*group), rest))
}

fn parse<T: serde::de::DeserializeOwned>(record: &Record) -> Result<T, Error> {
    record.parse().map_err(|_| malformed())
}

fn malformed() -> Error {
    Error::Link("the other device sent history that this release cannot read".into())
}
