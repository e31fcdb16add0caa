//! The pipes that are open at this relay, by which a joiner finds its opener.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use parking_lot::Mutex;
use sheaf_proto::{AccountId, DeviceId, Hash, Reason, Refusal};
use tokio::sync::{Notify, oneshot};

use super::{limits::Limits, pipe_end::End};
use crate::support::throttle::Quota;

pub(crate) struct Pipes {
    pub(crate) opened: Quota<AccountId>,
    /// The joiners whose first request, which can be large, has yet to be read.
    pub(crate) joining: Quota<Option<IpAddr>>,
    /// The pipes by the hash of their id, so that the time of a lookup says nothing of any id.
    open: Mutex<BTreeMap<Hash, Listing>>,
}

pub(crate) struct Listing {
    pub(crate) opener: DeviceId,
    pub(crate) recheck: Arc<Notify>,
    /// Takes the joiner's end to the opener. It is absent once somebody has joined.
    pub(crate) vacancy: Option<oneshot::Sender<End>>,
}

/// Keeps a pipe listed until it is dropped.
pub(crate) struct Listed<'a>(&'a Pipes, Hash);

pub(crate) const JOINING_EACH: usize = 32;
pub(crate) const JOINING: usize = 1_024;

impl Pipes {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self {
            opened: Quota::new(limits.pipes_per_account, limits.pipes),
            joining: Quota::new(JOINING_EACH, JOINING),
            open: Mutex::default(),
        }
    }

    /// Tells a device's pipes that it may have been revoked.
    pub(crate) fn recheck(&self, device: DeviceId) {
        for listing in self.open.lock().values().filter(|it| it.opener == device) {
            listing.recheck.notify_one();
        }
    }

    pub(crate) fn list(&self, key: Hash, listing: Listing) -> Result<Listed<'_>, Refusal> {
        let mut open = self.open.lock();
        if open.contains_key(&key) {
            return Err(taken());
        }
        open.insert(key, listing);
        Ok(Listed(self, key))
    }

    pub(crate) fn take_vacancy(&self, key: &Hash) -> Result<oneshot::Sender<End>, Refusal> {
        let vacancy = self
            .open
            .lock()
            .get_mut(key)
            .and_then(|it| it.vacancy.take());
        vacancy.ok_or_else(|| gone("there is no such pipe, or somebody has joined it"))
    }
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.0.open.lock().remove(&self.1);
    }
}

pub(crate) fn taken() -> Refusal {
    Refusal::new(Reason::Invalid, "a pipe with this id is open")
}

pub(crate) fn gone(message: impl Into<String>) -> Refusal {
    Refusal::new(Reason::Gone, message)
}
