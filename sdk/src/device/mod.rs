//! One device: its account, groups, outbox and history, over its store.
//!
//! There is no network here. The client hands in what the relay delivers ([`Device::deliver`]),
//! asks what to call next ([`Device::next_call`]) and hands in the reply. After each of these it
//! calls [`Device::commit`], so whatever a call needs is on disk before the call is made.

mod acceptance;
mod account;
mod attachments;
mod clock;
mod directs;
mod history;
mod incoming;
mod invitations;
mod migration;
mod outgoing;
mod profile;
mod readers;
mod seat;
mod signals;
mod succession;
mod timeline;
mod views;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use sheaf_crypto::rand_core::CryptoRng;
use sheaf_proto::{Realm, Revocation};

use account::Account;
pub(crate) use account::handover::Bookmark;
pub(crate) use account::parse_name;
pub(crate) use outgoing::actions::{Action, Role};
use outgoing::outbox::Intent;
pub(crate) use outgoing::outbox::{Receipt, Settled};
pub(crate) use outgoing::planner::{Call, Next};
pub(crate) use outgoing::posts::Posted;
use outgoing::replies::Connected;
pub(crate) use outgoing::replies::{RelayInfo, Reply};
pub(crate) use outgoing::uploads::Upload;
pub(crate) use profile::Settings;
use seat::Seat;
#[cfg(feature = "testing")]
pub use timeline::post_id;

use crate::{
    AccountId, Error, GroupId, MessageId, Passphrase,
    group::Identity,
    store::{Record, Table, Vault},
};

const HOUR: u64 = 60 * 60;
const DAY: u64 = 24 * HOUR;
const WEEK: u64 = 7 * DAY;

pub(crate) type Rng = Box<dyn CryptoRng + Send>;

/// What a device is given from outside.
pub(crate) struct Environment {
    pub(crate) clock: Arc<dyn Fn() -> u64 + Send + Sync>,
    /// Seconds since any moment, by a clock that nobody can set.
    pub(crate) steady_clock: Arc<dyn Fn() -> u64 + Send + Sync>,
    pub(crate) rng: Rng,
    pub(crate) realm: Arc<dyn Fn(Realm) -> Realm + Send + Sync>,
    /// How many one-time key packages to keep at the relay.
    pub(crate) key_packages: usize,
    /// The largest attachment that is fetched before anybody asks for it.
    pub(crate) auto_download: u64,
}

/// After an error that leaves [`Self::has_changes`] true, or an error of the store, what is in
/// memory may be ahead of what is stored: drop the device and load it again.
pub(crate) struct Device {
    vault: Vault,
    env: Environment,
    me: Arc<Identity>,
    account: Account,
    /// Those of this device's own account.
    revocations: Vec<Revocation>,
    counters: Counters,
    clock: clock::Clock,
    /// By the id of the protocol's group.
    seats: BTreeMap<GroupId, Seat>,
    /// By the id that apps see.
    conversations: BTreeMap<GroupId, Conversation>,
    /// For each direct conversation that others have been merged into, those others.
    merged: BTreeMap<GroupId, BTreeSet<GroupId>>,
    /// For those who wait on requests, once this transaction is durable.
    settled: Vec<Settled>,
    /// What belongs to the present connection.
    session: Connected,
    deferred: succession::Deferred,
    /// When the next message disappears, or the next key of such messages is erased.
    next_expiry: Option<u64>,
    /// The number of the last intent that was stored before the device was loaded.
    inherited: u64,
}

/// The last numbers used.
#[derive(Default, Serialize, Deserialize)]
struct Counters {
    event: u64,
    intent: u64,
    /// Of messages, in all groups.
    position: u64,
    /// A day, and the bytes of attachments that were fetched unasked on it.
    fetched: (u64, u64),
    #[serde(default)]
    clock: clock::Offsets,
    /// Of the rows.
    #[serde(default)]
    format: u32,
}

/// What apps call a group. After a rollback of the relay it moves on to a successor's seat.
#[derive(Serialize, Deserialize)]
struct Conversation {
    /// The group that it is sent to.
    current: GroupId,
    /// Absent while a device that could not open its welcome waits to be sent them.
    settings: Option<Settings>,
    accepted: bool,
    /// It is not listed.
    declined: bool,
    /// It is declined, but another device of the account may yet turn out to have accepted it.
    #[serde(default)]
    declining: bool,
    invited_by: Option<String>,
    /// The direct conversation that apps see it as a part of.
    #[serde(default)]
    merged_into: Option<GroupId>,
    /// An untrusted account that has been in it under the peer's name.
    #[serde(default)]
    impostor: Option<AccountId>,
    /// The accounts that have yet to reach its successor.
    #[serde(default)]
    stragglers: Vec<succession::Carried>,
    /// The ids of the last messages that were given up, and may land all the same.
    #[serde(default)]
    given_up: Vec<MessageId>,
    /// In the order in which they are tried.
    #[serde(skip)]
    outbox: BTreeMap<u64, Intent>,
}

impl Conversation {
    /// Whether it is declined for good, so that nothing more of it is stored.
    fn is_refused(&self) -> bool {
        self.declined && !self.declining
    }
}

