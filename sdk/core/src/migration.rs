//! Copying a home of version 1 into today's format.
//!
//! The old store is only read. The new one has no key on disk until the last write, which also
//! replaces the old store's key. So a kill leaves either the old home or the new one, whole.

use prost::Message as _;
use sheaf_crypto::{Secret, aead};
use sheaf_proto::wire;

use crate::{
    AccountId, Device, Environment, Error, GroupId, Protection,
    account::Account,
    device::import,
    history::History,
    records::{
        account::Pin,
        event::Distrust,
        group::{COUNTER, SECRETS},
        handover::{self, Frame, Item, Json},
        history::{Fetched, MessageIndex},
        v1,
        wire::Wire,
    },
    store::{Backing, Lock, Order, Record, Store, Table, Vault, number},
    transaction::Transaction,
};

/// Rows that are read at a time, and the bytes after which they are written.
const ROWS: usize = 64;
const BYTES: usize = 4 << 20;

/// Version 1's tables, by the prefix of their keys, in the order in which they are copied. Its
/// indexes are built afresh, and the keys of its disappearing messages are no longer needed.
const TABLES: [&[u8; 2]; 19] = [
    b"Sp", b"Sg", b"So", b"Dg", b"Dn", b"Ds", b"Dc", b"Di", b"DC", b"Dp", b"Db", b"DA", b"Dm",
    b"DM", b"DR", b"Dr", b"Dx", b"Dy", b"De",
];

/// Fills `new` from `old`, unless that has been done before. Both have their key in `new`'s slots.
pub fn migrate(
    old: &dyn Store,
    new: Backing,
    protection: Option<&Protection>,
    mut env: Environment,
) -> Result<(), Error> {
    if new.is_set_up()? {
        return Ok(());
    }
    let Some(generation) = old.get(b"generation")? else {
        return Ok(());
    };
    let generation = u64::from_be_bytes(generation.try_into().map_err(|_| damaged())?);
    let slot = new.slots.read(generation)?;
    if slot[0] > 1 {
        let problem =
            "an unreleased build of Sheaf made this home, and only that build can open it";
        return Err(Error::Incompatible(problem.into()));
    }
    let (lock, vault_key) = Lock::unseal(&slot, generation, protection)?;
    let mut old = Old {
        rows: old,
        vault_key,
        data_key: Secret::zero(),
    };
    old.data_key = old
        .get(b"Sk")?
        .and_then(|mut it| it.secrets.pop())
        .ok_or_else(damaged)?;
    new.delete_all()?;
    // The data key also gives the ids that idempotency keys stand for, so it must stay the same.
    let vault = Vault::unopened(new, (lock, generation), old.data_key.clone(), &mut env.rng);
    let mut tx = Transaction::begin(vault, env)?;
    let Some(account) = old.get(b"Da")? else {
        return tx.vault.rekey(&mut tx.env.rng);
    };
    tx.vault
        .save(Table::Account.key(&[]), &json(&account, v1::registration)?);
    tx.vault.put(
        Table::Identity.key(&[]),
        old.get(b"Si")?.unwrap_or_default(),
    );
    let me = Account::load(&tx)?.ok_or_else(damaged)?.me;
    let own = me.certificate.account();

    let mut copier = Copier {
        history: History::load(&tx.vault, own, me.certificate.name())?,
        tx,
        own,
        old: &old,
        distrusted: Vec::new(),
    };
    TABLES
        .into_iter()
        .try_for_each(|table| copier.copy_table(table))?;
    let mut device = Device::resume(copier.tx)?;
    device.merge_all_directs();
    device.know_all_members()?;
    copier
        .distrusted
        .into_iter()
        .try_for_each(|it| device.screen_everywhere(it))?;
    device.seal_store()
}

struct Old<'a> {
    rows: &'a dyn Store,
    vault_key: Secret,
    data_key: Secret,
}

impl Old<'_> {
    fn get(&self, key: &[u8]) -> Result<Option<Record>, Error> {
        self.rows
            .get(key)?
            .map(|sealed| self.unseal(key, &sealed))
            .transpose()
    }

    fn unseal(&self, key: &[u8], sealed: &[u8]) -> Result<Record, Error> {
        let secret = if key.starts_with(b"S") {
            &self.vault_key
        } else {
            &self.data_key
        };
        let bytes = aead::open(secret, key, sealed).map_err(|_| damaged())?;
        let (count, rest) = bytes.expose().split_first_chunk().ok_or_else(damaged)?;
        Record::split(u32::from_be_bytes(*count) as usize, rest)
    }

    /// The post of a message that is to disappear, which had a key of its own.
    fn locked_post(&self, row: &[u8]) -> Result<Option<wire::Post>, Error> {
        let Some(locked) = v1::LockedMessage::decode(row)
            .map_err(|_| damaged())?
            .locked
        else {
            return Ok(None);
        };
        let key = self
            .get(&[b"Sd", &locked.key.to_be_bytes()[..]].concat())?
            .and_then(|mut it| it.secrets.pop());
        let bytes = key.and_then(|key| aead::open(&key, &[], &locked.ciphertext).ok());
        bytes
            .and_then(|it| wire::Post::decode(it.expose()).ok())
            .ok_or_else(damaged)
            .map(Some)
    }
}

struct Copier<'a> {
    old: &'a Old<'a>,
    tx: Transaction,
    history: History,
    own: AccountId,
    /// Keys that were trusted beside a later one under the same name.
    distrusted: Vec<AccountId>,
}

