//! What every workload is given to work with.

use std::path::Path;

use anyhow::Result;
use tokio::task::JoinSet;

use super::{args::Args, progress::Progress, relay::Relay};

pub(super) struct Run<'a> {
    pub(super) args: &'a Args,
    pub(super) relay: &'a Relay,
    /// A temporary folder for homes and other files.
    pub(super) folder: &'a Path,
    pub(super) progress: &'a Progress,
}

/// Waits for all tasks, and gives their results in the order in which they ended. The first failure
/// stops the rest.
pub(super) async fn gather<T: 'static>(
    run: &Run<'_>,
    mut tasks: JoinSet<Result<T>>,
) -> Result<Vec<T>> {
    let mut all = Vec::with_capacity(tasks.len());
    while let Some(outcome) = tasks.join_next().await {
        all.push(outcome??);
        run.progress.advance(0);
    }
    Ok(all)
}
