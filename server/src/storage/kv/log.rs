//! The rows of a group: its log, and its public state in recent epochs.

use std::sync::atomic::Ordering;

use async_trait::async_trait;
use prost::Message;
use sheaf_disk::{Batch, Order, Store};
use sheaf_proto::{Cursor, DeviceId, GroupId, Hash, Position, Slot, wire};

use super::{
    KeyValue, Work,
    layout::{
        EntryKind, EntryRow, HeadRow, ROWS_PER_SCAN, Table, chain_from, content_of, decode, field,
        get, parsed, put, receipt_bytes, receipt_key, renewal_key, retention_of, rows, seq_of,
        swap,
    },
};
use crate::storage::{
    Append, Commit, Content, Entry, GroupStatus, Head, Keys, LogStore, Membership, NewCommit,
    NewEntry, PAGE_BYTES, Receipt, RenewalCiphertext, RenewalId, Scan, StateChange, StorageError,
    Stored, Swap,
};

/// A longer message has a row of its own, which bounds the memory of a scan.
pub(crate) const SHORT_MESSAGE_BYTES: usize = PAGE_BYTES / ROWS_PER_SCAN;

#[async_trait]
impl LogStore for KeyValue {
    async fn status(&self, group: GroupId, receipts: Vec<Receipt>) -> Stored<GroupStatus> {
        let total_bytes = self.total_bytes.load(Ordering::Relaxed);
        let index = self.receipts.clone();
        let is_short = receipts.is_empty() || index.has_index(group);
        let work = if is_short { Work::Short } else { Work::Long };
        self.read_as(work, move |store| {
            let head = HeadRow::read(store, group)?;
            let retention = retention_of(store, group)?;
            let group_bytes = head.map_or(0, |head| head.written.saturating_sub(retention.freed));
            let kept = (retention.through, head.map_or(0, |head| head.end.seq));
            let receipts = index.find(store, group, kept, &receipts)?;
            Ok(GroupStatus {
                head,
                group_bytes,
                total_bytes,
                receipts,
            })
        })
        .await
    }

    async fn append(&self, append: Append) -> Stored<()> {
        let (group, bytes, receipts) = (append.group, append.bytes(), self.receipts.of(&append));
        let work = match (&append.commit, &append.renewal) {
            (None, None) => Work::Short,
            _ => Work::Long,
        };
        self.write_as(work, move |store, batch| put_append(store, batch, append))
            .await?;
        self.receipts.extend(group, receipts);
        self.total_bytes.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }

    async fn chain(&self, group: GroupId, seq: u64) -> Stored<Option<Hash>> {
        self.read_as(Work::Short, move |store| chain(store, group, seq))
            .await
    }

    async fn scan_log(&self, group: GroupId, after: u64) -> Stored<Scan> {
        self.read(move |store| scan(store, group, after)).await
    }

    async fn commit(&self, group: GroupId, seq: u64) -> Stored<Commit> {
        self.read(move |store| {
            let public = get(store, &Table::Header.at(group, seq))?;
            let public = public.ok_or_else(|| StorageError::damaged("a commit is missing"))?;
            Ok(Commit {
                public,
                ciphertexts: get(store, &Table::Ciphertexts.at(group, seq))?,
            })
        })
        .await
    }

    async fn renewal(&self, group: GroupId, id: RenewalId) -> Stored<Option<RenewalCiphertext>> {
        self.read(move |store| get(store, &renewal_key(group, id)))
            .await
    }

    async fn state(&self, group: GroupId, epoch: u64) -> Stored<Vec<wire::StatePart>> {
        self.read(move |store| state(store, group, epoch)).await
    }

    async fn keys(&self, group: GroupId, positions: Vec<Position>) -> Stored<Keys> {
        self.read(move |store| {
            let tree = positions
                .into_iter()
                .map(|at| store.get(&key_at(group, at)));
            let tree = tree.collect::<Result<_, _>>()?;
            Ok(Keys {
                tree,
                repair: store.get(&Table::RepairKey.of_group(group))?,
            })
        })
        .await
    }

    async fn open_requests(&self, group: GroupId) -> Stored<Vec<(u64, wire::Request)>> {
        let range = Table::OpenRequest.range(&[group.as_bytes()]);
        self.list(range, usize::MAX, |key, row| {
            Ok((seq_of(key)?, decode(row)?))
        })
        .await
    }

