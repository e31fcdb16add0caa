//! Messages and events as apps see them.

use std::collections::{BTreeMap, btree_map::Entry};

use super::{
    messages::History,
    reactions::{self, LISTED},
    receipts,
};
use crate::{
    AccountId, Attachment, Custom, Error, Event, EventKind, GroupId, Message, MessageId,
    MessageState,
    attachments::safe_name,
    conversations::Conversations,
    people::People,
    records::{
        event::{StoredEvent, What},
        history::{Receipt, StoredMessage},
    },
    transaction::Transaction,
};

/// A page of events ends with the one that takes its messages past this.
const PAGE_BYTES: usize = 1 << 20;

/// Shows any number of messages, and reads each conversation's receipts only once for that.
pub(crate) struct Viewer<'a> {
    tx: &'a Transaction,
    conversations: &'a Conversations,
    people: &'a People,
    own: AccountId,
    receipts: BTreeMap<GroupId, Vec<Receipt>>,
    /// About how many bytes the messages so far take.
    pub(crate) bytes: usize,
}

impl<'a> Viewer<'a> {
    pub(crate) fn new(
        tx: &'a Transaction,
        conversations: &'a Conversations,
        people: &'a People,
        own: AccountId,
    ) -> Self {
        Self {
            tx,
            conversations,
            people,
            own,
            receipts: BTreeMap::new(),
            bytes: 0,
        }
    }

    pub(crate) fn message(
        &mut self,
        part: GroupId,
        stored: StoredMessage,
    ) -> Result<Message, Error> {
        let (own, vault, mut read_by) = (stored.account == self.own, &self.tx.vault, Vec::new());
        if own && stored.failure.is_none() {
            let receipts = match self.receipts.entry(part) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => {
                    unknown.insert(receipts::of_others(vault, part, self.own)?)
                }
            };
            let past = receipts.iter().filter(|it| it.position >= stored.position);
            read_by.extend(past.take(LISTED).map(|it| it.name.clone()));
        }
        let state = match &stored.failure {
            Some(reason) => MessageState::Failed(reason.clone()),
            None if stored.is_queued() => MessageState::Queued,
            None if read_by.is_empty() => MessageState::Sent,
            None => MessageState::Read,
        };
        let (deleted, post) = (
            stored.post.is_none(),
            stored.post.map(|it| it.0).unwrap_or_default(),
        );
        let message = Message {
            id: stored.id,
            group: self.conversations.shown_id(part),
            display_name: self
                .people
                .label(self.conversations, stored.account, &stored.sender),
            avatar: self.people.avatar(stored.account),
            sender: stored.sender,
            account: stored.account,
            own,
            trusted: stored.trusted,
            time: stored.time,
            position: stored.position,
            state,
            text: post.text,
            reply_to: MessageId::from_slice(&post.reply_to).ok(),
            attachment: post.attachment.map(|file| Attachment {
                name: safe_name(&file.name),
                media_type: file.media_type,
                size: file.size,
            }),
            custom: post.custom.map(|it| Custom {
                content_type: it.content_type,
                data: it.data,
            }),
            mentions: post.mentions,
            silent: post.silent,
            forwarded: post.forwarded,
            shared: stored.shared,
            edited: stored.edited,
            deleted,
            resent: stored.resent,
            expires: stored.expires.map(|time| self.tx.on_system_clock(time)),
            reactions: reactions::list(vault, stored.position, self.own)?,
            read_by,
        };
        self.bytes += message.weight();
        Ok(message)
    }

    /// As many of the events as fit in a page.
    pub(crate) fn events(mut self, stored: Vec<(u64, StoredEvent)>) -> Result<Vec<Event>, Error> {
        let fitting =
            |(cursor, event)| (self.bytes <= PAGE_BYTES).then(|| self.event(cursor, event));
        stored.into_iter().map_while(fitting).collect()
    }

    pub(crate) fn event(&mut self, cursor: u64, stored: StoredEvent) -> Result<Event, Error> {
        let (
            StoredEvent {
                conversation,
                seq,
                time,
                what,
            },
            damaged,
        ) = (stored, || Error::damaged("an event"));
        let mut find = |id| {
            let stored = History::message(&self.tx.vault, conversation, id)?;
            stored.map(|it| self.message(conversation, it)).transpose()
        };
        let kind = match what {
            What::Plain(kind) => (*kind).into(),
            What::Posted(id) => EventKind::Message(find(id)?.ok_or_else(damaged)?),
            What::Edited(id) => EventKind::Edited(find(id)?.ok_or_else(damaged)?),
            What::Reacted {
                message,
                reaction,
                by,
                removed,
            } => {
                let position = History::index(&self.tx.vault, conversation, message)?.position;
                let emoji =
                    reactions::emoji(&self.tx.vault, position.ok_or_else(damaged)?, reaction)?;
                EventKind::Reacted {
                    message,
                    by,
                    emoji: emoji.ok_or_else(damaged)?,
                    removed,
                }
            }
            What::Failed {
                request,
                reason,
                message,
            } => {
                let message = message.map(find).transpose()?.flatten();
                let message = message.filter(|it| matches!(it.state, MessageState::Failed(_)));
                EventKind::Failed {
                    request,
                    reason,
                    message,
                }
            }
        };
        if let EventKind::HistoryChanged { erased, .. } = &kind {
            self.bytes += 40 * erased.len();
        }
        Ok(Event {
            cursor,
            group: self.conversations.shown_id(conversation),
            seq,
            time,
            kind,
        })
    }
}
