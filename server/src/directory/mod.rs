//! Accounts, their devices and their key packages.

mod accounts;
mod packages;
mod revocation;

use revocation::Announcer;
use sheaf_proto::{AccountId, DeviceId};
use tokio::sync::mpsc;

use crate::{Limits, throttle::Rate};

/// What the directory keeps in memory.
pub(crate) struct Directory {
    /// One-time packages, by who takes them and whose they are.
    claims: Rate<(AccountId, DeviceId)>,
    /// Asks the [`Announcer`] to look for unfinished revocations.
    unfinished: mpsc::Sender<()>,
}

impl Directory {
    pub(crate) fn new(limits: &Limits) -> (Self, Announcer) {
        let (unfinished, requests) = mpsc::channel(1);
        (
            Self {
                claims: Rate::per_hour(limits.claims_per_hour),
                unfinished,
            },
            Announcer(requests),
        )
    }
}
