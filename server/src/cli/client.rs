//! How commands reach a relay's gRPC services.

use std::{error::Error, future::ready, io, path::Path};

use hyper_util::rt::TokioIo;
use sheaf_proto::admin::admin_service_client::AdminServiceClient;
use tokio::net::UnixStream;
use tonic::{
    Status,
    transport::{Channel, Endpoint},
};

use super::common::Outcome;
use crate::{
    admin::{grpc, socket},
    config::Config,
    server,
};

pub(super) type Api = AdminServiceClient<Channel>;

/// How much of a backup can be on its way.
const WINDOW_BYTES: u32 = 1 << 20;

/// A channel to the relay that is running in `folder`, if one is.
pub(super) async fn running(folder: &Path) -> Outcome<Option<Channel>> {
    match socket::connect(folder).await? {
        Some(stream) => channel(stream).await.map(Some),
        None => Ok(None),
    }
}

/// The admin API of the relay that is running in `folder`, if one is. `sheaf demo` uses it.
pub async fn running_admin(folder: &Path) -> Result<Option<AdminServiceClient<Channel>>, String> {
    let channel = running(folder).await.map_err(|why| why.to_string())?;
    Ok(channel.map(Api::new))
}

/// Runs `work` on the admin API of the running relay. If there is none, or in a cluster, it opens the
/// store and serves the API itself.
pub(super) async fn with(config: &Config, work: impl AsyncFnOnce(Api) -> Outcome) -> Outcome {
    if !config.is_clustered()
        && let Some(channel) = running(config.folder()?).await?
    {
        return work(Api::new(channel)).await;
    }
    let admin = server::administer(config).await?;
    let (tasks, (near, far)) = (admin.core.tasks.clone(), UnixStream::pair()?);
    let respond = move |request| admin.clone().respond(request);
    tasks.spawn(grpc::serve(tasks.clone(), far, respond));
    let outcome = work(Api::new(channel(near).await?)).await;
    tasks.close(server::SHUTDOWN_GRACE).await;
    outcome
}

/// Turns a gRPC status into a message for the operator, and leaves other errors as they are.
pub(super) fn in_words(error: Box<dyn Error>) -> Box<dyn Error> {
    match error.downcast::<Status>() {
        // Only a failure of the connection has a source.
        Ok(status) if status.source().is_some() => LOST.into(),
        Ok(status) => status.message().into(),
        Err(other) => other,
    }
}

const LOST: &str = "the relay broke the connection: it has stopped, or it is of another release, \
                    in which case use its own program";

async fn channel(stream: UnixStream) -> Outcome<Channel> {
    let mut stream = Some(TokioIo::new(stream));
    let once = move |_| ready(stream.take().ok_or(io::Error::other(LOST)));
    // The address is never dialled.
    let endpoint = Endpoint::from_static("http://relay.invalid");
    let endpoint = endpoint.initial_stream_window_size(WINDOW_BYTES);
    let channel = endpoint
        .connect_with_connector(tower::service_fn(once))
        .await;
    Ok(channel.map_err(|_| LOST)?)
}
