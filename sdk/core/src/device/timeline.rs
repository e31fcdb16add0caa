//! Pages of a conversation: its stored messages and notices by position, and then its queued messages.

use std::cmp::Reverse;

use super::{history::queued_position, state::Device};
use crate::{
    Anchor, Error, GroupId, Page, Timeline, TimelineRow, check_limit,
    history::{History, Viewer},
    records::{history::StoredMessage, outbox::Intent},
    store::{Table, number, split_number},
};

const PAGE_ROWS: usize = 1_000;
/// A page ends with the row that takes it past this.
pub(super) const PAGE_BYTES: usize = 2 << 20;

/// The indexes that a page is drawn from.
pub(super) const MESSAGES: &[Table] = &[Table::Timeline];
const SHOWN: &[Table] = &[Table::Timeline, Table::Notices];
const ALL: &[Table] = &[Table::Timeline, Table::Notices, Table::Silent];

#[derive(Clone, Copy)]
pub(super) enum Direction {
    /// From just before a position.
    Back,
    /// From a position itself.
    Forward,
}

/// A row that has yet to be read.
pub(super) struct Slot<'a> {
    pub(super) position: u64,
    part: GroupId,
    source: Source<'a>,
}

enum Source<'a> {
    Stored,
    /// At this place in the outbox.
    Queued(u64, &'a Intent),
    /// The event with this cursor.
    Notice(u64),
}

impl Slot<'_> {
    /// When it was written, if it is a queued message.
    pub(super) fn queued_at(&self) -> Option<u64> {
        match self.source {
            Source::Queued(_, intent) => Some(intent.action.content()?.time),
            Source::Stored | Source::Notice(_) => None,
        }
    }
}