    async fn groups_of(&self, device: DeviceId) -> Stored<Vec<GroupId>> {
        let range = Table::Membership.range(&[device.as_bytes()]);
        let mut groups = self.list(range, usize::MAX, |key, _| group_in(key)).await?;
        groups.dedup();
        Ok(groups)
    }

    async fn present_groups(&self, devices: Vec<DeviceId>) -> Stored<Vec<Vec<GroupId>>> {
        self.read_each(devices, present_groups).await
    }

    async fn present_ends(&self, device: DeviceId) -> Stored<Vec<(GroupId, Cursor)>> {
        self.read(move |store| {
            let end = |group| Ok(HeadRow::read(store, group)?.map(|head| (group, head.end)));
            let groups = present_groups(store, device)?.into_iter();
            groups.map(end).filter_map(Result::transpose).collect()
        })
        .await
    }

    async fn memberships(&self, device: DeviceId, group: GroupId) -> Stored<Vec<Membership>> {
        let range = Table::Membership.range(&[device.as_bytes(), group.as_bytes()]);
        self.list(range, usize::MAX, |_, row| decode(row)).await
    }
}

fn put_append(store: &dyn Store, batch: &mut Batch, append: Append) -> Stored<()> {
    let Append { group, after, .. } = append;
    let (old, new) = (append.before.map(HeadRow::new), HeadRow::new(after));
    swap(batch, Table::Head.of_group(group), old.as_ref(), &new);
    for entry in append.entries {
        put_entry(batch, group, append.time, entry);
    }
    if let Some(new) = append.renewal {
        put(batch, renewal_key(group, new.id), &new.ciphertext);
        put_state(batch, group, new.id.0, new.state);
    }
    let rest = |commit| put_commit(store, batch, group, after, commit);
    append.commit.map_or(Ok(()), rest)
}

fn put_entry(batch: &mut Batch, group: GroupId, time: u64, new: NewEntry) {
    let Cursor { seq, chain } = new.entry.place;
    let kind = match new.entry.content {
        Content::Message(message) if message.encoded_len() > SHORT_MESSAGE_BYTES => {
            put(batch, Table::LongMessage.at(group, seq), &message);
            EntryKind::LongMessage(())
        }
        Content::Message(message) => EntryKind::Message(message),
        Content::Request(request) => {
            if new.opens {
                put(batch, Table::OpenRequest.at(group, seq), &request);
            }
            EntryKind::Request(request)
        }
        Content::Renewal(renewal) => EntryKind::Renewal(renewal),
        Content::Commit => EntryKind::Commit(()),
        Content::Expired => return batch.put(Table::Chain.at(group, seq), chain),
    };
    let mut receipts = Vec::new();
    for receipt in new.receipts {
        if receipt.1.expires() {
            receipts.push(receipt_bytes(receipt));
        } else {
            put(batch, receipt_key(group, receipt), &seq);
        }
    }
    let (chain, expiring) = (chain.to_vec(), new.expiring);
    let row = EntryRow {
        chain,
        time,
        expiring,
        receipt_keys: Vec::new(),
        receipts,
        kind: Some(kind),
    };
    put(batch, Table::Entry.at(group, seq), &row);
}

fn put_commit(
    store: &dyn Store,
    batch: &mut Batch,
    group: GroupId,
    head: Head,
    new: NewCommit,
) -> Stored<()> {
    let seq = head.end.seq;
    put(batch, Table::Header.at(group, seq), &new.commit.public);
    if let Some(ciphertexts) = &new.commit.ciphertexts {
        put(batch, Table::Ciphertexts.at(group, seq), ciphertexts);
    }
    put_state(batch, group, head.epoch, new.state);
    batch.put(Table::RepairKey.of_group(group), new.repair_key);
    for closed in new.closed {
        batch.delete(Table::OpenRequest.at(group, closed));
    }
    for (device, membership) in new.joined {
        put(
            batch,
            membership_key(device, group, membership.epoch),
            &membership,
        );
    }
    for (device, epoch) in new.removed {
        let key = membership_key(device, group, epoch);
        let mut membership: Membership =
            get(store, &key)?.ok_or_else(|| StorageError::damaged("a membership is missing"))?;
        membership.to = Some(seq);
        put(batch, key, &membership);
    }
    for Swap { id, old, new } in new.devices {
        swap(batch, Table::Device.of_device(id), old.as_ref(), &new);
    }
    Ok(())
}

