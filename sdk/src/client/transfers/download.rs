//! Fetching blobs into the home.

use std::sync::Arc;

use sheaf_proto::{Reason, wire};

use super::Line;
use crate::{
    Error,
    client::shared::Shared,
    files::{Blob, Chore, File, FileId, Scope, blob_len},
};

/// Fetches the files that are wanted unasked. Returns whether there were any.
pub(super) async fn step(line: &mut Line) -> Result<bool, Error> {
    let shared = line.shared.clone();
    let chores = shared
        .with(|it| it.chores(Chore::Fetch, Scope::All))
        .await?;
    let any = !chores.is_empty();
    for (file, _) in chores {
        match fetch(line, file).await {
            // Whoever opens the attachment is told.
            Ok(_) | Err(Error::Attachment(_) | Error::UnknownMessage(_)) => {}
            Err(error) => return Err(error),
        }
        let finished = shared.with(move |it| it.finish_chores(Chore::Fetch, &[file]));
        finished.await?;
    }
    Ok(any)
}

/// Completes a file and checks it. One that can never be completed is not kept.
pub(in crate::client) async fn fetch(line: &mut Line, id: FileId) -> Result<Blob, Error> {
    let shared = line.shared.clone();
    let files = &shared.files;
    let _claim = files.claim(id).await;
    let mut retried = false;
    loop {
        let attachment = describe(&shared, id).await?;
        let file = files.open(id).await?;
        let measured = file.clone();
        let had = files.work(move || measured.size()).await?;
        let checked = match complete(line, id, &attachment, &file, had).await {
            Ok(()) => files.work(move || Blob::check(file, &attachment)).await?,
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

/// Never writes more than the message's size calls for.
async fn complete(
    line: &mut Line,
    id: FileId,
    attachment: &wire::Attachment,
    file: &Arc<dyn File>,
    mut offset: u64,
) -> Result<(), Error> {
    let (shared, size) = (line.shared.clone(), blob_len(attachment.size));
    while offset < size {
        // The message may have gone, even before its file was made.
        describe(&shared, id).await?;
        let request = wire::GetBlobRequest {
            id: attachment.blob.clone(),
            offset,
        };
        let answer = line.call(request, |link, it| Box::pin(link.get_blob(it)));
        let piece = match answer.await? {
            Ok(answer) => answer.piece,
            Err(refusal) if refusal.reason == Reason::Gone => {
                let gone = "the relay no longer has the attachment; ask for it to be sent again";
                return Err(Error::Attachment(gone.into()));
            }
            Err(refusal) => return Err(Error::Attachment(Error::from(refusal).to_string())),
        };
        let (file, end) = (file.clone(), offset + piece.len() as u64);
        if piece.is_empty() || end > size {
            return Err(altered());
        }
        shared
            .files
            .work(move || file.write(offset, &piece))
            .await?;
        offset = end;
        line.report(id, false, offset, attachment.size).await;
    }
    Ok(())
}

async fn describe(shared: &Arc<Shared>, file: FileId) -> Result<wire::Attachment, Error> {
    let attachment = shared.with(move |it| it.attachment_of(file)).await?;
    attachment.ok_or(Error::UnknownMessage(file.message))
}

fn altered() -> Error {
    Error::Attachment("the relay's copy is not the attachment that the message describes".into())
}
