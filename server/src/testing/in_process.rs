//! The relay without a socket, for deterministic simulations.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use sheaf_crypto::{Secret, kdf};
use sheaf_disk::Store;
use sheaf_proto::{AccountId, Realm, wire::relay_service_server::RelayServiceServer};

use crate::{
    core::credentials::Terms,
    core::{Core, Environment, credentials::InviteKey, limits::Limits},
    error::Error,
    service::Service,
    storage::kv::KeyValue,
    support::tasks::{Pool, Tasks},
};

/// The relay's own code with no socket, thread, system clock or system randomness.
///
/// Its keys are predictable, so it is no use outside tests. Rates and pipes follow tokio's
/// clock. To simulate a crash, drop it, its services and their streams, and cut it off from its
/// store. It has no files, so its blobs are in that store too.
#[derive(Clone)]
pub struct Relay {
    pub(crate) core: Arc<Core>,
    seed: u64,
    invites: Arc<AtomicU64>,
}

impl Relay {
    /// `clock` gives seconds since 1970. Give each start its own `seed`, or the login tokens of
    /// the last start stay valid and its invite tokens may be issued again.
    pub async fn in_process(
        realm: Realm,
        store: Arc<dyn Store>,
        limits: Limits,
        clock: Arc<dyn Fn() -> u64 + Send + Sync>,
        seed: u64,
    ) -> Result<Self, Error> {
        limits.check()?;
        let environment = Environment {
            storage: Box::new(KeyValue::open(store, &realm, Pool::default()).await?),
            journal: None,
            peers: None,
            tasks: Tasks::default(),
            compute: Pool::default(),
            clock,
            login_key: kdf(&seed.to_be_bytes(), "simulated-login-key", &[]),
            log_key: log_key(&realm),
            invite_key: InviteKey(kdf(realm.name().as_bytes(), "simulated-invite-key", &[])),
        };
        Ok(Self {
            core: Core::start(realm, limits, environment),
            seed,
            invites: Arc::default(),
        })
    }

    /// The service, which a generated client can take in place of a channel.
    pub fn service(&self) -> RelayServiceServer<Service> {
        self.core.service()
    }

    /// A token for `uses` new accounts. It stays valid across restarts, whatever their seeds.
    pub fn invite_token(&self, uses: u32) -> Vec<u8> {
        let count = self.invites.fetch_add(1, Ordering::Relaxed);
        let encoder = self.core.realm.encode("simulated-invite");
        let hash = encoder
            .number(self.seed)
            .number(count)
            .number(self.core.now())
            .hash();
        let id = std::array::from_fn(|index| hash[index]);
        self.core.invite_key.token_for(&Terms {
            id,
            uses,
            expires: None,
            ..Terms::default()
        })
    }

    /// Runs one retention pass.
    pub async fn expire(&self) {
        self.core.expire().await;
    }

    /// The seed of the key that signs the log of keys, for tests in which the relay lies.
    pub fn log_key(&self) -> Secret {
        log_key(&self.core.realm)
    }

    /// Deletes an account as the operator does, and says whether that worked.
    pub async fn delete_account(&self, id: AccountId) -> bool {
        self.core.delete_account(id, false).await.is_ok()
    }
}

fn log_key(realm: &Realm) -> Secret {
    kdf(realm.name().as_bytes(), "simulated-log-key", &[])
}
