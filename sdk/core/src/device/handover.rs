//! The history that a device hands to a newly linked one, page by page.
//!
//! The new device is in the groups before the first page is made, and reads their logs only after
//! the last. So whatever happens in between reaches it through the log, and the pages need not be
//! of one moment.

use prost::Message as _;
use sheaf_proto::{
    limits,
    wire::{self, choice},
};

use super::{erasing::erasure_item, state::Device};
use crate::{
    Error, GroupId, Status, choices, contacts,
    conversations::{acceptances, is_own_group},
    group::Group,
    history::{History, QUEUED, reactions, receipts},
    membership::Membership,
    records::{
        conversation::Conversation,
        group::STATE,
        handover::{Item, Page, VERSION, take},
        history::{Activity, Receipt},
        membership::MembershipState,
    },
    recovery::departures,
    store::{Record, Table, number, split_number},
    transaction::Transaction,
};

/// A page ends with the item that takes it past this. No item is over 300 KiB.
const PAGE_BYTES: usize = limits::PIECE_BYTES / 2;
/// Rows that are read at a time.
const ROWS: usize = 32;

/// The tables whose rows become items, in order.
const TABLES: [Table; 19] = [
    Table::Pins,
    Table::Blocked,
    Table::Choices,
    Table::Conversations,
    Table::Activity,
    Table::Cleared,
    Table::EarlyErasures,
    Table::MessageIndex,
    Table::Timeline,
    Table::Silent,
    Table::Reactions,
    Table::Receipts,
    Table::Departed,
    Table::Deposed,
    Table::Expelled,
    Table::StateHashes,
    Table::Acceptances,
    Table::GroupData,
    Table::Memberships,
];

/// How far an export has come.
#[derive(Clone, Default)]
pub struct Bookmark {
    table: usize,
    /// The lowest key that is still to come.
    next: Vec<u8>,
    /// The last position when the export began. Later messages are left to the log, which has
    /// them in order.
    until: Option<u64>,
    layout: Option<usize>,
}

