//! How a client is set up.

#[cfg(not(target_family = "wasm"))]
use std::path::{Path, PathBuf};
use std::{sync::Arc, time::Duration};

use rand::{rand_core::UnwrapErr, rngs::SysRng};
use sheaf_core::{Environment, Error, HomeKey, Passphrase, Protection, Rng, Vault};
use sheaf_proto::Realm;

#[cfg(not(target_family = "wasm"))]
use crate::{
    files::InFolder,
    net::{roots::Roots, tls},
};
use crate::{
    files::{AttachmentStore, Files, InRows},
    home::{Home, Unlock},
    net::channel::{Channel, Timing},
    runtime::{SystemTime, steady_seconds},
};

/// Where a client keeps its state, and how it behaves. A path converts into the default options.
#[derive(Clone)]
pub struct Options {
    pub(crate) home: Home,
    pub(crate) protection: Option<Protection>,
    keyring: bool,
    pub(crate) key_packages: usize,
    pub(crate) timing: Timing,
    pub(crate) auto_download: u64,
    /// The attachments of a home that is no folder.
    pub(crate) attachments: Arc<InRows>,
    pub(crate) world: World,
}

/// All that a client takes from outside, except its store. A simulation replaces it.
#[derive(Clone)]
pub(crate) struct World {
    /// Seconds since 1970.
    pub(crate) clock: Arc<dyn Fn() -> u64 + Send + Sync>,
    /// Seconds since any moment, by a clock that nobody can set.
    pub(crate) steady_clock: Arc<dyn Fn() -> u64 + Send + Sync>,
    pub(crate) rng: Arc<dyn Fn() -> Rng + Send + Sync>,
    /// Stands in for a TLS connection to the invite's addresses.
    pub(crate) channel: Option<Arc<dyn Fn() -> Channel + Send + Sync>>,
    #[cfg(not(target_family = "wasm"))]
    pub(crate) handshake: tls::Handshake,
    #[cfg(not(target_family = "wasm"))]
    pub(crate) roots: Roots,
    pub(crate) realm: Arc<dyn Fn(Realm) -> Realm + Send + Sync>,
    /// Whether to compute and write on the caller's task, not on a blocking thread.
    pub(crate) inline: bool,
    /// What this device offers when it links.
    pub(crate) link_extensions: u32,
}

impl Options {
    /// Keeps the state in `folder`, which registering creates, readable by its owner alone. A
    /// leading `~` is the user's home folder.
    #[cfg(not(target_family = "wasm"))]
    pub fn home(folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        // Opening reports a `~` that cannot be expanded.
        Self::new(Home::Folder(
            sheaf_proto::path::expand_home(&folder).unwrap_or(folder),
        ))
    }

    /// Keeps the state under this name in the origin's private file system. That works only in a
    /// dedicated worker, which then has the home until it ends.
    #[cfg(target_family = "wasm")]
    pub async fn in_origin(name: &str) -> Result<Self, Error> {
        let (backing, attachments) = crate::home::origin::open(name).await?;
        Ok(Self {
            attachments: Arc::new(InRows::new(attachments)),
            ..Self::new(Home::Open(backing))
        })
    }

    /// Keeps the state in memory, where it lasts as long as these options or their clones.
    pub fn in_memory() -> Self {
        Self::new(Home::in_memory())
    }

    /// The passphrase that locks the home, or that registering is to lock it with.
    #[must_use]
    pub fn passphrase(self, passphrase: Passphrase) -> Self {
        Self {
            protection: Some(Protection::Passphrase(passphrase)),
            ..self
        }
    }

    /// In place of a passphrase, a key from the platform's keystore.
    #[must_use]
    pub fn key(self, key: HomeKey) -> Self {
        Self {
            protection: Some(Protection::Key(key)),
            ..self
        }
    }

    /// Whether a home in a folder keeps its key in the system's keyring, if it has no passphrase and
    /// no key from the app. It is off by default.
    ///
    /// A new home, and one from version 1, is then locked if a keyring answers without a prompt.
    #[cfg(all(feature = "keyring", not(target_family = "wasm")))]
    #[must_use]
    pub fn keyring(self, on: bool) -> Self {
        Self {
            keyring: on && matches!(self.home, Home::Folder(_)),
            ..self
        }
    }