impl Copier<'_> {
    fn copy_table(&mut self, table: &[u8; 2]) -> Result<(), Error> {
        let (mut next, end, mut bytes) = (table.to_vec(), [table[0], table[1] + 1], 0);
        loop {
            let rows = self.old.rows.scan(&next, &end, Order::Ascending, ROWS)?;
            let Some((last, _)) = rows.last() else {
                return Ok(());
            };
            next = [&last[..], &[0]].concat();
            for (key, sealed) in rows {
                bytes += key.len() + sealed.len();
                self.copy_row(table, &key[2..], self.old.unseal(&key, &sealed)?)?;
            }
            if bytes > BYTES {
                self.tx.commit()?;
                bytes = 0;
            }
        }
    }

    fn copy_row(&mut self, table: &[u8; 2], key: &[u8], row: Record) -> Result<(), Error> {
        let vault = &mut self.tx.vault;
        let with_secrets = |value: Record| Record {
            secrets: row.secrets.clone(),
            data: value.data,
        };
        // A group's own key follows its id, and begins with the kind of its row.
        let (new, record) = match (table, key.get(16).copied()) {
            (b"Sp", _) => (
                Table::KeyPackages,
                with_secrets(Record::of(&json(&row, v1::key_package)?)),
            ),
            (b"Sg", Some(SECRETS)) => (
                Table::GroupSecrets,
                with_secrets(Record::of(&json(&row, v1::layout)?)),
            ),
            (b"Sg", _) => (Table::GroupSecrets, row),
            (b"Dg", Some(COUNTER)) => (Table::GroupData, Record::of(&json(&row, v1::counter)?)),
            (b"Dg", _) => (Table::GroupData, row),
            (b"Ds", _) => (Table::Memberships, Record::of(&json(&row, v1::membership)?)),
            (b"Dc", _) => (
                Table::Conversations,
                Record::of(&json(&row, |it| handover::conversation(&it))?),
            ),
            (b"Di", _) => {
                let imported = |it: Json| match &it.each(Some)?[..] {
                    [id, conversation] => id
                        .read::<GroupId>()
                        .zip(handover::conversation(conversation)),
                    _ => None,
                };
                (Table::Imported, Record::of(&json(&row, imported)?))
            }
            (b"DC", _) => (Table::AttachmentTasks, row),
            (b"Dm", _) => (
                Table::MessageIndex,
                Record::of(&MessageIndex {
                    seen: Some(json(&row, v1::seen)?),
                    ..Default::default()
                }),
            ),
            (b"So", _) => {
                let (id, place) = key.split_at_checked(16).ok_or_else(damaged)?;
                vault.save(
                    Table::Outbox.key(&[id, &number(big_endian(place)?)]),
                    &json(&row, v1::intent)?,
                );
                return Ok(());
            }
            (b"De", _) => {
                self.history
                    .insert_event(vault, big_endian(key)?, &json(&row, v1::event)?);
                return Ok(());
            }
            (b"Dn", _) => {
                let counters = |it: Json| {
                    Some((
                        it.get("event")?,
                        it.get("position")?,
                        it.get::<u64>("intent")?,
                        it.get("fetched")?,
                    ))
                };
                let (cursor, position, intent, (day, bytes)) = json(&row, counters)?;
                self.history.reserve_cursor(vault, cursor);
                self.history.reserve_position(vault, position);
                vault.save(Table::LastIntent.key(&[]), &intent);
                vault.save(Table::Fetched.key(&[]), &Fetched { day, bytes });
                return Ok(());
            }
            _ => return self.copy_item(table, key, row),
        };
        vault.put(new.key(&[key]), record);
        Ok(())
    }

    /// These rows are what version 1 hands to a linked device.
    fn copy_item(&mut self, table: &[u8; 2], key: &[u8], row: Record) -> Result<(), Error> {
        let kind = [
            b"Dp", b"Db", b"Dc", b"DA", b"DM", b"DR", b"Dr", b"Dx", b"Dy",
        ]
        .iter()
        .position(|it| *it == table);
        let frame = Frame {
            kind: kind.ok_or_else(damaged)? as u32,
            key: key.to_vec(),
            data: row.data.clone(),
        };
        let mut item = Item::decode(frame).ok_or_else(damaged)?;
        match &mut item {
            Item::Message(_, message) if message.post.is_none() => {
                message.post = self.old.locked_post(&row.data)?.map(Wire)
            }
            Item::Pins(pins) => {
                pins.iter_mut().for_each(|it| it.first_met = Some(0));
                // Version 1 went on trusting a key after the user had accepted a later one.
                let trusted = pins.iter_mut().rev().filter(|it| it.distrust.is_none());
                for Pin { key, distrust, .. } in trusted.skip(1).filter(|it| it.key != self.own) {
                    *distrust = Some(Distrust::KeyChanged);
                    self.distrusted.push(*key);
                }
            }
            _ => {}
        }
        import(&mut self.tx, &mut self.history, item)
    }
}

fn json<T>(row: &Record, read: impl FnOnce(Json) -> Option<T>) -> Result<T, Error> {
    Json::parse(&row.data).and_then(read).ok_or_else(damaged)
}

fn big_endian(bytes: &[u8]) -> Result<u64, Error> {
    bytes
        .try_into()
        .map(u64::from_be_bytes)
        .map_err(|_| damaged())
}

fn damaged() -> Error {
    Error::damaged("a row from version 1")
}
