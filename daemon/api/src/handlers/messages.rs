//! Calls that send, change and read messages.

use std::sync::Arc;

use sheaf_proto::daemon::*;
use sheaf_sdk::Anchor;

use crate::{
    convert,
    error::Error,
    home::{Home, Lease},
    input,
};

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
    let queued = convert::queued(match request.custom {
        Some(it) => {
            let custom = sheaf_sdk::Custom::new(it.content_type, it.data);
            client.edit_custom(group, id, &request.text, custom).await?
        }
        None => client.edit(group, id, &request.text).await?,
    });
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
    let page = client
        .messages(group, request.before, input::page(request.limit))
        .await?;
    Ok(ListMessagesResponse {
        messages: page.messages.into_iter().map(convert::message).collect(),
        older: page.older,
    })
}

pub(crate) async fn get_timeline(
    home: Arc<Home>,
    request: GetTimelineRequest,
) -> Result<GetTimelineResponse, Error> {
    use get_timeline_request::Anchor as Asked;
    let (client, group) = (home.client().await?, input::group(&request.group)?);
    let anchor = match request.anchor {
        None | Some(Asked::FirstUnread(false)) => Anchor::Newest,
        Some(Asked::Before(position)) => Anchor::Before(position),
        Some(Asked::After(position)) => Anchor::After(position),
        Some(Asked::Around(id)) => Anchor::Around(input::message(&id)?),
        Some(Asked::FirstUnread(true)) => Anchor::FirstUnread,
    };
    let limit = input::page(request.limit);
    let page = client
        .timeline(group, anchor, limit, request.with_silent)
        .await?;
    Ok(GetTimelineResponse {
        rows: page.rows.into_iter().map(convert::row).collect(),
        older: page.older,
        newer: page.newer,
        first_unread: page.first_unread.map(|it| it.to_string()),
    })
}

pub(crate) async fn forward_message(
    client: Lease,
    request: ForwardMessageRequest,
) -> Result<ForwardMessageResponse, Error> {
    let (from, to) = (
        input::group(&request.from_group)?,
        input::group(&request.group)?,
    );
    let sent = client.forward(
        from,
        input::message(&request.message)?,
        to,
        &request.idempotency_key,
    );
    let SendMessageResponse { id, seq, queued } = convert::sent(sent.await?);
    Ok(ForwardMessageResponse { id, seq, queued })
}

pub(crate) async fn report_message(
    client: Lease,
    request: ReportMessageRequest,
) -> Result<ReportMessageResponse, Error> {
    let (group, id) = (
        input::group(&request.group)?,
        input::message(&request.message)?,
    );
    client.report(group, id, &request.reason).await?;
    Ok(ReportMessageResponse {})
}
