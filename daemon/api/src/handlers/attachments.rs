//! Calls that move files. Each keeps only one piece of a file in memory at a time.

use std::{
    io::{self, Cursor},
    mem,
    pin::pin,
    sync::Arc,
};

use futures_util::{Stream, StreamExt, TryStreamExt};
use sheaf_proto::daemon::{read_attachment_response::Kind, *};
use sheaf_sdk::{Error as Sdk, GroupId, MessageId, Notice};
use tokio_util::{
    io::{ReaderStream, StreamReader},
    sync::CancellationToken,
};

use crate::{
    call::{Replies, Requests, replies},
    convert,
    error::Error,
    home::{Home, TransferLease},
    input,
};

/// Bytes of a file in one response.
const PIECE_BYTES: usize = 256 << 10;

const UNFINISHED: &str = "the stream ended before a request that is marked as the last";

pub(crate) async fn send_attachment(
    client: TransferLease,
    mut requests: Requests<SendAttachmentRequest>,
) -> Result<SendAttachmentResponse, Error> {
    let mut first = requests.next(UNFINISHED).await?;
    let message = first.message.take();
    let message =
        message.ok_or_else(|| input::invalid("the first request must have the message"))?;
    let (group, draft) = input::draft(message)?;
    let (name, media_type) = (mem::take(&mut first.name), mem::take(&mut first.media_type));
    if let Some(size) = first.size {
        client.check_attachment_size(size).await?;
    }

    // The SDK learns only that reading failed. The caller is told why.
    let mut cause = None;
    let (hold, noted) = (requests.hold(), &mut cause);
    let pieces = pieces(first, requests, client.suspension.clone()).map_err(move |error| {
        // The SDK drops its reader once it has copied the file, and in the same poll it gives the
        // message its place in the outbox. So the reader owns the hold on the caller's next call.
        let _ = &hold;
        *noted = Some(error);
        io::Error::from(io::ErrorKind::ConnectionAborted)
    });
    let data = StreamReader::new(pieces.boxed());
    let sent = client
        .send_attachment(group, draft, &name, &media_type, data)
        .await;
    let sent = sent.map_err(|error| cause.unwrap_or_else(|| error.into()))?;
    let SendMessageResponse { id, seq, queued } = convert::sent(sent);
    Ok(SendAttachmentResponse { id, seq, queued })
}

pub(crate) async fn read_attachment(
    home: Arc<Home>,
    request: ReadAttachmentRequest,
) -> Result<Replies<ReadAttachmentResponse>, Error> {
    let client = home.transfer_client().await?;
    let (group, id) = (
        input::group(&request.group)?,
        input::message(&request.message)?,
    );
    // What can be refused at once is refused with the call, and not on its stream.
    client.message(group, id).await?;
    Ok(replies(async_stream::try_stream! {
        let mut suspension = client.suspension.clone();
        let mut pieces = download(client, group, id).boxed();
        while let Some(kind) = home.until_stopping(pieces.next()).await? {
            // Only fetching needs the client, so none of the file has been given yet.
            if kind == Err(Sdk::Closed) && suspension.is_cancelled() {
                let client = home.transfer_client().await?;
                suspension = client.suspension.clone();
                pieces = download(client, group, id).boxed();
                continue;
            }
            yield ReadAttachmentResponse { kind: Some(kind?) };
        }
    }))
}

fn pieces(
    mut request: SendAttachmentRequest,
    mut requests: Requests<SendAttachmentRequest>,
    suspension: CancellationToken,
) -> impl Stream<Item = Result<Cursor<Vec<u8>>, Error>> {
    async_stream::try_stream! {
        loop {
            let described = !request.name.is_empty() || !request.media_type.is_empty();
            if described || request.message.is_some() {
                Err(input::invalid("only the first request may have a message, name or media type"))?;
            }
            yield Cursor::new(mem::take(&mut request.data));
            if request.last {
                break;
            }
            let next = suspension.run_until_cancelled(requests.next(UNFINISHED));
            request = next.await.ok_or(Sdk::Closed)??;
        }
    }
}

fn download(
    client: TransferLease,
    group: GroupId,
    id: MessageId,
) -> impl Stream<Item = Result<Kind, Sdk>> {
    async_stream::try_stream! {
        let mut notices = client.notices();
        let mut opening = pin!(client.open_attachment(group, id));
        let reader = loop {
            let notice = tokio::select! {
                biased;
                () = client.suspension.cancelled() => Err(Sdk::Closed),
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
