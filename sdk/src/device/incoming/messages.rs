//! What a message in the log means for this device and its history.

use prost::Message as _;
use serde::{Deserialize, Serialize};
use sheaf_proto::wire;

use super::copies::copied;
use crate::{
    Error, EventKind, Gap, GapCause, GroupId, MessageId,
    device::{Action, Device, outgoing::outbox::Intent, seat::Seat, timeline::post_id},
    store::{Key, Table},
};

/// What is kept of every message for good.
#[derive(Serialize, Deserialize)]
pub(in crate::device) struct Seen {
    pub(in crate::device) seq: u64,
    /// Of the last post up to and including it.
    pub(in crate::device) position: u64,
}

impl Device {
    pub(in crate::device) fn seen(
        &self,
        group: GroupId,
        id: MessageId,
    ) -> Result<Option<Seen>, Error> {
        let record = self.vault.get(&seen_key(group, id))?;
        record.map(|it| it.parse()).transpose()
    }

    /// Whether the device has read a message, or has it from the device that linked it.
    pub(in crate::device) fn has_had(&self, group: GroupId, id: MessageId) -> Result<bool, Error> {
        Ok(self.seen(group, id)?.is_some() || self.row(group, id)?.is_some())
    }

    pub(super) fn take_message(
        &mut self,
        seat: &mut Seat,
        sealed: &wire::SealedMessage,
    ) -> Result<(), Error> {
        if let Some((_, missed)) = &mut seat.notes.gap {
            *missed += 1;
            return Ok(());
        }
        let id = seat.notes.conversation;
        let claimed = seat
            .state()
            .tree()
            .leaf(sealed.sender)
            .map(|leaf| leaf.certificate().clone());
        let message_id = MessageId::from_slice(&sealed.id).ok();
        let seen = match claimed.as_ref().zip(message_id) {
            Some((sender, message)) => self.seen(id, post_id(sender.device(), message))?.is_some(),
            None => false,
        };
        let own = self.find_intent(id, |intent| {
            sealed.sender == seat.group.leaf_index() && Some(intent.id) == message_id
        });
        match seat.group.open(sealed) {
            Ok(opened) => {
                let is_own = opened.sender == self.me.certificate;
                if is_own {
                    seat.notes.sent_seq = seat.notes.seq;
                }
                if let Some((place, _)) = &own {
                    self.finish(id, *place, seat.notes.seq);
                } else if is_own && !seen && !self.conversation(id)?.given_up.contains(&opened.id) {
                    self.after_foreign_message(seat);
                } else if opened.repeated && !is_own && !seen {
                    self.record(seat, copied(&opened.sender, false));
                }
                let reported = opened.skipped.min(seat.notes.reported);
                seat.notes.reported -= reported;
                if opened.skipped > reported {
                    let cause = GapCause::Skipped(opened.sender.name().into());
                    let (first, last) = (seat.notes.joined_seq + 1, seat.notes.seq - 1);
                    let gap = Gap {
                        first,
                        last,
                        messages: opened.skipped - reported,
                        cause,
                    };
                    self.record(seat, EventKind::Gap(gap));
                }
                let content = wire::Content::decode(opened.content.as_slice());
                // An empty post is malformed too, whereas no kind would pass for a later release's.
                let content = content.unwrap_or_else(|_| {
                    wire::Content::new(0, wire::content::Kind::Post(wire::Post::default()))
                });
                if let Some((_, intent)) = own {
                    self.edit_if_changed(id, &intent, &content);
                    if let Action::Resend(backlog) = &intent.action {
                        self.note_backlog(seat, backlog)?;
                    }
                }
                let sent = (is_own && !seen).then(|| content.clone());
                self.take_content(seat, &opened.sender, opened.id, content, false)?;
                if let Some(content) = sent {
                    self.journal(seat, opened.id, &content)?;
                }
            }
            Err(_) if seen => {}
            Err(_) => {
                // Another copy of this device spent the key first, so nobody could read it.
                if let Some((place, intent)) = own {
                    let submission = self.random_id();
                    self.save_intent(
                        id,
                        place,
                        Intent {
                            submission,
                            ..intent
                        },
                    );
                }
                let sender = claimed.map(|sender| sender.name().to_owned());
                self.record(
                    seat,
                    EventKind::Unreadable {
                        sender,
                        newer: false,
                    },
                );
            }
        }
        Ok(())
    }
}

pub(super) fn seen_key(conversation: GroupId, id: MessageId) -> Key {
    Table::Seen.key(&[conversation.as_bytes(), id.as_bytes()])
}
