//! The client's calls about messages.

use sheaf_core::{Completion, Device, Posted, attachments::Scope};

use super::handle::Client;
use crate::{
    Anchor, Custom, Draft, Error, GroupId, Message, MessageId, Outcome, Page, Sent, Timeline,
    driver::transfers::clean_up,
};

impl Client {
    /// Sends a text or a [`Draft`], and waits until the relay has it or is out of reach.
    pub async fn send(&self, group: GroupId, draft: impl Into<Draft>) -> Result<Sent, Error> {
        let draft = draft.into();
        self.post(move |it| it.post(group, draft, None)).await
    }

    /// Replaces the text of a message of this account.
    pub async fn edit(
        &self,
        group: GroupId,
        message: MessageId,
        text: &str,
    ) -> Result<Outcome<()>, Error> {
        let text = text.to_owned();
        self.ask(move |it| it.edit(group, message, text, None))
            .await
    }

    /// As [`Self::edit`], and replaces the message's custom content too.
    pub async fn edit_custom(
        &self,
        group: GroupId,
        message: MessageId,
        text: &str,
        custom: Custom,
    ) -> Result<Outcome<()>, Error> {
        let text = text.to_owned();
        self.ask(move |it| it.edit(group, message, text, Some(custom)))
            .await
    }

    /// Deletes a message for everybody. Its author may, and in a group so may admins. A message that
    /// has failed, or whose attachment is still being uploaded, is dropped without a trace.
    ///
    /// Once it is done, its attachment is gone from the home, and from the relay if this account sent it.
    pub async fn delete(&self, group: GroupId, message: MessageId) -> Result<Outcome<()>, Error> {
        let (part, completions) = self
            .shared
            .request(move |it| it.delete(group, message))
            .await?;
        let outcome = completions.map(drop);
        let cleaned = async {
            if let Outcome::Queued(_) = outcome {
                self.shared
                    .write(move |it| it.release_early(part, message))
                    .await?;
            }
            clean_up(&self.shared, Scope::Message(part, message)).await
        };
        Ok(match (cleaned.await, outcome) {
            (Err(reason), Outcome::Done(())) => Outcome::Queued(reason),
            (_, outcome) => outcome,
        })
    }

    /// Adds a reaction of 1 to 64 bytes. An account has at most 8 on one message.
    pub async fn react(
        &self,
        group: GroupId,
        message: MessageId,
        emoji: &str,
    ) -> Result<Outcome<()>, Error> {
        let emoji = emoji.trim().to_owned();
        self.ask(move |it| it.react(group, message, emoji, false))
            .await
    }

    /// Takes a reaction back.
    pub async fn unreact(
        &self,
        group: GroupId,
        message: MessageId,
        emoji: &str,
    ) -> Result<Outcome<()>, Error> {
        let emoji = emoji.trim().to_owned();
        self.ask(move |it| it.react(group, message, emoji, true))
            .await
    }

    /// Marks messages as read, up to and including one or else the newest, and queues a read receipt
    /// unless the group is a [request](crate::Status::Request). In a group of over 32 devices, only this
    /// account's other devices are told. It does not wait for the relay.
    pub async fn mark_read(&self, group: GroupId, up_to: Option<MessageId>) -> Result<(), Error> {
        self.shared
            .queue(move |it| it.mark_read(group, up_to, true))
            .await
    }

    /// As [`Self::mark_read`] without the receipt, so not even this account's other devices learn of it.
    pub async fn mark_read_privately(
        &self,
        group: GroupId,
        up_to: Option<MessageId>,
    ) -> Result<(), Error> {
        self.shared
            .write(move |it| it.mark_read(group, up_to, false))
            .await
    }

    /// Tells the members who are connected that this account is typing, or has stopped. Call it on
    /// every key press: the client sends a notice at most every 3 seconds, and none while offline.
    pub async fn typing(&self, group: GroupId, typing: bool) -> Result<(), Error> {
        self.shared
            .write(move |it| it.set_typing(group, typing))
            .await
    }

    /// One message as it is now. This needs no relay.
    pub async fn message(&self, group: GroupId, id: MessageId) -> Result<Message, Error> {
        self.shared.read(move |it| it.message(group, id)).await
    }

    /// Up to `limit` messages before a [position](Message::position), or else the newest, which end
    /// with those that are queued. A page has at most 1,000 messages and 3 MiB. This needs no relay.
    pub async fn messages(
        &self,
        group: GroupId,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Page, Error> {
        self.shared
            .read(move |it| it.messages(group, before, limit))
            .await
    }

    /// Up to `limit` rows of a conversation as a chat shows it: messages, with joins, new titles and the
    /// like between them. Silent messages are there only `with_silent`. This needs no relay.
    pub async fn timeline(
        &self,
        group: GroupId,
        anchor: Anchor,
        limit: usize,
        with_silent: bool,
    ) -> Result<Timeline, Error> {
        self.shared
            .read(move |it| it.timeline(group, anchor, limit, with_silent))
            .await
    }

    pub(crate) async fn post(
        &self,
        store: impl FnOnce(&mut Device) -> Result<Posted, Error> + Send + 'static,
    ) -> Result<Sent, Error> {
        let (posted, completions) = self.shared.request(store).await?;
        Ok(Sent::of(&posted, completions))
    }
}

impl Sent {
    pub(super) fn of(
        &Posted { id, seq, .. }: &Posted,
        completions: Outcome<Vec<Completion>>,
    ) -> Self {
        let seq = completions.map(|all| all.first().map(|it| it.seq).or(seq).unwrap_or(0));
        Self { id, seq }
    }
}
