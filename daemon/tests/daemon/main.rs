//! The daemon over its real socket, with a real relay.

mod calls;
mod lifecycle;

use std::{
    fmt::Debug,
    path::{Path, PathBuf},
    time::Duration,
};

use sheaf_daemon::{Config, Daemon};
use sheaf_proto::daemon::{daemon_service_client::DaemonServiceClient, event::Kind, *};
use sheaf_relay::Server;
use tempfile::TempDir;
use tonic::{Status, Streaming, transport::Channel};

type Api = DaemonServiceClient<Channel>;

struct World {
    relay: Server,
    invite: String,
    folder: TempDir,
}

impl World {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut config = sheaf_relay::Config::new(folder.path().join("relay"));
        config.listen.set_port(0);
        let relay = Server::start(config).await.unwrap();
        Self {
            invite: relay.invite(100).unwrap().to_string(),
            relay,
            folder,
        }
    }

    fn home(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn init(&self, name: &str) -> InitRequest {
        InitRequest {
            name: name.into(),
            invite: self.invite.clone(),
            ..InitRequest::default()
        }
    }

    async fn user(&self, name: &str) -> (Daemon, Api) {
        let (daemon, mut api) = serve(&self.home(name)).await;
        api.init(self.init(name)).await.unwrap();
        (daemon, api)
    }
}

async fn serve(home: &Path) -> (Daemon, Api) {
    (
        Daemon::start(Config::new(home)).await.unwrap(),
        connect(home).await,
    )
}

async fn connect(home: &Path) -> Api {
    sheaf_daemon::connect(home)
        .await
        .unwrap()
        .expect("a daemon listens")
}

async fn stop(daemon: Daemon) {
    soon(daemon.shutdown(std::future::pending())).await.unwrap();
}

async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), work)
        .await
        .expect("it ends")
}

#[track_caller]
fn reason(result: Result<impl Debug, Status>) -> Reason {
    let status = result.unwrap_err();
    assert!(!status.message().is_empty());
    sheaf_daemon::refusal(&status)
        .unwrap_or_else(|| panic!("no reason: {status}"))
        .reason()
}

async fn create(api: &mut Api, title: &str, names: &[&str]) -> String {
    let names = names.iter().map(|&name| name.into()).collect();
    let request = CreateGroupRequest {
        title: title.into(),
        names,
    };
    let created = api.create_group(request).await.unwrap().into_inner();
    assert_eq!((created.queued, created.skipped), (None, Vec::new()));
    created.group
}

async fn send(api: &mut Api, group: &str, text: &str) -> SendMessageResponse {
    let request = SendMessageRequest {
        group: group.into(),
        text: text.into(),
    };
    api.send_message(request).await.unwrap().into_inner()
}

async fn read(
    api: &mut Api,
    group: &str,
    after: u64,
    follow: bool,
) -> Streaming<ReadEventsResponse> {
    let request = ReadEventsRequest {
        group: group.into(),
        after,
        follow,
    };
    api.read_events(request).await.unwrap().into_inner()
}

/// The next message's cursor and text, or `None` at the end of the stream.
async fn next_text(
    events: &mut Streaming<ReadEventsResponse>,
) -> Result<Option<(u64, String)>, Status> {
    while let Some(response) = soon(events.message()).await? {
        if let Some(Event {
            cursor,
            kind: Some(Kind::Message(message)),
            ..
        }) = response.event
        {
            return Ok(Some((cursor, message.text)));
        }
    }
    Ok(None)
}

async fn texts(api: &mut Api, group: &str, after: u64) -> Vec<String> {
    let (mut events, mut texts) = (read(api, group, after, false).await, Vec::new());
    while let Some((_, text)) = next_text(&mut events).await.unwrap() {
        texts.push(text);
    }
    texts
}
