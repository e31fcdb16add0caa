//! Calls that search the history, and that erase from it.

use std::sync::Arc;

use sheaf_proto::daemon::*;

use crate::{convert, error::Error, home::Home, input};

pub(crate) async fn search_messages(
    home: Arc<Home>,
    request: SearchMessagesRequest,
) -> Result<SearchMessagesResponse, Error> {
    let (client, limit) = (home.client().await?, input::page(request.limit));
    let group = input::group_or_all(&request.group)?;
    let found = client.search(group, &request.query, request.before, limit);
    let found = found.await?;
    Ok(SearchMessagesResponse {
        messages: found.messages.into_iter().map(convert::message).collect(),
        older: found.older,
    })
}
