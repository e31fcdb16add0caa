//! Deleting the files of messages that are gone, from the home and from the relay.
//!
//! The lanes do this unasked. A call that must know it done does it too, so that it waits for no
//! other transfer, and whichever comes second finds nothing left.

use sheaf_core::{
    Error,
    attachments::{FileId, Scope, Task},
};
use sheaf_proto::wire;

use crate::driver::shared::Shared;

/// Returns once the files in `scope` that have no message are gone from both places.
pub(crate) async fn clean_up(shared: &Shared, scope: Scope) -> Result<(), Error> {
    clean_home(shared, scope).await?;
    while release(shared, scope).await? {}
    Ok(())
}

/// The part of [`clean_up`] that needs no relay.
pub(crate) async fn clean_home(shared: &Shared, scope: Scope) -> Result<(), Error> {
    while remove(shared, scope).await? {}
    Ok(())
}

/// Deletes some files from the home. Returns whether there were any.
pub(super) async fn remove(shared: &Shared, scope: Scope) -> Result<bool, Error> {
    let tasks = shared.read(move |it| it.tasks(Task::Remove, scope));
    let files: Vec<FileId> = tasks.await?.into_iter().map(|(file, _)| file).collect();
    if files.is_empty() {
        return Ok(false);
    }
    shared.files.remove(files.clone()).await?;
    finish(shared, Task::Remove, files).await.map(|()| true)
}

/// Deletes some blobs from the relay. Returns whether there were any.
pub(super) async fn release(shared: &Shared, scope: Scope) -> Result<bool, Error> {
    let tasks = shared
        .read(move |it| it.tasks(Task::Release, scope))
        .await?;
    let any = !tasks.is_empty();
    for (file, id) in tasks {
        let _claim = shared.files.claim_blob(file).await;
        if !shared
            .read(move |it| it.has_task(Task::Release, file))
            .await?
        {
            continue;
        }
        if let Err(refusal) = shared
            .call(|it| it.delete_blob(wire::DeleteBlobRequest { id: id.clone() }))
            .await?
        {
            tracing::debug!("a blob is left to expire: {}", Error::from(refusal));
        }
        finish(shared, Task::Release, vec![file]).await?;
    }
    Ok(any)
}

pub(super) async fn finish(shared: &Shared, task: Task, files: Vec<FileId>) -> Result<(), Error> {
    let finished = shared.write(move |it| {
        it.finish_tasks(task, &files);
        Ok(())
    });
    finished.await
}
