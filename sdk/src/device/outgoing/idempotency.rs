//! Requests that are safe to repeat.
//!
//! An idempotency key fixes the id of a message or a group, so readers and the relay drop a repeat
//! even from a device that was restored from a backup. Beside that id the device keeps a
//! *fingerprint* of what was asked for, which tells a repeat from a mistake. The key goes into the
//! fingerprint and is not stored, so the fingerprint does not help to guess a deleted text.

use prost::Message as _;
use sheaf_crypto::hash;
use sheaf_proto::{Name, wire};

use super::posts::Posted;
use crate::{
    Draft, Error, GroupId, MessageId,
    device::{Device, Settings, Settled, timeline::shorten},
    store::{Key, Record, Table},
};

/// A hash of an idempotency key and of the request that it came with.
#[derive(PartialEq)]
pub(in crate::device) struct Fingerprint([u8; 32]);

impl Fingerprint {
    /// `None` for a draft without a key.
    pub(super) fn of_post(draft: &Draft, attachment: Option<&wire::Attachment>) -> Option<Self> {
        let post = wire::Post {
            attachment: attachment.cloned(),
            ..draft.post.clone()
        };
        let (key, file) = (draft.key.as_ref()?, draft.file_hash.unwrap_or_default());
        Some(Self::new(key, &[&file, &gist(post).encode_to_vec()]))
    }

    pub(in crate::device) fn of_group(key: &str, settings: &Settings, names: &[Name]) -> Self {
        let mut names = Vec::from_iter(names.iter().map(Name::as_str));
        names.sort_unstable();
        // A name has no control character.
        let (names, title) = (names.join("\0"), settings.title.as_bytes());
        Self::new(
            key,
            &[&hash("fingerprint-title", &[title]), names.as_bytes()],
        )
    }

    fn new(key: &str, [fixed, rest]: &[&[u8]; 2]) -> Self {
        let key = hash("fingerprint-key", &[key.as_bytes()]);
        Self(hash("fingerprint", &[&key, fixed, rest]))
    }
}

impl Device {
    /// The id on the wire that a draft's key gives it in one part of a conversation.
    pub(super) fn keyed_id(&self, part: GroupId, draft: &Draft) -> Option<MessageId> {
        let key = draft.key.as_ref()?.as_bytes();
        let parts = [b"\0post", &part.as_bytes()[..], key].concat();
        Some(shorten(self.vault.blind(&parts)))
    }

    pub(in crate::device) fn keyed_group(&self, key: &str) -> GroupId {
        let id = shorten(self.vault.blind(&[b"\0group", key.as_bytes()].concat()));
        (*id.as_bytes()).into()
    }

    /// The part and the id of the post that has a draft's key already, unless that has failed.
    pub(super) fn earlier_post(
        &self,
        group: GroupId,
        draft: &Draft,
    ) -> Result<Option<(GroupId, MessageId)>, Error> {
        for part in self.parts(group)? {
            if let Some(id) = self.keyed_id(part, draft).map(|it| self.own_post_id(it))
                && (self.seen(part, id)?.is_some() || self.find_queued(part, id).is_some())
            {
                return Ok(Some((part, id)));
            }
        }
        Ok(None)
    }

    /// Gives the earlier post, if `post` says the same.
    pub(super) fn repeat_post(
        &mut self,
        (part, id): (GroupId, MessageId),
        fingerprint: &Fingerprint,
        post: wire::Post,
    ) -> Result<Posted, Error> {
        // A post from version 1, or from before a restored backup, can only be compared as it is now.
        let same = match self.has_fingerprint(part, Some(id), fingerprint)? {
            Some(same) => same,
            None => {
                let earlier = self.find_row(part, id).ok().filter(|row| !row.edited);
                (earlier.and_then(|row| row.post)).is_none_or(|it| gist(it) == gist(post))
            }
        };
        if !same {
            let (group, message) = (self.shown_id(part), Some(id));
            return Err(Error::KeyReused { group, message });
        }
        let queued = self.find_queued(part, id);
        self.settled
            .extend(queued.map(|(_, intent)| Settled::Stored(part, intent.id)));
        Ok(Posted {
            part,
            id,
            repeated: true,
            seq: self.seen(part, id)?.map(|it| it.seq),
        })
    }

    /// Whether a group or a message was made by the same request. `None` if that is not known.
    pub(in crate::device) fn has_fingerprint(
        &self,
        group: GroupId,
        message: Option<MessageId>,
        fingerprint: &Fingerprint,
    ) -> Result<Option<bool>, Error> {
        let stored = self.vault.get(&key(group, message))?;
        Ok(stored.map(|it| it.data == fingerprint.0))
    }

    pub(in crate::device) fn set_fingerprint(
        &mut self,
        group: GroupId,
        message: Option<MessageId>,
        fingerprint: &Fingerprint,
    ) {
        let record = Record::plain(fingerprint.0.to_vec());
        self.vault.put(key(group, message), record);
    }
}

/// A post without what differs between two attempts to send it.
fn gist(post: wire::Post) -> wire::Post {
    let attachment = post.attachment.map(|file| wire::Attachment {
        name: file.name,
        media_type: file.media_type,
        size: file.size,
        ..Default::default()
    });
    wire::Post {
        attachment,
        lifetime: 0,
        ..post
    }
}

fn key(group: GroupId, message: Option<MessageId>) -> Key {
    let message = message.map(MessageId::to_vec).unwrap_or_default();
    Table::Fingerprints.key(&[group.as_bytes(), &message])
}
