//! `sheaf-relay check`.

use std::path::Path;

use sheaf_proto::admin::{CheckRequest, CheckResponse, folder_service_client::FolderServiceClient};
use tokio_util::sync::CancellationToken;

use crate::{
    cli::{
        client,
        common::{Outcome, say},
        settings::Settings,
    },
    realm::folder::Folder,
};

pub(super) async fn run(settings: Settings) -> Outcome {
    #[cfg(feature = "cluster")]
    if settings.config.is_clustered() {
        let snapshot = crate::realm::database_backup::Snapshot::take(&settings.config).await?;
        return print_of("the database", &snapshot.check().await?);
    }
    let path = settings.config.folder()?;
    let Some(channel) = client::running(path).await? else {
        return stopped(path).await;
    };
    let answer = FolderServiceClient::new(channel)
        .check(CheckRequest {})
        .await?;
    print(answer.get_ref())
}

pub(super) async fn stopped(path: &Path) -> Outcome {
    let folder = Folder::open_stopped(path).await?;
    print(&folder.check(&CancellationToken::new())?)
}

pub(super) fn print(report: &CheckResponse) -> Outcome {
    print_of("the folder", report)
}

pub(super) fn print_of(what: &str, report: &CheckResponse) -> Outcome {
    for problem in &report.listed {
        say(problem)?;
    }
    say(format!(
        "accounts: {}, groups: {}, entries: {}, blobs: {}, problems: {}",
        report.accounts, report.groups, report.entries, report.blobs, report.problems
    ))?;
    match report.problems {
        0 => Ok(()),
        _ => Err(format!("{what} is damaged; restore a backup from before the damage").into()),
    }
}
