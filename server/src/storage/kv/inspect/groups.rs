//! Replays each group's log from its founding, and compares the outcome with what is stored.

use prost::Message;
use sheaf_disk::Order;
use sheaf_proto::{Cursor, GroupId, KeyKind, PublicState, Renewers, Request, Slot, Verified, wire};

use super::{Check, Table};
use crate::storage::{
    Ciphertexts, CommitHeader, Membership, RenewalCiphertext, Retention, Stored,
    kv::{
        layout::{EntryKind, EntryRow, HeadRow, oldest_state_of, renewal_key},
        log,
    },
};

/// A log that is being replayed.
struct Replay {
    group: GroupId,
    /// The seq up to which retention has deleted.
    expired: u64,
    /// The first epoch whose state is stored.
    oldest_state: u64,
    /// The place so far, unless the entry before is lost.
    place: Option<Cursor>,
    /// Absent before the first commit, and after one that could not be replayed.
    state: Option<PublicState>,
    /// The state as the last commit left it, from the oldest stored one on.
    committed: Option<PublicState>,
}

const PROBLEMS_PER_LOG: u64 = 100;

impl Check<'_> {
    pub(super) fn groups(&mut self) -> Stored<()> {
        self.each(Table::Head, "group", Self::group)?;
        // Every group has this row, so it gives away one whose head is lost.
        self.each(Table::RepairKey, "group", |this, group, _| {
            this.need_bytes("its head", &Table::Head.key(&[group]))
                .map(drop)
        })
    }

    fn group(&mut self, id: &[u8], value: &[u8]) -> Stored<()> {
        self.report.groups += 1;
        let row = self.decode::<HeadRow>("its head", value);
        let (Some(group), Some(_)) = (self.valid("its id", GroupId::from_slice(id)), row) else {
            return Ok(());
        };
        let Some(Some(head)) = self.valid("its head", HeadRow::read(self.store, group)) else {
            return Ok(());
        };
        let retention = self.store.get(&Table::Retention.of_group(group))?;
        let retention = retention.and_then(|row| self.decode::<Retention>("its retention", &row));
        let oldest_state = self.valid("its oldest state", oldest_state_of(self.store, group));
        let mut replay = Replay {
            oldest_state: oldest_state.unwrap_or(0),
            group,
            expired: retention.map_or(0, |row| row.through),
            place: Some(Cursor::default()),
            state: None,
            committed: None,
        };
        let (subject, before) = (self.subject.clone(), self.report.problems);
        for seq in 1..=head.end.seq {
            self.go_on()?;
            self.subject = format!("{subject}, entry {seq}");
            // A damaged head can claim any length.
            if self.report.problems - before >= PROBLEMS_PER_LOG {
                self.problem("the rest of the log was not checked");
                return Ok(());
            }
            self.entry(&mut replay, seq)?;
        }
        self.subject = subject;
        self.expect(
            replay.place == Some(head.end),
            "its head is not the end of its log",
        );
        let past = self.store.get(&Table::Entry.at(group, head.end.seq + 1))?;
        self.expect(past.is_none(), "its log goes on past its head");
        let Some(state) = replay.state else {
            return Ok(());
        };
        self.expect(
            (state.epoch(), state.renewals()) == (head.epoch, head.renewals),
            "its head has the wrong epoch",
        );
        self.present_state(&state)
    }

    fn entry(&mut self, replay: &mut Replay, seq: u64) -> Stored<()> {
        self.report.entries += 1;
        let (group, realm, before) = (replay.group, self.realm, replay.place.take());
        let place_of = |chain: Vec<u8>| chain.try_into().ok().map(|chain| Cursor { seq, chain });
        let key = Table::Entry.at(group, seq);
        if seq <= replay.expired && self.store.get(&key)?.is_none() {
            // Only its hash is left, which the next whole entry vouches for.
            let chain = self.need_bytes("its hash", &Table::Chain.at(group, seq))?;
            replay.place = chain.and_then(place_of);
            return Ok(());
        }
        let Some(row) = self.need::<EntryRow>("it", &key)? else {
            return Ok(());
        };
        let start = before.unwrap_or_default();
        let computed = match row.kind {
            Some(EntryKind::Message(message)) => Some(start.after_message(realm, &message)),
            Some(EntryKind::LongMessage(())) => self
                .need("its message", &Table::LongMessage.at(group, seq))?
                .map(|message| start.after_message(realm, &message)),
            Some(EntryKind::Request(request)) => {
                if let Some(state) = &replay.state {
                    self.valid("its request", Request::verify(state, &request));
                }
                Some(start.after_request(realm, &request))
            }
            Some(EntryKind::Renewal(renewal)) => {
                if let Some(before) = replay.state.take() {
                    let renewed = self.valid("its renewal", before.verify_renewal(&renewal));
                    replay.state = renewed.map(|it| it.state().clone());
                }
                Some(start.after_renewal(realm, &renewal))
            }
            Some(EntryKind::Commit(())) => self
                .commit(replay, seq)?
                .map(|header| start.after_commit(realm, &header)),
            None => {
                self.problem("it is empty");
                None
            }
        };
        replay.place = place_of(row.chain);
        if before.is_some() && computed.is_some() {
            self.expect(computed == replay.place, "it does not match the log's hash");
        }
        Ok(())
    }

    /// Verifies a commit as the relay did when it took it, and returns its header.
    fn commit(&mut self, replay: &mut Replay, seq: u64) -> Stored<Option<wire::Header>> {
        let (group, before) = (replay.group, replay.state.take());
        if seq > replay.expired {
            let key = Table::Ciphertexts.at(group, seq);
            self.need::<Ciphertexts>("its ciphertext", &key)?;
        }
        let stored = self.need("its header", &Table::Header.at(group, seq))?;
        let Some(CommitHeader { header, .. }) = stored else {
            return Ok(None);
        };
        let verified = match &before {
            Some(state) => state.verify(&header),
            None if seq == 1 => Verified::founding(self.realm, &header),
            None => return Ok(Some(header)),
        };
        if let Some(verified) = self.valid("its commit", verified) {
            let state = verified.state();
            let slots = match state.epoch() < replay.oldest_state {
                true => Vec::new(),
                false => state.changed_slots(replay.committed.replace(state.clone()).as_ref()),
            };
            for slot in slots {
                // An older row serves for a slot that has kept its value.
                let stored = self.stored_part(group, slot, state.epoch())?;
                let part = state.part(slot).map(|part| part.encode_to_vec());
                let same = stored == part.unwrap_or_default();
                self.expect(same, "the stored state differs from what the commit gives");
            }
            if seq > replay.expired {
                for setter in verified.renewers().setters() {
                    let id = (state.epoch(), Renewers::lowest_node(self.realm, setter));
                    self.need::<RenewalCiphertext>(
                        "a renewal's ciphertext",
                        &renewal_key(group, id),
                    )?;
                }
            }
            replay.state = Some(state.clone());
        }
        Ok(Some(header))
    }

    /// What a reader of `epoch` finds in a slot, which is nothing for a blank.
    fn stored_part(&self, group: GroupId, slot: Slot, epoch: u64) -> Stored<Vec<u8>> {
        let mut range = Table::State.range(&[group.as_bytes(), &slot.to_bytes()]);
        range.start = log::state_key(group, slot.to_bytes(), epoch);
        let row = self.store.scan(&range, Order::Ascending, 1)?.pop();
        Ok(row.map(|(_, value)| value).unwrap_or_default())
    }

    /// Checks what the relay serves and builds on today: the state, its keys and its members.
    fn present_state(&mut self, state: &PublicState) -> Stored<()> {
        let (group, tree) = (state.group(), state.tree());
        let stored = log::state(
            self.store,
            group,
            state.epoch() + u64::from(state.renewals() > 0),
        );
        if let Some(parts) = self.valid("its state", stored)
            && let Some(stored) = self.valid("its state", PublicState::restore(self.realm, parts))
        {
            let same = stored.parts().eq(state.parts());
            self.expect(same, "its state differs from what its log gives");
        }
        let leaves = tree.leaves().map(|leaf| leaf.position());
        for position in leaves.chain(tree.nodes().map(|(position, _)| position)) {
            if let Some(key) = self.need_bytes("a public key", &log::key_at(group, position))? {
                let hash = self.realm.key_hash(KeyKind::Tree, &key);
                let same = tree.key_hash(position) == Some(&hash);
                self.expect(same, "a public key is not the one in its state");
            }
        }
        if let Some(key) = self.need_bytes("its repair key", &Table::RepairKey.of_group(group))? {
            let same = self.realm.key_hash(KeyKind::Repair, &key) == *state.tag();
            self.expect(same, "its repair key is not the one in its state");
        }
        for leaf in tree.leaves() {
            let key = log::membership_key(leaf.certificate().device(), group, leaf.joined());
            if let Some(membership) = self.need::<Membership>("a member's membership", &key)? {
                let open = membership.leaf == leaf.index() && membership.to.is_none();
                self.expect(open, "a member's membership does not match its leaf");
            }
        }
        Ok(())
    }
}
