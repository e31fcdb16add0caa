//! `sheaf-relay health`.

use std::{io, io::Write, time::Duration};

use tokio::time::timeout;

use super::Outcome;
use crate::{
    Config,
    admin::{
        operations,
        operations::{DEFAULT_ADDRESS, Listen},
    },
    cli::settings::Settings,
};

const PATIENCE: Duration = Duration::from_secs(5);

pub(super) async fn run(settings: Settings) -> Outcome {
    let late = |_| format!("the relay did not answer within {PATIENCE:?}");
    let answer = timeout(PATIENCE, probe(&settings.config)).await;
    answer.map_err(late)??;
    Ok(writeln!(io::stdout(), "ready")?)
}

/// The folder's socket comes before the default port, which may be another relay's.
async fn probe(config: &Config) -> Outcome {
    let address = match (config.operations, config.folder()) {
        (Listen::At(address), _) if address.port() != 0 => address,
        (_, Ok(folder)) => {
            let absent = || format!("no relay is running in {folder:?}");
            operations::ask(folder, "health")
                .await?
                .ok_or_else(absent)?;
            return Ok(());
        }
        (Listen::Default, Err(_)) => DEFAULT_ADDRESS,
        (_, Err(unset)) => return Err(unset.into()),
    };
    let answer = operations::ask_if_ready(address).await;
    Ok(answer.map_err(|why| format!("the relay at {address} is not ready: {why}"))?)
}