fn put_state(batch: &mut Batch, group: GroupId, epoch: u64, new: StateChange) {
    for (slot, part) in new.parts {
        if let (Slot::Tree(position), None) = (slot, &part) {
            batch.delete(key_at(group, position));
        }
        let value = part.map(|part| part.encode_to_vec()).unwrap_or_default();
        batch.put(state_key(group, slot.to_bytes(), epoch), value);
    }
    for (position, key) in new.keys {
        batch.put(key_at(group, position), key);
    }
}

fn chain(store: &dyn Store, group: GroupId, seq: u64) -> Stored<Option<Hash>> {
    // The order matters, because retention moves the hash from the first row to the second.
    let chain = match get::<EntryRow>(store, &Table::Entry.at(group, seq))? {
        Some(row) => Some(row.chain),
        None => store.get(&Table::Chain.at(group, seq))?,
    };
    chain.as_deref().map(chain_from).transpose()
}

fn scan(store: &dyn Store, group: GroupId, after: u64) -> Stored<Scan> {
    let end = HeadRow::read(store, group)?.map_or(0, |head| head.end.seq);
    let (mut entries, mut through, mut bytes) = (Vec::new(), end, 0);
    for (count, row) in (1..).zip(rows(store, Table::Entry.between(group, after, end))) {
        let (key, value) = row?;
        let (seq, row) = (seq_of(&key)?, decode::<EntryRow>(&value)?);
        let Some(content) = content_of(store, group, seq, row.kind)? else {
            continue;
        };
        bytes += content.bytes();
        let chain = chain_from(&row.chain)?;
        entries.push(Entry {
            place: Cursor { seq, chain },
            content,
        });
        if bytes >= PAGE_BYTES || count >= ROWS_PER_SCAN {
            through = seq;
            break;
        }
    }
    Ok(Scan {
        entries,
        through,
        end,
    })
}

/// Seeks from slot to slot, so that the cost does not grow with the group's history.
pub(super) fn state(store: &dyn Store, group: GroupId, epoch: u64) -> Stored<Vec<wire::StatePart>> {
    let mut range = Table::State.range(&[group.as_bytes()]);
    let (mut parts, mut next_slot) = (Vec::new(), Some(0_u32));
    while let Some(wanted) = next_slot {
        range.start = state_key(group, wanted.to_be_bytes(), epoch);
        let Some((key, value)) = store.scan(&range, Order::Ascending, 1)?.pop() else {
            break;
        };
        let slot = u32::from_be_bytes(field(&key, 17)?);
        if !u64::from_be_bytes(field(&key, 21)?) > epoch {
            next_slot = Some(slot);
            continue;
        }
        if !value.is_empty() {
            parts.push(decode(&value)?);
        }
        next_slot = slot.checked_add(1);
    }
    Ok(parts)
}

fn present_groups(store: &dyn Store, device: DeviceId) -> Stored<Vec<GroupId>> {
    let if_present = |key: &[u8], row: &[u8]| {
        Ok(decode::<Membership>(row)?
            .to
            .is_none()
            .then_some(group_in(key)?))
    };
    let groups = parsed(
        store,
        Table::Membership.range(&[device.as_bytes()]),
        if_present,
    );
    groups.filter_map(Result::transpose).collect()
}

/// The group in a key from [`membership_key`].
fn group_in(key: &[u8]) -> Stored<GroupId> {
    field(key, 33).map(GroupId::from)
}

pub(super) fn key_at(group: GroupId, position: Position) -> Vec<u8> {
    Table::Key.at(group, u32::from(position))
}

/// A slot's newest version sorts first.
pub(super) fn state_key(group: GroupId, slot: [u8; 4], epoch: u64) -> Vec<u8> {
    Table::State.key(&[group.as_bytes(), &slot, &(!epoch).to_be_bytes()])
}

pub(super) fn membership_key(device: DeviceId, group: GroupId, epoch: u64) -> Vec<u8> {
    Table::Membership.key(&[device.as_bytes(), group.as_bytes(), &epoch.to_be_bytes()])
}
