//! Giving blobs to the relay, several pieces at a time.

use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream::FuturesOrdered};
use sheaf_core::{
    Error, Upload,
    attachments::{Scope, blob_len},
};
use sheaf_proto::{INVITE_LINKS, Reason, Refusal, limits, wire};

use super::{cleanup, pace::Pace};
use crate::{driver::shared::Shared, runtime::Instant};

/// With the rest of its request, a piece fits in what HTTP/2 lets a call send before it must wait.
const PIECE: u64 = limits::PIECE_BYTES as u64 - 1_024;
/// How long one conversation begins new pieces before it is the next one's turn, and how many at most.
const TURN: Duration = Duration::from_secs(10);
const TURN_PIECES: usize = 64;

/// Returns whether there was anything to do.
pub(super) async fn step(shared: &Shared) -> Result<bool, Error> {
    let uploads = shared.read(|it| Ok(it.uploads())).await?;
    let result = work(shared, &uploads).await;
    if let Err(error) = result.clone() {
        let held = shared.write(move |device| {
            uploads
                .iter()
                .for_each(|it| device.hold_upload(it.file.group, error.clone()));
            Ok(())
        });
        held.await?;
    }
    result
}

/// Deletions come first, since they make room in the account's allowance.
async fn work(shared: &Shared, uploads: &[Upload]) -> Result<bool, Error> {
    let any = cleanup::release(shared, Scope::All).await? || !uploads.is_empty();
    for upload @ &Upload { file, group, .. } in uploads {
        if let Some(outcome) = take_turn(shared, upload).await? {
            // This must not end the connection's backoff: each new connection repeats the upload.
            shared
                .write(move |device| device.end_upload((file, group), outcome))
                .await?;
        }
    }
    Ok(any)
}

/// Gives how the upload has ended, if it has.
async fn take_turn(shared: &Shared, upload: &Upload) -> Result<Option<Result<(), Error>>, Error> {
    let (id, size) = (upload.file, blob_len(upload.attachment.size));
    let refusal = match &upload.copy_of {
        Some(from) => match copy(shared, upload, from).await? {
            Ok(()) => return Ok(Some(Ok(()))),
            Err(error) => Some(error),
        },
        None => None,
    };
    let file = shared.files.open(id).await?;
    let measured = file.clone();
    if shared.files.work(move || measured.size()).await? != size {
        shared.files.remove(vec![id]).await?;
        let lost = "the attachment is no longer in the home; send it again";
        return Ok(Some(Err(refusal.unwrap_or(Error::Attachment(lost.into())))));
    }
    let pipelining = shared.connection().await?.relay.pipelining;
    // No piece may follow its blob's deletion.
    let _claim = shared.files.claim_blob(id).await;
    let (mut pace, mut pieces, began) = (
        Pace::new(shared, id, true, upload.attachment.size),
        FuturesOrdered::new(),
        Instant::now(),
    );
    // An empty piece asks where to go on. A blob of one piece is not worth the question.
    let (mut next, mut left) = (0, TURN_PIECES);
    let mut asking = size > PIECE;
    loop {
        let window = if pipelining && !asking {
            pace.window
        } else {
            1
        };
        if next < size
            && (began.elapsed() >= TURN && left < TURN_PIECES - 1
                || shared.read(move |it| it.attachment_of(id)).await?.is_none())
        {
            left = 0;
        }
        while pieces.len() < window && next < size && left > 0 {
            let (offset, len, started) = (
                next,
                if asking { 0 } else { PIECE.min(size - next) },
                Instant::now(),
            );
            // Reading here, and not in the call, keeps the pieces in order.
            let source = file.clone();
            let piece = shared.files.work(move || source.read(offset, len as usize));
            let request = wire::PutBlobRequest {
                id: upload.attachment.blob.clone(),
                size,
                lifetime: upload.lifetime,
                offset,
                piece: piece.await?.into(),
                wait: !pieces.is_empty(),
                group: upload.group.to_vec(),
                ..Default::default()
            };
            let piece = put(shared, request);
            pieces.push_back(piece.map(move |answer| (offset, len, started, answer)));
            (next, left) = (next + len, left - 1);
        }
        let Some((offset, len, started, answer)) = pieces.next().await else {
            return Ok(None);
        };
        let stored = match answer? {
            Ok(stored) => stored,
            Err(refusal) => return Ok(Some(Err(refusal.into()))),
        };
        if stored > size || (len > 0 && stored <= offset) {
            return Err(Error::Relay("the relay does not keep the upload".into()));
        } else if std::mem::take(&mut asking) || pieces.is_empty() {
            next = stored;
        }
        if len > 0 || stored == size {
            pace.note(started, stored).await;
        }
        if stored == size {
            return Ok(Some(Ok(())));
        }
    }
}

/// Has the relay copy the blob of a forwarded post. If it will not, the home's file can be uploaded.
async fn copy(shared: &Shared, upload: &Upload, from: &[u8]) -> Result<Result<(), Error>, Error> {
    let gone = Error::Attachment(
        "neither this device nor the relay has the file that was to be forwarded".into(),
    );
    if shared.connection().await?.relay.features & INVITE_LINKS == 0 {
        return Ok(Err(gone));
    }
    let request = wire::CopyBlobRequest {
        from: from.to_vec(),
        id: upload.attachment.blob.clone(),
        lifetime: upload.lifetime,
        group: upload.group.to_vec(),
    };
    let _claim = shared.files.claim_blob(upload.file).await;
    Ok(
        match shared.call(|it| it.copy_blob(request.clone())).await? {
            Ok(_) => Ok(()),
            Err(refusal) if refusal.reason == Reason::Gone => Err(gone),
            Err(refusal) => Err(refusal.into()),
        },
    )
}

/// Gives how many bytes the relay then has.
async fn put(
    shared: &Shared,
    request: wire::PutBlobRequest,
) -> Result<Result<u64, Refusal>, Error> {
    let answer = shared.call(|it| it.put_blob(request.clone())).await?;
    Ok(answer.map(|it| it.stored))
}
