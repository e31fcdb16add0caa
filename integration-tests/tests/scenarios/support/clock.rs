//! Clocks that a test sets, and a relay that goes by one.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
    time::SystemTime,
};

use sheaf_disk::Disk;
use sheaf_proto::{Invite, Realm};
use sheaf_relay::{Limits, Relay};
use sheaf_sdk::{Client, Options, testing::Channel};
use tempfile::TempDir;
use tonic::{
    Status,
    transport::{Endpoint, Server, server::TcpIncoming},
};
use tower::ServiceExt;

pub(crate) const MINUTE: i64 = 60;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;

/// The system's clock, plus an offset that its clones share.
#[derive(Clone, Default)]
pub(crate) struct Clock(Arc<AtomicI64>);

impl Clock {
    pub(crate) fn now(&self) -> u64 {
        let system = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
        system.saturating_add_signed(self.0.load(SeqCst))
    }

    pub(crate) fn advance(&self, seconds: i64) {
        self.0.fetch_add(seconds, SeqCst);
    }

    /// A home in memory that goes by this clock.
    pub(crate) fn home(&self) -> Options {
        let clock = self.clone();
        Options::in_memory().clock(move || clock.now())
    }
}

/// A relay on a folder and a loopback socket, which shares one [`Clock`] with its clients.
/// It has no TLS, since the server that has it goes by the system's clock.
pub(crate) struct TimedStage {
    pub(crate) clock: Clock,
    pub(crate) relay: Relay,
    invite: Invite,
    _folder: TempDir,
}

impl TimedStage {
    pub(crate) async fn start() -> Self {
        Self::start_with(|_| {}).await
    }

    pub(crate) async fn start_with(change: impl FnOnce(&mut Limits)) -> Self {
        let mut limits = Limits::default();
        change(&mut limits);
        let (clock, folder) = (Clock::default(), tempfile::tempdir().unwrap());
        let disk = Disk::open(folder.path(), sheaf_disk::Options::default()).unwrap();
        let (realm, time) = (Realm::new("timed", "mm768").unwrap(), clock.clone());
        let now = Arc::new(move || time.now());
        let relay = Relay::in_process(realm, Arc::new(disk), limits, now, 1);
        let relay = relay.await.unwrap();
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let addresses = vec![incoming.local_addr().unwrap().to_string()];
        let incoming = incoming.with_nodelay(Some(true));
        tokio::spawn(Server::builder().serve_with_incoming(relay.service(), incoming));
        Self {
            invite: Invite::new(addresses, relay.invite_token(100), None).unwrap(),
            clock,
            relay,
            _folder: folder,
        }
    }

    /// Registers an account, and gives the options that open it again.
    pub(crate) async fn register(&self, name: &str) -> (Client, Options) {
        let url = format!("http://{}", self.invite.addresses()[0]);
        let endpoint = Endpoint::from_shared(url).unwrap();
        let home = self.clock.home().channel(move || {
            let channel = endpoint.connect_lazy();
            Channel::new(channel.map_err(|error| Status::unavailable(error.to_string())))
        });
        let client = Client::register(home.clone(), name, &self.invite.to_string()).await;
        (client.unwrap(), home)
    }
}
