//! The history as apps read it: events, single messages and readers.

use super::state::Device;
use crate::{
    Error, Event, EventKind, GroupId, Message, MessageId, ReaderInfo,
    history::{History, QUEUED, Viewer, post_id, readers},
    outbox::Priority,
    records::{history::StoredMessage, outbox::Intent},
};

impl Device {
    /// The cursor of the last event.
    pub fn last_event(&self) -> u64 {
        self.history.last_event()
    }

    /// The events of all conversations after a cursor: up to `limit`, or about 1 MiB of them.
    pub fn events(&self, after: u64, limit: usize) -> Result<Vec<Event>, Error> {
        self.viewer()
            .events(History::events(&self.tx.vault, after, limit)?)
    }

    /// As [`Self::events`], for one conversation.
    pub fn group_events(&self, id: GroupId, after: u64, limit: usize) -> Result<Vec<Event>, Error> {
        // The last event of a conversation that is forgotten says so.
        let parts = self
            .conversations
            .parts(id)
            .or_else(|_| self.conversations.all_parts(id))?;
        self.viewer()
            .events(History::events_in(&self.tx.vault, &parts, after, limit)?)
    }

    /// One message as it is now.
    pub fn message(&self, group: GroupId, id: MessageId) -> Result<Message, Error> {
        let part = self.part_with(group, id)?;
        self.viewer().message(part, self.find_message(part, id)?)
    }

    /// Gives the cursor of a named reader of events. One that is new starts behind `after`.
    pub fn open_reader(&mut self, name: String, after: u64) -> Result<u64, Error> {
        readers::open(&mut self.tx.vault, name, after, self.history.last_event())
    }

    /// Moves a reader's cursor forward.
    pub fn advance_reader(&mut self, name: String, cursor: u64) -> Result<(), Error> {
        readers::advance(&mut self.tx.vault, name, cursor, self.history.last_event())
    }

    /// Forgets a reader, if there is one.
    pub fn forget_reader(&mut self, name: &str) -> Result<(), Error> {
        readers::forget(&mut self.tx.vault, name)
    }

    /// All readers, by name.
    pub fn readers(&self) -> Result<Vec<ReaderInfo>, Error> {
        readers::list(&self.tx.vault)
    }

    /// Seconds until [`Self::expire`] has something to do.
    pub fn until_expiry(&self) -> Option<u64> {
        let (history, tx) = (&self.history, &self.tx);
        let times = [
            history.until_expiry(tx),
            history.until_trimming(tx),
            history.is_clearing().then_some(0),
        ];
        times.into_iter().flatten().min()
    }

    /// Whether messages are due only if the system's clock is right about how long the device was off.
    pub fn expiry_is_guess(&self) -> bool {
        self.tx.own_time_is_guess() && self.history.until_expiry(&self.tx) == Some(0)
    }

    /// Removes some of the messages whose time has run out, or that have been cleared.
    pub fn expire(&mut self) -> Result<(), Error> {
        self.erase_some()?;
        for (part, message) in self.history.expire(&mut self.tx)? {
            self.drop_upload(part, message);
            if let Ok(seq) = self.conversations.current(part).map(|it| it.progress.seq) {
                self.record_at(
                    part,
                    seq,
                    self.tx.now(),
                    EventKind::Disappeared { message }.into(),
                );
            }
        }
        Ok(())
    }

    /// A message that is stored or queued.
    pub(super) fn look_up(
        &self,
        part: GroupId,
        id: MessageId,
    ) -> Result<Option<StoredMessage>, Error> {
        let queued = || {
            self.outbox
                .post(part, id)
                .and_then(|(place, it)| self.queued_message(place, it))
        };
        Ok(History::message(&self.tx.vault, part, id)?.or_else(queued))
    }

    pub(super) fn find_message(
        &self,
        part: GroupId,
        id: MessageId,
    ) -> Result<StoredMessage, Error> {
        self.look_up(part, id)?.ok_or(Error::UnknownMessage(id))
    }

    /// `None` if the intent is no post.
    pub(super) fn queued_message(&self, place: u64, intent: &Intent) -> Option<StoredMessage> {
        let (post, time) = (intent.action.post()?.clone(), intent.action.content()?.time);
        let message = StoredMessage::new(
            self.own_post_id(intent.id),
            &self.me.certificate,
            time,
            post,
        );
        Some(StoredMessage {
            position: queued_position(place),
            ..message
        })
    }

    pub(super) fn own_post_id(&self, on_the_wire: MessageId) -> MessageId {
        post_id(self.me.certificate.device(), on_the_wire)
    }

    pub(super) fn viewer(&self) -> Viewer<'_> {
        Viewer::new(
            &self.tx,
            &self.conversations,
            &self.people,
            self.me.certificate.account(),
        )
    }
}

pub(super) fn queued_position(place: u64) -> u64 {
    QUEUED + place % Priority::Ordinary as u64
}
