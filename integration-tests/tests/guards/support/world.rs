//! A real relay without a socket, and clients that each reach it through a [`Tap`].

use std::{
    cell::Cell,
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use rand::{SeedableRng, rngs::StdRng};
use sheaf_disk::Memory;
use sheaf_proto::{Invite, Realm};
use sheaf_relay::{Limits, Relay};
use sheaf_sdk::{Client, Error, Options, RecoveryPhrase};
use tokio::time::{Instant, sleep};

use super::{tap::Tap, wiretap::Wiretap};

pub(crate) const DAY: u64 = 24 * 60 * 60;
/// So that three members already make a tree with inner nodes.
const CHILDREN: u32 = 2;
const START: u64 = 1_800_000_000;

pub(crate) struct World {
    pub(crate) realm: Realm,
    pub(crate) relay: Relay,
    pub(crate) wiretap: Arc<Wiretap>,
    clock: Arc<dyn Fn() -> u64 + Send + Sync>,
    skipped: Arc<AtomicU64>,
    invite: String,
    seeds: Cell<u64>,
}

/// A client, and the mock relay in front of it.
pub(crate) struct Member {
    client: Client,
    options: Options,
    pub(crate) tap: Tap,
    /// Seconds by which its system's clock is ahead.
    pub(crate) skew: Arc<AtomicI64>,
}

impl World {
    pub(crate) async fn start() -> Self {
        let realm = Realm::new("guards.test", "mm768")
            .unwrap()
            .with_children(CHILDREN);
        let (started, skipped) = (Instant::now(), Arc::new(AtomicU64::new(0)));
        let clock = Arc::new({
            let skipped = skipped.clone();
            move || START + started.elapsed().as_secs() + skipped.load(Relaxed)
        });
        let mut limits = Limits::default();
        (limits.retention_days, limits.unfetched_days) = (1, 1);
        let store = Arc::new(Memory::new());
        let relay = Relay::in_process(realm.clone(), store, limits, clock.clone(), 0);
        let relay = relay.await.unwrap();
        let invite = Invite::new(
            vec!["relay.invalid:1".into()],
            relay.invite_token(100),
            None,
        );
        Self {
            realm,
            relay,
            wiretap: Arc::default(),
            clock,
            skipped,
            invite: invite.unwrap().to_string(),
            seeds: Cell::new(0),
        }
    }

    pub(crate) fn now(&self) -> u64 {
        (self.clock)()
    }

    /// Moves every clock on, and lets the clients notice.
    pub(crate) async fn skip(&self, seconds: u64) {
        self.skipped.fetch_add(seconds, Relaxed);
        sleep(Duration::from_secs(90)).await;
    }

    pub(crate) fn rng(&self) -> StdRng {
        StdRng::seed_from_u64(self.seed())
    }

    pub(crate) async fn register(&self, name: &str) -> Member {
        self.register_with(Options::in_memory().key_packages(2), name)
            .await
    }

    pub(crate) async fn register_with(&self, options: Options, name: &str) -> Member {
        let (options, tap, skew) = self.connect(options);
        let client = Client::register(options.clone(), name, &self.invite)
            .await
            .unwrap();
        Member {
            client,
            options,
            tap,
            skew,
        }
    }

    /// A further device of the same account.
    pub(crate) async fn link(&self, first: &Client) -> Member {
        let phrase = first.recovery_phrase().await.unwrap().unwrap();
        self.recover(&first.profile().name, phrase).await.unwrap()
    }

    pub(crate) async fn recover(
        &self,
        name: &str,
        phrase: RecoveryPhrase,
    ) -> Result<Member, Error> {
        self.recover_with(Options::in_memory().key_packages(2), name, phrase)
            .await
    }

    pub(crate) async fn recover_with(
        &self,
        options: Options,
        name: &str,
        phrase: RecoveryPhrase,
    ) -> Result<Member, Error> {
        let (options, tap, skew) = self.connect(options);
        let client = Client::recover(options.clone(), name, &self.invite, phrase).await?;
        Ok(Member {
            client,
            options,
            tap,
            skew,
        })
    }

    fn connect(&self, options: Options) -> (Options, Tap, Arc<AtomicI64>) {
        let tap = Tap::new(self.relay.clone(), self.wiretap.clone());
        let (clock, dialled) = (self.clock.clone(), tap.clone());
        let skew = Arc::new(AtomicI64::new(0));
        let (steady, ahead) = (clock.clone(), skew.clone());
        let options = options
            .deterministic(self.seed())
            .children(CHILDREN)
            .clock(move || clock().saturating_add_signed(ahead.load(Relaxed)))
            .steady_clock(move || steady())
            .channel(move || dialled.channel());
        (options, tap, skew)
    }

    fn seed(&self) -> u64 {
        self.seeds.replace(self.seeds.get() + 1)
    }
}

impl Member {
    pub(crate) fn name(&self) -> &str {
        &self.profile().name
    }

    pub(crate) fn unplug(&self) {
        self.tap.hang_up(true);
    }

    /// Gives the client a new connection, and waits until it has done what it can on it.
    pub(crate) async fn reconnect(&self) {
        self.tap.hang_up(false);
        quiet().await;
        self.sync().await.unwrap();
        quiet().await;
    }

    /// Opens the home again, after closing it if that is still to do.
    pub(crate) async fn restart(&mut self) {
        self.close().await.unwrap();
        self.client = Client::open(self.options.clone()).await.unwrap();
        quiet().await;
    }
}

impl Deref for Member {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// Waits until no task has anything to do: only then does the paused clock move.
pub(crate) async fn quiet() {
    sleep(Duration::from_millis(100)).await;
}
