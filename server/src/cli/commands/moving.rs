//! `sheaf-relay move`.

use tokio_util::sync::CancellationToken;

use super::check;
use crate::{
    cli::{
        common::{Outcome, say},
        settings::Settings,
    },
    realm::{database::Terms, folder::Folder},
};

pub(super) async fn run(Settings { config, .. }: Settings) -> Outcome {
    // Bad settings should fail before the check, which may take long.
    config.cluster.servers()?;
    let folder = Folder::open_stopped(config.folder()?).await?;
    check::print(&folder.check(&CancellationToken::new())?)?;
    folder.copy_to_database(&config, Terms::default()).await?;
    let advice = "Moved. Start the relays with cluster.postgres, and without data.";
    say(advice)
}
