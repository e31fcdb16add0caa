//! Storing events, and finding them by cursor.

use super::{
    erasing::{BATCH, rows_through},
    messages::History,
};
use crate::{
    Error, GroupId, MessageId,
    records::{
        event::{EventKind, StoredEvent, What},
        history::StoredMessage,
    },
    store::{Key, Table, Vault, number, split_number},
    transaction::Transaction,
};

impl History {
    pub(crate) fn last_event(&self) -> u64 {
        self.end.cursor
    }

    pub(crate) fn push_event(&mut self, vault: &mut Vault, event: &StoredEvent) {
        let (cursor, position) = (self.end.cursor + 1, self.end.position + 1);
        if is_notice(&event.what) {
            self.end.position = position;
            let key = Table::Notices.key(&[event.conversation.as_bytes(), &number(position)]);
            vault.save(key, &cursor);
        }
        self.insert_event(vault, cursor, event);
    }

    /// Appends a message that the log has at `seq`, together with the event that announces it.
    pub(crate) fn post(
        &mut self,
        tx: &mut Transaction,
        conversation: GroupId,
        seq: u64,
        message: StoredMessage,
    ) -> Result<(), Error> {
        let (cursor, time, what) = (self.end.cursor + 1, message.time, What::Posted(message.id));
        // The message's own row names this event, which saves a row for each message.
        self.save_event(
            &mut tx.vault,
            cursor,
            &StoredEvent {
                conversation,
                seq,
                time,
                what,
            },
        );
        self.append(
            tx,
            conversation,
            StoredMessage {
                event: Some(cursor),
                ..message
            },
        )
    }

    /// Stores an event that has its cursor.
    pub(crate) fn insert_event(&mut self, vault: &mut Vault, cursor: u64, event: &StoredEvent) {
        self.save_event(vault, cursor, event);
        if let Some(message) = subject(&event.what) {
            vault.set(
                events_about(event.conversation, message).join(&number(cursor)),
                true,
            );
        }
    }

    fn save_event(&mut self, vault: &mut Vault, cursor: u64, event: &StoredEvent) {
        self.reserve_cursor(vault, cursor);
        let (cursor, group) = (number(cursor), event.conversation);
        vault.save(Table::Events.key(&[&cursor]), event);
        vault.set(Table::EventIndex.key(&[group.as_bytes(), &cursor]), true);
    }

    /// Makes later events come after a cursor.
    pub(crate) fn reserve_cursor(&mut self, vault: &mut Vault, cursor: u64) {
        self.end.cursor = self.end.cursor.max(cursor);
        vault.save(Table::HistoryEnd.key(&[]), &self.end);
    }

    /// The events of all conversations after a cursor, each with its own.
    pub(crate) fn events(
        vault: &Vault,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(u64, StoredEvent)>, Error> {
        let rows = vault.scan_from(
            &Table::Events.key(&[]),
            &number(after.saturating_add(1)),
            limit,
        )?;
        rows.iter()
            .map(|(key, record)| Ok((split_number(key)?.0, record.parse()?)))
            .collect()
    }

    /// As [`Self::events`], for the parts of one conversation.
    pub(crate) fn events_in(
        vault: &Vault,
        parts: &[GroupId],
        after: u64,
        limit: usize,
    ) -> Result<Vec<(u64, StoredEvent)>, Error> {
        let (start, mut keys) = (number(after.saturating_add(1)), Vec::new());
        for part in parts {
            let rows =
                vault.scan_from(&Table::EventIndex.key(&[part.as_bytes()]), &start, limit)?;
            keys.extend(rows.into_iter().map(|(key, _)| key));
        }
        keys.sort();
        let event = |key: &Vec<u8>| {
            let cursor = split_number(key)?.0;
            Ok((cursor, Self::event_at(vault, cursor)?))
        };
        keys.iter().take(limit).map(event).collect()
    }

    pub(crate) fn event_at(vault: &Vault, cursor: u64) -> Result<StoredEvent, Error> {
        let event = vault.load(&Table::Events.key(&[&number(cursor)]))?;
        event.ok_or_else(|| Error::damaged("an event"))
    }

    /// Forgets a conversation's events up to a cursor that go neither with a row nor with a message.
    pub(super) fn forget_loose_events(
        vault: &mut Vault,
        group: GroupId,
        mut last: u64,
    ) -> Result<(), Error> {
        while last > 0 {
            let rows = rows_through(vault, (Table::EventIndex, group), last, BATCH)?;
            last = rows.get(BATCH - 1).map_or(0, |it| it.0 - 1);
            for (cursor, _) in rows {
                let what = Self::event_at(vault, cursor)?.what;
                if matches!(what, What::Plain(_)) && !is_notice(&what) && subject(&what).is_none() {
                    forget_event(vault, group, &number(cursor));
                }
            }
        }
        Ok(())
    }

    pub(super) fn forget_events_about(
        vault: &mut Vault,
        group: GroupId,
        message: &StoredMessage,
    ) -> Result<(), Error> {
        let later = vault.scan(&events_about(group, message.id))?.into_iter();
        for cursor in later
            .map(|(cursor, _)| cursor)
            .chain(message.event.map(number))
        {
            vault.delete(events_about(group, message.id).join(&cursor));
            forget_event(vault, group, &cursor);
        }
        Ok(())
    }
}

/// `cursor` is as it is in keys.
pub(super) fn forget_event(vault: &mut Vault, group: GroupId, cursor: &[u8]) {
    vault.delete(Table::Events.key(&[cursor]));
    vault.delete(Table::EventIndex.key(&[group.as_bytes(), cursor]));
}

/// Whether an event gets a row in the timeline. None does that is about one message, and so may go with it.
fn is_notice(what: &What) -> bool {
    let What::Plain(kind) = what else {
        return false;
    };
    match &**kind {
        EventKind::Disappeared { .. }
        | EventKind::PreferencesChanged
        | EventKind::HistoryChanged { .. }
        | EventKind::ProfileChanged { .. }
        | EventKind::AccountChanged { .. }
        | EventKind::JoinRequested { .. } => false,
        // An app's state is not for people.
        EventKind::Updated {
            title: None,
            description: None,
            disappear_after: None,
            image: false,
            shares_history: None,
            ..
        } => false,
        EventKind::Changed(it) => {
            let members = [&it.added, &it.removed, &it.left, &it.promoted, &it.demoted];
            let keys = [&it.linked, &it.revoked, &it.rekeyed, &it.evicted];
            members.into_iter().chain(keys).any(|it| !it.is_empty())
                || it.anyone_may_add.is_some()
                || it.heir.is_some()
                || it.links_changed
                || it.repair_after.is_some()
        }
        _ => subject(what).is_none(),
    }
}

/// The message together with which an event disappears.
fn subject(what: &What) -> Option<MessageId> {
    match what {
        What::Posted(message) | What::Edited(message) | What::Reacted { message, .. } => {
            Some(*message)
        }
        What::Plain(kind) => match **kind {
            EventKind::Deleted { message, .. }
            | EventKind::Reacted { message, .. }
            | EventKind::Read { message, .. } => Some(message),
            _ => None,
        },
        What::Failed { .. } => None,
    }
}

fn events_about(group: GroupId, id: MessageId) -> Key {
    Table::EventsAbout.key(&[group.as_bytes(), id.as_bytes()])
}
