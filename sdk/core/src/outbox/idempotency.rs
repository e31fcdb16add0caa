//! Requests that are safe to repeat.
//!
//! An idempotency key fixes the id of a message or a group, so readers and the relay drop a repeat
//! even from a device that was restored from a backup. Beside that id the device keeps a
//! *fingerprint* of what was asked for, which tells a repeat from a mistake. The key goes into the
//! fingerprint and is not stored, so the fingerprint does not help to guess a deleted text.

use prost::Message as _;
use sheaf_crypto::hash;
use sheaf_proto::{Name, wire};

use crate::{
    GroupId, MessageId, history::shorten, records::conversation::Fingerprint, store::Vault,
};

impl Fingerprint {
    /// `file` is the hash of the attachment's plaintext.
    pub(crate) fn of_post(key: &str, post: &wire::Post, file: [u8; 32]) -> Self {
        Self::new(key, &file, &gist(post).encode_to_vec())
    }

    pub(crate) fn of_group(key: &str, title: &str, names: &[Name]) -> Self {
        let mut names = Vec::from_iter(names.iter().map(Name::as_str));
        names.sort_unstable();
        // A name has no control character.
        Self::new(
            key,
            &hash("fingerprint-title", &[title.as_bytes()]),
            names.join("\0").as_bytes(),
        )
    }

    fn new(key: &str, fixed: &[u8; 32], rest: &[u8]) -> Self {
        let key = hash("fingerprint-key", &[key.as_bytes()]);
        Self(shorten(hash("fingerprint", &[&key, fixed, rest])))
    }
}

/// The id on the wire that a key gives a post in one part of a conversation.
pub(crate) fn keyed_post(vault: &Vault, part: GroupId, key: &str) -> MessageId {
    shorten(vault.blind(&[b"\0post", &part.as_bytes()[..], key.as_bytes()].concat())).into()
}

pub(crate) fn keyed_group(vault: &Vault, key: &str) -> GroupId {
    shorten(vault.blind(&[b"\0group", key.as_bytes()].concat())).into()
}

/// A post without what differs between two attempts to send it.
pub(crate) fn gist(post: &wire::Post) -> wire::Post {
    let attachment = post.attachment.clone().map(|file| wire::Attachment {
        name: file.name,
        media_type: file.media_type,
        size: file.size,
        ..Default::default()
    });
    wire::Post {
        attachment,
        lifetime: 0,
        ..post.clone()
    }
}