impl Device {
    /// The next page, or `None` after the last.
    pub fn export_page(&self, mark: &mut Bookmark) -> Result<Option<Vec<u8>>, Error> {
        let until = *mark.until.get_or_insert(self.history.last_position());
        self.history
            .check_layout(*mark.layout.get_or_insert(self.history.layout()))?;
        let (mut items, mut bytes) = (Vec::new(), 0);
        'page: while let Some(&table) = TABLES.get(mark.table) {
            let rows = self.tx.vault.scan_from(&table.key(&[]), &mark.next, ROWS)?;
            if rows.is_empty() {
                (mark.table, mark.next) = (mark.table + 1, Vec::new());
            }
            for (key, record) in rows {
                mark.next = [&key[..], &[0]].concat();
                if table == Table::GroupData && self.ended_group(&key).is_none() {
                    mark.next = [key.get(..16).unwrap_or_default(), &[u8::MAX]].concat();
                    continue 'page;
                }
                if let Some(frame) = self
                    .export_row(table, &key, record, until)?
                    .map(Item::encode)
                {
                    bytes += frame.encoded_len() + 4;
                    items.push(frame);
                }
                if bytes > PAGE_BYTES {
                    break 'page;
                }
            }
        }
        let time = Some(self.tx.own_time());
        Ok((!items.is_empty()).then(|| {
            Page {
                items,
                time,
                version: VERSION,
            }
            .encode_to_vec()
        }))
    }

    /// Stores a page. Call it only before this device first follows the relay.
    pub fn import_page(&mut self, page: &[u8]) -> Result<(), Error> {
        let page = Page::decode(page)
            .ok()
            .filter(|it| it.version <= VERSION)
            .ok_or_else(malformed)?;
        let ahead = page
            .time
            .and_then(|time| self.tx.own_time().checked_signed_diff(time));
        for frame in page.items {
            let mut item = Item::decode(frame).ok_or_else(malformed)?;
            match &mut item {
                Item::Message(_, it) => {
                    if it.is_queued()
                        || self
                            .tx
                            .vault
                            .contains(&Table::Messages.key(&[&number(it.position)]))?
                    {
                        return Err(malformed());
                    }
                    it.expires = it
                        .expires
                        .map(|it| it.saturating_add_signed(ahead.unwrap_or(0)));
                }
                Item::Activity(_, Activity { read: QUEUED.., .. })
                | Item::Receipt(
                    _,
                    _,
                    Receipt {
                        position: QUEUED.., ..
                    },
                ) => return Err(malformed()),
                _ => {}
            }
            match item {
                Item::Ended(group, left) => self.import_ended(group, left)?,
                Item::Choice(wire::Choice {
                    stamp,
                    kind: Some(choice::Kind::Card(card)),
                    ..
                }) => self.merge_own_card(wire::Card { stamp, ..card })?,
                item => import(&mut self.tx, &mut self.history, item)?,
            }
        }
        Ok(())
    }

    /// Makes a conversation that no welcome will bring, from the items before.
    fn import_ended(&mut self, id: GroupId, left: bool) -> Result<(), Error> {
        let (key, state) = (
            Table::Imported.key(&[id.as_bytes()]),
            Table::GroupData.key(&[id.as_bytes()]),
        );
        let group = Group::from_rows(&self.me.realm, 0, self.tx.vault.scan(&state)?);
        self.tx.vault.delete_all(&state)?;
        let imported: Option<(GroupId, Conversation)> = self.tx.vault.load(&key)?;
        // The group may have changed between two pages.
        if let Some((group, (conversation, known))) =
            group.filter(|it| it.public().group() == id).zip(imported)
        {
            let mut membership = Membership::new(group, conversation, self.tx.now());
            membership.end(match left {
                true => MembershipState::Left,
                false => MembershipState::Removed,
            });
            self.tx.vault.delete(key);
            self.edit_conversation(conversation, |it| *it = known);
            self.save(membership);
        }
        Ok(())
    }

    /// The membership whose id a key begins with, if it is the last of a conversation that has ended.
    fn ended_group(&self, mut key: &[u8]) -> Option<&Membership> {
        let membership = self.conversations.membership(take(&mut key)?)?;
        let is_last = self
            .conversations
            .get(membership.conversation())
            .ok()?
            .current
            == membership.id();
        let has_ended = !membership.is_member() && !membership.is_dormant();
        (is_last && has_ended && self.is_handed_over(membership.conversation()))
            .then_some(membership)
    }

    /// Whether a part of a conversation is one that the user has, and not one that is kept out of sight.
    pub(super) fn is_handed_over(&self, id: GroupId) -> bool {
        !is_own_group(id)
            && self.conversations.get(id).is_ok_and(|it| !it.is_declined())
            && self
                .conversations
                .current(id)
                .is_ok_and(|it| !it.was_refused())
    }

    /// `None` for a row that stays here.
    fn export_row(
        &self,
        table: Table,
        mut key: &[u8],
        record: Record,
        until: u64,
    ) -> Result<Option<Item>, Error> {
        let (key, damaged) = (&mut key, || Error::damaged("an id"));
        match table {
            Table::Pins => return Ok(Some(Item::Pins(record.parse()?))),
            Table::Blocked => return Ok(Some(Item::Blocked(record.parse()?))),
            Table::Choices => return Ok(Some(Item::Choice(choices::parse(&record)?))),
            // Those of forgotten conversations too.
            Table::Cleared | Table::EarlyErasures | Table::MessageIndex => {
                return erasure_item(table, key, &record);
            }
            Table::GroupData => {
                let group = take(key).ok_or_else(damaged)?;
                let slot = key.strip_prefix(&[STATE]);
                return Ok(slot.map(|it| Item::StateRow(group, it.to_vec(), record.data)));
            }
            Table::Memberships => {
                let has_left = |it| self.conversations.status(it) == Status::Left;
                return Ok(self
                    .ended_group(key)
                    .map(|it| Item::Ended(it.id(), has_left(it))));
            }
            _ => {}
        }
        let id: GroupId = take(key).ok_or_else(damaged)?;
        if !self.is_handed_over(id) {
            return Ok(None);
        }
        let item = match table {
            Table::Conversations => Some(Item::Conversation(id, Box::new(record.parse()?))),
            Table::Activity => {
                let Activity { read, at, .. } = record.parse()?;
                Some(Item::Activity(
                    id,
                    Activity {
                        read: read.min(until),
                        at,
                        ..Default::default()
                    },
                ))
            }
            Table::Timeline | Table::Silent => {
                let message = History::message_at(&self.tx.vault, split_number(key)?.0)?;
                // A silent one that is deleted no longer says that it was silent.
                let wanted = message.position <= until
                    && message.failure.is_none()
                    && message.is_silent() == (table == Table::Silent);
                return Ok(wanted.then(|| Item::Message(id, Box::new(message))));
            }
            Table::Reactions => {
                let (message, account) = take(key).zip(take(key)).ok_or_else(damaged)?;
                let position = History::index(&self.tx.vault, id, message)?.position;
                let chosen =
                    reactions::chosen(&self.tx.vault, position.ok_or_else(damaged)?, account)?;
                Some(Item::Reactions(id, message, account, chosen))
            }
            Table::Receipts => {
                let Receipt { name, position } = record.parse()?;
                take(key).map(|account| {
                    Item::Receipt(
                        id,
                        account,
                        Receipt {
                            name,
                            position: position.min(until),
                        },
                    )
                })
            }
            Table::Departed => take::<32, _>(key).map(|who| Item::Departed(id, who)),
            Table::StateHashes => Some(Item::StateHash(id, key.to_vec(), record.data)),
            Table::Expelled => take(key).map(|account| Item::Expelled(id, account)),
            Table::Deposed => take(key).map(|account| Item::Deposed(id, account)),
            _ => take(key)
                .zip(take(key))
                .map(|(account, group)| Item::Acceptance(id, account, group, record.data)),
        };
        item.ok_or_else(damaged).map(Some)
    }
}

