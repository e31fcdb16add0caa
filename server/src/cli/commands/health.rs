//! `sheaf-relay health`.

use std::time::Duration;

use sheaf_proto::admin::{GetHealthRequest, folder_service_client::FolderServiceClient};
use tokio::time::timeout;

use crate::{
    admin::{monitoring, monitoring::DEFAULT_ADDRESS},
    cli::{
        client,
        common::{Outcome, say},
        settings::Settings,
    },
    config::{Config, Listen},
};

const TIMEOUT: Duration = Duration::from_secs(5);

pub(super) async fn run(settings: Settings) -> Outcome {
    let late = |_| format!("the relay did not answer within {TIMEOUT:?}");
    let answer = timeout(TIMEOUT, probe(&settings.config)).await;
    answer.map_err(late)??;
    say("ready")
}

/// The folder's socket comes before the default port, which may be another relay's.
async fn probe(config: &Config) -> Outcome {
    let address = match (config.operations, config.folder()) {
        (Listen::At(address), _) if address.port() != 0 => address,
        (_, Ok(folder)) => {
            let absent = || format!("no relay is running in {folder:?}");
            let channel = client::running(folder).await?.ok_or_else(absent)?;
            FolderServiceClient::new(channel)
                .get_health(GetHealthRequest {})
                .await?;
            return Ok(());
        }
        (Listen::Default, Err(_)) => DEFAULT_ADDRESS,
        (_, Err(unset)) => return Err(unset.into()),
    };
    let answer = monitoring::ask_if_ready(address).await;
    Ok(answer.map_err(|why| format!("the relay at {address} is not ready: {why}"))?)
}
