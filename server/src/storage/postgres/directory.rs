//! The rows of accounts, invites, devices and key packages.

use async_trait::async_trait;
use prost::Message;
use sheaf_proto::{AccountId, DeviceId, Hash, Name, wire};

use super::{
    Postgres,
    database::{Connection, Params, bound, column, id, record, required},
};
use crate::storage::{
    Account, AccountStatus, Device, DirectoryStore, Invite, InviteId, Naming, Package, Stock,
    Stored, Swap, Update,
};

#[async_trait]
impl DirectoryStore for Postgres {
    async fn account(&self, id: AccountId) -> Stored<Option<Account>> {
        Ok(self
            .records("accounts", vec![id.to_vec()])
            .await?
            .pop()
            .flatten())
    }

    async fn accounts_named(&self, names: Vec<Option<Name>>) -> Stored<Vec<Option<Account>>> {
        let sql = "
            SELECT (
                SELECT record FROM accounts WHERE id = (SELECT account FROM names WHERE name = wanted)
            ) AS record
            FROM unnest($1::bytea[]) WITH ORDINALITY it (wanted, n) ORDER BY n";
        let names = column(&names, |name| {
            name.as_ref().map(|it| it.as_str().as_bytes())
        });
        let rows = self.database.query(sql, &[&names]).await?;
        rows.iter().map(|row| record(row, "record")).collect()
    }

    async fn skeleton_taken(&self, skeleton: Hash) -> Stored<bool> {
        let sql = "SELECT FROM skeletons WHERE hash = $1";
        Ok(self.database.row(sql, &[&&skeleton[..]]).await?.is_some())
    }

    async fn accounts_after(&self, after: String, limit: usize) -> Stored<Vec<Account>> {
        let sql = "
            SELECT (SELECT record FROM accounts WHERE id = account) AS record
            FROM names WHERE name > $1 ORDER BY name LIMIT $2";
        let (after, limit) = (after.as_bytes(), bound(limit as u64));
        let rows = self.database.query(sql, &[&after, &limit]).await?;
        rows.iter().map(|row| required(row, "record")).collect()
    }

    async fn deleting(&self) -> Stored<Vec<AccountId>> {
        let sql = "SELECT id FROM accounts WHERE deleting ORDER BY id";
        let rows = self.database.query(sql, &[]).await?;
        rows.iter().map(|row| id(row, "id")).collect()
    }

    async fn invite(&self, id: InviteId) -> Stored<Option<Invite>> {
        Ok(self
            .records("invites", vec![id.to_vec()])
            .await?
            .pop()
            .flatten())
    }

    async fn invites_after(
        &self,
        after: Option<InviteId>,
        limit: usize,
    ) -> Stored<Vec<(InviteId, Invite)>> {
        let sql = "SELECT id, record FROM invites WHERE id > $1 ORDER BY id LIMIT $2";
        let after = after.map_or(Vec::new(), Vec::from);
        let params: Params = &[&after, &bound(limit as u64)];
        let rows = self.database.query(sql, params).await?;
        let invite = |row| Ok((id(row, "id")?, required(row, "record")?));
        rows.iter().map(invite).collect()
    }

    async fn devices(&self, ids: Vec<DeviceId>) -> Stored<Vec<Option<Device>>> {
        self.records("devices", column(&ids, |id| id.to_vec()))
            .await
    }

    async fn stocks(&self, ids: Vec<DeviceId>) -> Stored<Vec<Option<Stock>>> {
        self.records("stocks", column(&ids, |id| id.to_vec())).await
    }

    async fn packages(&self, ids: Vec<(DeviceId, Vec<u8>)>) -> Stored<Vec<Package>> {
        let sql = "
            SELECT (SELECT bundle FROM bundles WHERE (device, hash) = (it.device, it.hash)) AS bundle,
                (SELECT true FROM handed_out WHERE (device, hash) = (it.device, it.hash)) IS TRUE AS gone
            FROM unnest($1::bytea[], $2::bytea[]) WITH ORDINALITY it (device, hash, n) ORDER BY n";
        let (devices, hashes) = (column(&ids, |it| it.0.to_vec()), column(&ids, |it| &it.1));
        let rows = self.database.query(sql, &[&devices, &hashes]).await?;
        let package = |row| {
            Ok(match record(row, "bundle")? {
                Some(bundle) => Package::Held(bundle),
                None if row.try_get("gone")? => Package::HandedOut,
                None => Package::Unknown,
            })
        };
        rows.iter().map(package).collect()
    }