impl Device {
    /// Up to `limit` messages before a position, or else the newest.
    pub fn messages(
        &self,
        group: GroupId,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Page, Error> {
        let page = self.page(group, MESSAGES, (before.unwrap_or(u64::MAX), limit, 0))?;
        let messages = page.rows.into_iter().filter_map(|row| match row {
            TimelineRow::Message(message) => Some(message),
            TimelineRow::Notice(_) => None,
        });
        Ok(Page {
            messages: messages.collect(),
            older: page.older,
        })
    }

    /// Up to `limit` rows at an anchor, with silent messages or without.
    pub fn timeline(
        &self,
        group: GroupId,
        anchor: Anchor,
        limit: usize,
        with_silent: bool,
    ) -> Result<Timeline, Error> {
        let unread = self.first_unread(group)?;
        let around = |it: &StoredMessage| (it.position, limit / 2, limit - limit / 2);
        let span = match (anchor, &unread) {
            (Anchor::Newest, _) | (Anchor::FirstUnread, None) => (u64::MAX, limit, 0),
            (Anchor::Before(position), _) => (position, limit, 0),
            (Anchor::After(position), _) => (position.saturating_add(1), 0, limit),
            (Anchor::Around(id), _) => around(&self.find_message(self.part_with(group, id)?, id)?),
            (Anchor::FirstUnread, Some(message)) => around(message),
        };
        let page = self.page(group, if with_silent { ALL } else { SHOWN }, span)?;
        Ok(Timeline {
            first_unread: unread.map(|it| it.id),
            ..page
        })
    }

    fn first_unread(&self, group: GroupId) -> Result<Option<StoredMessage>, Error> {
        let mut firsts = Vec::new();
        for part in self.conversations.parts(group)? {
            firsts.extend(self.history.first_unread(&self.tx.vault, part)?);
        }
        Ok(firsts.into_iter().min_by_key(|it| it.position))
    }

    /// So many rows `before` a position, and so many `from` it on.
    pub(super) fn page(
        &self,
        group: GroupId,
        indexes: &[Table],
        (position, before, from): (u64, usize, usize),
    ) -> Result<Timeline, Error> {
        check_page(before + from, "message")?;
        // Gives the rows from the nearest on, and the position of the last if there are more.
        let mut viewer = self.viewer();
        let mut side = |direction, wanted: usize, bytes| {
            let (mut rows, mut last) = (Vec::new(), None);
            for slot in self.slots(group, indexes, (direction, position), wanted + 1)? {
                if rows.len() == wanted || viewer.bytes > bytes {
                    return Ok::<_, Error>((rows, Some(last)));
                }
                last = Some(slot.position);
                rows.push(self.row(&mut viewer, slot)?);
            }
            Ok((rows, None))
        };
        let share = if before == 0 {
            PAGE_BYTES
        } else {
            PAGE_BYTES / 2
        };
        let (later, newer) = match position {
            u64::MAX => (Vec::new(), None),
            _ => side(Direction::Forward, from, share)?,
        };
        let (mut rows, older) = side(Direction::Back, before, PAGE_BYTES)?;
        rows.reverse();
        rows.extend(later);
        Ok(Timeline {
            rows,
            older: older.map(|it| it.unwrap_or(position)),
            newer: newer.map(|it| it.unwrap_or(position.saturating_sub(1))),
            first_unread: None,
        })
    }

    /// Up to `limit` of a conversation's rows, from the nearest to a position on.
    pub(super) fn slots(
        &self,
        group: GroupId,
        indexes: &[Table],
        (direction, from): (Direction, u64),
        limit: usize,
    ) -> Result<Vec<Slot<'_>>, Error> {
        let (vault, start, mut slots) = (&self.tx.vault, number(from), Vec::new());
        for part in self.conversations.parts(group)? {
            let is_listed = |it: &Intent| {
                (it.action.post()).is_some_and(|it| !it.silent || indexes.contains(&Table::Silent))
            };
            let queued = self.outbox.iter(part).filter(|it| is_listed(it.1));
            let queued = queued.map(|(place, intent)| Slot {
                position: queued_position(place),
                part,
                source: Source::Queued(place, intent),
            });
            match direction {
                Direction::Back => {
                    slots.extend(queued.rev().filter(|it| it.position < from).take(limit))
                }
                Direction::Forward => {
                    slots.extend(queued.filter(|it| it.position >= from).take(limit))
                }
            }
            for index in indexes {
                let prefix = index.key(&[part.as_bytes()]);
                let rows = match direction {
                    Direction::Back => vault.scan_before(&prefix, &start, limit)?,
                    Direction::Forward => vault.scan_from(&prefix, &start, limit)?,
                };
                for (key, record) in rows {
                    let source = match index {
                        Table::Notices => Source::Notice(record.parse()?),
                        _ => Source::Stored,
                    };
                    slots.push(Slot {
                        position: split_number(&key)?.0,
                        part,
                        source,
                    });
                }
            }
        }
        match direction {
            Direction::Back => slots.sort_by_key(|it| Reverse(it.position)),
            Direction::Forward => slots.sort_by_key(|it| it.position),
        }
        slots.truncate(limit);
        Ok(slots)
    }

    fn row(&self, viewer: &mut Viewer<'_>, slot: Slot<'_>) -> Result<TimelineRow, Error> {
        let vault = &self.tx.vault;
        let message = match slot.source {
            Source::Stored => History::message_at(vault, slot.position)?,
            Source::Queued(place, intent) => {
                (self.queued_message(place, intent)).ok_or(Error::damaged("the outbox"))?
            }
            Source::Notice(cursor) => {
                let event = History::event_at(vault, cursor)?;
                viewer.bytes += minicbor::to_vec(&event).map_or(0, |it| it.len());
                return viewer.event(cursor, event).map(TimelineRow::Notice);
            }
        };
        viewer.message(slot.part, message).map(TimelineRow::Message)
    }
}

/// Checks how many rows a page is asked to have, each of which is a `noun`.
pub(super) fn check_page(rows: usize, noun: &str) -> Result<(), Error> {
    if rows == 0 {
        return Err(Error::Invalid(format!("a page has at least one {noun}")));
    }
    check_limit(rows, PAGE_ROWS, &format!("{noun}s in a page"))
}
