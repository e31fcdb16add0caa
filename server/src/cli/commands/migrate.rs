//! `sheaf-relay migrate`.

use crate::{
    cli::{
        common::{Outcome, say},
        settings::Settings,
    },
    realm::database,
};

pub(super) async fn run(Settings { config, .. }: Settings) -> Outcome {
    config.cluster.servers()?;
    database::migrate(&config).await?;
    say("The database has this release's schema.")
}