    /// How many one-time key packages to keep at the relay: 10 by default, at most 50. When they run
    /// out, the device is added with its last-resort package.
    #[must_use]
    pub fn key_packages(self, count: usize) -> Self {
        Self {
            key_packages: count.min(50),
            ..self
        }
    }

    /// How long the relay may stay silent before the client connects again: 20 seconds by default,
    /// from 0.1 seconds to an hour. An idle connection is then probed that often too, and not every
    /// 210 seconds as by default.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        let timeout = timeout.clamp(Duration::from_millis(100), Duration::from_secs(3_600));
        let timing = Timing {
            timeout,
            idle: timeout,
        };
        Self { timing, ..self }
    }

    /// Attachments of up to this many bytes are fetched as they arrive, unless the group is a
    /// request or the sender is untrusted: 10 MiB by default. With 0, none is fetched unasked.
    #[must_use]
    pub fn auto_download(self, max_bytes: u64) -> Self {
        Self {
            auto_download: max_bytes,
            ..self
        }
    }

    /// The only authorities that may certify a relay whose invite has no fingerprint, each in DER. By
    /// default they are the platform's, but on Android the app must give those.
    #[cfg(not(target_family = "wasm"))]
    #[must_use]
    pub fn certificate_roots(mut self, certificates: impl IntoIterator<Item = Vec<u8>>) -> Self {
        self.world.roots = Roots::given(certificates.into_iter().map(Into::into));
        self
    }

    pub(crate) fn open_vault(&self, create: bool) -> Result<Vault, Error> {
        self.home.open(create, self.unlock(), || self.environment())
    }

    pub(crate) fn unlock(&self) -> Unlock<'_> {
        Unlock {
            given: self.protection.as_ref(),
            keyring: self.keyring,
        }
    }

    pub(crate) fn files(&self) -> Result<Files, Error> {
        let store: Arc<dyn AttachmentStore> = match &self.home {
            #[cfg(not(target_family = "wasm"))]
            Home::Folder(home) => Arc::new(InFolder::new(home)?),
            Home::Open(_) => self.attachments.clone(),
        };
        Ok(Files::new(store, self.world.rng.clone(), self.world.inline))
    }

    pub(crate) fn environment(&self) -> Environment {
        let World {
            clock,
            steady_clock,
            rng,
            realm,
            ..
        } = self.world.clone();
        Environment {
            clock,
            steady_clock,
            rng: rng(),
            realm,
            key_packages: self.key_packages,
            auto_download: self.auto_download,
        }
    }

    pub(crate) fn new(home: Home) -> Self {
        let world = World {
            clock: Arc::new(|| {
                SystemTime::UNIX_EPOCH
                    .elapsed()
                    .map_or(0, |it| it.as_secs())
            }),
            steady_clock: Arc::new(steady_seconds),
            // The system's generator has no state in this process for a thief to run forward.
            rng: Arc::new(|| Box::new(UnwrapErr(SysRng))),
            channel: None,
            #[cfg(not(target_family = "wasm"))]
            handshake: Arc::new(tls::handshake),
            #[cfg(not(target_family = "wasm"))]
            roots: Roots::Platform,
            realm: Arc::new(|realm| realm),
            inline: false,
            link_extensions: sheaf_core::linking::EXTENSIONS,
        };
        Self {
            home,
            protection: None,
            keyring: false,
            key_packages: 10,
            timing: Timing {
                timeout: Duration::from_secs(20),
                // Few NATs and load balancers forget a connection in under 4 minutes.
                idle: Duration::from_secs(210),
            },
            auto_download: 10 << 20,
            attachments: Arc::new(InRows::in_memory()),
            world,
        }
    }
}

#[cfg(not(target_family = "wasm"))]
impl<P: AsRef<Path>> From<P> for Options {
    fn from(folder: P) -> Self {
        Self::home(folder.as_ref())
    }
}
