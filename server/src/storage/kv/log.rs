//! The rows of a group: its log, and its public state in every epoch.

use prost::Message;
use sheaf_disk::{Batch, Order, Store};
use sheaf_proto::{Cursor, DeviceId, GroupId, Hash, Position, Slot, wire};

use super::layout::{
    EntryKind, EntryRow, HeadRow, ROWS_PER_SCAN, Table, chain_from, collect, decode, field, get,
    next_rows, receipt_key, seq_of, swap,
};
use crate::storage::{
    Append, Content, Entry, Head, Membership, NewCommit, NewEntry, PAGE_BYTES, Page, StorageError,
    Stored, Swap,
};

/// A longer message has a row of its own, which bounds the memory of a scan.
const SHORT_MESSAGE_BYTES: usize = PAGE_BYTES / ROWS_PER_SCAN;

pub(super) fn append(store: &dyn Store, batch: &mut Batch, append: Append) -> Stored<()> {
    let Append {
        group,
        before,
        after,
        time,
        entries,
        commit,
    } = append;
    let before = before.map(HeadRow::new);
    swap(
        batch,
        Table::Head.of_group(group),
        before.as_ref(),
        &HeadRow::new(after),
    );
    for entry in entries {
        put_entry(batch, group, time, entry);
    }
    commit.map_or(Ok(()), |commit| {
        put_commit(store, batch, group, after, commit)
    })
}

fn put_entry(batch: &mut Batch, group: GroupId, time: u64, new: NewEntry) {
    let Cursor { seq, chain } = new.entry.place;
    let kind = match new.entry.content {
        Content::Message(message) if message.encoded_len() > SHORT_MESSAGE_BYTES => {
            batch.put(Table::LongMessage.at(group, seq), message.encode_to_vec());
            EntryKind::LongMessage(())
        }
        Content::Message(message) => EntryKind::Message(message),
        Content::Request(request) => {
            if new.opens {
                batch.put(Table::OpenRequest.at(group, seq), request.encode_to_vec());
            }
            EntryKind::Request(request)
        }
        Content::Commit => EntryKind::Commit(()),
        Content::Expired => return batch.put(Table::Chain.at(group, seq), chain),
    };
    let mut receipts = Vec::new();
    for receipt in new.receipts {
        let key = receipt_key(group, receipt);
        if receipt.1.expires() {
            receipts.push(key.clone());
        }
        batch.put(key, seq.encode_to_vec());
    }
    let (chain, expiring) = (chain.to_vec(), new.expiring);
    let row = EntryRow {
        chain,
        time,
        expiring,
        receipts,
        kind: Some(kind),
    };
    batch.put(Table::Entry.at(group, seq), row.encode_to_vec());
}

fn put_commit(
    store: &dyn Store,
    batch: &mut Batch,
    group: GroupId,
    head: Head,
    new: NewCommit,
) -> Stored<()> {
    let seq = head.end.seq;
    batch.put(
        Table::Header.at(group, seq),
        new.commit.public.encode_to_vec(),
    );
    if let Some(ciphertexts) = &new.commit.ciphertexts {
        batch.put(
            Table::Ciphertexts.at(group, seq),
            ciphertexts.encode_to_vec(),
        );
    }
    for (slot, part) in new.parts {
        if let (Slot::Tree(position), None) = (slot, &part) {
            batch.delete(key_at(group, position));
        }
        let value = part.map(|part| part.encode_to_vec()).unwrap_or_default();
        batch.put(state_key(group, slot.to_bytes(), head.epoch), value);
    }
    for (position, key) in new.keys {
        batch.put(key_at(group, position), key);
    }
    batch.put(Table::RepairKey.of_group(group), new.repair_key);
    for closed in new.closed {
        batch.delete(Table::OpenRequest.at(group, closed));
    }
    for (device, stay) in new.joined {
        batch.put(stay_key(device, group, stay.epoch), stay.encode_to_vec());
    }
    for (device, epoch) in new.removed {
        let key = stay_key(device, group, epoch);
        let stay = get(store, &key)?.ok_or_else(|| StorageError::damaged("a stay is missing"))?;
        batch.put(
            key,
            Membership {
                to: Some(seq),
                ..stay
            }
            .encode_to_vec(),
        );
    }
    for Swap { id, old, new } in new.devices {
        swap(batch, Table::Device.of_device(id), old.as_ref(), &new);
    }
    Ok(())
}

