//! Calls that move files. Neither holds more of one than the piece in hand.

use std::{
    io::{self, Cursor},
    mem,
    pin::pin,
    sync::Arc,
};

use futures_util::{Stream, StreamExt, TryStreamExt};
use sheaf_proto::daemon::{read_attachment_response::Kind, *};
use sheaf_sdk::{Error as Sdk, GroupId, MessageId, Notice};
use tokio_util::io::{ReaderStream, StreamReader};
use tonic::{Status, Streaming};

use super::{Replies, input, replies, status};
use crate::{
    Error, convert,
    home::{Home, Lease},
};

/// Bytes of a file in one response.
const PIECE_BYTES: usize = 64 << 10;

type Requests = Streaming<SendAttachmentRequest>;

pub(super) async fn send_attachment(
    home: &Home,
    mut requests: Requests,
) -> Result<SendAttachmentResponse, Status> {
    let client = home.transfer_client().await.map_err(status)?;
    let mut first = next(home, &mut requests).await?;
    let message = first.message.take();
    let message = message.ok_or_else(|| refuse("the first request must have the message"))?;
    let (group, draft) = input::draft(message).map_err(status)?;
    let (name, media_type) = (mem::take(&mut first.name), mem::take(&mut first.media_type));
    if let Some(size) = first.size {
        client.check_attachment_size(size).await.map_err(status)?;
    }

    // The SDK learns only that reading failed. The caller is told why.
    let mut cause = None;
    let pieces = pieces(home, first, requests).map_err(|status| {
        cause = Some(status);
        io::Error::from(io::ErrorKind::ConnectionAborted)
    });
    let data = StreamReader::new(pieces.boxed());
    let sent = client
        .send_attachment(group, draft, &name, &media_type, data)
        .await;
    let sent = sent.map_err(|error| cause.unwrap_or_else(|| status(error)))?;
    let SendMessageResponse { id, seq, queued } = convert::sent(sent);
    Ok(SendAttachmentResponse { id, seq, queued })
}

pub(super) async fn read_attachment(
    home: &Arc<Home>,
    request: ReadAttachmentRequest,
) -> Result<Replies<ReadAttachmentResponse>, Error> {
    let (home, client) = (home.clone(), home.transfer_client().await?);
    let (group, id) = (
        input::group(&request.group)?,
        input::message(&request.message)?,
    );
    // What can be refused at once is refused with the call, and not on its stream.
    client.message(group, id).await?;
    Ok(replies(async_stream::try_stream! {
        let mut download = pin!(download(client, group, id));
        while let Some(kind) = home.until_stopping(download.try_next()).await?? {
            yield ReadAttachmentResponse { kind: Some(kind) };
        }
    }))
}

fn pieces(
    home: &Home,
    mut request: SendAttachmentRequest,
    mut requests: Requests,
) -> impl Stream<Item = Result<Cursor<Vec<u8>>, Status>> {
    async_stream::try_stream! {
        loop {
            let described = !request.name.is_empty() || !request.media_type.is_empty();
            if described || request.message.is_some() {
                Err(refuse("only the first request may have a message, name or media type"))?;
            }
            yield Cursor::new(mem::take(&mut request.data));
            if request.last {
                break;
            }
            request = next(home, &mut requests).await?;
        }
    }
}

async fn next(home: &Home, requests: &mut Requests) -> Result<SendAttachmentRequest, Status> {
    let request = home.until_stopping(requests.message()).await;
    let request = request.map_err(status)??;
    request.ok_or_else(|| refuse("the stream ended before a request that is marked as the last"))
}

fn refuse(problem: &str) -> Status {
    status(input::invalid(problem))
}

fn download(client: Lease, group: GroupId, id: MessageId) -> impl Stream<Item = Result<Kind, Sdk>> {
    async_stream::try_stream! {
        let mut notices = client.notices();
        let mut opening = pin!(client.open_attachment(group, id));
        let reader = loop {
            let notice = tokio::select! {
                biased;
                notice = notices.next() => notice,
                reader = &mut opening => break reader,
            };
            match notice? {
                Notice::Transfer { message, upload: false, progress, .. } if message == id => {
                    yield Kind::Progress(convert::progress(progress));
                }
                _ => {}
            }
        };
        let unreadable = |error| Sdk::Storage(format!("cannot read the attachment: {error}"));
        let mut pieces = ReaderStream::with_capacity(reader?, PIECE_BYTES).map_err(unreadable);
        while let Some(piece) = pieces.try_next().await? {
            yield Kind::Data(piece.into());
        }
    }
}
