//! How commands reach the admin API, and how they print its answers.

use std::{future::ready, io};

use hyper_util::rt::TokioIo;
use sheaf_proto::admin::admin_service_client::AdminServiceClient;
use tokio::net::UnixStream;
use tonic::{
    Status,
    transport::{Channel, Endpoint},
};

use super::Outcome;
use crate::{Config, admin, admin::operations, host};

pub(super) type Api = AdminServiceClient<Channel>;

/// The API of the relay that is running in the folder, if one is.
pub(super) async fn running(config: &Config) -> Outcome<Option<Api>> {
    if config.is_clustered() {
        return Ok(None);
    }
    match operations::ask(config.folder()?, "admin").await? {
        Some(stream) => connect(stream).await.map(Some),
        None => Ok(None),
    }
}

/// Runs `work` on the running relay, or else on its store.
pub(super) async fn with(config: &Config, work: impl AsyncFnOnce(Api) -> Outcome) -> Outcome {
    if let Some(api) = running(config).await? {
        return work(api).await.map_err(in_words);
    }
    let admin = host::administer(config).await?;
    let (tasks, (near, far)) = (admin.core.tasks.clone(), UnixStream::pair()?);
    tasks.spawn(admin::serve(admin, far, None));
    let outcome = work(connect(near).await?).await;
    tasks.close(host::SHUTDOWN_GRACE).await;
    outcome.map_err(in_words)
}

pub(super) fn in_words(error: Box<dyn std::error::Error>) -> Box<dyn std::error::Error> {
    match error.downcast::<Status>() {
        Ok(status) => status.message().into(),
        Err(other) => other,
    }
}

async fn connect(stream: UnixStream) -> Outcome<Api> {
    let mut stream = Some(TokioIo::new(stream));
    let once = move |_| {
        ready(
            stream
                .take()
                .ok_or_else(|| io::Error::other("the relay has stopped")),
        )
    };
    // The address is never dialled.
    let endpoint = Endpoint::from_static("http://relay.invalid");
    Ok(Api::new(
        endpoint
            .connect_with_connector(tower::service_fn(once))
            .await?,
    ))
}

/// In UTC, to the minute.
pub(super) fn date(seconds: u64) -> String {
    let time = i64::try_from(seconds)
        .ok()
        .and_then(|it| time::OffsetDateTime::from_unix_timestamp(it).ok());
    time.map_or_else(
        || seconds.to_string(),
        |it| {
            format!(
                "{}-{:02}-{:02}T{:02}:{:02}Z",
                it.year(),
                u8::from(it.month()),
                it.day(),
                it.hour(),
                it.minute()
            )
        },
    )
}
