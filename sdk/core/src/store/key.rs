//! The tables of a home, and the keys of their rows.

/// Every kind of row. Its number is the first byte of its keys, and must never change. Those from
/// `0x80` on are secret. A table that is said to be empty has only keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Table {
    /// In the clear: the number of the vault key in use, and the name of the home's keyring entry.
    Generation = 0x01,
    /// Empty, and present while that key still opens a secret that has been given up.
    ErasureDue = 0x02,
    /// By segment, and empty: its key still opens a message that has been changed or deleted.
    StaleSegments = 0x03,
    /// By segment: its key.
    SegmentKeys = 0x04,
    /// By position. The rows that are erased together with a message go on from its key.
    Messages = 0x05,

    /// The registration and the revocations of the device's account.
    Account = 0x10,
    /// The device's own time.
    Clock = 0x11,
    /// By the blinded skeleton of a name: the account keys seen under it.
    Pins = 0x12,
    /// By the blinded skeleton of a name.
    Blocked = 0x13,
    /// The number of the last intent.
    LastIntent = 0x14,
    /// By the blinded skeleton of a name or a conversation, then what was decided about it: the latest such choice.
    Choices = 0x15,
    /// How far the device has followed the log of keys.
    KeyLog = 0x16,
    /// By number: the hash of a head of that log.
    Heads = 0x17,
    /// By the blinded skeleton of a name that is to be looked up there.
    Lookups = 0x18,
    /// By account: its latest card.
    People = 0x19,
    /// By an image's blinded id: its bytes.
    Images = 0x1a,
    /// By an image's blinded id, if this device has uploaded it: the conversation that it is for, if any.
    OwnImages = 0x1b,
    /// By group: what the invite link says, by which this device has asked to join it.
    Knocks = 0x1c,

    /// By conversation.
    Conversations = 0x20,
    /// By group.
    Memberships = 0x21,
    /// By group, then the group's own key.
    GroupData = 0x22,
    /// By group: the conversation that another device of this account has for it.
    Imported = 0x23,
    /// By conversation, account and group: the account's signed word that it has accepted.
    Acceptances = 0x24,
    /// By conversation, then account: the card that the account has shown there.
    Cards = 0x25,
    /// By conversation, account and device: the certificate of a device that has left.
    Certificates = 0x26,
    /// By conversation, then an account that asks to join by an invite link: its request.
    JoinRequests = 0x27,
    /// By conversation, group and an epoch in which somebody has posted.
    StateHashes = 0x28,

    /// The numbers of the last event and the last message.
    HistoryEnd = 0x30,
    /// By cursor.
    Events = 0x31,
    /// By conversation, then an event's cursor. Empty.
    EventIndex = 0x32,
    /// By conversation, message id and the cursor of a later event about that message. Empty.
    EventsAbout = 0x33,
    /// By conversation, then a message's position. Empty.
    Timeline = 0x34,
    /// By conversation, then message id.
    MessageIndex = 0x35,
    /// By conversation.
    Activity = 0x36,
    /// By conversation, then account.
    Receipts = 0x37,
    /// By conversation, message id and the account that has reacted. Empty.
    Reactions = 0x38,
    /// By the time at which a message disappears, its conversation and its id. Empty.
    Expiries = 0x39,
    /// By the blinded name of a reader of events.
    Readers = 0x3a,
    /// By a conversation's first group, then a device of this account: the post that it has read, and
    /// that has yet to arrive here.
    EarlyMarks = 0x3b,
    /// By conversation, post and any amendment of it: the position of content that waits for a later release.
    Undecoded = 0x3c,
    /// The last release that could not read that content.
    UndecodedBy = 0x3d,
    /// By conversation, then the position of a silent message, which is not in `Timeline`. Empty.
    Silent = 0x3e,
    /// By conversation, then a position that no message has: the cursor of the event that stands there.
    Notices = 0x3f,

    /// By task, then file.
    AttachmentTasks = 0x40,
    /// The bytes that were fetched unasked today.
    Fetched = 0x41,

    /// By conversation, then the id of a device or account that was removed from it. Empty.
    Departed = 0x50,
    /// By conversation, then the id of an account that lost the role of admin there. Empty.
    Deposed = 0x51,
    /// By conversation, then number: a message that this device has sent.
    Journal = 0x52,
    /// By conversation, then device: which of the journal's messages it is no longer owed.
    Recipients = 0x53,
    /// By conversation, then an account that an admin has removed from it, and none has added since. Empty.
    Expelled = 0x54,

    /// By segment, and empty: its messages have changed since its search index was last stored.
    Unindexed = 0x60,
    /// By conversation or group, then a post that has yet to arrive and that another device of this
    /// account has erased: whether all before it is to go too.
    EarlyErasures = 0x61,
    /// By conversation: how much of it is being cleared.
    Clearings = 0x62,
    /// The seconds for which the home keeps messages.
    Retention = 0x63,
    /// By conversation or group: when the account last cleared it.
    Cleared = 0x64,

    /// The data key and the history key.
    RootKeys = 0x80,
    /// The device's signing key, and the recovery phrase if the device keeps it.
    Identity = 0x81,
    /// The token of the last login.
    Token = 0x82,
    /// By the hash of the leaf key.
    KeyPackages = 0x83,
    /// By group, then the group's own key.
    GroupSecrets = 0x84,
    /// By conversation, then place in its queue. It is secret, so that a queued text can be erased.
    Outbox = 0x85,
    /// By conversation: amendments that wait for their post. It is secret for the same reason.
    Orphans = 0x86,
    /// The phrase of a key that is to replace the account's.
    NextPhrase = 0x87,
}

