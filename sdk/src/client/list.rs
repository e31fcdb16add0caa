//! The list of conversations.

use super::Client;
use crate::{ConversationPage, Error, GroupId, ListCursor, Preference};

impl Client {
    /// Up to `limit` conversations with their last messages, after a cursor or else from the top. They are
    /// those that are `archived`, or else all others. A page has at most 1,000. This needs no relay.
    pub async fn conversations(
        &self,
        archived: bool,
        after: Option<ListCursor>,
        limit: usize,
    ) -> Result<ConversationPage, Error> {
        self.shared
            .read(move |it| it.conversations(archived, after, limit))
            .await
    }

    /// Mutes, archives, pins or marks a conversation, on all this account's devices. It does not wait
    /// for the relay.
    pub async fn set_preferences(
        &self,
        group: GroupId,
        changes: &[Preference],
    ) -> Result<(), Error> {
        let changes = changes.to_vec();
        self.shared
            .queue(move |it| it.set_preferences(group, &changes))
            .await
    }
}
