//! Sending and reading backlogs. [`crate::recovery`] says who is owed one.

use std::collections::BTreeSet;

use prost::Message as _;
use sheaf_proto::{
    Certificate, Leaf, limits,
    wire::{self, content::Kind},
};

use crate::{
    Effect, Error, EventKind, Gap, GapCause, GroupId, MessageId,
    device::{incoming::Came, state::Device},
    group::CommitError,
    history::{History, post_id, reactions},
    membership::Membership,
    outbox::Priority,
    records::{
        outbox::{Action, Backlog},
        recovery::LoggedKind,
        wire::Wire,
    },
    recovery::{backlog, journal, lineage},
};

/// The bytes of a backlog with its keys. The longest post fits with one key, and the signed and
/// padded whole stays within [`limits::MESSAGE_BYTES`].
const BACKLOG_BYTES: usize = limits::TEXT_BYTES + (10 << 10);

impl Device {
    /// Queues what these leaves of a successor are owed, from the journal's number `first` on.
    pub(super) fn queue_backlog<'a>(
        &mut self,
        membership: &Membership,
        leaves: impl IntoIterator<Item = &'a Leaf>,
        first: u64,
    ) -> Result<(), Error> {
        if membership.public().lineage().is_none() || !membership.is_member() {
            return Ok(());
        }
        let (id, earlier) = (
            membership.conversation(),
            Vec::from_iter(lineage::others(&self.conversations, membership)),
        );
        let devices = leaves
            .into_iter()
            .map(Leaf::certificate)
            .filter(|it| **it != self.me.certificate);
        let backlogs = backlog::owed(&self.tx.vault, (id, &earlier), devices, first)?;
        let disclosed = backlogs
            .iter()
            .flat_map(|it| &it.messages)
            .filter(|it| it.1);
        for number in BTreeSet::from_iter(disclosed.map(|it| it.0)) {
            self.upload_again(id, number)?;
        }
        for backlog in backlogs {
            self.enqueue(id, Priority::Urgent, Action::Resend(backlog));
        }
        Ok(())
    }

    /// Seals the backlog at this place in the outbox, from the history as it is now. `None` if the
    /// outbox has changed instead, because the backlog was too large or is no longer needed.
    pub(super) fn pack_backlog(
        &mut self,
        membership: &Membership,
        place: u64,
        mut backlog: Backlog,
    ) -> Result<Option<Result<wire::Resent, CommitError>>, Error> {
        let (id, mut leaves) = (membership.conversation(), Vec::new());
        for &(account, device) in &backlog.devices {
            if backlog::is_still_owed(&self.tx.vault, id, &backlog, device)? {
                leaves.extend(membership.public().find_device(account, device));
            }
        }
        let key_bytes = membership.group.backlog_key_len(leaves.len().max(1));
        let (mut bytes, mut packed, mut fitting) =
            (key_bytes + 4 * leaves.len(), wire::Backlog::default(), 0);
        for &(number, disclosed) in &backlog.messages {
            let original =
                self.original(id, number, disclosed)?
                    .map(|(id, content)| wire::Original {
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
            // An attempt may yet reach the log, under the key that the next message would get.
            if self.attempted_here(membership).any(|it| it.0 == place) {
                return Ok(Some(Ok(wire::Resent::default())));
            }
            self.finish(id, place, membership.progress.seq);
            return Ok(None);
        } else if fitting == backlog.messages.len() {
            return Ok(Some(membership.group.seal_backlog(
                &packed,
                &leaves,
                &self.session.keys,
                &mut self.tx.env.rng,
            )));
        } else if backlog.devices.len() > 1 && (fitting == 0 || key_bytes > BACKLOG_BYTES / 2) {
            rest.devices = backlog.devices.split_off(backlog.devices.len() / 2);
        } else if fitting > 0 {
            rest.messages = backlog.messages.split_off(fitting);
        } else {
            return Err(Error::damaged("a message"));
        }
        self.outbox.edit(&mut self.tx, id, place, |it| {
            it.action = Action::Resend(backlog)
        });
        self.enqueue(id, Priority::Urgent, Action::Resend(rest));
        Ok(None)
    }

    /// Applies the messages that this device lacks, and reports those that it cannot have.
    pub(super) fn take_backlog(
        &mut self,
        membership: &mut Membership,
        by: &Certificate,
        resent: &wire::Resent,
    ) -> Result<(), Error> {
        let (id, public) = (membership.conversation(), membership.public());
        // Not everybody reads a backlog, so it is taken only where there can be a reason for one.
        // This device need not know the sender from an earlier group, since it may have missed that one.
        let follows_rollback = public.lineage().is_some();
        let sender = public.find_device(by.account(), by.device());
        let sender = sender.filter(|_| follows_rollback || membership.progress.asked_at.is_some());
        let backlog = sender.and_then(|it| membership.group.open_backlog(it.index(), resent));
        // A restore can have lost the key that a renewal gave this leaf, though the epoch is open.
        let (group, seq) = (&membership.group, membership.progress.seq);
        let is_owed = sender.is_some() && resent.leaves.contains(&group.leaf_index());
        if is_owed && backlog.is_none() && !group.has_leaf_key() {
            let gap = Gap {
                first: seq,
                last: seq,
                messages: 1,
                cause: GapCause::Closed,
            };
            self.record(membership, EventKind::Gap(gap));
        }
        let mut lost = 0;
        for original in backlog.unwrap_or_default().messages {
            let (Ok(message), Ok(content)) = (
                MessageId::from_slice(&original.id),
                wire::Content::decode(original.content.as_slice()),
            ) else {
                continue;
            };
            match content.kind {
                Some(Kind::Post(_) | Kind::Edit(_) | Kind::Deletion(_) | Kind::Reaction(_)) => {
                    self.keep_undecoded(membership, (by, message, &original.content), &content)?;
                    self.take_content(membership, by, message, content, Came::Resent)?
                }
                None if !History::has_had(&self.tx.vault, id, post_id(by.device(), message))? => {
                    lost += 1
                }
                _ => {}
            }
        }
        if lost > 0 && follows_rollback {
            let (seq, cause) = (
                membership.progress.seq,
                GapCause::RolledBack(by.name().to_owned()),
            );
            self.record(
                membership,
                EventKind::Gap(Gap {
                    first: seq,
                    last: seq,
                    messages: lost,
                    cause,
                }),
            );
        }
        Ok(())
    }

    /// The relay has also lost the blobs that came after its backup.
    fn upload_again(&mut self, id: GroupId, number: u64) -> Result<(), Error> {
        let Some((on_the_wire, Some(content))) = self.original(id, number, true)? else {
            return Ok(());
        };
        let message = self.own_post_id(on_the_wire);
        if let Some(Kind::Post(post)) = content.kind
            && post.attachment.is_some()
            && self.outbox.find(id, |it| it.uploads(message)).is_none()
        {
            self.enqueue(
                id,
                Priority::Urgent,
                Action::Upload {
                    message,
                    post: Box::new(Wire(post)),
                },
            );
            self.tx.emit(Effect::AttachmentTask);
        }
        Ok(())
    }

    /// A message of the journal as it would be sent again now, or `None` if it is gone. It has no
    /// content if it is old, erased here or may not be `disclosed`, unless it is a deletion.
    fn original(
        &self,
        id: GroupId,
        number: u64,
        disclosed: bool,
    ) -> Result<Option<(MessageId, Option<wire::Content>)>, Error> {
        let Some(logged) = journal::get(&self.tx.vault, id, number)? else {
            return Ok(None);
        };
        let own = self.own_post_id(logged.id);
        let kind = match logged.kind {
            // The others were to keep it, so they are told that they lack it.
            LoggedKind::Post if History::index(&self.tx.vault, id, own)?.erased.is_some() => {
                return Ok(Some((logged.id, None)));
            }
            LoggedKind::Post => self.as_intended(id, own)?.map(Kind::Post),
            LoggedKind::Edit(post) => self.as_intended(id, post)?.map(|it| {
                Kind::Edit(wire::Edit {
                    post: post.to_vec(),
                    text: it.text,
                    custom: it.custom,
                    attachment: None,
                })
            }),
            LoggedKind::Deletion(post) => Some(Kind::Deletion(post.to_vec())),
            LoggedKind::Reaction(post) => self.reaction_now(id, post, own)?.map(Kind::Reaction),
        };
        Ok(kind.map(|kind| {
            let whole = disclosed && logged.is_recent(self.tx.own_time())
                || matches!(kind, Kind::Deletion(_));
            (
                logged.id,
                whole.then(|| wire::Content::new(logged.time, kind)),
            )
        }))
    }

    /// The reader may have had a later reaction already, which the earlier one must not undo.
    fn reaction_now(
        &self,
        id: GroupId,
        post: MessageId,
        reaction: MessageId,
    ) -> Result<Option<wire::Reaction>, Error> {
        match History::message(&self.tx.vault, id, post)? {
            Some(message) if self.as_intended(id, post)?.is_some() => reactions::restate(
                &self.tx.vault,
                &message,
                (self.me.certificate.account(), reaction),
            ),
            _ => Ok(None),
        }
    }

    /// A post with the edits and the deletion that are still queued behind any backlog.
    fn as_intended(&self, id: GroupId, message: MessageId) -> Result<Option<wire::Post>, Error> {
        let mut post = History::message(&self.tx.vault, id, message)?
            .and_then(|it| it.post)
            .map(|it| it.0);
        for (_, intent) in self.outbox.iter(id) {
            match (intent.action.kind(), &mut post) {
                (Some(Kind::Deletion(it)), _) if it == message.as_bytes() => return Ok(None),
                (Some(Kind::Edit(it)), Some(post)) if it.post == message.as_bytes() => {
                    it.apply_to(post);
                }
                _ => {}
            }
        }
        Ok(post)
    }
}
