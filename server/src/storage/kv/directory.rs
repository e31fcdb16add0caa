//! The rows of accounts, devices and key packages.

use async_trait::async_trait;
use sheaf_disk::{Batch, Store};
use sheaf_proto::{AccountId, DeviceId, Hash, Name, wire};

use super::{
    KeyValue,
    layout::{Table, decode, field, get, id_and_record, parsed, put, swap},
};
use crate::storage::{
    Account, AccountStatus, Device, DirectoryStore, Invite, InviteId, Naming, Package, Stock,
    Stored, Swap, Update,
};

#[async_trait]
impl DirectoryStore for KeyValue {
    async fn account(&self, id: AccountId) -> Stored<Option<Account>> {
        self.read(move |store| get(store, &Table::Account.key(&[id.as_bytes()])))
            .await
    }

    async fn accounts_named(&self, names: Vec<Option<Name>>) -> Stored<Vec<Option<Account>>> {
        self.read_each(names, account_named).await
    }

    async fn skeleton_taken(&self, skeleton: Hash) -> Stored<bool> {
        self.read(move |store| Ok(store.get(&Table::Skeleton.key(&[&skeleton]))?.is_some()))
            .await
    }

    async fn accounts_after(&self, name: String, limit: usize) -> Stored<Vec<Account>> {
        self.read(move |store| {
            let account = |_: &[u8], id: &[u8]| {
                let account = get::<Account>(store, &Table::Account.key(&[id]))?;
                // It may have been deleted since its name was read.
                Ok(account.filter(|it| !it.name.is_empty()))
            };
            let accounts = parsed(store, Table::Name.after(Some(name)), account);
            accounts.filter_map(Result::transpose).take(limit).collect()
        })
        .await
    }

    async fn deleting(&self) -> Stored<Vec<AccountId>> {
        self.list(Table::Deleting.range(&[]), usize::MAX, |key, _| {
            Ok(field(key, 1)?.into())
        })
        .await
    }

    async fn invite(&self, id: InviteId) -> Stored<Option<Invite>> {
        self.read(move |store| get(store, &Table::Invite.key(&[&id])))
            .await
    }

    async fn invites_after(
        &self,
        id: Option<InviteId>,
        limit: usize,
    ) -> Stored<Vec<(InviteId, Invite)>> {
        self.list(Table::Invite.after(id), limit, id_and_record)
            .await
    }

    async fn devices(&self, ids: Vec<DeviceId>) -> Stored<Vec<Option<Device>>> {
        self.read_each(ids, |store, id| get(store, &Table::Device.of_device(id)))
            .await
    }

    async fn stocks(&self, ids: Vec<DeviceId>) -> Stored<Vec<Option<Stock>>> {
        self.read_each(ids, |store, id| get(store, &Table::Stock.of_device(id)))
            .await
    }

    async fn packages(&self, ids: Vec<(DeviceId, Vec<u8>)>) -> Stored<Vec<Package>> {
        self.read_each(ids, package).await
    }

    async fn update(&self, update: Update) -> Stored<()> {
        self.write(move |_, batch| {
            // This may use the reserve on a full disk, since the account's blobs are deleted next.
            if let Some(Naming::Drop(_)) = update.naming {
                batch.use_reserve();
            }
            put_update(batch, update);
            Ok(())
        })
        .await
    }

    async fn unannounced(&self) -> Stored<Vec<wire::Revocation>> {
        self.list(Table::Unannounced.range(&[]), usize::MAX, |_, row| {
            decode(row)
        })
        .await
    }

    async fn announced(&self, device: DeviceId) -> Stored<()> {
        self.write(move |_, batch| {
            batch.delete(Table::Unannounced.of_device(device));
            Ok(())
        })
        .await
    }
}

fn account_named(store: &dyn Store, name: Option<Name>) -> Stored<Option<Account>> {
    let Some(name) = name else { return Ok(None) };
    match store.get(&Table::Name.key(&[name.as_str().as_bytes()]))? {
        Some(id) => get(store, &Table::Account.key(&[&id])),
        None => Ok(None),
    }
}

fn package(store: &dyn Store, (device, hash): (DeviceId, Vec<u8>)) -> Stored<Package> {
    let id = [device.as_bytes(), &hash[..]];
    if let Some(bundle) = get(store, &Table::Bundle.key(&id))? {
        return Ok(Package::Held(bundle));
    }
    Ok(store
        .get(&Table::HandedOut.key(&id))?
        .map_or(Package::Unknown, |_| Package::HandedOut))
}

fn put_update(batch: &mut Batch, update: Update) {
    for (device, hash) in update.dropped_packages() {
        batch.delete(Table::Bundle.key(&[device.as_bytes(), hash]));
    }
    if let Some(Swap { id, old, new }) = &update.account {
        swap(
            batch,
            Table::Account.key(&[id.as_bytes()]),
            old.as_ref(),
            new,
        );
        let deleting = Table::Deleting.key(&[id.as_bytes()]);
        match new.status() {
            AccountStatus::Deleting => batch.put(deleting, Vec::new()),
            AccountStatus::Deleted => batch.delete(deleting),
            AccountStatus::Active | AccountStatus::Suspended => {}
        }
        match (update.naming, old) {
            (Some(Naming::Take(skeleton)), _) => {
                // The name has a row of its own because skeletons change with Unicode's tables.
                let name = Table::Name.key(&[new.name.as_bytes()]);
                batch.expect(name.clone(), None);
                batch.put(name, id.to_vec());
                swap(batch, Table::Skeleton.key(&[&skeleton]), None, &());
            }
            (Some(Naming::Drop(skeleton)), Some(old)) => {
                batch.delete(Table::Name.key(&[old.name.as_bytes()]));
                if let Some(skeleton) = skeleton {
                    batch.delete(Table::Skeleton.key(&[&skeleton]));
                }
            }
            (Some(Naming::Reserve(skeleton)), _) => {
                put(batch, Table::Skeleton.key(&[&skeleton]), &());
            }
            _ => {}
        }
    }
    if let Some(Swap { id, old, new }) = &update.invite {
        swap(batch, Table::Invite.key(&[id]), old.as_ref(), new);
    }
    for Swap { id, old, new } in &update.devices {
        swap(batch, Table::Device.of_device(*id), old.as_ref(), new);
    }
    for Swap { id, old, new } in &update.stocks {
        swap(batch, Table::Stock.of_device(*id), old.as_ref(), new);
    }
    for (device, hash, bundle) in update.published {
        put(
            batch,
            Table::Bundle.key(&[device.as_bytes(), &hash]),
            &bundle,
        );
    }
    for (device, hash, time) in update.handed_out {
        put(
            batch,
            Table::HandedOut.key(&[device.as_bytes(), &hash]),
            &time,
        );
    }
    if let Some((device, revocation)) = update.revocation {
        put(batch, Table::Unannounced.of_device(device), &revocation);
    }
}