    /// Takes its locks in one order, so that two updates do not wait for each other.
    async fn update(&self, update: Update) -> Stored<()> {
        let mut transaction = self.database.begin().await?;
        if let Some(account) = &update.account {
            swap_account(&mut transaction, account, update.naming.as_ref()).await?;
        }
        swap(
            &mut transaction,
            "invites",
            update.invite.as_slice(),
            |id| id.to_vec(),
        )
        .await?;
        swap_devices(&mut transaction, &update.devices).await?;
        swap(&mut transaction, "stocks", &update.stocks, |id| id.to_vec()).await?;
        put_packages(&mut transaction, &update).await?;
        if let Some((device, revocation)) = &update.revocation {
            let sql = "
                INSERT INTO unannounced VALUES ($1, $2)
                ON CONFLICT (device) DO UPDATE SET revocation = excluded.revocation";
            transaction
                .execute(sql, &[&device.to_vec(), &revocation.encode_to_vec()])
                .await?;
        }
        // The other relays end the streams and pipes of a device that has lost its access.
        let access = |it: &Device| (it.certificate.is_some(), it.status);
        let changed = (update.devices.iter()).filter(|it| {
            it.old
                .as_ref()
                .is_some_and(|old| access(old) != access(&it.new))
        });
        let changed = column(changed, |it| it.id.to_vec());
        if !changed.is_empty() {
            let sql = "INSERT INTO changes (devices) VALUES ($1)";
            transaction.execute(sql, &[&changed]).await?;
        }
        transaction.commit().await
    }

    async fn unannounced(&self) -> Stored<Vec<wire::Revocation>> {
        let sql = "SELECT revocation FROM unannounced ORDER BY device";
        let rows = self.database.query(sql, &[]).await?;
        rows.iter().map(|row| required(row, "revocation")).collect()
    }

    async fn announced(&self, device: DeviceId) -> Stored<()> {
        let sql = "DELETE FROM unannounced WHERE device = $1";
        self.database
            .execute(sql, &[&device.to_vec()])
            .await
            .map(drop)
    }
}

impl Postgres {
    /// One answer for each id, from a table of ids and records.
    async fn records<T: Message + Default>(
        &self,
        table: &'static str,
        ids: Vec<Vec<u8>>,
    ) -> Stored<Vec<Option<T>>> {
        let sql = format!(
            "SELECT (SELECT record FROM {table} WHERE id = wanted) AS record
            FROM unnest($1::bytea[]) WITH ORDINALITY it (wanted, n) ORDER BY n"
        );
        let rows = self.database.query(&sql, &[&ids]).await?;
        rows.iter().map(|row| record(row, "record")).collect()
    }
}

async fn swap_account(
    transaction: &mut Connection,
    Swap { id, old, new }: &Swap<AccountId, Account>,
    naming: Option<&Naming>,
) -> Stored<()> {
    let (id, record) = (id.to_vec(), new.encode_to_vec());
    let deleting = new.status() == AccountStatus::Deleting;
    if let Some(old) = old {
        let sql = "UPDATE accounts SET record = $2, deleting = $3 WHERE id = $1 AND record = $4";
        transaction
            .change(1, sql, &[&id, &record, &deleting, &old.encode_to_vec()])
            .await?;
    } else {
        let sql = "INSERT INTO accounts VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        transaction
            .change(1, sql, &[&id, &record, &deleting])
            .await?;
    }
    match naming {
        Some(Naming::Reserve(skeleton)) => {
            let sql = "INSERT INTO skeletons VALUES ($1) ON CONFLICT DO NOTHING";
            transaction.execute(sql, &[&&skeleton[..]]).await.map(drop)
        }
        Some(Naming::Take(skeleton)) => {
            let sql = "INSERT INTO skeletons VALUES ($1) ON CONFLICT DO NOTHING";
            transaction.change(1, sql, &[&&skeleton[..]]).await?;
            let sql = "INSERT INTO names VALUES ($1, $2) ON CONFLICT DO NOTHING";
            transaction
                .change(1, sql, &[&new.name.as_bytes(), &id])
                .await
        }
        Some(Naming::Drop(skeleton)) => {
            let sql = "
                WITH freed AS (DELETE FROM skeletons WHERE hash = $1)
                DELETE FROM names WHERE name = $2";
            let skeleton = skeleton.as_ref().map(|it| &it[..]);
            let name = old.as_ref().map(|it| it.name.as_bytes());
            transaction
                .execute(sql, &[&skeleton, &name])
                .await
                .map(drop)
        }
        None => Ok(()),
    }
}

