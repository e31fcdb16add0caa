//! The state machine, and the seams through which tests play a relay, a thief or a hostile member.
//! No promise of compatibility covers this module.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use rand::{SeedableRng, rngs::StdRng};
use sheaf_core::{
    Backing,
    attachments::{CHUNK, Checker, Sealer, is_well_formed},
};
pub use sheaf_core::{
    Changes, KeyChange, Order, Record, Row, StandIn, Store, attachments::safe_name, group::*,
    is_own_group, post_id,
};
use sheaf_crypto::{Secret, rand_core::CryptoRng};
use sheaf_proto::wire::{self, relay_service_client::RelayServiceClient};
use tonic::metadata::BinaryMetadataValue;

use crate::{
    Client, Error, GroupId, Options,
    files::{AttachmentStore, InRows},
    home::{Home, Sled, open_database},
    runtime::sleep,
};

/// Carries gRPC calls to a relay.
pub type Channel = crate::net::channel::Channel;

/// The content of a plain message.
pub fn text(time: u64, text: &str) -> wire::Content {
    let post = wire::Post {
        text: text.into(),
        ..Default::default()
    };
    wire::Content::new(time, wire::content::Kind::Post(post))
}

/// Opens a home's database, without the home's lock.
pub fn database(path: &std::path::Path) -> Result<Arc<dyn Store>, Error> {
    Ok(Arc::new(open_database(path, None)?))
}

/// Copies a home of version 1 that was kept [in a store](Options::in_store) into `new`, which must
/// have that store's key slots already.
pub fn migrate(
    old: Arc<dyn sheaf_disk::Store>,
    new: Arc<dyn sheaf_disk::Store>,
) -> Result<(), Error> {
    let backing = Backing::in_one(Arc::new(Sled(new)));
    sheaf_core::migrate(
        &Sled(old),
        backing,
        None,
        Options::in_memory().environment(),
    )
}

/// A file's description and its blob.
pub fn seal_attachment(
    data: &[u8],
    rng: &mut dyn CryptoRng,
) -> Result<(wire::Attachment, Vec<u8>), Error> {
    let file = InRows::in_memory().open("blob")?;
    let (mut sealer, (full, rest)) = (Sealer::new(file.clone(), rng), data.as_chunks::<CHUNK>());
    for chunk in full {
        sealer.push(chunk, rng)?;
    }
    sealer.push(rest, rng)?;
    Ok((sealer.finish(rng)?, file.read(0, file.size()? as usize)?))
}

/// The file, if a reader would accept the description and the blob.
pub fn open_attachment(
    attachment: &wire::Attachment,
    blob: &[u8],
) -> Result<Option<Vec<u8>>, Error> {
    if !is_well_formed(attachment) {
        return Ok(None);
    }
    let file = InRows::in_memory().open("blob")?;
    file.write(0, blob)?;
    let Some(blob) = Checker::new(file, attachment).finish()? else {
        return Ok(None);
    };
    let mut data = Vec::new();
    for index in 0..blob.chunks() {
        data.extend_from_slice(blob.chunk(index)?.expose());
    }
    Ok(Some(data))
}

impl Options {
    /// Keeps the state in `store`, and the vault key beside it.
    pub fn in_database(store: Arc<dyn Store>) -> Self {
        Self::new(Home::Open(Backing::in_one(store)))
    }

    /// As [`Self::in_database`], in the relay's kind of store, so that one fault model serves both.
    pub fn in_store(store: Arc<dyn sheaf_disk::Store>) -> Self {
        Self::in_database(Arc::new(Sled(store)))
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
        self.shared.read(move |device| device.group(group)).await
    }

    /// How many requests wait in a group's outbox, with those that the user did not ask for.
    pub async fn outbox_len(&self, group: GroupId) -> Result<usize, Error> {
        self.shared.read(move |it| it.outbox_len(group)).await
    }

    /// What this device would do at another leaf of a group.
    pub async fn stand_in(&self, group: GroupId, leaf: u32) -> Result<StandIn, Error> {
        self.shared.read(move |it| it.stand_in(group, leaf)).await
    }

    /// Has the device look at its clock, and waits until it has done what is due. Unlike
    /// [`Self::sync`], this asks the relay nothing.
    pub async fn settle(&self) -> Result<(), Error> {
        loop {
            self.shared.queue(|_| Ok(())).await?;
            if self.shared.read(|it| Ok(it.is_idle())).await? {
                return Ok(());
            }
            sleep(Duration::from_millis(1)).await;
        }
    }

    /// Waits until the device has read a group's log up to an entry that brings an event.
    pub async fn reach(&self, group: GroupId, seq: u64) -> Result<(), Error> {
        loop {
            let read = self
                .shared
                .read(move |it| Ok((it.log_place(group)?, it.last_event())));
            match read.await? {
                (place, _) if place >= seq => return Ok(()),
                (_, cursor) => self.shared.event_after(cursor).await,
            }
        }
    }

    /// Makes the next opening seem like an upgrade to a release that reads what `translate` gives.
    pub async fn prepare_upgrade(&self, translate: fn(&mut Vec<u8>)) -> Result<(), Error> {
        self.shared
            .write(move |it| it.prepare_upgrade(translate))
            .await
    }

    /// Every secret that the device holds.
    pub async fn secrets(&self) -> Result<Vec<Secret>, Error> {
        self.shared.read(|device| device.secrets()).await
    }

    /// A further connection, and the token that makes a call on it this device's.
    pub async fn raw(&self) -> Result<(RelayServiceClient<Channel>, BinaryMetadataValue), Error> {
        let (dialer, me) = (&self.shared.dialer, &self.shared.me);
        let mut rpc = dialer.dial().next().await?;
        rpc.log_in((me, None), dialer.invite.token()).await?;
        Ok((
            RelayServiceClient::new(rpc.channel),
            rpc.token.ok_or(Error::Closed)?,
        ))
    }

    /// A further connection, on which nobody has logged in.
    pub async fn dial(&self) -> Result<Channel, Error> {
        self.shared.dialer.channel().await
    }
}
