//! Calls that search the history, and that erase from it.

use std::{sync::Arc, time::Duration};

use sheaf_proto::daemon::*;

use crate::{
    convert,
    error::Error,
    home::{Home, Lease},
    input,
};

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

pub(crate) async fn delete_for_me(
    client: Lease,
    request: DeleteForMeRequest,
) -> Result<DeleteForMeResponse, Error> {
    let group = input::group(&request.group)?;
    let ids = request.messages.iter().map(|it| input::message(it));
    let ids: Vec<_> = ids.collect::<Result<_, _>>()?;
    client.delete_for_me(group, &ids).await?;
    Ok(DeleteForMeResponse {})
}

pub(crate) async fn clear_history(
    client: Lease,
    request: ClearHistoryRequest,
) -> Result<ClearHistoryResponse, Error> {
    client.clear_history(input::group(&request.group)?).await?;
    Ok(ClearHistoryResponse {})
}

pub(crate) async fn forget_group(
    client: Lease,
    request: ForgetGroupRequest,
) -> Result<ForgetGroupResponse, Error> {
    client.forget_group(input::group(&request.group)?).await?;
    Ok(ForgetGroupResponse {})
}

pub(crate) async fn set_retention(
    home: Arc<Home>,
    request: SetRetentionRequest,
) -> Result<SetRetentionResponse, Error> {
    let (client, time) = (
        home.request_client().await?,
        Duration::from_secs(request.seconds),
    );
    client.set_retention(Some(time)).await?;
    Ok(SetRetentionResponse {})
}
