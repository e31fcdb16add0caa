//! What all calls share.

use std::{net::IpAddr, sync::Arc, time::Duration};

use sheaf_crypto::Secret;
use sheaf_proto::{AccountId, Certificate, DeviceId, GroupId, Realm, Reason, Refusal, wire};
use tokio::sync::mpsc;

use super::{
    answers::Answers,
    blobs::Blobs,
    credentials::{InviteKey, Logins},
    directory::Directory,
    failure::{Outcome, limit_text, refuse},
    fairness::Step,
    groups::Groups,
    hub::Hub,
    key_log::KeyLog,
    limits::Limits,
    metrics::Metrics,
    peers::Peers,
    pipes::Pipes,
    push::Push,
};
use crate::{
    storage::{Storage, StorageError, Stored, journal::Journal},
    support::{
        locks::Locks,
        tasks::{Pool, Tasks},
        throttle::Rate,
    },
};

/// Seconds since 1970.
pub(crate) type Clock = Arc<dyn Fn() -> u64 + Send + Sync>;

/// The relay, whatever carries its calls. All that must outlive the process is in `storage` and `journal`.
pub(crate) struct Core {
    pub(crate) realm: Realm,
    pub(crate) limits: Limits,
    pub(crate) storage: Box<dyn Storage>,
    /// Absent in a simulation.
    pub(crate) journal: Option<Box<dyn Journal>>,
    /// Present in a cluster.
    pub(crate) peers: Option<Box<dyn Peers>>,
    pub(crate) tasks: Tasks,
    /// The threads that check signatures and commits.
    pub(crate) compute: Pool,
    pub(crate) logins: Logins,
    pub(crate) invite_key: InviteKey,
    /// Locks for the directory's records, by the bytes of their ids.
    pub(crate) locks: Locks,
    pub(crate) directory: Directory,
    pub(crate) key_log: KeyLog,
    pub(crate) groups: Groups,
    pub(crate) hub: Hub,
    pub(crate) blobs: Blobs,
    pub(crate) pipes: Pipes,
    pub(crate) push: Push,
    pub(crate) answers: Answers,
    pub(crate) metrics: Metrics,
    clock: Clock,
    device_calls: Rate<DeviceId>,
    open_calls: Rate<Option<IpAddr>>,
}

/// What differs between a served relay and a simulated one.
pub(crate) struct Environment {
    pub(crate) storage: Box<dyn Storage>,
    /// Absent in a simulation.
    pub(crate) journal: Option<Box<dyn Journal>>,
    /// Present in a cluster.
    pub(crate) peers: Option<Box<dyn Peers>>,
    pub(crate) tasks: Tasks,
    pub(crate) compute: Pool,
    pub(crate) clock: Clock,
    pub(crate) login_key: Secret,
    /// The seed of the key that signs the log of keys.
    pub(crate) log_key: Secret,
    pub(crate) invite_key: InviteKey,
}

impl Core {
    /// Makes a relay, and gives it with the receiver of [`Directory::resume_unfinished`].
    pub(crate) fn new(
        realm: Realm,
        limits: Limits,
        environment: Environment,
    ) -> (Arc<Self>, mpsc::Receiver<()>) {
        let Environment {
            storage,
            journal,
            peers,
            tasks,
            compute,
            clock,
            login_key,
            log_key,
            invite_key,
        } = environment;
        let limits = limits.within(realm.capacity());
        let (directory, unfinished) = Directory::new(&limits);
        // Relays that share the key must not issue the same challenges.
        let first_challenge = peers.as_ref().map_or(0, |_| rand::random());
        let core = Arc::new(Self {
            logins: Logins::new(login_key, first_challenge),
            locks: Locks::default(),
            key_log: KeyLog::new(&realm, &log_key),
            groups: Groups::new(&limits),
            hub: Hub::new(&limits),
            blobs: Blobs::new(&limits),
            pipes: Pipes::new(&limits),
            push: Push::default(),
            answers: Answers::new(),
            metrics: Metrics::default(),
            device_calls: Rate::per_second(limits.requests_per_second),
            open_calls: Rate::per_second(limits.open_requests_per_second),
            realm,
            limits,
            storage,
            journal,
            peers,
            tasks,
            compute,
            invite_key,
            directory,
            clock,
        });
        (core, unfinished)
    }

    pub(crate) fn now(&self) -> u64 {
        (self.clock)()
    }

    /// Fails while this relay may be missing what others write.
    pub(crate) fn check_in_touch(&self) -> Stored<()> {
        self.peers.as_ref().map_or(Ok(()), |it| it.check_in_touch())
    }

    /// Counts a call that needs no token.
    pub(crate) fn admit_address(&self, address: Option<IpAddr>) -> Outcome<()> {
        let (limit, what) = (
            self.limits.open_requests_per_second,
            "calls a second per address",
        );
        let busy = |wait| Refusal::busy(limit_text(limit, what, "open_requests_per_second"), wait);
        Ok(self.open_calls.take(address).map_err(busy)?)
    }

    /// Counts a call by a device.
    pub(crate) fn admit_device(&self, device: DeviceId) -> Result<(), Refusal> {
        let (limit, what) = (self.limits.requests_per_second, "calls a second per device");
        let busy = |wait| Refusal::busy(limit_text(limit, what, "requests_per_second"), wait);
        self.device_calls.take(device).map_err(busy)
    }

    /// The certificate of a device that is registered and not shut out. It is read every time, so
    /// that a revocation, suspension or deletion takes effect at once.
    pub(crate) async fn registered(&self, device: DeviceId) -> Outcome<Certificate> {
        self.check_in_touch()?;
        let unknown = || refuse(Reason::UnknownDevice, "this device is not registered");
        let record = self.storage.device(device).await?.ok_or_else(unknown)?;
        self.stored_certificate(record.admitted()?)
    }

    /// A certificate that was verified before it was stored.
    pub(crate) fn stored_certificate(&self, wire: wire::Certificate) -> Outcome<Certificate> {
        Ok(Certificate::unverified(&self.realm, wire).map_err(StorageError::damaged)?)
    }

    /// The last seq of a group's log.
    pub(crate) async fn log_end(&self, group: GroupId) -> Outcome<u64> {
        Ok(self
            .storage
            .head(group)
            .await?
            .map_or(0, |head| head.end.seq))
    }

    /// Notes a step in a race for a group's next epoch, here and at the other relays.
    pub(crate) fn note_step(&self, group: GroupId, account: AccountId, step: Step) {
        if self.groups.fairness.note(group, account, step)
            && let Some(peers) = &self.peers
        {
            peers.step(group, account, step);
        }
    }

    /// All metrics as of now. While storage fails, the stored bytes are left out.
    pub(crate) async fn metrics_text(&self) -> String {
        let status = self.storage.status(GroupId::from([0; 16]), Vec::new());
        // A scrape must still tell of the rest when the database hangs.
        let status = tokio::time::timeout(Duration::from_secs(2), status).await;
        let stored = status.ok().and_then(Result::ok).map(|it| it.total_bytes);
        self.metrics
            .text(self.hub.streams(), stored, self.limits.stored_bytes)
    }
}