pub(super) fn chain(store: &dyn Store, group: GroupId, seq: u64) -> Stored<Option<Hash>> {
    // In this order, because retention moves the chain from the first row to the second.
    let chain = match get::<EntryRow>(store, &Table::Entry.at(group, seq))? {
        Some(row) => Some(row.chain),
        None => store.get(&Table::Chain.at(group, seq))?,
    };
    chain.as_deref().map(chain_from).transpose()
}

pub(super) fn entries(store: &dyn Store, group: GroupId, after: u64) -> Stored<Page> {
    let end = HeadRow::read(store, group)?.map_or(0, |head| head.end.seq);
    let mut page = Page {
        entries: Vec::new(),
        end,
    };
    if after >= end {
        return Ok(page);
    }
    // Only expired messages have no row, so a gap in the seqs is one run of them.
    let fill_gap = |entries: &mut Vec<Entry>, seq: u64| {
        if entries.last().map_or(after, |entry| entry.place.seq) < seq {
            let chain = chain(store, group, seq)?;
            let chain = chain.ok_or_else(|| StorageError::damaged("an entry is missing"))?;
            entries.push(Entry {
                place: Cursor { seq, chain },
                content: Content::Expired,
            });
        }
        Stored::Ok(())
    };
    let rows = next_rows(store, &mut Table::Entry.between(group, after, end))?;
    let mut bytes = 0;
    for (key, value) in &rows {
        if bytes >= PAGE_BYTES {
            return Ok(page);
        }
        let (seq, row) = (seq_of(key)?, decode::<EntryRow>(value)?);
        let content = match row
            .kind
            .ok_or_else(|| StorageError::damaged("an entry is empty"))?
        {
            EntryKind::Message(message) => Content::Message(message),
            EntryKind::Request(request) => Content::Request(request),
            EntryKind::Commit(()) => Content::Commit,
            EntryKind::LongMessage(()) => match get(store, &Table::LongMessage.at(group, seq))? {
                Some(message) => Content::Message(message),
                // It has expired since the scan.
                None => continue,
            },
        };
        if let Content::Message(message) = &content {
            bytes += message.ciphertext.len();
        }
        fill_gap(&mut page.entries, seq - 1)?;
        page.entries.push(Entry {
            place: Cursor {
                seq,
                chain: chain_from(&row.chain)?,
            },
            content,
        });
    }
    if rows.len() < ROWS_PER_SCAN {
        fill_gap(&mut page.entries, end)?;
    }
    Ok(page)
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

pub(super) fn present_groups(store: &dyn Store, device: DeviceId) -> Stored<Vec<GroupId>> {
    let range = Table::Membership.range(&[device.as_bytes()]);
    let offset = range.start.len();
    let groups = collect(store, range, |key, row| {
        let group = GroupId::from(field(key, offset)?);
        Ok(decode::<Membership>(row)?.to.is_none().then_some(group))
    })?;
    Ok(groups.into_iter().flatten().collect())
}

pub(super) fn key_at(group: GroupId, position: Position) -> Vec<u8> {
    Table::Key.at(group, u32::from(position))
}

/// A slot's newest version sorts first.
pub(super) fn state_key(group: GroupId, slot: [u8; 4], epoch: u64) -> Vec<u8> {
    Table::State.key(&[group.as_bytes(), &slot, &(!epoch).to_be_bytes()])
}

pub(super) fn stay_key(device: DeviceId, group: GroupId, epoch: u64) -> Vec<u8> {
    Table::Membership.key(&[device.as_bytes(), group.as_bytes(), &epoch.to_be_bytes()])
}
