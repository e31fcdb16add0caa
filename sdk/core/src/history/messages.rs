//! Storing, changing and finding messages, and counting those that are unread.

use sheaf_crypto::hash;
use sheaf_proto::{Certificate, wire};

use super::{erasing, reactions, retention::Retention, room, search::Indexes};
use crate::{
    AccountId, DeviceId, Effect, Error, GroupId, MessageId,
    attachments::{self, FileId},
    records::{
        conversation::Fingerprint,
        history::{Activity, HistoryEnd, MessageIndex, Seen, StoredMessage},
        wire::Wire,
    },
    store::{Key, Table, Vault, number, split_number},
    transaction::Transaction,
};

/// The positions of queued posts begin here: after all that are stored, and low enough for a
/// double-precision number to hold them exactly.
pub(crate) const QUEUED: u64 = 1 << 52;

/// Positions that are read at a time when unread messages are counted.
const COUNTED: usize = 1_024;

pub(crate) struct History {
    /// This device's account.
    pub(super) own: AccountId,
    /// Its name, which mentions go by.
    pub(super) name: String,
    pub(super) end: HistoryEnd,
    /// When the next message disappears, by the device's own time.
    pub(super) next_expiry: Option<u64>,
    pub(super) indexes: Indexes,
    pub(super) retention: Retention,
    /// Whether some conversation is being cleared.
    pub(super) clearing: bool,
    /// How many rows have got another position since the history was loaded.
    pub(super) moved: usize,
}

/// The id that apps and other messages know a post by. Its sender cannot make it another's.
pub fn post_id(sender: DeviceId, on_the_wire: MessageId) -> MessageId {
    shorten(hash(
        "post-id",
        &[sender.as_bytes(), on_the_wire.as_bytes()],
    ))
    .into()
}

pub(crate) fn shorten(hash: [u8; 32]) -> [u8; 16] {
    std::array::from_fn(|at| hash[at])
}

impl StoredMessage {
    pub(crate) fn new(id: MessageId, sender: &Certificate, time: u64, post: wire::Post) -> Self {
        Self {
            id,
            sender: sender.name().to_owned(),
            account: sender.account(),
            trusted: true,
            time,
            edited: false,
            resent: false,
            post: Some(Wire(post)),
            event: None,
            expires: None,
            failure: None,
            part: None,
            received: None,
            received_own: None,
            shared: false,
            evidence: None,
            position: 0,
        }
    }

    /// `None` once it is deleted.
    pub(crate) fn post(&self) -> Option<&wire::Post> {
        self.post.as_ref().map(|it| &it.0)
    }

    pub(crate) fn attachment(&self) -> Option<&wire::Attachment> {
        self.post()?.attachment.as_ref()
    }

    pub(crate) fn is_silent(&self) -> bool {
        self.post().is_some_and(|it| it.silent)
    }

    pub(crate) fn is_queued(&self) -> bool {
        self.position >= QUEUED
    }
}

/// Reading.
impl History {
    pub(crate) fn load(vault: &Vault, own: AccountId, name: &str) -> Result<Self, Error> {
        let end = vault.load_or_default(&Table::HistoryEnd.key(&[]))?;
        Ok(Self {
            own,
            name: name.to_owned(),
            end,
            next_expiry: first_expiry(vault)?,
            indexes: Indexes::default(),
            moved: 0,
            retention: Retention::load(vault)?,
            clearing: erasing::next_clearing(vault)?.is_some(),
        })
    }

    pub(crate) fn last_position(&self) -> u64 {
        self.end.position
    }

    pub(crate) fn index(
        vault: &Vault,
        group: GroupId,
        id: MessageId,
    ) -> Result<MessageIndex, Error> {
        vault.load_or_default(&index_key(group, id))
    }

    /// Whether the device has read a message, or has had it from another device.
    pub(crate) fn has_had(vault: &Vault, group: GroupId, id: MessageId) -> Result<bool, Error> {
        let index = Self::index(vault, group, id)?;
        Ok(index.seen.is_some() || index.position.is_some() || index.erased.is_some())
    }

    /// Whether the device has never had a message, nor anything that has changed it.
    pub(crate) fn is_unknown(vault: &Vault, group: GroupId, id: MessageId) -> Result<bool, Error> {
        vault.contains(&index_key(group, id)).map(|known| !known)
    }