pub(super) async fn swap_devices(
    transaction: &mut Connection,
    swaps: &[Swap<DeviceId, Device>],
) -> Stored<()> {
    swap(transaction, "devices", swaps, |id| id.to_vec()).await
}

/// Replaces rows of a table of ids and records. It is a conflict unless each is still the old one.
async fn swap<K: Ord, V: Message>(
    transaction: &mut Connection,
    table: &'static str,
    swaps: &[Swap<K, V>],
    bytes: fn(&K) -> Vec<u8>,
) -> Stored<()> {
    let mut swaps = Vec::from_iter(swaps);
    swaps.sort_by_key(|it| &it.id);
    let (known, fresh): (Vec<_>, Vec<_>) = swaps.into_iter().partition(|it| it.old.is_some());
    let ids = |swaps: &[&Swap<K, V>]| column(swaps, |it| bytes(&it.id));
    let records = |swaps: &[&Swap<K, V>]| column(swaps, |it| it.new.encode_to_vec());

    let sql = format!(
        "UPDATE {table} SET record = it.after
        FROM unnest($1::bytea[], $2::bytea[], $3::bytea[]) it (wanted, before, after)
        WHERE id = it.wanted AND record = it.before"
    );
    let old = column(&known, |it| it.old.as_ref().map(Message::encode_to_vec));
    transaction
        .change(known.len(), &sql, &[&ids(&known), &old, &records(&known)])
        .await?;
    let sql = format!(
        "INSERT INTO {table} SELECT * FROM unnest($1::bytea[], $2::bytea[]) ON CONFLICT DO NOTHING"
    );
    transaction
        .change(fresh.len(), &sql, &[&ids(&fresh), &records(&fresh)])
        .await
}

async fn put_packages(transaction: &mut Connection, update: &Update) -> Stored<()> {
    let dropped = update.dropped_packages();
    let (published, handed_out) = (&update.published, &update.handed_out);
    if dropped.is_empty() && published.is_empty() && handed_out.is_empty() {
        return Ok(());
    }
    let sql = "
        WITH dropped AS (
            DELETE FROM bundles USING unnest($1::bytea[], $2::bytea[]) it (device, hash)
            WHERE (bundles.device, bundles.hash) = (it.device, it.hash)
        ), published AS (
            INSERT INTO bundles SELECT * FROM unnest($3::bytea[], $4::bytea[], $5::bytea[])
            ON CONFLICT (device, hash) DO UPDATE SET bundle = excluded.bundle
        )
        INSERT INTO handed_out SELECT * FROM unnest($6::bytea[], $7::bytea[], $8::bigint[])
        ON CONFLICT (device, hash) DO UPDATE SET time = excluded.time";
    let params: Params = &[
        &column(&dropped, |it| it.0.to_vec()),
        &column(&dropped, |it| it.1),
        &column(published, |it| it.0.to_vec()),
        &column(published, |it| &it.1),
        &column(published, |it| it.2.encode_to_vec()),
        &column(handed_out, |it| it.0.to_vec()),
        &column(handed_out, |it| &it.1),
        &column(handed_out, |it| it.2.cast_signed()),
    ];
    transaction.execute(sql, params).await.map(drop)
}
