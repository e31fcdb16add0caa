//! Calls that send, change and read messages.

use std::sync::Arc;

use sheaf_proto::daemon::*;
use sheaf_sdk::Error as Sdk;

use crate::{
    convert,
    error::Error,
    home::{Home, Lease},
    input,
};

const DEFAULT_PAGE: u32 = 50;
const LARGEST_PAGE: u32 = 1_000;

pub(crate) async fn send_message(
    client: Lease,
    request: SendMessageRequest,
) -> Result<SendMessageResponse, Error> {
    let (group, draft) = input::draft(request)?;
    Ok(convert::sent(client.send(group, draft).await?))
}

pub(crate) async fn edit_message(
    client: Lease,
    request: EditMessageRequest,
) -> Result<EditMessageResponse, Error> {
    let (group, id) = (
        input::group(&request.group)?,
        input::message(&request.message)?,
    );
    let queued = convert::queued(client.edit(group, id, &request.text).await?);
    Ok(EditMessageResponse { queued })
}

pub(crate) async fn delete_message(
    client: Lease,
    request: DeleteMessageRequest,
) -> Result<DeleteMessageResponse, Error> {
    let (group, id) = (
        input::group(&request.group)?,
        input::message(&request.message)?,
    );
    let queued = convert::queued(client.delete(group, id).await?);
    Ok(DeleteMessageResponse { queued })
}

pub(crate) async fn react(client: Lease, request: ReactRequest) -> Result<ReactResponse, Error> {
    let (group, id) = (
        input::group(&request.group)?,
        input::message(&request.message)?,
    );
    let queued = convert::queued(if request.remove {
        client.unreact(group, id, &request.emoji).await?
    } else {
        client.react(group, id, &request.emoji).await?
    });
    Ok(ReactResponse { queued })
}

pub(crate) async fn mark_read(
    client: Lease,
    request: MarkReadRequest,
) -> Result<MarkReadResponse, Error> {
    let group = input::group(&request.group)?;
    let up_to = request.message.as_deref().map(input::message).transpose()?;
    if request.no_receipt {
        client.mark_read_privately(group, up_to).await?;
    } else {
        client.mark_read(group, up_to).await?;
    }
    Ok(MarkReadResponse {})
}

pub(crate) async fn set_typing(
    client: Lease,
    request: SetTypingRequest,
) -> Result<SetTypingResponse, Error> {
    let group = input::group(&request.group)?;
    client.typing(group, request.typing).await?;
    Ok(SetTypingResponse {})
}

pub(crate) async fn get_message(
    home: Arc<Home>,
    request: GetMessageRequest,
) -> Result<GetMessageResponse, Error> {
    let client = home.client().await?;
    let (group, id) = (
        input::group(&request.group)?,
        input::message(&request.message)?,
    );
    let message = Some(convert::message(client.message(group, id).await?));
    Ok(GetMessageResponse { message })
}

pub(crate) async fn list_messages(
    home: Arc<Home>,
    request: ListMessagesRequest,
) -> Result<ListMessagesResponse, Error> {
    let client = home.client().await?;
    let group = input::group(&request.group)?;
    let limit = match request.limit {
        0 => DEFAULT_PAGE,
        limit @ ..=LARGEST_PAGE => limit,
        _ => return Err(Sdk::Limit(format!("a page has at most {LARGEST_PAGE} messages")).into()),
    };
    let page = client
        .messages(group, request.before, limit as usize)
        .await?;
    Ok(ListMessagesResponse {
        messages: page.messages.into_iter().map(convert::message).collect(),
        older: page.older,
    })
}
