//! Calls that move the whole history out of a home, or into one. Each keeps one piece in memory at a time.

use std::{
    io::{self, Cursor},
    mem,
    sync::Arc,
};

use futures_util::{Stream, StreamExt, TryStreamExt};
use sheaf_proto::daemon::*;
use sheaf_sdk::{Error as Sdk, Passphrase};
use tokio_util::{io::StreamReader, sync::CancellationToken};
use zeroize::Zeroizing;

use crate::{
    call::{Replies, Requests, replies},
    error::Error,
    home::{Home, TransferLease},
    input,
};

/// Bytes of a document in one response.
const PIECE_BYTES: usize = 256 << 10;

pub(crate) async fn back_up(
    home: Arc<Home>,
    request: BackUpRequest,
) -> Result<Replies<BackUpResponse>, Error> {
    let passphrase = Passphrase::new(&Zeroizing::new(request.passphrase))?;
    let client = home.transfer_client().await?;
    let mut archive = client.back_up(passphrase, !request.without_files).await?;
    Ok(replies(async_stream::try_stream! {
        let _lease = client;
        while let Some(data) = home.until_stopping(archive.next()).await?? {
            yield BackUpResponse { data };
        }
    }))
}

pub(crate) async fn restore(
    client: TransferLease,
    mut requests: Requests<RestoreRequest>,
) -> Result<RestoreResponse, Error> {
    let mut first = requests.next("the call has no request").await?;
    let passphrase = Passphrase::new(&Zeroizing::new(mem::take(&mut first.passphrase)))?;
    // The SDK learns only that reading failed. The caller is told why.
    let mut cause = None;
    let pieces = pieces(first, requests, client.suspension.clone()).map_err(|error| {
        cause = Some(error);
        io::Error::from(io::ErrorKind::ConnectionAborted)
    });
    let restored = client
        .restore(passphrase, StreamReader::new(pieces.boxed()))
        .await;
    let restored = restored.map_err(|error| cause.unwrap_or_else(|| error.into()))?;
    Ok(RestoreResponse {
        conversations: restored.conversations,
        messages: restored.messages,
    })
}

pub(crate) async fn export(
    home: Arc<Home>,
    request: ExportRequest,
) -> Result<Replies<ExportResponse>, Error> {
    let client = home.transfer_client().await?;
    let mut document = client
        .export_history(input::group_or_all(&request.group)?)
        .await?;
    Ok(replies(async_stream::try_stream! {
        let _lease = client;
        while let Some(text) = home.until_stopping(document.next()).await?? {
            let mut rest = text.as_str();
            while !rest.is_empty() {
                let (piece, later) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
                rest = later;
                yield ExportResponse { data: piece.into() };
            }
        }
    }))
}

fn pieces(
    first: RestoreRequest,
    mut requests: Requests<RestoreRequest>,
    suspension: CancellationToken,
) -> impl Stream<Item = Result<Cursor<Vec<u8>>, Error>> {
    async_stream::try_stream! {
        let mut next = Some(first);
        while let Some(RestoreRequest { passphrase, data }) = next {
            if !Zeroizing::new(passphrase).is_empty() {
                Err(input::invalid("only the first request may have the passphrase"))?;
            }
            yield Cursor::new(data);
            next = suspension.run_until_cancelled(requests.next_if_any()).await.ok_or(Sdk::Closed)??;
        }
    }
}
