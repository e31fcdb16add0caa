//! The state machine, and the seams through which tests play a relay, a thief or a hostile member.
//! No promise of compatibility covers this module.

use std::sync::{Arc, Mutex, PoisonError};

use rand::{SeedableRng, rngs::StdRng};
use sheaf_crypto::Secret;
use sheaf_disk::Store;
use sheaf_proto::wire::{self, relay_service_client::RelayServiceClient};
use tonic::metadata::BinaryMetadataValue;

use crate::{
    Client, Error, GroupId, Options,
    client::{options::Home, rpc::Rpc},
};
pub use crate::{
    device::post_id,
    group::{
        Applied, Author, CommitError, Group, Identity, Joined, NeededKeys, Opened, PackageSecrets,
        Proposal, PublicKeys, SavedRow, Unreadable, VerifiedWelcome,
    },
    store::Record,
};

/// Carries gRPC calls to a relay.
pub type Channel = crate::client::rpc::Channel;

/// The content of a plain message.
pub fn text(time: u64, text: &str) -> wire::Content {
    wire::Content::new(
        time,
        wire::content::Kind::Post(crate::Draft::text(text).post),
    )
}

impl Options {
    /// Keeps the state in `store`, and the vault key beside it.
    pub fn in_store(store: Arc<dyn Store>) -> Self {
        Self::new(Home::Store(store))
    }

    /// Replaces the clock, which gives seconds since 1970, and the steady clock with it.
    #[must_use]
    pub fn clock(mut self, clock: impl Fn() -> u64 + Send + Sync + 'static) -> Self {
        self.world.clock = Arc::new(clock);
        self.world.steady_clock = self.world.clock.clone();
        self
    }

    /// Replaces the clock that nobody can set, which gives seconds since any moment.
    #[must_use]
    pub fn steady_clock(mut self, clock: impl Fn() -> u64 + Send + Sync + 'static) -> Self {
        self.world.steady_clock = Arc::new(clock);
        self
    }

    /// Replaces each TLS connection.
    #[must_use]
    pub fn channel(mut self, connect: impl Fn() -> Channel + Send + Sync + 'static) -> Self {
        self.world.channel = Some(Arc::new(connect));
        self
    }

    /// Gives a node of the tree this many children. The relay must do the same.
    #[must_use]
    pub fn children(mut self, children: u32) -> Self {
        self.world.realm = Arc::new(move |realm| realm.with_children(children));
        self
    }

    /// Links as a build without the feature `swoosh` does.
    #[must_use]
    pub fn plain_links(mut self) -> Self {
        self.world.link_extensions = 0;
        self
    }

    /// Draws all randomness from `seed`, and does all work on the runtime's own thread.
    #[must_use]
    pub fn deterministic(mut self, seed: u64) -> Self {
        let source = Mutex::new(StdRng::seed_from_u64(seed));
        self.world.rng = Arc::new(move || {
            Box::new(StdRng::from_rng(
                &mut *source.lock().unwrap_or_else(PoisonError::into_inner),
            ))
        });
        self.world.inline = true;
        self
    }
}

impl Client {
    /// The device's certificate and signing key.
    pub fn identity(&self) -> Arc<Identity> {
        self.shared.me.clone()
    }

    /// A copy of the state machine of the group that `group` is now sent to.
    pub async fn machine(&self, group: GroupId) -> Result<Group, Error> {
        self.shared.with(move |device| device.group(group)).await
    }

    /// How many requests wait in a group's outbox, with those that the user did not ask for.
    pub async fn outbox_len(&self, group: GroupId) -> Result<usize, Error> {
        self.shared.with(move |it| it.outbox_len(group)).await
    }

    /// Every secret that the device holds.
    pub async fn secrets(&self) -> Result<Vec<Secret>, Error> {
        let rows = self
            .shared
            .with(|device| device.vault().secret_rows())
            .await?;
        Ok(rows
            .into_iter()
            .flat_map(|(_, record)| record.secrets)
            .collect())
    }

    /// A further connection, and the token that makes a call on it this device's.
    pub async fn raw(&self) -> Result<(RelayServiceClient<Channel>, BinaryMetadataValue), Error> {
        let Rpc { client, token, .. } = Rpc::log_in(&self.shared).await?;
        Ok((client, token.ok_or(Error::Closed)?))
    }

    /// A further connection, on which nobody has logged in.
    pub async fn dial(&self) -> Result<Channel, Error> {
        self.shared.dialer.channel().await
    }
}
