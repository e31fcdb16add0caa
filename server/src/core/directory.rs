//! What the relay keeps in memory about accounts and devices, and which of them may call.

use sheaf_proto::{AccountId, DeviceId, Reason, wire};
use tokio::sync::mpsc;

use super::{
    failure::{Outcome, refuse, revoked},
    limits::Limits,
};
use crate::{
    storage::{AccountStatus, Device},
    support::{cache::Cache, throttle::Rate},
};

/// What the directory keeps in memory.
pub(crate) struct Directory {
    /// The rate of claims of one-time packages, by who takes them and whose they are.
    pub(crate) claims: Rate<(AccountId, DeviceId)>,
    /// The rate of reports, by who makes them.
    pub(crate) reports: Rate<AccountId>,
    /// Asks the background task to look for unfinished revocations and deletions.
    unfinished: mpsc::Sender<()>,
    /// When each device's groups were last searched for arrivals. Forgetting costs only a search.
    pub(crate) searched: Cache<DeviceId, u64>,
}

const SEARCHED_DEVICES: usize = 64 << 10;

impl Directory {
    pub(crate) fn new(limits: &Limits) -> (Self, mpsc::Receiver<()>) {
        let (unfinished, requests) = mpsc::channel(1);
        (
            Self {
                claims: Rate::per_hour(limits.claims_per_hour),
                reports: Rate::per_hour(limits.reports_per_hour),
                unfinished,
                searched: Cache::new(SEARCHED_DEVICES, |_| 1),
            },
            requests,
        )
    }

    /// Has the background task look for revocations and deletions that are half done.
    pub(crate) fn resume_unfinished(&self) {
        // A full channel already holds the same request.
        let _ = self.unfinished.try_send(());
    }
}

impl AccountStatus {
    pub(crate) fn check(self) -> Outcome<()> {
        match self {
            Self::Active => Ok(()),
            Self::Suspended => Err(refuse(
                Reason::Suspended,
                "the relay's operator has suspended this account",
            )),
            Self::Deleting | Self::Deleted => {
                Err(refuse(Reason::Deleted, "this account has been deleted"))
            }
        }
    }
}

impl Device {
    /// Its certificate, unless it is shut out.
    pub(crate) fn admitted(self) -> Outcome<wire::Certificate> {
        self.status().check()?;
        self.certificate.ok_or_else(revoked)
    }
}
