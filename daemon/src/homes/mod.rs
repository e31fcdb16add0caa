//! Further homes, of which a call chooses one by name.
//!
//! A home with an account stays open until the daemon stops. Any other name takes memory only while
//! calls are under way on it, and nothing on disk until `Init` or `JoinLink` gives it an account.

mod folder;
mod places;
mod visit;

use std::{collections::HashMap, path::Path, sync::Arc, time::Duration};

use futures_util::{StreamExt, future::join_all, stream};
use parking_lot::Mutex;
use sheaf_sdk::Error as Sdk;
use tokio::{sync::Semaphore, time};

use crate::{config::Config, error::Error};
use folder::Folder;
pub(crate) use folder::Name;
pub(crate) use places::MOST_HOMES;
use places::Places;
use visit::Slot;
pub(crate) use visit::Visit;

/// How many homes are opened at once, and how many registered. A passphrase takes 64 MiB for each.
const AT_ONCE: usize = 8;
/// What the homes' databases may take together.
const CACHE_BYTES: u32 = 256 << 20;
/// The pauses before a home that did not open at the start is tried again.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(crate) struct Homes {
    folder: Folder,
    /// The settings that all homes share.
    config: Config,
    slots: Mutex<HashMap<Name, Arc<Slot>>>,
    places: Places,
    /// It is closed when the daemon stops.
    opening: Semaphore,
    registering: Semaphore,
}

impl Homes {
    /// Also gives the work of bringing the homes in the folder online.
    pub(crate) fn open(
        folder: &Path,
        config: &Config,
    ) -> Result<(Arc<Self>, impl Future<Output = ()> + use<>), Error> {
        let folder = Folder::open(folder, &config.home)?;
        let names = folder.list()?;
        sheaf_sdk::runtime::share_caches(CACHE_BYTES)?;
        let homes = Arc::new(Self {
            folder,
            config: config.clone(),
            slots: Mutex::default(),
            places: Places::reserve(),
            opening: Semaphore::new(AT_ONCE),
            registering: Semaphore::new(AT_ONCE),
        });
        Ok((homes.clone(), homes.bring_online(names)))
    }

    /// Closes all homes side by side, so that they share the `patience`. Gives the first failure.
    pub(crate) async fn close(
        &self,
        patience: impl Future<Output = ()> + Clone,
    ) -> Result<(), Sdk> {
        self.opening.close();
        self.registering.close();
        let slots = self.slots.lock().clone();
        let closing = slots.iter().map(async |(name, slot)| {
            let closed = slot.close(patience.clone()).await;
            closed.inspect_err(|error| tracing::warn!(home = name.as_str(), %error, "cannot close"))
        });
        join_all(closing).await.into_iter().collect()
    }

    async fn bring_online(self: Arc<Self>, mut names: Vec<Name>) {
        let mut pause = FIRST_PAUSE;
        while !names.is_empty() {
            let attempts = stream::iter(names).map(|name| {
                let visit = Visit::new(&self, name.clone());
                async move {
                    let error = visit.open(None).await.err()?;
                    if pause == FIRST_PAUSE && !matches!(error, Sdk::Closed) {
                        tracing::warn!(home = name.as_str(), %error, "cannot open");
                    }
                    let may_pass = matches!(
                        error,
                        Sdk::InUse(_) | Sdk::Keyring(_) | Sdk::Storage(_) | Sdk::Limit(_)
                    );
                    may_pass.then_some(name)
                }
            });
            // The other turns are left to the homes that callers are waiting for.
            let failed: Vec<_> = attempts.buffer_unordered(AT_ONCE / 2).collect().await;
            names = failed.into_iter().flatten().collect();
            time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}
