//! Deleting the files of messages that are gone, from the home and from the relay.
//!
//! The lanes do this unasked. A call that must know it done does it too, so that it waits for no
//! other transfer, and whichever comes second finds nothing left.

use std::sync::Arc;

use sheaf_proto::wire;

use super::Line;
use crate::{
    Error,
    client::shared::Shared,
    files::{Chore, FileId, Scope},
};

/// Returns once the files in `scope` that have no message are gone from both places.
pub(in crate::client) async fn clean_up(shared: &Arc<Shared>, scope: Scope) -> Result<(), Error> {
    clean_home(shared, scope).await?;
    let mut line = Line::new(shared);
    while release(&mut line, scope).await? {}
    Ok(())
}

/// The part of [`clean_up`] that needs no relay.
pub(in crate::client) async fn clean_home(shared: &Arc<Shared>, scope: Scope) -> Result<(), Error> {
    while remove(shared, scope).await? {}
    Ok(())
}

/// Deletes some files from the home. Returns whether there were any.
pub(super) async fn remove(shared: &Arc<Shared>, scope: Scope) -> Result<bool, Error> {
    let chores = shared.with(move |it| it.chores(Chore::Remove, scope));
    let files: Vec<FileId> = chores.await?.into_iter().map(|(file, _)| file).collect();
    if files.is_empty() {
        return Ok(false);
    }
    shared.files.remove(files.clone()).await?;
    let finished = shared.with(move |it| it.finish_chores(Chore::Remove, &files));
    finished.await.map(|()| true)
}

/// Deletes some blobs from the relay. Returns whether there were any.
pub(super) async fn release(line: &mut Line, scope: Scope) -> Result<bool, Error> {
    let shared = line.shared.clone();
    let chores = shared.with(move |it| it.chores(Chore::Release, scope));
    let chores = chores.await?;
    let any = !chores.is_empty();
    for (file, id) in chores {
        let _claim = shared.files.claim_blob(file).await;
        if !shared
            .with(move |it| it.has_chore(Chore::Release, file))
            .await?
        {
            continue;
        }
        let request = wire::DeleteBlobRequest { id };
        let answer = line.call(request, |link, it| Box::pin(link.delete_blob(it)));
        if let Err(refusal) = answer.await? {
            tracing::debug!("a blob is left to expire: {}", Error::from(refusal));
        }
        let finished = shared.with(move |it| it.finish_chores(Chore::Release, &[file]));
        finished.await?;
    }
    Ok(any)
}
