//! What every part of a device works with: the store, the time, randomness, and a way to tell the host.

use std::sync::Arc;

use sheaf_crypto::rand_core::CryptoRng;
use sheaf_proto::Realm;

use crate::{
    Error, GroupId, MessageId, Skipped,
    clock::{Clock, Reading},
    store::{Table, Vault},
};

/// A source of randomness.
pub type Rng = Box<dyn CryptoRng + Send>;

/// What a host gives a device beside its store.
pub struct Environment {
    /// Gives the seconds since 1970.
    pub clock: Arc<dyn Fn() -> u64 + Send + Sync>,
    /// Gives the seconds since any moment, by a clock that nobody can set.
    pub steady_clock: Arc<dyn Fn() -> u64 + Send + Sync>,
    /// All keys and ids come from here.
    pub rng: Rng,
    /// Lets a test change the realm's parameters.
    pub realm: Arc<dyn Fn(Realm) -> Realm + Send + Sync>,
    /// How many one-time key packages to keep at the relay.
    pub key_packages: usize,
    /// The largest attachment that is fetched before anybody asks for it.
    pub auto_download: u64,
}

/// News for the host, which it passes on once the transaction is durable.
pub enum Effect {
    /// The caller's request is in this conversation's outbox, as the intent with this id.
    Stored(GroupId, MessageId),
    /// This intent has left the outbox.
    Finished(MessageId, Result<Completion, Error>),
    /// This conversation's intents cannot be tried for now.
    Held(GroupId, Error),
    /// There is something to do about an attachment.
    AttachmentTask,
    /// The next message disappears at another time than was thought.
    Expiry,
    /// This device has queued a post. The ids are those that apps see, and the last is its idempotency key.
    Queued(GroupId, MessageId, Option<String>),
    /// In this conversation, the member of this name is typing or has stopped.
    Typing(GroupId, String, bool),
}

/// The result of a request that has taken effect.
#[derive(Clone)]
pub struct Completion {
    /// Its place in the log.
    pub seq: u64,
    /// Those whom it was to add, and did not.
    pub skipped: Vec<Skipped>,
}

/// The changes since the last commit, and the means to make more.
pub(crate) struct Transaction {
    pub(crate) vault: Vault,
    pub(crate) env: Environment,
    pub(crate) effects: Vec<Effect>,
    clock: Clock,
}

impl Transaction {
    pub(crate) fn begin(vault: Vault, env: Environment) -> Result<Self, Error> {
        let clock = Clock::load(
            vault.load_or_default(&Table::Clock.key(&[]))?,
            read_clocks(&env),
        );
        Ok(Self {
            vault,
            env,
            effects: Vec::new(),
            clock,
        })
    }

    /// Writes the changes, and begins the next transaction.
    pub(crate) fn commit(&mut self) -> Result<(), Error> {
        if let Some(offsets) = self
            .clock
            .for_store(self.vault.has_changes(), read_clocks(&self.env))
        {
            self.vault.save(Table::Clock.key(&[]), &offsets);
        }
        self.vault.commit(&mut self.env.rng)
    }

    pub(crate) fn emit(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub(crate) fn random_id<Id: From<[u8; 16]>>(&mut self) -> Id {
        let mut id = [0; 16];
        self.env.rng.fill_bytes(&mut id);
        id.into()
    }

    /// The time by the system's clock.
    pub(crate) fn now(&self) -> u64 {
        (self.env.clock)()
    }

    /// The time by which messages disappear, which setting the system's clock does not move.
    pub(crate) fn own_time(&self) -> u64 {
        self.clock.now(read_clocks(&self.env))
    }

    /// The device's own time, less a pause whose length only the system's clock has told.
    pub(crate) fn certain_time(&self) -> u64 {
        self.clock.certain(read_clocks(&self.env))
    }

    /// Whether the relay's clock could still correct the device's own time.
    pub(crate) fn own_time_is_guess(&self) -> bool {
        self.clock.is_guess()
    }

    pub(crate) fn on_system_clock(&self, own_time: u64) -> u64 {
        self.clock.on_system_clock(own_time, read_clocks(&self.env))
    }

    /// Takes the time that the relay gives, if it gives one.
    pub(crate) fn check_time(&mut self, relay_time: Option<u64>) {
        self.clock.check(relay_time, read_clocks(&self.env));
        self.emit(Effect::Expiry);
    }

    /// One on an empty store, whose clocks show what `time` holds.
    #[cfg(test)]
    pub(crate) fn in_memory(time: Arc<std::sync::atomic::AtomicU64>) -> Self {
        use rand::SeedableRng;

        use crate::store::{Backing, MemoryStore};

        let (rows, mut rng) = (
            Arc::new(MemoryStore::default()),
            rand::rngs::StdRng::seed_from_u64(1),
        );
        let vault = Vault::open(Backing::in_one(rows), None, &mut rng).unwrap();
        let clock = Arc::new(move || time.load(std::sync::atomic::Ordering::Relaxed));
        let env = Environment {
            steady_clock: clock.clone(),
            clock,
            rng: Box::new(rng),
            realm: Arc::new(|it| it),
            key_packages: 2,
            auto_download: 0,
        };
        Self::begin(vault, env).unwrap()
    }
}

fn read_clocks(env: &Environment) -> Reading {
    Reading {
        system: (env.clock)(),
        steady: (env.steady_clock)(),
    }
}
