//! Marking messages as read, and telling others.
//!
//! In a small group a *receipt* tells every member. In a large one that would cost the square of its
//! size, so a *mark* tells only the account's other devices, in their own group.

use sheaf_proto::{
    Certificate,
    wire::{self, content::Kind},
};

use super::state::Device;
use crate::{
    Error, EventKind, GroupId, MessageId, Preference, Status,
    history::{History, receipts},
    membership::Membership,
    outbox::Priority,
    records::{
        history::{Receipt, StoredMessage},
        outbox::Action,
    },
    recovery::lineage::origin,
    store::Table,
};

/// A group with more devices than this gets no receipts.
const RECEIPT_DEVICES: u32 = 32;

impl Device {
    /// Marks messages as read, up to and including one or else the newest, and may `tell` others.
    pub fn mark_read(
        &mut self,
        group: GroupId,
        up_to: Option<MessageId>,
        tell: bool,
    ) -> Result<(), Error> {
        let before = match up_to {
            Some(id) => self.find_message(self.part_with(group, id)?, id)?.position + 1,
            None => u64::MAX,
        };
        if self.preferences(self.lead(group)?)?.marked_unread {
            self.set_preferences(group, &[Preference::MarkedUnread(false)])?;
        }
        self.conversations
            .parts(group)?
            .into_iter()
            .try_for_each(|part| self.read_part(part, before, tell))
    }

    fn read_part(&mut self, part: GroupId, before: u64, tell: bool) -> Result<(), Error> {
        let Some(StoredMessage { id, position, .. }) =
            History::last_in_log(&self.tx.vault, part, before)?
        else {
            return Ok(());
        };
        let (own, membership) = (
            self.me.certificate.account(),
            self.conversations.current(part)?.clone(),
        );
        let is_news = tell
            && position >= History::activity(&self.tx.vault, part)?.read
            && position > receipts::position(&self.tx.vault, part, own)?
            && self.conversations.status(&membership) != Status::Request;
        self.history
            .read_up_to(&mut self.tx.vault, part, position)?;
        let receipt = Action::send(self.tx.now(), Kind::Read(id.to_vec()));
        if is_news && membership.public().tree().size() > RECEIPT_DEVICES {
            self.send_mark(&membership, id)?;
        } else if is_news && self.check_request(part, &receipt).is_ok() {
            self.outbox
                .drop_unsent(&mut self.tx, part, Action::is_receipt);
            self.enqueue(part, Priority::Ordinary, receipt);
        }
        Ok(())
    }

    fn send_mark(&mut self, membership: &Membership, post: MessageId) -> Result<(), Error> {
        self.apply_mark(membership, post)?;
        if !membership.has_siblings(self.me.certificate.account()) {
            return Ok(());
        }
        let origin = origin(membership.public()).to_vec();
        let mark = wire::Mark {
            origin: origin.clone(),
            post: post.to_vec(),
        };
        let outdated =
            |it: &Action| matches!(it.kind(), Some(Kind::Mark(it)) if it.origin == origin);
        self.tell_own_devices(Kind::Mark(mark), outdated)
    }

    /// The two logs are delivered in no order, so a mark can come before its post. The latest such
    /// mark of each device for each conversation waits.
    pub(super) fn take_mark(
        &mut self,
        came_in: GroupId,
        by: &Certificate,
        mark: &wire::Mark,
    ) -> Result<(), Error> {
        let (true, Ok(named), Ok(post)) = (
            self.is_from_sibling(came_in, by),
            GroupId::from_slice(&mark.origin),
            MessageId::from_slice(&mark.post),
        ) else {
            return Ok(());
        };
        let key = Table::EarlyMarks.key(&[named.as_bytes(), by.device().as_bytes()]);
        for membership in self
            .conversations
            .memberships_where(|it| origin(it.public()) == named && !it.is_superseded())
        {
            if History::has_had(&self.tx.vault, membership.conversation(), post)? {
                return self.apply_mark(&membership, post);
            }
        }
        self.tx.vault.save(key, &post);
        Ok(())
    }

    /// Applies the marks that have waited for a post.
    pub(super) fn take_early_marks(
        &mut self,
        membership: &Membership,
        post: MessageId,
    ) -> Result<(), Error> {
        if !membership.has_siblings(self.me.certificate.account()) {
            return Ok(());
        }
        let marks = Table::EarlyMarks.key(&[origin(membership.public()).as_bytes()]);
        for (device, record) in self.tx.vault.scan(&marks)? {
            if record.parse::<MessageId>()? == post {
                self.tx.vault.delete(marks.clone().join(&device));
                self.apply_mark(membership, post)?;
            }
        }
        Ok(())
    }

    /// To apps, a mark looks like a receipt of their own account.
    fn apply_mark(&mut self, membership: &Membership, post: MessageId) -> Result<(), Error> {
        let (id, me) = (membership.conversation(), self.me.clone());
        if let Some(event) = self.take_receipt(id, &me.certificate, post.as_bytes())? {
            self.record(membership, event);
        }
        Ok(())
    }

    pub(super) fn take_receipt(
        &mut self,
        group: GroupId,
        by: &Certificate,
        post: &[u8],
    ) -> Result<Option<EventKind>, Error> {
        let Ok(message) = MessageId::from_slice(post) else {
            return Ok(None);
        };
        // A message that has disappeared still tells how far the earlier ones have been read.
        let (shown, vault) = (
            self.target(group, post)?.map(|it| it.position),
            &mut self.tx.vault,
        );
        let position = shown.or(History::index(vault, group, message)?
            .seen
            .map(|it| it.position));
        let last = receipts::position(vault, group, by.account())?;
        let Some(position) = position.filter(|it| *it > last) else {
            return Ok(None);
        };
        receipts::set(
            vault,
            group,
            by.account(),
            &Receipt {
                name: by.name().to_owned(),
                position,
            },
        );
        if by.account() == self.me.certificate.account() {
            self.history.read_up_to(vault, group, position)?;
        }
        Ok(shown.map(|_| EventKind::Read {
            message,
            by: by.name().to_owned(),
        }))
    }
}
