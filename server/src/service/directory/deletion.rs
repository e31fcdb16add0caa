//! Deleting an account. One write shuts it out and lists it as being deleted; deleting its blobs,
//! the journal and telling its groups come after, and any relay can finish them.

use std::{collections::BTreeSet, sync::Arc};

use sheaf_proto::{AccountId, Certificate, Deletion, GroupId, Reason, Revocation, Violation, wire};

use super::status::LockedAccount;
use crate::{
    core::{
        Core,
        failure::{Outcome, refuse, retrying},
        queues::Submission,
    },
    storage::{
        Account, AccountStatus, Device, FormerName, Naming, Stock, StorageError, Swap, Update,
        journal::{AccountDeletion, Decision},
    },
};

/// The most that `devices_per_account` can be.
const REVOCATIONS: usize = 256;

/// Who deletes an account.
enum By {
    /// The owner, whose signatures let any member of a group remove the account: its deletion or,
    /// under version 1's rules, a revocation of each device.
    Owner(Deletion, Vec<Revocation>),
    Operator {
        free_name: bool,
    },
}

impl Core {
    pub(crate) async fn delete_own_account(
        self: &Arc<Self>,
        caller: Certificate,
        request: wire::DeleteAccountRequest,
    ) -> Outcome<()> {
        Violation::check_limit(request.revocations.len(), REVOCATIONS, "revocations")?;
        let (realm, id) = (self.realm.clone(), caller.account());
        let verify = move || {
            let deletion = wire::Deletion {
                account_key: caller.as_wire().account_key.clone(),
                signature: request.signature,
                endorsement: request.endorsement,
            };
            let deletion = Deletion::verify(&realm, &deletion)?;
            let revocations = request.revocations.iter();
            let revocations = revocations.map(|wire| Revocation::verify(&realm, wire));
            Ok::<_, Violation>(By::Owner(deletion, revocations.collect::<Result<_, _>>()?))
        };
        self.delete(id, self.compute.run(verify).await??).await
    }

    pub(crate) async fn delete_account(
        self: &Arc<Self>,
        id: AccountId,
        free_name: bool,
    ) -> Outcome<()> {
        self.delete(id, By::Operator { free_name }).await
    }

    /// The groups that have a device of the account that is not revoked.
    pub(crate) async fn groups_of_account(&self, account: &Account) -> Outcome<Vec<GroupId>> {
        let devices = self.device_ids(&account.devices)?;
        let groups = self.storage.present_groups(devices).await?;
        Ok(Vec::from_iter(BTreeSet::from_iter(
            groups.into_iter().flatten(),
        )))
    }

    /// The groups that any device of the account is or was in. One that was revoked or evicted may
    /// have left the account a member without a leaf.
    pub(super) async fn past_groups(&self, account: &Account) -> Outcome<BTreeSet<GroupId>> {
        let mut devices = BTreeSet::from_iter(self.device_ids(&account.devices)?);
        devices.extend(self.device_ids(&account.shut_out)?);
        let revoked = account.revocations.iter();
        devices.extend(revoked.map(|it| Revocation::device_named(&self.realm, it)));
        let mut groups = BTreeSet::new();
        for device in devices {
            groups.extend(self.storage.groups_of(device).await?);
        }
        Ok(groups)
    }

    async fn delete(self: &Arc<Self>, id: AccountId, by: By) -> Outcome<()> {
        let core = self.clone();
        let delete = async move {
            retrying(|| core.record_deletion(id, &by)).await?;
            core.finish_deletion(id).await
        };
        self.run_to_end(delete).await
    }

