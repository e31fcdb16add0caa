//! What this device has sent lately, in case the relay loses it.
//!
//! The journal has no text. A message is made again from the history, so what has been deleted or
//! has disappeared there cannot be sent again.

use serde::{Deserialize, Serialize};
use sheaf_proto::wire::{self, content::Kind};

use crate::{
    Error, GroupId, MessageId,
    device::{Device, WEEK, seat::Seat},
    store::{Key, Record, Table},
};

/// Messages in a conversation's journal, past which the oldest is dropped.
const MESSAGES: u64 = 10_000;

/// One message of this device in a group's log.
#[derive(Serialize, Deserialize)]
pub(super) struct Logged {
    /// Its id on the wire.
    id: MessageId,
    pub(super) group: GroupId,
    pub(super) epoch: u64,
    /// When it was read back, by the device's own time.
    at: u64,
    /// As in its content.
    time: u64,
    what: What,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum What {
    Post,
    Edit(MessageId),
    Deletion(MessageId),
    Reaction {
        post: MessageId,
        emoji: String,
        remove: bool,
    },
}

impl Device {
    /// Notes a message of this device at the seat's cursor, if it is of a kind that is sent again.
    pub(in crate::device) fn journal(
        &mut self,
        seat: &Seat,
        id: MessageId,
        content: &wire::Content,
    ) -> Result<(), Error> {
        let post = |id: &[u8]| MessageId::from_slice(id).ok();
        let what = match &content.kind {
            Some(Kind::Post(_)) => Some(What::Post),
            Some(Kind::Edit(edit)) => post(&edit.post).map(What::Edit),
            Some(Kind::Deletion(id)) => post(id).map(What::Deletion),
            Some(Kind::Reaction(it)) => post(&it.post).map(|post| What::Reaction {
                post,
                emoji: it.emoji.clone(),
                remove: it.remove,
            }),
            _ => None,
        };
        let Some(what) = what else { return Ok(()) };
        let logged = Logged {
            id,
            group: seat.id(),
            epoch: seat.state().epoch(),
            at: self.own_time(),
            time: content.time,
            what,
        };
        let conversation = seat.notes.conversation;
        let number = self.journal_end(conversation)? + 1;
        self.vault
            .put(key(conversation, number), Record::of(&logged));
        if number > MESSAGES {
            self.vault.delete(key(conversation, number - MESSAGES));
        }
        if seat.is_superseded() {
            // It landed after the conversation had moved on, where not everybody reads any more.
            let current = self.current_seat(conversation)?.clone();
            let leaves = current.state().tree().leaves();
            self.queue_backlog(&current, leaves, number)?;
        }
        Ok(())
    }

    /// The number of the last message, or 0.
    pub(super) fn journal_end(&self, id: GroupId) -> Result<u64, Error> {
        let last = self.vault.scan_before(&prefix(id), &[0xff], 1)?.pop();
        last.map_or(Ok(0), |(key, _)| number_in(&key))
    }

    /// The messages from the number `first` on, with their numbers.
    pub(super) fn journal_from(
        &self,
        id: GroupId,
        first: u64,
    ) -> Result<Vec<(u64, Logged)>, Error> {
        let rows = (self.vault).scan_from(&prefix(id), &first.to_be_bytes(), usize::MAX)?;
        let parse = |(key, record): (Vec<u8>, Record)| Ok((number_in(&key)?, record.parse()?));
        rows.into_iter().map(parse).collect()
    }

    /// A post with the edits and the deletion that are still queued behind any backlog.
    fn as_intended(&self, id: GroupId, message: MessageId) -> Result<Option<wire::Post>, Error> {
        let mut post = self.row(id, message)?.and_then(|row| row.post);
        for intent in self.conversation(id)?.outbox.values() {
            match (
                intent.action.content().and_then(|it| it.kind.as_ref()),
                &mut post,
            ) {
                (Some(Kind::Deletion(it)), _) if it == message.as_bytes() => return Ok(None),
                (Some(Kind::Edit(it)), Some(post)) if it.post == message.as_bytes() => {
                    post.text.clone_from(&it.text)
                }
                _ => {}
            }
        }
        Ok(post)
    }

    /// A message as it would be sent again now, or `None` if it is gone. Only a deletion is given
    /// with its content if it is over a week old or may not be `disclosed`.
    pub(super) fn original(
        &self,
        id: GroupId,
        number: u64,
        disclosed: bool,
    ) -> Result<Option<(MessageId, Option<wire::Content>)>, Error> {
        let Some(record) = self.vault.get(&key(id, number))? else {
            return Ok(None);
        };
        let logged: Logged = record.parse()?;
        let live = |post| self.as_intended(id, post);
        let kind = match logged.what {
            What::Post => live(self.own_post_id(logged.id))?.map(Kind::Post),
            What::Edit(post) => live(post)?.map(|it| {
                let (post, text) = (post.to_vec(), it.text);
                Kind::Edit(wire::Edit { post, text })
            }),
            What::Deletion(post) => Some(Kind::Deletion(post.to_vec())),
            What::Reaction {
                post,
                emoji,
                remove,
            } => live(post)?.map(|_| {
                let post = post.to_vec();
                Kind::Reaction(wire::Reaction {
                    post,
                    emoji,
                    remove,
                })
            }),
        };
        let recent = self.own_time() < logged.at.saturating_add(WEEK);
        Ok(kind.map(|kind| {
            let whole = disclosed && recent || matches!(kind, Kind::Deletion(_));
            (
                logged.id,
                whole.then(|| wire::Content::new(logged.time, kind)),
            )
        }))
    }
}

fn prefix(id: GroupId) -> Key {
    Table::Journal.key(&[id.as_bytes()])
}

fn key(id: GroupId, number: u64) -> Key {
    prefix(id).join(&number.to_be_bytes())
}

fn number_in(key: &[u8]) -> Result<u64, Error> {
    let bytes = key.try_into().map_err(|_| Error::damaged("the journal"))?;
    Ok(u64::from_be_bytes(bytes))
}
