//! Revoking a device: first in the directory, then in the log of each of its groups.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::future::join_all;
use sheaf_proto::{Certificate, GroupId, Reason, Revocation, Violation, wire};
use tokio::sync::mpsc;

use crate::{
    core::{
        Core,
        failure::{Failure, Outcome, invalid, over_limit, retrying},
        queues::Submission,
    },
    storage::{Account, Device, Stock, StorageError, Swap, Update, journal::Decision},
};

/// Finishes the revocations and deletions that a crash or a failed write left half done.
pub(crate) struct Announcer(pub(crate) mpsc::Receiver<()>);

const RETRY_AFTER: Duration = Duration::from_secs(5);
pub(super) const GROUPS_AT_ONCE: usize = 64;

impl Announcer {
    /// Runs until the relay is dropped, and does not keep it alive.
    pub(crate) async fn run(mut self, core: Weak<Core>) {
        loop {
            let outcome = match core.upgrade() {
                Some(core) => core.announce_unfinished().await,
                None => return,
            };
            if let Err(error) = outcome {
                tracing::warn!(%error, "a revocation or deletion has not reached every group yet");
                tokio::time::sleep(RETRY_AFTER).await;
            } else if self.0.recv().await.is_none() {
                return;
            }
        }
    }
}

impl Core {
    pub(crate) async fn revoke(
        self: &Arc<Self>,
        caller: &Certificate,
        request: wire::RevokeRequest,
    ) -> Outcome<()> {
        let wire = request
            .revocation
            .ok_or(Violation::Malformed("revocation"))?;
        let realm = self.realm.clone();
        let revocation = self
            .compute
            .run(move || Revocation::verify(&realm, &wire))
            .await??;
        if revocation.account() != caller.account() {
            return Err(invalid("the revocation is from another account"));
        }
        let core = self.clone();
        let revoke = async move {
            let recorded = retrying(|| core.record_revocation(&revocation)).await;
            // Even a failed write may have happened.
            core.recheck(revocation.device());
            recorded?;
            let decision = Decision::Revocation(revocation.as_wire().clone());
            (core.note_decision(revocation.account().as_bytes(), decision)).await?;
            core.announce(&revocation).await
        };
        self.run_to_end(revoke).await
    }

    /// Runs a revocation or a deletion in a task of its own, so that a caller who hangs up cannot
    /// stop it half way. If it fails half way, the [`Announcer`] finishes it.
    pub(super) async fn run_to_end<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl Future<Output = Outcome<T>> + Send + 'static,
    ) -> Outcome<T> {
        let core = self.clone();
        let work = async move {
            let outcome = work.await;
            if matches!(outcome, Err(Failure::Storage(_) | Failure::Interrupted(_))) {
                core.directory.resume_unfinished();
            }
            outcome
        };
        self.tasks.complete(work).await?
    }

    pub(super) fn check_room_for_revocation(&self, account: &Account) -> Outcome<()> {
        let limit = self.limits.revocations_per_account;
        if account.revocations.len() >= limit {
            return Err(over_limit(
                limit,
                "revocations in an account",
                "revocations_per_account",
            ));
        }
        Ok(())
    }

    pub(super) async fn record_revocation(&self, revocation: &Revocation) -> Outcome<()> {
        let (account, device) = (revocation.account(), revocation.device());
        let _locks = self
            .locks
            .lock([&account.as_bytes()[..], device.as_bytes()])
            .await;
        let missing = || StorageError::damaged("a device has no account");
        let old = self.storage.account(account).await?.ok_or_else(missing)?;
        old.status().check()?;
        let record = self.storage.device(device).await?;
        let (wire, mut new) = (revocation.as_wire(), old.clone());
        self.check_revoker(&old, revocation).await?;
        new.shut_out.retain(|it| it.device_key != wire.device_key);
        match &record {
            _ if new.shut_out != old.shut_out => {}
            Some(Device {
                certificate: None, ..
            }) => {
                // The account's signature replaces the device's own, which older groups cannot use.
                let weaker = |it: &wire::Revocation| {
                    it.device_key == wire.device_key && it.signature.is_empty()
                };
                if !revocation.is_by_account() || !old.revocations.iter().any(weaker) {
                    return Ok(());
                }
                new.revocations.retain(|it| !weaker(it));
            }
            Some(_) => {}
            None if revocation.is_by_account() => self.check_room_for_revocation(&old)?,
            // Any key can sign such a revocation, and enough of them would keep new devices out.
            None => {
                let problem = "only the account's key revokes a device that is not registered";
                return Err(invalid(problem));
            }
        }
        new.devices
            .retain(|certificate| certificate.device_key != wire.device_key);
        new.revocations.push(wire.clone());
        let revoked = Device {
            certificate: None,
            push_token: None,
            presence: None,
            ..record.clone().unwrap_or_default()
        };
        let update = Update {
            account: Some(Swap::new(account, Some(old), new)),
            devices: vec![Swap::new(device, record, revoked)],
            stocks: vec![Swap::new(
                device,
                self.storage.stock(device).await?,
                Stock::closed(),
            )],
            revocation: Some((device, wire.clone())),
            ..Update::default()
        };
        Ok(self.storage.update(update).await?)
    }

    /// Tells all groups of the device. None can add it once the revocation is recorded, so none is
    /// missed.
    pub(super) async fn announce(self: &Arc<Self>, revocation: &Revocation) -> Outcome<()> {
        let groups = self.storage.groups_of(revocation.device()).await?;
        self.tell(&groups, || Submission::revocation(revocation.clone()))
            .await?;
        Ok(self.storage.announced(revocation.device()).await?)
    }

    /// Appends a request to each of `groups` that it still concerns.
    pub(super) async fn tell(
        self: &Arc<Self>,
        groups: &[GroupId],
        request: impl Fn() -> Submission,
    ) -> Outcome<()> {
        for some in groups.chunks(GROUPS_AT_ONCE) {
            let appends = some.iter().map(|&group| self.append(group, request()));
            for outcome in join_all(Vec::from_iter(appends)).await {
                match outcome {
                    Err(Failure::Refused(refusal)) if refusal.reason == Reason::NotMember => {}
                    other => drop(other?),
                }
            }
        }
        Ok(())
    }

    async fn announce_unfinished(self: &Arc<Self>) -> Outcome<()> {
        for wire in self.storage.unannounced().await? {
            let revocation = Revocation::verify(&self.realm, &wire);
            self.announce(&revocation.map_err(StorageError::damaged)?)
                .await?;
        }
        for account in self.storage.deleting().await? {
            self.finish_deletion(account).await?;
        }
        Ok(())
    }
}
