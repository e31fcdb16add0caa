//! Messages as apps see them: the stored ones, and after them those in the outbox.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, btree_map::Entry},
};

use super::{QUEUED, Reader, Row};
use crate::{
    AccountId, Attachment, Custom, Error, GroupId, Message, MessageId, MessageState, Page,
    device::{
        Device,
        outgoing::outbox::{Intent, ORDINARY},
    },
    error::check_limit,
    files::safe_name,
};

/// The longest list in a [`Message`].
pub(super) const LISTED: usize = 100;
const PAGE_MESSAGES: usize = 1_000;
/// A page ends with the message that takes it past this.
const PAGE_BYTES: usize = 2 << 20;

/// The read receipts of some groups, so that showing many messages reads them once.
#[derive(Default)]
pub(in crate::device) struct Readers(BTreeMap<GroupId, Vec<Reader>>);

impl Device {
    pub(crate) fn message(&self, group: GroupId, id: MessageId) -> Result<Message, Error> {
        let group = self.part_with(group, id)?;
        let row = self.find_row(group, id)?;
        self.show(group, id, row, &mut Readers::default())
    }

    pub(crate) fn messages(
        &self,
        group: GroupId,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Page, Error> {
        if limit == 0 {
            return Err(Error::Invalid("a page has at least one message".into()));
        }
        check_limit(limit, PAGE_MESSAGES, "messages in a page")?;
        let before = before.unwrap_or(u64::MAX);
        let mut listed = Vec::new();
        for part in self.parts(group)? {
            let outbox = self.conversation(part)?.outbox.iter().rev();
            let queued = outbox.filter(|(_, it)| it.action.post().is_some());
            let queued = queued.map(|(place, it)| (queued_position(*place), *place, it));
            let queued = queued.filter(|it| it.0 < before).take(limit + 1);
            listed.extend(queued.map(|(position, place, it)| {
                (position, part, self.own_post_id(it.id), Some((place, it)))
            }));
            let stored = self.listed_before(part, before, limit + 1)?.into_iter();
            listed.extend(stored.map(|(position, id)| (position, part, id, None)));
        }
        listed.sort_by_key(|it| Reverse(it.0));

        let (mut readers, mut bytes) = (Readers::default(), 0);
        let (mut messages, mut older) = (Vec::<Message>::new(), None);
        for (_, part, id, queued) in listed {
            if messages.len() == limit || bytes > PAGE_BYTES {
                older = messages.last().map(|oldest| oldest.position);
                break;
            }
            let row = match queued {
                Some((place, intent)) => self.queued_row(place, intent).map(|it| it.1),
                None => self.row(part, id)?,
            };
            let row = row.ok_or(Error::damaged("a message"))?;
            let message = self.show(part, id, row, &mut readers)?;
            bytes += message.weight();
            messages.push(message);
        }
        messages.reverse();
        Ok(Page { messages, older })
    }

    /// A message that is stored or queued.
    pub(in crate::device) fn find_row(&self, group: GroupId, id: MessageId) -> Result<Row, Error> {
        self.conversation(group)?;
        let queued = || {
            let (place, intent) = self.find_queued(group, id)?;
            Some(self.queued_row(place, &intent)?.1)
        };
        let row = self.row(group, id)?.or_else(queued);
        row.ok_or(Error::UnknownMessage(id))
    }

    pub(in crate::device) fn show(
        &self,
        group: GroupId,
        id: MessageId,
        row: Row,
        readers: &mut Readers,
    ) -> Result<Message, Error> {
        let (own, mut read_by) = (row.is_by(self.me.certificate.account()), Vec::new());
        if own && row.failure.is_none() {
            let readers = match readers.0.entry(group) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(self.readers(group)?),
            };
            let past = readers.iter().filter(|it| it.position >= row.position);
            read_by.extend(past.take(LISTED).map(|it| it.name.clone()));
        }
        let state = match &row.failure {
            Some(reason) => MessageState::Failed(reason.clone()),
            None if row.is_queued() => MessageState::Queued,
            None if read_by.is_empty() => MessageState::Sent,
            None => MessageState::Read,
        };
        let (deleted, post) = (row.post.is_none(), row.post.unwrap_or_default());
        Ok(Message {
            id,
            group: self.shown_id(group),
            sender: row.sender,
            account: AccountId::from_slice(&row.account)
                .map_err(|_| Error::damaged("a message"))?,
            own,
            trusted: row.trusted,
            time: row.time,
            position: row.position,
            state,
            text: post.text,
            reply_to: MessageId::from_slice(&post.reply_to).ok(),
            attachment: post.attachment.map(|file| Attachment {
                name: safe_name(&file.name),
                media_type: file.media_type,
                size: file.size,
            }),
            custom: post.custom.map(|custom| Custom {
                content_type: custom.content_type,
                data: custom.data,
            }),
            edited: row.edited,
            deleted,
            resent: row.resent,
            expires: (row.expires).map(|time| self.clock.on_system_clock(time, &self.env)),
            reactions: self.reactions(group, id)?,
            read_by,
        })
    }

    pub(in crate::device) fn queued_row(
        &self,
        place: u64,
        intent: &Intent,
    ) -> Option<(MessageId, Row)> {
        let (me, post) = (&self.me.certificate, intent.action.post()?.clone());
        let mut row = Row::new(me.name(), me.account(), intent.action.content()?.time, post);
        row.position = queued_position(place);
        Some((self.own_post_id(intent.id), row))
    }
}

fn queued_position(place: u64) -> u64 {
    QUEUED + place % ORDINARY
}
