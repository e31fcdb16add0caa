//! Calls about the list of conversations.

use std::sync::Arc;

use sheaf_proto::daemon::*;
use sheaf_sdk::Preference;

use crate::{
    convert,
    error::Error,
    home::{Home, Lease},
    input,
};

pub(crate) async fn list_conversations(
    home: Arc<Home>,
    request: ListConversationsRequest,
) -> Result<ListConversationsResponse, Error> {
    let after = request.after.as_deref().map(str::parse).transpose()?;
    let (client, limit) = (home.client().await?, input::page(request.limit));
    let page = client.conversations(request.archived, after, limit).await?;
    Ok(ListConversationsResponse {
        conversations: page
            .conversations
            .into_iter()
            .map(convert::conversation)
            .collect(),
        next: page.next.map(|it| it.to_string()),
    })
}

pub(crate) async fn set_preferences(
    client: Lease,
    request: SetPreferencesRequest,
) -> Result<SetPreferencesResponse, Error> {
    let group = input::group(&request.group)?;
    let changes = [
        request.muted_until.map(Preference::MutedUntil),
        request.archived.map(Preference::Archived),
        request.pinned.map(Preference::Pinned),
        request.marked_unread.map(Preference::MarkedUnread),
    ];
    let changes = Vec::from_iter(changes.into_iter().flatten());
    client.set_preferences(group, &changes).await?;
    Ok(SetPreferencesResponse {})
}
