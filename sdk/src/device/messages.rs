//! What a message in the log means for this device and its history.

use prost::Message as _;
use sheaf_proto::{
    Certificate, limits,
    wire::{self, content},
};

use super::{Action, Device, outbox::Intent, seat::Seat};
use crate::{
    Error, EventKind, Gap, GapCause, GroupId, Message, MessageId,
    group::Opened,
    store::{Key, Record, Table},
};

impl Device {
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
            Some((sender, message)) => self.vault.get(&seen_key(id, sender, message))?.is_some(),
            None => false,
        };
        let own = self.find_intent(id, |intent| {
            sealed.sender == seat.group.leaf_index() && Some(intent.id) == message_id
        });
        match seat.group.open(sealed) {
            Ok(opened) => {
                own.into_iter()
                    .for_each(|(place, _)| self.finish(id, place, seat.notes.seq));
                if opened.skipped > 0 {
                    let cause = GapCause::Skipped(opened.sender.name().into());
                    let (first, last) = (seat.notes.joined_seq + 1, seat.notes.seq - 1);
                    let gap = Gap {
                        first,
                        last,
                        messages: opened.skipped,
                        cause,
                    };
                    self.record(seat, EventKind::Gap(gap));
                }
                if !seen {
                    self.take_content(seat, &opened);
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
                self.record(seat, EventKind::Unreadable { sender });
            }
        }
        Ok(())
    }

    fn take_content(
        &mut self,
        seat: &mut Seat,
        Opened {
            sender,
            id,
            content,
            ..
        }: &Opened,
    ) {
        let content = wire::Content::decode(content.as_slice()).unwrap_or_default();
        match content.kind {
            Some(content::Kind::Text(text)) => {
                self.record_message(seat, sender, *id, content.time, text)
            }
            Some(content::Kind::Profile(profile)) => self.take_profile(seat, sender, profile),
            None => self.record(
                seat,
                EventKind::Unreadable {
                    sender: Some(sender.name().into()),
                },
            ),
        }
    }

    /// Adds a message at the seat's cursor, and remembers its id.
    pub(super) fn record_message(
        &mut self,
        seat: &Seat,
        by: &Certificate,
        id: MessageId,
        time: u64,
        text: String,
    ) {
        let message = Message {
            id,
            sender: by.name().to_owned(),
            account: by.account(),
            own: by.account() == self.me.certificate.account(),
            trusted: !seat.notes.blocked.contains_key(&by.device()),
            text,
        };
        self.vault
            .put(seen_key(seat.notes.conversation, by, id), Record::default());
        self.record_at(
            seat.notes.conversation,
            seat.notes.seq,
            time,
            EventKind::Message(message),
        );
    }

    fn take_profile(
        &mut self,
        seat: &mut Seat,
        sender: &Certificate,
        wire::Profile { title }: wire::Profile,
    ) {
        let id = seat.notes.conversation;
        if seat.is_superseded() || !(1..=limits::TITLE_BYTES).contains(&title.len()) {
            return;
        }
        seat.notes.profile_owed = false;
        let known = self.conversation(id).ok().and_then(|it| it.title.clone());
        if known.as_ref() == Some(&title) {
            // Somebody else has answered the repair. A profile that has been tried must be seen
            // through: were it to land late, it would spend the key of this device's next message.
            let spare = |it: &Intent| matches!(it.action, Action::SendProfile) && !it.tried;
            if let Some((place, _)) = self.find_intent(id, spare) {
                self.take_intent(id, place);
            }
        } else if known.is_none() || seat.state().is_admin(sender.account()) {
            self.edit_conversation(id, |it| it.title = Some(title.clone()));
            self.record(seat, EventKind::Titled { title });
        }
    }
}

pub(super) fn seen_key(conversation: GroupId, sender: &Certificate, id: MessageId) -> Key {
    Table::Seen.key(&[
        conversation.as_bytes(),
        sender.device().as_bytes(),
        id.as_bytes(),
    ])
}
