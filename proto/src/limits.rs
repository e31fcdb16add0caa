//! The protocol's limits. They are part of its version: every party must apply the same ones.

/// Devices in a group.
pub const GROUP_DEVICES: u32 = 32_768;
/// Operations in a commit.
pub const OPERATIONS: usize = 4_096;
/// Bytes of a commit's core.
pub const CORE_BYTES: usize = 2 << 20;
/// Bytes of a whole commit.
pub const COMMIT_BYTES: usize = 24 << 20;
/// Revoked devices that a group lists. Beyond this many, it lists only devices that were in the
/// group when they were revoked.
pub const REVOKED_DEVICES: usize = 16_384;
/// Members without a leaf. Beyond this many, an account that loses its last leaf leaves the group.
pub const ABSENT_MEMBERS: usize = 4_096;
/// Seconds for which an account stays a member without a leaf.
pub const ABSENCE: u64 = 90 * 24 * 60 * 60;
/// Replacements of one account's key.
pub const REPLACEMENTS: usize = 16;
/// Devices that a replacement keeps, and endorsements that come with it.
pub const ENDORSEMENTS: usize = 256;
/// Bytes of an account's replacements and endorsements together.
pub const KEY_HISTORY_BYTES: usize = 512 << 10;
/// Seconds for which a member's further device is too new to vouch for a replacement.
pub const NEWCOMER: u64 = 7 * 24 * 60 * 60;
/// Seconds without an update after which a leaf can be evicted.
pub const STALE: u64 = 90 * 24 * 60 * 60;
/// Evicted devices that a group waits for. Beyond this many, it evicts no more.
pub const DORMANT_DEVICES: usize = 4_096;
/// Seconds from the making of a one-time key package to its expiry.
pub const ONE_TIME_LIFE: u64 = 90 * 24 * 60 * 60;
/// The same for a last-resort package.
pub const LAST_RESORT_LIFE: u64 = 365 * 24 * 60 * 60;
/// Names in one lookup in the log of keys, and heads in its answer.
pub const LOOKUPS: usize = 64;
/// Heads of other members in one lookup.
pub const HEARD_HEADS: usize = 8;
/// Keys of one account that rival each other.
pub const RIVAL_KEYS: usize = 4;
/// Seconds after the replacement of a key in which a relay takes an objection.
pub const OBJECTION: u64 = 30 * 24 * 60 * 60;
/// Bytes of the name in a certificate.
pub const NAME_BYTES: usize = 64;
/// Bytes of a group's title.
pub const TITLE_BYTES: usize = 1_024;
/// Bytes of a group's description.
pub const DESCRIPTION_BYTES: usize = 8 << 10;
/// Bytes of a welcome's plaintext.
pub const WELCOME_BYTES: usize = 32 << 10;
/// Bytes of a message's text and custom content together.
pub const TEXT_BYTES: usize = 256 << 10;
/// Bytes of a message's ciphertext: the longest text with its signature and padding.
pub const MESSAGE_BYTES: usize = 288 << 10;
/// Messages from one device in one epoch. It bounds the hashing that a message can cost a reader.
pub const GENERATIONS: u32 = 16_384;
/// Bytes of a signal's ciphertext.
pub const SIGNAL_BYTES: usize = 8 << 10;
/// Bytes of a piece of a blob, and of a frame in a pipe.
pub const PIECE_BYTES: usize = 1 << 20;
/// Bytes of an attachment. A relay may allow less.
pub const ATTACHMENT_BYTES: u64 = 4 << 30;
/// Names in one claim of key packages.
pub const CLAIM_NAMES: usize = 128;
/// Positions in one fetch of keys.
pub const FETCH_KEYS: usize = 1_024;
/// Seconds by which a commit's time may differ from the relay's clock.
pub const CLOCK_SKEW: u64 = 24 * 60 * 60;
/// Bytes of a push token.
pub const PUSH_TOKEN_BYTES: usize = 2_048;
/// Messages in one call of `Submit`.
pub const BATCH_MESSAGES: usize = 256;
/// Bytes of ciphertexts and annexes that may follow the first message in such a call.
pub const BATCH_BYTES: usize = 1 << 20;
/// Groups that an evicted device asks about in one call.
pub const AWAITED_GROUPS: usize = 256;
/// Accounts that one message mentions.
pub const MENTIONS: usize = 256;
/// Bytes of a blob that never expires.
pub const LASTING_BLOB_BYTES: u64 = 260 << 10;
/// Bytes of a message's annex.
pub const ANNEX_BYTES: usize = 1 << 20;
/// Leaves that an annex is for.
pub const ANNEX_LEAVES: usize = 4_096;
/// Open invite links of a group.
pub const LINKS: usize = 16;
/// Accounts that a group bars from its links. Beyond this many, all its links close.
pub const BARRED_ACCOUNTS: usize = 4_096;
/// Bytes of the reason for a report.
pub const REASON_BYTES: usize = 1_024;
