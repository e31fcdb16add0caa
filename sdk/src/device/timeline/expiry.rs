//! Disappearing messages.
//!
//! sled keeps deleted values in its files, so such a message is also sealed under the key of a
//! *drawer*, which it shares with those that disappear at about the same time. The drawer's key is a
//! secret of the vault, and is erased once they are all gone.

use prost::Message as _;
use sheaf_crypto::{Secret, aead};
use sheaf_proto::wire;

use super::Row;
use crate::{
    Error, EventKind, GroupId, MessageId,
    device::{Device, Settled},
    store::{Key, Record, Table},
};

/// Messages that disappear in one transaction.
const BATCH: usize = 1_000;

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Locked {
    /// When the drawer's key is erased.
    #[prost(uint64, tag = "1")]
    drawer: u64,
    #[prost(bytes = "vec", tag = "2")]
    ciphertext: Vec<u8>,
}

impl Device {
    /// Seconds until [`Self::expire`] has something to do.
    pub(crate) fn until_expiry(&self) -> Option<u64> {
        Some(self.next_expiry?.saturating_sub(self.own_time()))
    }

    /// Whether messages are due only if the system's clock is right about how long the device was off.
    pub(crate) fn expiry_is_guess(&self) -> bool {
        self.clock.is_guess() && self.until_expiry() == Some(0)
    }

    /// Takes the time that the relay gives, if it gives one.
    pub(crate) fn check_time(&mut self, relay_time: Option<u64>) {
        self.clock.check(relay_time, &self.env);
        self.settled.push(Settled::Expiry);
    }

    /// Removes some of the messages whose time has run out, and then the drawers that are empty.
    pub(crate) fn expire(&mut self) -> Result<(), Error> {
        let (now, expiries) = (self.own_time(), Table::Expiries.key(&[]));
        let end = now.saturating_add(1).to_be_bytes();
        let due = self.vault.scan_before(&expiries, &end, BATCH)?;
        for (rest, _) in &due {
            let (time, group, id) = split(rest).ok_or(Error::damaged("a message's time"))?;
            self.vault.delete(expiries.clone().join(rest));
            // One that failed may since have been sent again, with another time.
            let Some(row) = self.row(group, id)?.filter(|it| it.expires == Some(time)) else {
                continue;
            };
            self.drop_row(group, id, &row)?;
            if let Ok(seq) = self.current_seat(group).map(|seat| seat.notes.seq) {
                self.record_at(
                    group,
                    seq,
                    self.now(),
                    EventKind::Disappeared { message: id },
                );
            }
        }
        if due.len() < BATCH {
            let drawers = Table::Drawers.key(&[]);
            for (time, _) in self.vault.scan_before(&drawers, &end, usize::MAX)? {
                self.vault.delete(drawers.clone().join(&time));
            }
        }
        self.find_next_expiry()
    }

    pub(in crate::device) fn find_next_expiry(&mut self) -> Result<(), Error> {
        let mut firsts = self.vault.scan_from(&Table::Expiries.key(&[]), &[], 1)?;
        firsts.extend(self.vault.scan_from(&Table::Drawers.key(&[]), &[], 1)?);
        let times = firsts.iter().filter_map(|(rest, _)| rest.first_chunk());
        self.next_expiry = times.copied().map(u64::from_be_bytes).min();
        Ok(())
    }

    pub(super) fn schedule_expiry(&mut self, group: GroupId, id: MessageId, time: u64) {
        let key = Table::Expiries.key(&[&time.to_be_bytes(), group.as_bytes(), id.as_bytes()]);
        self.vault.put(key, Record::default());
        if self.next_expiry.is_none_or(|next| time < next) {
            self.next_expiry = Some(time);
            self.settled.push(Settled::Expiry);
        }
    }

    pub(super) fn lock(&mut self, mut row: Row) -> Result<Row, Error> {
        let Some(expires) = row.expires else {
            return Ok(row);
        };
        let Some(post) = row.post.take() else {
            return Ok(row);
        };
        // The key outlasts the message by at most an eighth of its life, so drawers stay few.
        let step = (post.lifetime / 16).next_power_of_two();
        let drawer = expires.checked_next_multiple_of(step).unwrap_or(expires);
        let key = match self.drawer(drawer)? {
            Some(key) => key,
            None => {
                let key = Secret::random(&mut self.env.rng);
                let (secrets, data) = (vec![key.clone()], Vec::new());
                self.vault.put(drawer_key(drawer), Record { secrets, data });
                key
            }
        };
        let ciphertext = aead::seal(&key, &[], &post.encode_to_vec(), &mut self.env.rng);
        row.locked = Some(Locked { drawer, ciphertext });
        Ok(row)
    }

    pub(super) fn unlock(&self, mut row: Row) -> Result<Row, Error> {
        if let Some(Locked { drawer, ciphertext }) = row.locked.take() {
            let key = self.drawer(drawer)?;
            let bytes = key.and_then(|key| aead::open(&key, &[], &ciphertext).ok());
            let post = bytes.and_then(|bytes| wire::Post::decode(bytes.expose()).ok());
            row.post = Some(post.ok_or(Error::damaged("a message"))?);
        }
        Ok(row)
    }

    fn drawer(&self, time: u64) -> Result<Option<Secret>, Error> {
        let record = self.vault.get(&drawer_key(time))?;
        Ok(record.and_then(|mut record| record.secrets.pop()))
    }
}

fn drawer_key(time: u64) -> Key {
    Table::Drawers.key(&[&time.to_be_bytes()])
}

fn split(key: &[u8]) -> Option<(u64, GroupId, MessageId)> {
    let (time, rest) = key.split_first_chunk()?;
    let (group, id) = rest.split_first_chunk()?;
    let id = MessageId::from_slice(id).ok()?;
    Some((u64::from_be_bytes(*time), GroupId::from(*group), id))
}