    pub(crate) fn message(
        vault: &Vault,
        group: GroupId,
        id: MessageId,
    ) -> Result<Option<StoredMessage>, Error> {
        let position = Self::index(vault, group, id)?.position;
        position.map(|it| Self::message_at(vault, it)).transpose()
    }

    pub(crate) fn message_at(vault: &Vault, position: u64) -> Result<StoredMessage, Error> {
        let message = vault
            .load(&message_key(position))?
            .ok_or_else(|| Error::damaged("a message"))?;
        Ok(StoredMessage {
            position,
            ..message
        })
    }

    /// The first message of any conversation at or after a position.
    pub(crate) fn message_from(
        vault: &Vault,
        mut first: u64,
    ) -> Result<Option<StoredMessage>, Error> {
        let messages = Table::Messages.key(&[]);
        while let Some((key, record)) = vault.scan_from(&messages, &number(first), 1)?.pop() {
            // Search indexes and undecoded content lie between the messages.
            let (position, rest) = split_number(&key)?;
            if let ([], Ok(message)) = (rest, record.parse()) {
                return Ok(Some(StoredMessage {
                    position,
                    ..message
                }));
            }
            first = position + 1;
        }
        Ok(None)
    }

    /// The positions of a conversation's last `limit` messages before a position, newest first.
    pub(crate) fn positions_before(
        vault: &Vault,
        group: GroupId,
        position: u64,
        limit: usize,
    ) -> Result<Vec<u64>, Error> {
        let rows = vault.scan_before(&timeline(group), &number(position), limit)?;
        rows.iter()
            .map(|(key, _)| Ok(split_number(key)?.0))
            .collect()
    }

    /// The last message before a position that the other members can have too.
    pub(crate) fn last_in_log(
        vault: &Vault,
        group: GroupId,
        mut before: u64,
    ) -> Result<Option<StoredMessage>, Error> {
        while let Some(position) = Self::positions_before(vault, group, before, 1)?.pop() {
            let message = Self::message_at(vault, position)?;
            if message.failure.is_none() {
                return Ok(Some(message));
            }
            before = position;
        }
        Ok(None)
    }

