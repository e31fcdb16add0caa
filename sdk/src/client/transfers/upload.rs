//! Giving blobs to the relay, and taking them back.

use std::collections::BTreeSet;

use sheaf_proto::{limits, wire};

use super::{Line, cleanup};
use crate::{
    Error,
    device::Upload,
    files::{FileId, Scope, blob_len},
};

/// Pieces that one group uploads before it is the next one's turn.
const TURN: usize = 16;

/// How an upload's turn ended.
enum Turn {
    Unfinished,
    Finished,
    Failed(Error),
}

/// Returns whether there was anything to do.
pub(super) async fn step(line: &mut Line) -> Result<bool, Error> {
    let shared = line.shared.clone();
    let mut uploads = shared.with(|it| Ok(it.uploads())).await?;
    // A group's messages go out in order, so only its first upload is urgent.
    let mut groups = BTreeSet::new();
    uploads.retain(|it| groups.insert(it.group));

    let result = work(line, uploads).await;
    if let Err(error) = result.clone() {
        let held = shared.with(move |device| {
            for group in groups {
                device.hold_upload(group, error.clone());
            }
            Ok(())
        });
        held.await?;
    }
    result
}

/// Deletions come first, since they make room in the account's allowance.
async fn work(line: &mut Line, uploads: Vec<Upload>) -> Result<bool, Error> {
    let shared = line.shared.clone();
    let any = cleanup::release(line, Scope::All).await? || !uploads.is_empty();
    for upload in uploads {
        let turn = take_turn(line, &upload).await?;
        let (group, message) = (upload.group, upload.message);
        let noted = shared.with(move |device| {
            let file = FileId::new(group, message, &upload.attachment);
            // Its idempotency key may have passed to another file meanwhile.
            if device.attachment_of(file)?.is_some() {
                match turn {
                    Turn::Unfinished => {}
                    Turn::Finished => device.uploaded(group, message),
                    Turn::Failed(error) => device.fail_upload(group, message, error)?,
                }
            }
            Ok(())
        });
        noted.await?;
    }
    Ok(any)
}

async fn take_turn(line: &mut Line, upload: &Upload) -> Result<Turn, Error> {
    let (shared, attachment) = (line.shared.clone(), &upload.attachment);
    let id = FileId::new(upload.group, upload.message, attachment);
    let (file, size) = (shared.files.open(id).await?, blob_len(attachment.size));
    let measured = file.clone();
    if shared.files.work(move || measured.size()).await? != size {
        shared.files.remove(vec![id]).await?;
        let lost = "the attachment is no longer in the home; send it again";
        return Ok(Turn::Failed(Error::Attachment(lost.into())));
    }
    // An empty piece asks where to go on. A blob of one piece is not worth the question.
    let whole = size <= limits::PIECE_BYTES as u64;
    let (mut offset, mut len) = (0, if whole { size } else { 0 });
    for _ in 0..=TURN {
        // No piece may follow its blob's deletion.
        let _claim = shared.files.claim_blob(id).await;
        if shared.with(move |it| it.attachment_of(id)).await?.is_none() {
            break;
        }
        let file = file.clone();
        let piece = shared.files.work(move || file.read(offset, len as usize));
        let request = wire::PutBlobRequest {
            id: attachment.blob.clone(),
            size,
            lifetime: upload.lifetime,
            offset,
            piece: piece.await?,
        };
        let answer = line.call(request, |link, it| Box::pin(link.put_blob(it)));
        let stored = match answer.await? {
            Ok(answer) => answer.stored,
            Err(refusal) => return Ok(Turn::Failed(refusal.into())),
        };
        if stored > size || (len > 0 && stored <= offset) {
            return Err(Error::Relay("the relay does not keep the upload".into()));
        }
        line.report(id, true, stored, attachment.size).await;
        if stored == size {
            return Ok(Turn::Finished);
        }
        (offset, len) = (stored, (size - stored).min(limits::PIECE_BYTES as u64));
    }
    Ok(Turn::Unfinished)
}
