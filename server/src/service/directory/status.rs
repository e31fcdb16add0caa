//! Whether an account may use the relay, and suspending it.

use std::sync::Arc;

use sheaf_proto::{AccountId, DeviceId, Reason};
use tokio::sync::MutexGuard;

use crate::{
    core::{
        Core,
        failure::{Failure, Outcome, refuse, retrying},
    },
    storage::{
        Account, AccountStatus, Device, StorageError, Swap, Update,
        journal::{Decision, Suspension},
    },
};

/// An account that is not deleted, and its devices that are not revoked.
pub(super) struct LockedAccount<'a> {
    pub(super) account: Account,
    /// Its devices, as swaps that change nothing yet.
    pub(super) devices: Vec<Swap<DeviceId, Device>>,
    pub(super) _locks: Vec<MutexGuard<'a, ()>>,
}

impl Account {
    pub(super) fn apply(&mut self, suspension: Suspension) {
        self.status_serial = suspension.serial;
        self.set_status(match suspension.suspended {
            true => AccountStatus::Suspended,
            false => AccountStatus::Active,
        });
    }
}

impl Core {
    /// Has a device's streams and pipes check that it is still admitted.
    pub(super) fn recheck(&self, device: DeviceId) {
        self.recheck_here(device);
        if let Some(peers) = &self.peers {
            peers.recheck(device);
        }
    }

    /// The same for those at this relay alone.
    pub(crate) fn recheck_here(&self, device: DeviceId) {
        self.hub.recheck(device);
        self.pipes.recheck(device);
    }

    /// The account with a name as somebody typed it.
    pub(crate) async fn account_named(&self, name: &str) -> Outcome<Account> {
        let found = self.storage.accounts_named(vec![name.parse().ok()]).await?;
        let account = found.into_iter().flatten().find(|it| !it.name.is_empty());
        account.ok_or_else(unknown_account)
    }

    /// Computes an account's id from its key, which is in each of its certificates and revocations.
    pub(crate) fn id_of(&self, account: &Account) -> Outcome<AccountId> {
        let keys = (account.devices.iter().chain(&account.shut_out)).map(|it| &it.account_key);
        let key = keys
            .chain(account.revocations.iter().map(|it| &it.account_key))
            .next();
        let key = key.ok_or_else(|| StorageError::damaged("an account has no key"))?;
        Ok(AccountId::of_key(&self.realm, key))
    }

    /// Suspends an account or lifts that, and gives it as it then is.
    pub(crate) async fn set_status(
        self: &Arc<Self>,
        id: AccountId,
        status: AccountStatus,
    ) -> Outcome<Account> {
        let core = self.clone();
        // This runs in a task of its own, so that a caller who hangs up leaves no stream open.
        let change = async move { retrying(|| core.try_set_status(id, status)).await };
        self.tasks.complete(change).await?
    }

    async fn try_set_status(&self, id: AccountId, status: AccountStatus) -> Outcome<Account> {
        let locked = self.lock_account(id).await?;
        let suspension = Suspension {
            suspended: status == AccountStatus::Suspended,
            // With the time in it, it also passes those of a journal that a restore has left out.
            serial: self
                .now()
                .max(locked.account.status_serial.saturating_add(1)),
        };
        let account = self.write_status(id, locked, suspension).await?;
        self.note_decision(id.as_bytes(), Decision::Suspension(suspension))
            .await?;
        Ok(account)
    }

    pub(super) async fn write_status(
        &self,
        id: AccountId,
        locked: LockedAccount<'_>,
        suspension: Suspension,
    ) -> Outcome<Account> {
        let LockedAccount {
            account,
            mut devices,
            _locks,
        } = locked;
        let mut new = account.clone();
        new.apply(suspension);
        for device in &mut devices {
            device.new.status = new.status;
        }
        let update = Update {
            account: Some(Swap::new(id, Some(account), new.clone())),
            devices,
            ..Update::default()
        };
        self.update_and_recheck(update).await?;
        Ok(new)
    }

    pub(super) async fn lock_account(&self, id: AccountId) -> Outcome<LockedAccount<'_>> {
        let account = self.storage.account(id).await?;
        let account = account.filter(|it| !it.is_deleted());
        self.lock_devices(id, account.ok_or_else(unknown_account)?)
            .await
    }

    /// As [`Core::lock_account`], for a record that has been read.
    pub(super) async fn lock_devices(
        &self,
        id: AccountId,
        account: Account,
    ) -> Outcome<LockedAccount<'_>> {
        let ids = self.device_ids(&account.devices)?;
        let mut lock_ids: Vec<&[u8]> = ids.iter().map(|id| &id.as_bytes()[..]).collect();
        lock_ids.push(id.as_bytes());
        let _locks = self.locks.lock(lock_ids).await;
        let records = self.storage.devices(ids.clone()).await?;
        let unchanged = |(id, old): (DeviceId, Option<Device>)| Swap {
            id,
            new: old.clone().unwrap_or_default(),
            old,
        };
        Ok(LockedAccount {
            account,
            devices: ids.into_iter().zip(records).map(unchanged).collect(),
            _locks,
        })
    }

    pub(super) async fn update_and_recheck(&self, update: Update) -> Outcome<()> {
        let devices = Vec::from_iter(update.devices.iter().map(|it| it.id));
        let outcome = self.storage.update(update).await;
        // Even a failed write may have happened.
        devices.into_iter().for_each(|id| self.recheck(id));
        Ok(outcome?)
    }
}

fn unknown_account() -> Failure {
    refuse(Reason::UnknownAccount, "no account has this name")
}
