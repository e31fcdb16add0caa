//! Sending again, in a successor, what members may have missed in the groups before it.
//!
//! A sender cannot know which entries the relay lost, nor who read them first. So each device gets
//! a *backlog*: the sender's messages since that device last signed anything in the old group. The
//! backlog is encrypted to the devices that are owed it, since others may have joined since.
//! Readers drop what they have seen.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message as _;
use serde::{Deserialize, Serialize};
use sheaf_proto::{
    Certificate, Leaf, limits,
    wire::{self, content::Kind},
};

use crate::{
    AccountId, DeviceId, Error, EventKind, Gap, GapCause, GroupId, MessageId,
    device::{
        Action, Device, Settled, Wire,
        outgoing::outbox::Intent,
        seat::{Seat, Standing},
        timeline::post_id,
    },
    group::CommitError,
    store::{Key, Record, Table},
};

/// The bytes of a backlog with its keys. The longest post fits with one key, and the signed and
/// padded whole stays within [`limits::MESSAGE_BYTES`].
const BACKLOG_BYTES: usize = limits::TEXT_BYTES + (10 << 10);

/// A backlog that waits in the outbox.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Backlog {
    devices: Vec<(AccountId, DeviceId)>,
    /// Numbers in the journal, each with whether these devices may have the content, and not just
    /// learn that they lack it.
    messages: Vec<(u64, bool)>,
}

/// What a device is no longer owed.
#[derive(Default, Serialize, Deserialize)]
struct Recipient {
    /// The journal's end when it was last removed, or invited anew.
    forfeited: Option<u64>,
    served: Option<Served>,
}

/// Where the last backlog for a device landed.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Served {
    group: GroupId,
    epoch: u64,
    /// The number of its last message in the journal.
    through: u64,
}

/// How far a queued backlog has come.
pub(in crate::device) enum Packed {
    Sealed(Result<wire::Resent, CommitError>),
    /// The outbox has changed instead, since the backlog was too large or is no longer needed.
    Requeued,
}

