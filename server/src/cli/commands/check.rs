//! `sheaf-relay check`.

use std::{io, io::Write, path::Path};

use tokio::io::AsyncReadExt;
use tokio_util::sync::CancellationToken;

use super::Outcome;
use crate::{
    admin::operations, cli::settings::Settings, home::Folder, storage::kv::inspect::Report,
};

pub(super) async fn run(settings: Settings) -> Outcome {
    let path = settings.config.folder()?;
    let Some(mut relay) = operations::ask(path, "check").await? else {
        return stopped(path).await;
    };
    let mut answer = Vec::new();
    relay.read_to_end(&mut answer).await?;
    let outcome: Result<Report, String> = serde_json::from_slice(&answer)
        .map_err(|_| "the relay stopped before the end of the check")?;
    print(&outcome?)
}

pub(super) async fn stopped(path: &Path) -> Outcome {
    let folder = Folder::open_stopped(path).await?;
    print(&folder.check(&CancellationToken::new())?)
}

pub(super) fn print(report: &Report) -> Outcome {
    let mut out = io::stdout();
    for problem in &report.listed {
        writeln!(out, "{problem}")?;
    }
    writeln!(
        out,
        "accounts: {}, groups: {}, entries: {}, blobs: {}, problems: {}",
        report.accounts, report.groups, report.entries, report.blobs, report.problems
    )?;
    match report.problems {
        0 => Ok(()),
        _ => Err("the folder is damaged; restore a backup from before the damage".into()),
    }
}
