//! The history as the pages of an archive. Of a group it has only the public state, so whoever opens it
//! can read what was said, and nothing that is said later.

use std::collections::{BTreeSet, VecDeque};

use super::{erasing::is_over, state::Device};
use crate::{
    Error, GroupId, Status,
    attachments::{FileId, blob_len},
    history::{History, reactions},
    records::{
        archive::{Archived, Item},
        conversation::Conversation,
        history::StoredMessage,
        wire::Wire,
    },
    store::{Table, number},
};

/// A page ends with the item that takes it past this.
const PAGE_BYTES: usize = 256 << 10;
/// Reactions stay with their message up to this, which leaves room in a frame.
const LONGEST_PAGE: usize = 7 * PAGE_BYTES;
/// Messages that one page looks at.
const MESSAGES: usize = 2_000;

/// How far the writing of an archive has come.
pub struct ArchiveMark {
    /// The items that are next, which are those of one conversation or message.
    items: VecDeque<Item>,
    due: Vec<GroupId>,
    written: BTreeSet<GroupId>,
    /// The positions that are still to come. `None` after the last page.
    positions: Option<(u64, u64)>,
    layout: usize,
}

/// Some of the history.
pub struct ArchivePage {
    /// For [`crate::archive::Piece::Page`].
    pub bytes: Vec<u8>,
    /// The files of its messages, each with the length that it has if the home has all of it.
    pub files: Vec<(FileId, u64)>,
}

impl Device {
    /// Begins an archive of the messages so far.
    pub fn begin_archive(&self) -> ArchiveMark {
        let (account, time) = (self.me.certificate.account(), self.tx.now());
        ArchiveMark {
            items: [Item::Origin { account, time }].into(),
            due: self.conversations.ids_where(|_| true),
            written: BTreeSet::new(),
            positions: Some((0, self.history.last_position())),
            layout: self.history.layout(),
        }
    }

    /// The next page, or `None` after the last.
    pub fn archive_page(&self, mark: &mut ArchiveMark) -> Result<Option<ArchivePage>, Error> {
        self.history.check_layout(mark.layout)?;
        let Some((mut next, last)) = mark.positions else {
            return Ok(None);
        };
        let (mut bytes, mut files, mut read) = (Vec::new(), Vec::new(), 0);
        while match mark.items.front() {
            // A restore that breaks off after a page would never add the rest of a message's reactions.
            Some(Item::Reactions(..)) => bytes.len() <= LONGEST_PAGE,
            _ => bytes.len() <= PAGE_BYTES && read < MESSAGES,
        } {
            if let Some(item) = mark.items.pop_front() {
                if let Item::Message(message) = &item
                    && let Some((part, file)) = message.part.zip(message.attachment())
                {
                    files.push((FileId::new(part, message.id, file), blob_len(file.size)));
                }
                minicbor::encode(item, &mut bytes).expect("writing to a vector cannot fail");
            } else if let Some(id) = mark.due.pop() {
                self.archive_conversation(id, mark)?;
            } else if let Some(message) =
                History::message_from(&self.tx.vault, next)?.filter(|it| it.position <= last)
            {
                (next, read) = (message.position + 1, read + 1);
                self.archive_message(message, mark)?;
            } else {
                mark.positions = None;
                return Ok(Some(ArchivePage { bytes, files }));
            }
        }
        mark.positions = Some((next, last));
        Ok(Some(ArchivePage { bytes, files }))
    }

    fn archive_conversation(&self, id: GroupId, mark: &mut ArchiveMark) -> Result<(), Error> {
        if !self.is_handed_over(id) {
            return Ok(());
        }
        let (known, membership) = (self.conversations.get(id)?, self.conversations.current(id)?);
        let parts = membership.public().parts();
        mark.items
            .extend(parts.map(|it| Item::State(Box::new(Wire(it)))));
        let archived = Archived {
            id,
            shown: self.shown_id(id),
            record: Conversation {
                awaited: known.awaited.or((!is_over(membership)).then_some(true)),
                ..portable(known)
            },
            left: self.conversations.status(membership) == Status::Left,
            active_at: History::activity(&self.tx.vault, id)?.at,
        };
        mark.items.push_back(Item::Conversation(Box::new(archived)));
        mark.written.insert(id);
        Ok(())
    }

    fn archive_message(&self, message: StoredMessage, mark: &mut ArchiveMark) -> Result<(), Error> {
        let (vault, position) = (&self.tx.vault, message.position);
        let is_lasting = message.expires.is_none() && message.failure.is_none();
        let Some(part) = message
            .part
            .filter(|it| is_lasting && mark.written.contains(it))
        else {
            return Ok(());
        };
        // A silent one that is deleted no longer says that it was silent.
        let silent = Table::Silent.key(&[part.as_bytes(), &number(position)]);
        if message.post.is_none() && vault.contains(&silent)? {
            return Ok(());
        }
        let message = StoredMessage {
            event: None,
            evidence: None,
            ..message
        };
        mark.items.push_back(Item::Message(Box::new(message)));
        let chosen = reactions::all(vault, position)?.into_iter();
        mark.items
            .extend(chosen.map(|(account, it)| Item::Reactions(account, it)));
        Ok(())
    }
}

/// What another device can use of a conversation.
pub(super) fn portable(it: &Conversation) -> Conversation {
    let mut settings = it.settings.clone();
    // These secrets show that a welcome is the group's.
    settings
        .iter_mut()
        .for_each(|it| it.extras.0.vouchers.clear());
    Conversation {
        settings,
        consent: it.consent,
        invited_by: it.invited_by.clone(),
        impostor: it.impostor,
        awaited: it.awaited,
        ..Conversation::new(it.current)
    }
}