impl Device {
    pub(crate) fn load(vault: Vault, env: Environment) -> Result<Self, Error> {
        let (me, account, revocations) = account::load(&vault, &env)?;
        let counters: Counters = vault.get_or_default(&Table::Counters.key(&[]))?;
        let group_id = |key: &[u8]| GroupId::from_slice(key).map_err(|_| Error::damaged("an id"));
        let mut seats = BTreeMap::new();
        for (key, record) in vault.scan(&Table::Seats.key(&[]))? {
            let id = group_id(&key)?;
            seats.insert(id, Seat::load(&vault, &me.realm, id, &record)?);
        }
        let mut conversations = BTreeMap::new();
        for (key, record) in vault.scan(&Table::Conversations.key(&[]))? {
            let id = group_id(&key)?;
            conversations.insert(
                id,
                Conversation {
                    outbox: outgoing::outbox::load(&vault, id)?,
                    ..record.parse()?
                },
            );
        }
        let mut merged = BTreeMap::<_, BTreeSet<_>>::new();
        for (id, conversation) in &conversations {
            if let Some(shown) = conversation.merged_into {
                merged.entry(shown).or_default().insert(*id);
            }
        }
        let mut device = Self {
            clock: clock::Clock::load(counters.clock, &env),
            merged,
            vault,
            env,
            me: Arc::new(me),
            account,
            revocations,
            inherited: counters.intent,
            counters,
            seats,
            conversations,
            settled: Vec::new(),
            session: Connected::default(),
            deferred: Default::default(),
            next_expiry: None,
        };
        device.find_next_expiry()?;
        device.migrate()?;
        Ok(device)
    }

    pub(crate) fn identity(&self) -> &Arc<Identity> {
        &self.me
    }

    pub(crate) fn vault(&self) -> &Vault {
        &self.vault
    }

    pub(crate) fn has_changes(&self) -> bool {
        self.vault.has_changes()
    }

    /// Writes all changes since the last commit in one transaction: cursors, group state, messages
    /// and outbox together. Returns what those who wait on requests may now be told.
    pub(crate) fn commit(&mut self) -> Result<Vec<Settled>, Error> {
        let changed;
        (self.counters.clock, changed) = self.clock.for_store(self.counters.clock, &self.env);
        if changed {
            self.save_counters();
        }
        self.vault.commit(&mut self.env.rng)?;
        Ok(std::mem::take(&mut self.settled))
    }

    /// Makes the secrets that earlier transactions replaced unrecoverable.
    pub(crate) fn erase(&mut self) -> Result<(), Error> {
        self.vault.erase(&mut self.env.rng)
    }

    pub(crate) fn relock(&mut self, passphrase: Option<&Passphrase>) -> Result<(), Error> {
        self.vault.relock(passphrase, &mut self.env.rng)
    }

    /// The group that a conversation is sent to.
    #[cfg(feature = "testing")]
    pub(crate) fn group(&self, id: GroupId) -> Result<crate::group::Group, Error> {
        Ok(self.current_seat(self.lead(id)?)?.group.clone())
    }

    #[cfg(feature = "testing")]
    pub(crate) fn outbox_len(&self, id: GroupId) -> Result<usize, Error> {
        Ok(self.conversation(self.lead(id)?)?.outbox.len())
    }

    fn now(&self) -> u64 {
        (self.env.clock)()
    }

    /// The time by which messages disappear, which setting the system's clock does not move.
    fn own_time(&self) -> u64 {
        self.clock.now(&self.env)
    }

    fn random_id<Id: From<[u8; 16]>>(&mut self) -> Id {
        let mut id = [0; 16];
        self.env.rng.fill_bytes(&mut id);
        id.into()
    }

    fn conversation(&self, id: GroupId) -> Result<&Conversation, Error> {
        self.conversations.get(&id).ok_or(Error::UnknownGroup(id))
    }

    fn current_seat(&self, id: GroupId) -> Result<&Seat, Error> {
        self.seats
            .get(&self.conversation(id)?.current)
            .ok_or(Error::damaged("a group"))
    }

    /// Changes a conversation, or makes it with `id` as its current group.
    fn edit_conversation(&mut self, id: GroupId, edit: impl FnOnce(&mut Conversation)) {
        let conversation = self
            .conversations
            .entry(id)
            .or_insert_with(|| Conversation {
                current: id,
                settings: None,
                accepted: false,
                declined: false,
                declining: false,
                invited_by: None,
                merged_into: None,
                impostor: None,
                stragglers: Vec::new(),
                given_up: Vec::new(),
                outbox: BTreeMap::new(),
            });
        if let Some(parts) = conversation
            .merged_into
            .and_then(|it| self.merged.get_mut(&it))
        {
            parts.remove(&id);
        }
        edit(conversation);
        if let Some(shown) = conversation.merged_into {
            self.merged.entry(shown).or_default().insert(id);
        }
        self.vault.put(
            Table::Conversations.key(&[id.as_bytes()]),
            Record::of(conversation),
        );
    }

    fn save_counters(&mut self) {
        self.vault
            .put(Table::Counters.key(&[]), Record::of(&self.counters));
    }
}

/// A protobuf message inside a stored record.
#[derive(Clone)]
pub(crate) struct Wire<T>(T);

impl<T: prost::Message> Serialize for Wire<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        hex::serialize(self.0.encode_to_vec(), serializer)
    }
}

impl<'de, T: prost::Message + Default> Deserialize<'de> for Wire<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes: Vec<u8> = hex::deserialize(deserializer)?;
        T::decode(bytes.as_slice())
            .map(Self)
            .map_err(serde::de::Error::custom)
    }
}