impl Device {
    /// Queues what these leaves of a successor are owed, from the journal's number `first` on.
    pub(in crate::device) fn queue_backlog<'a>(
        &mut self,
        seat: &Seat,
        leaves: impl IntoIterator<Item = &'a Leaf>,
        first: u64,
    ) -> Result<(), Error> {
        let id = seat.notes.conversation;
        if seat.state().lineage().is_none() || seat.notes.standing != Standing::Member {
            return Ok(());
        }
        let (mut journal, mut backlogs) = (None, BTreeMap::<_, Vec<_>>::new());
        let earlier = self.earlier_seats(seat);
        for device in leaves.into_iter().map(Leaf::certificate) {
            let stays = stays_of(device, &earlier);
            if stays.is_empty() || *device == self.me.certificate {
                continue;
            }
            if journal.is_none() {
                journal = Some(self.journal_from(id, first)?);
            }
            let Recipient { forfeited, served } = self.recipient(id, device.device())?;
            let signed_since =
                |it: &Served| stays.get(&it.group).is_some_and(|stay| stay.0 > it.epoch);
            let repaid = served.filter(signed_since).map_or(0, |it| it.through);
            let owed = journal.iter().flatten().filter_map(|(number, it)| {
                let (acknowledged, watched) = *stays.get(&it.group)?;
                let disclosed = watched && Some(*number) > forfeited;
                (acknowledged <= it.epoch && *number > repaid).then_some((*number, disclosed))
            });
            let devices = backlogs.entry(Vec::from_iter(owed)).or_default();
            devices.push((device.account(), device.device()));
        }
        let disclosed = backlogs.keys().flatten().filter(|it| it.1);
        for number in BTreeSet::from_iter(disclosed.map(|it| it.0)) {
            self.upload_again(id, number)?;
        }
        for (messages, devices) in backlogs.into_iter().filter(|it| !it.0.is_empty()) {
            for devices in devices.chunks(limits::FETCH_KEYS).map(<[_]>::to_vec) {
                let messages = messages.clone();
                self.enqueue(id, 0, Action::Resend(Backlog { devices, messages }));
            }
        }
        Ok(())
    }

    /// Notes that a device has not been a member ever since the messages so far. Should it be in a
    /// successor later, it is only told that it lacks them.
    pub(in crate::device) fn forfeit_backlog(
        &mut self,
        seat: &Seat,
        device: DeviceId,
    ) -> Result<(), Error> {
        let id = seat.notes.conversation;
        if seat.state().lineage().is_some() {
            let recipient = Recipient {
                forfeited: Some(self.journal_end(id)?),
                ..self.recipient(id, device)?
            };
            self.vault
                .put(recipient_key(id, device), Record::of(&recipient));
        }
        Ok(())
    }

    /// Notes a backlog at the seat's cursor, which its devices acknowledge like any other message.
    pub(in crate::device) fn note_backlog(
        &mut self,
        seat: &Seat,
        backlog: &Backlog,
    ) -> Result<(), Error> {
        let id = seat.notes.conversation;
        let served = backlog.messages.last().map(|&(through, _)| Served {
            group: seat.id(),
            epoch: seat.state().epoch(),
            through,
        });
        for &(_, device) in &backlog.devices {
            let recipient = Recipient {
                served,
                ..self.recipient(id, device)?
            };
            self.vault
                .put(recipient_key(id, device), Record::of(&recipient));
        }
        Ok(())
    }

    /// The conversation's other groups that this device has been in.
    fn earlier_seats(&self, seat: &Seat) -> Vec<&Seat> {
        let others = self.seats.values().filter(|it| it.id() != seat.id());
        Vec::from_iter(others.filter(|it| it.notes.conversation == seat.notes.conversation))
    }

    fn recipient(&self, id: GroupId, device: DeviceId) -> Result<Recipient, Error> {
        self.vault.get_or_default(&recipient_key(id, device))
    }

    /// Makes the backlog at this place in the outbox from the history as it is now.
    pub(in crate::device) fn pack_backlog(
        &mut self,
        seat: &Seat,
        (place, intent): (u64, &Intent),
        mut backlog: Backlog,
    ) -> Result<Packed, Error> {
        let (id, state) = (seat.notes.conversation, seat.state());
        let mut leaves = Vec::new();
        let first = backlog.messages.iter().find(|it| it.1).map(|it| it.0);
        for &(account, device) in &backlog.devices {
            // One that was removed and added again since this was queued has another backlog now.
            let forfeited = self.recipient(id, device)?.forfeited;
            let owed = first.is_none() || forfeited < first;
            leaves.extend(state.find_device(account, device).filter(|_| owed));
        }
        let key_bytes = seat.group.backlog_key_len(leaves.len().max(1));
        let (mut bytes, mut packed) = (key_bytes + 4 * leaves.len(), wire::Backlog::default());
        let mut fitting = 0;
        for &(number, disclosed) in &backlog.messages {
            let original = self.original(id, number, disclosed)?;
            let original = original.map(|(id, content)| wire::Original {
                id: id.to_vec(),
                content: content.map(|it| it.encode_to_vec()).unwrap_or_default(),
            });
            bytes += original.as_ref().map_or(0, |it| it.encoded_len() + 4);
            if bytes > BACKLOG_BYTES {
                break;
            }
            packed.messages.extend(original);
            fitting += 1;
        }
        let mut rest = backlog.clone();
        if leaves.is_empty() || fitting == backlog.messages.len() && packed.messages.is_empty() {
            self.finish(id, place, seat.notes.seq);
            return Ok(Packed::Requeued);
        } else if fitting == backlog.messages.len() {
            let (keys, rng) = (&self.session.keys, &mut self.env.rng);
            return Ok(Packed::Sealed(
                seat.group.seal_backlog(&packed, &leaves, keys, rng),
            ));
        } else if backlog.devices.len() > 1 && (fitting == 0 || key_bytes > BACKLOG_BYTES / 2) {
            rest.devices = backlog.devices.split_off(backlog.devices.len() / 2);
        } else if fitting > 0 {
            rest.messages = backlog.messages.split_off(fitting);
        } else {
            return Err(Error::damaged("a message"));
        }
        let action = Action::Resend(backlog);
        self.save_intent(
            id,
            place,
            Intent {
                action,
                ..intent.clone()
            },
        );
        self.enqueue(id, 0, Action::Resend(rest));
        Ok(Packed::Requeued)
    }

    /// Applies the messages that this device lacks, and reports those that it cannot have.
    pub(in crate::device) fn take_backlog(
        &mut self,
        seat: &mut Seat,
        by: &Certificate,
        resent: &wire::Resent,
    ) -> Result<(), Error> {
        let (id, state) = (seat.notes.conversation, seat.state());
        let sender = state.find_device(by.account(), by.device());
        // Not everybody reads a backlog, so it is taken only where there can be a reason for one.
        // This device need not know the sender from an earlier group: it may have missed that one.
        let sender = sender.filter(|_| state.lineage().is_some());
        let backlog = sender.and_then(|it| seat.group.open_backlog(it.index(), resent));
        let mut lost = 0;
        for original in backlog.unwrap_or_default().messages {
            let content = wire::Content::decode(original.content.as_slice());
            let (Ok(message), Ok(content)) = (MessageId::from_slice(&original.id), content) else {
                continue;
            };
            match content.kind {
                Some(Kind::Post(_) | Kind::Edit(_) | Kind::Deletion(_) | Kind::Reaction(_)) => {
                    self.take_content(seat, by, message, content, true)?;
                }
                None if !self.has_had(id, post_id(by.device(), message))? => lost += 1,
                _ => {}
            }
        }
        if lost > 0 {
            let gap = Gap {
                first: seat.notes.seq,
                last: seat.notes.seq,
                messages: lost,
                cause: GapCause::RolledBack(by.name().to_owned()),
            };
            self.record(seat, EventKind::Gap(gap));
        }
        Ok(())
    }

    /// The relay has lost the blobs that came after its backup too.
    fn upload_again(&mut self, id: GroupId, number: u64) -> Result<(), Error> {
        let Some((on_the_wire, Some(content))) = self.original(id, number, true)? else {
            return Ok(());
        };
        let message = self.own_post_id(on_the_wire);
        if let Some(Kind::Post(post)) = content.kind
            && post.attachment.is_some()
            && self
                .find_intent(id, |it| it.action.uploads(message))
                .is_none()
        {
            let post = Box::new(Wire(post));
            self.enqueue(id, 0, Action::Upload { message, post });
            self.settled.push(Settled::Chores);
        }
        Ok(())
    }
}

/// For each of these groups that has the device: the epoch up to which it has acknowledged it, and
/// whether this device stayed there to see that it was not removed.
fn stays_of(device: &Certificate, seats: &[&Seat]) -> BTreeMap<GroupId, (u64, bool)> {
    let stay = |seat: &&Seat| {
        let leaf = seat
            .state()
            .find_device(device.account(), device.device())?;
        Some((
            seat.id(),
            (seat.group.acknowledged_by(leaf), !seat.has_ended()),
        ))
    };
    seats.iter().filter_map(stay).collect()
}

fn recipient_key(id: GroupId, device: DeviceId) -> Key {
    Table::Recipients.key(&[id.as_bytes(), device.as_bytes()])
}
