//! Catching up in a process that a push has woken, and that has no [`Device`](crate::Device) open.

use std::{future::ready, time::Duration};

use futures_util::{TryStreamExt, stream};
use prost::Message;
use sheaf_api::{Api, catch_up_time, when_free};
use sheaf_proto::daemon::CatchUpRequest;
use sheaf_sdk::Error;
use tokio::time::Instant;

use crate::{failure::Failure, runtime::run, settings::Settings};

/// Opens a home, makes the call `CatchUp` of `daemon.proto`, and closes the home.
///
/// It fetches no attachments. If another process has the home, this waits for half of the request's
/// time, and is then refused with `REASON_IN_USE`.
#[uniffi::export]
pub async fn catch_up(settings: Settings, request: Vec<u8>) -> Result<Vec<u8>, Failure> {
    let mut config = settings.into_config()?;
    config.options = config.options.auto_download(0);
    config.require_account = true;
    let mut request = CatchUpRequest::decode(&*request)
        .map_err(|error| Error::Invalid(format!("the request is malformed: {error}")))?;
    let time = catch_up_time(&request)?;
    run(async move {
        let start = Instant::now();
        let api = when_free(time / 2, || Api::open(config.clone())).await?;
        // A time of 0 would mean the default.
        let left = time.saturating_sub(start.elapsed());
        request.timeout_ms = left.max(Duration::from_millis(1)).as_millis() as u32;
        let requests = stream::once(ready(Ok(request.encode_to_vec().into())));
        let response = async { api.call("CatchUp", None, requests).await?.try_next().await };
        let response = response.await;
        // The home is released even if this fails, and what was taken to be shown must not be lost.
        let _ = api.close(ready(())).await;
        Ok(response?.unwrap_or_default().into())
    })
    .await
}
