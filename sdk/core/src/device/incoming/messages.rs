//! What a message in the log means for this device, whatever it says.

use prost::Message as _;
use sheaf_proto::wire::{self, content::Kind};

use super::{Came, entries::copied};
use crate::{
    Error, EventKind, Gap, GapCause, GroupId, MessageId,
    device::state::Device,
    group::{Authentic, Opened},
    history::{History, post_id},
    membership::Membership,
    outbox::Priority,
    records::outbox::{Action, Intent},
    recovery::{backlog, journal, missed},
};

impl Device {
    /// `authentic` is the message, if it has been checked already.
    pub(super) fn take_message(
        &mut self,
        membership: &mut Membership,
        sealed: &wire::SealedMessage,
        authentic: Option<Authentic>,
    ) -> Result<(), Error> {
        if membership.progress.missed.count_message() {
            return missed::note_unread(&mut self.tx.vault, membership, sealed.sender);
        }
        let id = membership.conversation();
        let claimed = membership
            .public()
            .tree()
            .leaf(sealed.sender)
            .map(|leaf| leaf.certificate().clone());
        let on_the_wire = MessageId::from_slice(&sealed.id).ok();
        let seen = match claimed.as_ref().zip(on_the_wire) {
            Some((sender, message)) => {
                History::index(&self.tx.vault, id, post_id(sender.device(), message))?
                    .seen
                    .is_some()
            }
            None => false,
        };
        let own = on_the_wire.filter(|_| sealed.sender == membership.group.leaf_index());
        let queued = own.and_then(|own| self.outbox.iter(id).find(|(_, it)| it.id == own));
        let queued = queued.map(|(place, intent)| (place, intent.clone()));
        let opened = match authentic {
            Some(authentic) => Ok(membership.group.spend(authentic)),
            None => membership.group.open_as(&self.me, sealed),
        };
        match opened {
            Ok(opened) => self.take_opened(membership, (opened, &sealed.annex), queued, seen)?,
            Err(_) if seen => {}
            Err(_) => {
                // Another copy of this device spent the key first, so nobody could read it.
                if let Some((place, _)) = queued {
                    let submission = self.tx.random_id();
                    self.outbox
                        .edit(&mut self.tx, id, place, |it| it.submission = submission);
                }
                let sender = claimed.map(|sender| sender.name().to_owned());
                self.record(
                    membership,
                    EventKind::Unreadable {
                        sender,
                        newer: false,
                    },
                );
            }
        }
        Ok(())
    }

    /// `queued` is the intent that the message came from, and `seen` says whether it is a repeat.
    fn take_opened(
        &mut self,
        membership: &mut Membership,
        (opened, annex): (Opened, &[u8]),
        queued: Option<(u64, Intent)>,
        seen: bool,
    ) -> Result<(), Error> {
        let (id, seq, is_own) = (
            membership.conversation(),
            membership.progress.seq,
            opened.sender == self.me.certificate,
        );
        if is_own {
            membership.progress.sent_seq = seq;
        }
        if let Some((place, _)) = &queued {
            self.finish(id, *place, seq);
        } else if is_own && !seen && !self.conversations.get(id)?.given_up.contains(&opened.id) {
            if membership.is_member() && membership.progress.repair.foreign_message() {
                self.record(membership, copied(&opened.sender, false));
            }
        } else if opened.repeated && !is_own && !seen {
            self.record(membership, copied(&opened.sender, false));
        }
        if let messages @ 1.. = membership.progress.missed.skipped(opened.skipped) {
            let cause = GapCause::Skipped(opened.sender.name().into());
            let gap = Gap {
                first: membership.progress.joined_seq + 1,
                last: seq - 1,
                messages,
                cause,
            };
            self.record(membership, EventKind::Gap(gap));
        }
        // An empty post is malformed too, whereas no kind at all would pass for a later release's.
        let content = wire::Content::decode(opened.content.as_slice());
        let content =
            content.unwrap_or_else(|_| wire::Content::new(0, Kind::Post(wire::Post::default())));
        if let Some((_, intent)) = queued {
            self.edit_if_changed(id, &intent, &content);
            if let Action::Resend(backlog) = &intent.action
                && !backlog.asked
            {
                backlog::note_served(&mut self.tx.vault, membership, backlog)?;
            }
        }
        match &content.kind {
            _ if seen => {}
            Some(Kind::Missed(gap)) if !is_own => self.answer_missed(membership, &opened, gap)?,
            Some(Kind::Briefing(briefing)) => {
                self.take_briefing(membership, &opened.sender, briefing, annex)?
            }
            _ => self.keep_undecoded(
                membership,
                (&opened.sender, opened.id, &opened.content),
                &content,
            )?,
        }
        let sent = (is_own && !seen).then(|| content.clone());
        let evidence = self.keep_evidence(
            id,
            (&opened.sender, opened.evidence),
            (&opened.content, &content),
        )?;
        self.take_content(
            membership,
            &opened.sender,
            opened.id,
            content,
            Came::Logged(evidence),
        )?;
        if let Some(content) = sent
            && let Some(number) = journal::append(&mut self.tx, membership, opened.id, &content)?
            && membership.is_superseded()
        {
            // It entered the log after the conversation had moved on, and not everybody reads there.
            let current = self.conversations.current(id)?.clone();
            self.queue_backlog(&current, current.public().tree().leaves(), number)?;
        }
        Ok(())
    }

    /// A device that was restored from a backup can edit a post that its former self has sent since.
    /// The log then has the earlier text, so the edit is still to be made.
    fn edit_if_changed(&mut self, group: GroupId, intent: &Intent, logged: &wire::Content) {
        if let (Some(queued), Some(Kind::Post(logged))) = (intent.action.post(), &logged.kind)
            && intent.edited
            && (&queued.text, &queued.custom) != (&logged.text, &logged.custom)
        {
            let edit = wire::Edit {
                post: self.own_post_id(intent.id).to_vec(),
                text: queued.text.clone(),
                custom: queued.custom.clone(),
                attachment: None,
            };
            self.enqueue(
                group,
                Priority::Ordinary,
                Action::send(self.tx.now(), Kind::Edit(edit)),
            );
        }
    }
}