/// Stores an item. A conversation waits until the welcome to its group arrives.
pub(crate) fn import(tx: &mut Transaction, history: &mut History, item: Item) -> Result<(), Error> {
    let vault = &mut tx.vault;
    match item {
        Item::Pins(pins) => contacts::save_pins(vault, &pins),
        Item::Blocked(name) => contacts::set_blocked(vault, &name, true),
        Item::Choice(choice) => drop(choices::merge(tx, &choice)?),
        Item::Conversation(id, it) => {
            vault.save(Table::Imported.key(&[it.current.as_bytes()]), &(id, &it))
        }
        Item::Activity(id, activity) => {
            history.reserve_position(vault, activity.read);
            // The messages that follow are counted as they are stored.
            History::edit_activity(vault, id, |it| {
                *it = Activity {
                    unread: 0,
                    mentions: 0,
                    ..activity
                }
            })?;
        }
        Item::Cleared(id, it) => History::note_cleared(vault, id, it)?,
        Item::Gone(id, message, it) => History::note_gone(vault, id, message, it)?,
        Item::Message(id, message) => history.insert(tx, id, *message)?,
        Item::Reactions(id, message, account, it) => {
            reactions::save(vault, (id, message), account, &it)?
        }
        Item::Receipt(id, account, receipt) => {
            history.reserve_position(vault, receipt.position);
            receipts::set(vault, id, account, &receipt);
        }
        Item::Departed(id, who) => departures::set_departed(vault, id, &who, true),
        Item::StateHash(id, epoch, hash) => vault.put(
            Table::StateHashes.key(&[id.as_bytes(), &epoch]),
            Record::plain(hash),
        ),
        Item::Expelled(id, account) => departures::set_expelled(vault, id, account, true),
        Item::Deposed(id, account) => departures::depose(vault, id, account),
        Item::Acceptance(id, account, group, data) => {
            vault.put(
                acceptances::row_key(id, account, group),
                Record::plain(data),
            );
        }
        Item::StateRow(group, slot, part) => vault.put(
            Table::GroupData.key(&[group.as_bytes(), &[STATE], &slot]),
            Record::plain(part),
        ),
        Item::Ended(..) | Item::Unknown => {}
    }
    Ok(())
}

fn malformed() -> Error {
    Error::Link("the other device sent history that this release cannot read".into())
}