    async fn record_deletion(&self, id: AccountId, by: &By) -> Outcome<()> {
        let locked = self.lock_account(id).await?;
        let account = &locked.account;
        let (signed, revocations, freed) = match by {
            By::Owner(deletion, revocations) => {
                account.status().check()?;
                self.check_deleter(account, deletion).await?;
                let revocation_of = |&device| revocations.iter().find(|it| it.device() == device);
                let each = locked
                    .devices
                    .iter()
                    .map(|it| Some(revocation_of(&it.id)?.as_wire().clone()));
                let stale = || {
                    refuse(
                        Reason::Stale,
                        "a device of the account has no revocation; list them again",
                    )
                };
                let each = each.collect::<Option<_>>().ok_or_else(stale)?;
                (Some(deletion.as_wire().clone()), each, false)
            }
            By::Operator { free_name } => (None, Vec::new(), *free_name),
        };
        let kept = (!freed).then(|| self.skeleton_of(&account.name).to_vec());
        let deletion = AccountDeletion {
            name: Some(FormerName { kept }),
            signed,
            revocations,
        };
        self.write_deletion(id, locked, deletion).await
    }

    pub(super) async fn write_deletion(
        &self,
        id: AccountId,
        locked: LockedAccount<'_>,
        deletion: AccountDeletion,
    ) -> Outcome<()> {
        let LockedAccount {
            account,
            mut devices,
            _locks,
        } = locked;
        let ids = Vec::from_iter(devices.iter().map(|it| it.id));
        let freed = deletion.name.as_ref().is_some_and(|it| it.kept.is_none());
        let freed = freed.then(|| self.skeleton_of(&account.name));
        for device in &mut devices {
            device.new = Device {
                groups: device.new.groups,
                status: AccountStatus::Deleted.into(),
                ..Device::default()
            };
        }
        let stocks = self.storage.stocks(ids.clone()).await?;
        let close = |(id, old)| Swap::new(id, old, Stock::closed());
        let new = Account {
            status: AccountStatus::Deleting.into(),
            devices: account.devices.clone(),
            revocations: [account.revocations.clone(), deletion.revocations].concat(),
            deletion: deletion.signed,
            former_name: deletion.name,
            shut_out: account.shut_out.clone(),
            ..Account::default()
        };
        let update = Update {
            account: Some(Swap::new(id, Some(account), new)),
            naming: Some(Naming::Drop(freed)),
            devices,
            stocks: ids.into_iter().zip(stocks).map(close).collect(),
            ..Update::default()
        };
        self.update_and_recheck(update).await
    }

    /// Deletes the blobs, writes to the journal and tells the groups. Each step can be repeated. No
    /// group can add the devices any more, so the list of groups is complete.
    pub(super) async fn finish_deletion(self: &Arc<Self>, id: AccountId) -> Outcome<()> {
        let account = self.storage.account(id).await?;
        let Some(account) = account.filter(|it| it.status() == AccountStatus::Deleting) else {
            return Ok(());
        };
        // Blobs go first, since on a full disk the other steps need the room.
        self.storage.delete_blobs_of(id).await?;
        self.note_decision(id.as_bytes(), decision_to_delete(&account))
            .await?;
        let groups = self.past_groups(&account).await?;
        let signed = account.deletion.as_ref();
        let signed = signed.map(|wire| Deletion::verify(&self.realm, wire));
        let signed = signed.transpose().map_err(StorageError::damaged)?;
        let request = || Submission::deletion(id, signed.clone());
        self.tell(&Vec::from_iter(groups), request).await?;
        for wire in &account.revocations {
            let revocation =
                Revocation::verify(&self.realm, wire).map_err(StorageError::damaged)?;
            self.announce(&revocation).await?;
        }
        let new = Account {
            status: AccountStatus::Deleted.into(),
            ..Account::default()
        };
        let update = Update {
            account: Some(Swap::new(id, Some(account), new)),
            ..Update::default()
        };
        match self.storage.update(update).await {
            // Another relay has finished it too.
            Err(StorageError::Conflict) => Ok(()),
            outcome => Ok(outcome?),
        }
    }
}

/// What the journal keeps of an account that is being deleted.
fn decision_to_delete(account: &Account) -> Decision {
    let had = |key: &[u8]| account.devices.iter().any(|it| it.device_key == key);
    let revocations = account.revocations.iter().filter(|it| had(&it.device_key));
    Decision::Deletion(AccountDeletion {
        name: account.former_name.clone(),
        signed: account.deletion.clone(),
        revocations: revocations.cloned().collect(),
    })
}