    /// A conversation's oldest unread message.
    pub(crate) fn first_unread(
        &self,
        vault: &Vault,
        group: GroupId,
    ) -> Result<Option<StoredMessage>, Error> {
        let Activity {
            mut read, unread, ..
        } = Self::activity(vault, group)?;
        while unread > 0
            && let Some((key, _)) = vault
                .scan_from(&timeline(group), &number(read + 1), 1)?
                .pop()
        {
            read = split_number(&key)?.0;
            let message = Self::message_at(vault, read)?;
            if self.counts(&message) {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    pub(crate) fn activity(vault: &Vault, group: GroupId) -> Result<Activity, Error> {
        vault.load_or_default(&Table::Activity.key(&[group.as_bytes()]))
    }
}

/// Writing.
impl History {
    /// Puts a message at the end of its conversation, and starts the time after which it disappears.
    pub(crate) fn append(
        &mut self,
        tx: &mut Transaction,
        group: GroupId,
        mut message: StoredMessage,
    ) -> Result<(), Error> {
        let lifetime = message.post().map_or(0, |post| post.lifetime);
        message.position = self.end.position + 1;
        message.expires = (lifetime > 0).then(|| tx.own_time().saturating_add(lifetime));
        message.received = Some(tx.now());
        if !message.is_silent() {
            Self::touch(tx, group)?;
        }
        self.insert(tx, group, message)
    }

    /// Stores a message that has its position and its time.
    pub(crate) fn insert(
        &mut self,
        tx: &mut Transaction,
        group: GroupId,
        message: StoredMessage,
    ) -> Result<(), Error> {
        // Version 1 has only the sender's word for when that was.
        let now = tx.now();
        let received = message.received.unwrap_or(message.time).min(now);
        let message = &StoredMessage {
            part: Some(group),
            received: Some(received),
            received_own: Some(tx.own_time().saturating_sub(now - received)),
            ..message
        };
        self.retention.note(tx, message);
        let (vault, position) = (&mut tx.vault, message.position);
        self.reserve_position(vault, position);
        self.indexes.outdate(vault, position)?;
        vault.save(message_key(position), message);
        edit_index(vault, group, message.id, |it| {
            (it.position, it.erased) = (Some(position), None)
        })?;
        self.list(vault, group, message)?;
        if let Some(time) = message.expires {
            vault.set(
                Table::Expiries.key(&[&number(time), group.as_bytes(), message.id.as_bytes()]),
                true,
            );
            if self.next_expiry.is_none_or(|next| time < next) {
                self.next_expiry = Some(time);
                tx.emit(Effect::Expiry);
            }
        }
        Ok(())
    }

    /// Makes later messages come after a position.
    pub(crate) fn reserve_position(&mut self, vault: &mut Vault, position: u64) {
        self.end.position = self.end.position.max(room::end_after(position));
        vault.save(Table::HistoryEnd.key(&[]), &self.end);
    }

    /// Stores a message whose text has changed, and has the earlier text erased.
    pub(crate) fn replace(&self, vault: &mut Vault, message: &StoredMessage) -> Result<(), Error> {
        vault.save(message_key(message.position), message);
        vault.erase_message(message.position);
        self.indexes.outdate(vault, message.position)
    }

    /// As [`Self::replace`], if being silent or the mentions may have changed too.
    pub(crate) fn replace_whole(
        &self,
        vault: &mut Vault,
        group: GroupId,
        message: &StoredMessage,
    ) -> Result<(), Error> {
        self.uncount(vault, group, &Self::message_at(vault, message.position)?)?;
        unlist(vault, group, message.position);
        self.list(vault, group, message)?;
        self.replace(vault, message)
    }

    /// Deletes a message's content, and leaves a mark where it was.
    pub(crate) fn blank(
        &self,
        tx: &mut Transaction,
        group: GroupId,
        message: StoredMessage,
    ) -> Result<(), Error> {
        self.release(tx, group, &message)?;
        self.replace(
            &mut tx.vault,
            &StoredMessage {
                post: None,
                evidence: None,
                ..message
            },
        )
    }

    /// Leaves nothing of a message, nor of the events about it.
    pub(crate) fn remove(
        &self,
        tx: &mut Transaction,
        group: GroupId,
        message: &StoredMessage,
    ) -> Result<(), Error> {
        self.release(tx, group, message)?;
        let (vault, position) = (&mut tx.vault, message.position);
        vault.delete_all(&message_key(position))?;
        vault.erase_message(position);
        self.indexes.outdate(vault, position)?;
        unlist(vault, group, position);
        edit_index(vault, group, message.id, |it| it.position = None)?;
        Self::forget_events_about(vault, group, message)
    }

    /// Notes that the log has a message, of any kind, at `seq`.
    pub(crate) fn note_seen(
        &self,
        vault: &mut Vault,
        group: GroupId,
        id: MessageId,
        seq: u64,
    ) -> Result<(), Error> {
        edit_index(vault, group, id, |it| {
            it.seen = Some(Seen {
                seq,
                position: it.position.unwrap_or(self.end.position),
            })
        })
    }

    /// Makes a message no longer [unknown](Self::is_unknown).
    pub(crate) fn note_outdated(
        vault: &mut Vault,
        group: GroupId,
        id: MessageId,
    ) -> Result<(), Error> {
        edit_index(vault, group, id, |_| {})
    }

    pub(crate) fn set_fingerprint(
        vault: &mut Vault,
        group: GroupId,
        id: MessageId,
        fingerprint: Fingerprint,
    ) -> Result<(), Error> {
        edit_index(vault, group, id, |it| it.fingerprint = Some(fingerprint))
    }

    /// Notes that something has happened in a conversation just now.
    pub(crate) fn touch(tx: &mut Transaction, group: GroupId) -> Result<(), Error> {
        let now = tx.now();
        Self::edit_activity(&mut tx.vault, group, |activity| activity.at = now)
    }

    /// Moves this account's read mark forward.
    pub(crate) fn read_up_to(
        &self,
        vault: &mut Vault,
        group: GroupId,
        position: u64,
    ) -> Result<(), Error> {
        let mut activity = Self::activity(vault, group)?;
        let read = std::mem::replace(&mut activity.read, position);
        if position <= read {
            return Ok(());
        }
        if vault
            .scan_from(&timeline(group), &number(position + 1), 1)?
            .is_empty()
        {
            (activity.unread, activity.mentions) = (0, 0);
        }
        let mut before = position + 1;
        while activity.unread > 0 && before > read + 1 {
            let positions = Self::positions_before(vault, group, before, COUNTED)?;
            before = positions.last().copied().unwrap_or(0);
            for &position in positions.iter().take_while(|it| **it > read) {
                self.discount(&mut activity, &Self::message_at(vault, position)?);
            }
        }
        Self::edit_activity(vault, group, |it| *it = activity)
    }

    pub(crate) fn edit_activity(
        vault: &mut Vault,
        group: GroupId,
        edit: impl FnOnce(&mut Activity),
    ) -> Result<(), Error> {
        let mut activity = Self::activity(vault, group)?;
        edit(&mut activity);
        vault.save(Table::Activity.key(&[group.as_bytes()]), &activity);
        Ok(())
    }

    /// Lets go of all that belongs to a message's content.
    fn release(
        &self,
        tx: &mut Transaction,
        group: GroupId,
        message: &StoredMessage,
    ) -> Result<(), Error> {
        if let Some(attachment) = message.attachment() {
            let file = FileId::new(group, message.id, attachment);
            attachments::note_removal(tx, file, attachment, message.account == self.own);
        }
        self.uncount(&mut tx.vault, group, message)?;
        reactions::forget(&mut tx.vault, group, message)
    }

    /// Gives a message its row in a conversation, and counts it if it is unread.
    fn list(
        &self,
        vault: &mut Vault,
        group: GroupId,
        message: &StoredMessage,
    ) -> Result<(), Error> {
        let position = message.position;
        let index = if message.is_silent() {
            Table::Silent
        } else {
            Table::Timeline
        };
        vault.set(index.key(&[group.as_bytes(), &number(position)]), true);
        if self.counts(message) {
            Self::edit_activity(vault, group, |it| {
                it.unread += u64::from(position > it.read);
                it.mentions += u64::from(position > it.read && self.is_mention(message));
            })?;
        }
        Ok(())
    }

    fn uncount(
        &self,
        vault: &mut Vault,
        group: GroupId,
        message: &StoredMessage,
    ) -> Result<(), Error> {
        if self.counts(message) {
            Self::edit_activity(vault, group, |it| {
                if message.position > it.read {
                    self.discount(it, message);
                }
            })?;
        }
        Ok(())
    }

    /// Whether it is unread until this account has read up to it.
    pub(crate) fn counts(&self, message: &StoredMessage) -> bool {
        message.post().is_some_and(|it| !it.silent)
            && message.account != self.own
            && !message.shared
    }

    /// Whether it counts, and addresses this account.
    pub(crate) fn is_mention(&self, message: &StoredMessage) -> bool {
        self.counts(message)
            && message
                .post()
                .is_some_and(|it| it.mentions.contains(&self.name))
    }

    /// Takes a message that was unread out of the counts.
    fn discount(&self, activity: &mut Activity, message: &StoredMessage) {
        activity.unread = activity.unread.saturating_sub(self.counts(message).into());
        activity.mentions = activity
            .mentions
            .saturating_sub(self.is_mention(message).into());
    }
}

fn unlist(vault: &mut Vault, group: GroupId, position: u64) {
    for index in [Table::Timeline, Table::Silent] {
        vault.delete(index.key(&[group.as_bytes(), &number(position)]));
    }
}

pub(super) fn first_expiry(vault: &Vault) -> Result<Option<u64>, Error> {
    let first = vault.scan_from(&Table::Expiries.key(&[]), &[], 1)?.pop();
    first.map(|(key, _)| Ok(split_number(&key)?.0)).transpose()
}

pub(super) fn edit_index(
    vault: &mut Vault,
    group: GroupId,
    id: MessageId,
    edit: impl FnOnce(&mut MessageIndex),
) -> Result<(), Error> {
    let mut index = History::index(vault, group, id)?;
    edit(&mut index);
    vault.save(index_key(group, id), &index);
    Ok(())
}

fn index_key(group: GroupId, id: MessageId) -> Key {
    Table::MessageIndex.key(&[group.as_bytes(), id.as_bytes()])
}

pub(super) fn message_key(position: u64) -> Key {
    Table::Messages.key(&[&number(position)])
}

fn timeline(group: GroupId) -> Key {
    Table::Timeline.key(&[group.as_bytes()])
}
