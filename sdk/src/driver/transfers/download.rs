//! Fetching blobs into the home.

use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, stream::FuturesOrdered};
use sheaf_core::{
    Error,
    attachments::{Blob, Checker, File, FileId, Scope, Task, blob_len},
};
use sheaf_proto::{Reason, limits, wire};

use super::{cleanup, pace::Pace};
use crate::{driver::shared::Shared, runtime::Instant};

/// Fetches the files that are wanted unasked. Returns whether there were any.
pub(super) async fn step(shared: &Shared) -> Result<bool, Error> {
    let tasks = shared.read(|it| it.tasks(Task::Fetch, Scope::All)).await?;
    let any = !tasks.is_empty();
    for (file, _) in tasks {
        match fetch(shared, file).await {
            // Whoever opens the attachment is told.
            Ok(_) | Err(Error::Attachment(_) | Error::UnknownMessage(_)) => {}
            Err(error) => return Err(error),
        }
        cleanup::finish(shared, Task::Fetch, vec![file]).await?;
    }
    Ok(any)
}

/// Completes a file and checks it. One that can never be completed is not kept.
pub(crate) async fn fetch(shared: &Shared, id: FileId) -> Result<Blob, Error> {
    let files = &shared.files;
    let _claim = files.claim(id).await;
    let mut retried = false;
    loop {
        let attachment = describe(shared, id).await?;
        let file = files.open(id).await?;
        let measured = file.clone();
        let had = files.work(move || measured.size()).await?;
        let checked = match complete(shared, id, &attachment, &file, had).await {
            Ok(checker) => files.work(move || checker.finish()).await?,
            Err(error @ (Error::Attachment(_) | Error::UnknownMessage(_))) => {
                files.remove(vec![id]).await?;
                return Err(error);
            }
            Err(error) => return Err(error),
        };
        if let Some(blob) = checked {
            return Ok(blob);
        }
        files.remove(vec![id]).await?;
        // What was here before may have been damaged here.
        if had == 0 || std::mem::replace(&mut retried, true) {
            return Err(altered());
        }
    }
}

/// Never writes more than the message's size calls for. It checks each piece while the next arrive.
async fn complete(
    shared: &Shared,
    id: FileId,
    attachment: &wire::Attachment,
    file: &Arc<dyn File>,
    mut stored: u64,
) -> Result<Checker, Error> {
    let mut checker = Checker::new(file.clone(), attachment);
    let (size, mut pace) = (
        blob_len(attachment.size),
        Pace::new(shared, id, false, attachment.size),
    );
    let (mut pieces, mut next) = (FuturesOrdered::new(), stored);
    while stored < size {
        // The message may have gone, even before its file was made.
        describe(shared, id).await?;
        while pieces.len() < pace.window && next < size {
            let (request, started) = (
                wire::GetBlobRequest {
                    id: attachment.blob.clone(),
                    offset: next,
                },
                Instant::now(),
            );
            pieces.push_back(
                shared
                    .call(move |it| it.get_blob(request.clone()))
                    .map(move |answer| (started, answer)),
            );
            next += limits::PIECE_BYTES as u64;
        }
        let (started, answer) = pieces.next().await.ok_or_else(altered)?;
        let piece = answer?.map_err(|refusal| match refusal.reason {
            Reason::Gone => Error::Attachment(
                "the relay no longer has the attachment, or this account is not in its group; ask for it to be sent again".into(),
            ),
            _ => Error::Attachment(Error::from(refusal).to_string()),
        });
        let (piece, file, offset) = (piece?.piece, file.clone(), stored);
        stored += piece.len() as u64;
        if piece.is_empty() || stored > size {
            return Err(altered());
        } else if piece.len() != limits::PIECE_BYTES {
            // The pieces that have been asked for do not follow on from this one.
            (pieces, next) = (FuturesOrdered::new(), stored);
        }
        let written = shared.files.work(move || {
            file.write(offset, &piece)?;
            checker.advance(stored).map(|()| checker)
        });
        checker = written.await?;
        pace.note(started, stored).await;
    }
    Ok(checker)
}

async fn describe(shared: &Shared, file: FileId) -> Result<wire::Attachment, Error> {
    let attachment = shared.read(move |it| it.attachment_of(file)).await?;
    attachment.ok_or(Error::UnknownMessage(file.message))
}

fn altered() -> Error {
    Error::Attachment("the relay's copy is not the attachment that the message describes".into())
}