impl Table {
    pub(crate) fn key(self, parts: &[&[u8]]) -> Key {
        parts
            .iter()
            .fold(Key(vec![self as u8]), |key, part| key.join(part))
    }
}

/// The key of a row, or a prefix of such keys. Keys are not encrypted, so they hold only ids and numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key(pub(super) Vec<u8>);

impl Key {
    pub(crate) fn join(mut self, part: &[u8]) -> Self {
        self.0.extend_from_slice(part);
        self
    }

    pub(super) fn is_in(&self, table: Table) -> bool {
        self.0.first() == Some(&(table as u8))
    }

    pub(super) fn is_secret(&self) -> bool {
        self.0.first() >= Some(&(Table::RootKeys as u8))
    }

    /// The lowest key above all that begin with this one.
    pub(super) fn end(&self) -> Self {
        let last = self
            .0
            .iter()
            .rposition(|byte| *byte != u8::MAX)
            .expect("no table is numbered 0xff");
        Self([&self.0[..last], &[self.0[last] + 1]].concat())
    }
}

/// A number as part of a key: its length, and then its bytes. Such keys sort as their numbers do.
pub(crate) fn number(number: u64) -> Vec<u8> {
    let zeros = number.leading_zeros() as usize / 8;
    [&[8 - zeros as u8], &number.to_be_bytes()[zeros..]].concat()
}

/// The number that `key` begins with, and the rest of it.
pub(crate) fn split_number(key: &[u8]) -> Result<(u64, &[u8]), crate::Error> {
    let split = key
        .split_first()
        .and_then(|(length, rest)| rest.split_at_checked((*length).into()));
    let (digits, rest) = split.ok_or_else(|| crate::Error::damaged("a row's key"))?;
    Ok((
        digits
            .iter()
            .fold(0, |sum, digit| sum << 8 | u64::from(*digit)),
        rest,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_in_keys_keep_their_order_and_value() {
        let numbers = [0, 1, 255, 256, 65_535, 65_536, 1 << 52, u64::MAX];
        assert!(numbers.map(number).is_sorted());
        for it in numbers {
            let key = [number(it), vec![7]].concat();
            assert_eq!(split_number(&key).unwrap(), (it, &[7][..]));
        }
    }
}
