//! The daemon over its real socket, with a real relay.

/// Makes a call whose request has these fields, each converted with `into`.
macro_rules! call {
    ($api:ident.$call:ident($request:ident { $($field:ident: $value:expr),* $(,)? })) => {{
        #[allow(clippy::needless_update)]
        let request = $request { $($field: $value.into(),)* ..Default::default() };
        soon($api.$call(request)).await.map(tonic::Response::into_inner)
    }};
}

/// The answer to a call.
macro_rules! ok {
    ($($call:tt)*) => { call!($($call)*).unwrap() };
}

/// The reason why a call was refused.
macro_rules! no {
    ($($call:tt)*) => { reason(call!($($call)*)) };
}

/// Picks one kind of event, for [`wait_for`].
macro_rules! pick {
    ($kind:ident) => {
        |kind| match kind {
            Kind::$kind(it) => Some(it),
            _ => None,
        }
    };
}

mod account;
mod app_state;
mod archives;
mod attachments;
mod contention;
mod erasing;
mod events;
mod forwarding;
mod groups;
mod homes;
mod invite_links;
mod lifecycle;
mod linking;
mod list;
mod messages;
mod people;
mod process;
mod readers;
mod refusals;
mod search;
mod services;
mod tcp;
mod tickets;
mod timeline;
mod web;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use futures_util::TryStreamExt;
use process::{refused, sheafd, start};
use sheaf_daemon::{Config, Daemon};
use sheaf_proto::daemon::{daemon_service_client::DaemonServiceClient, event::Kind, *};
use sheaf_relay::Server;
use tempfile::TempDir;
use tonic::{
    Status, Streaming,
    transport::{Channel, Endpoint},
};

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
        config.operator_socket = true;
        let relay = Server::start(config).await.unwrap();
        Self {
            invite: relay.invite(100).unwrap(),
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

    /// A further device of an account, by its recovery phrase.
    async fn recover(&self, first: &mut Api, home: &str) -> (Daemon, Api) {
        let phrase = ok!(first.get_recovery_phrase(GetRecoveryPhraseRequest {})).recovery_phrase;
        let (daemon, mut api) = serve(&self.home(home)).await;
        let name = profile(first).await.unwrap().name;
        let request = InitRequest {
            recovery_phrase: phrase,
            ..self.init(&name)
        };
        api.init(request).await.unwrap();
        (daemon, api)
    }

    /// Alice has founded the group, and Bob has heard of it.
    async fn pair(&self) -> ([Daemon; 2], Api, Api, String) {
        let ((first, mut alice), (second, mut bob)) =
            tokio::join!(self.user("alice"), self.user("bob"));
        let group = create(&mut alice, "team", &["bob"]).await;
        sync(&mut bob).await;
        ([first, second], alice, bob, group)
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

/// For the other services on a daemon's socket.
async fn channel(daemon: &Daemon) -> Channel {
    let endpoint = Endpoint::from_shared(format!("unix://{}", daemon.socket().display()));
    endpoint.unwrap().connect().await.unwrap()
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
fn reason<T>(result: Result<T, Status>) -> Reason {
    let Err(status) = result else {
        panic!("the call was not refused");
    };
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
        ..Default::default()
    };
    let created = api.create_group(request).await.unwrap().into_inner();
    assert_eq!((created.queued, created.skipped), (None, Vec::new()));
    created.group
}

async fn sync(api: &mut Api) {
    ok!(api.sync(SyncRequest {}));
}

/// Lets the daemons answer each other.
async fn settle(apis: &mut [&mut Api]) {
    for _ in 0..3 {
        for api in apis.iter_mut() {
            sync(api).await;
        }
    }
}

async fn profile(api: &mut Api) -> Option<Profile> {
    ok!(api.get_status(GetStatusRequest {})).profile
}

async fn all<T>(stream: Streaming<T>) -> Result<Vec<T>, Status> {
    soon(stream.try_collect()).await
}

async fn groups(api: &mut Api) -> Vec<Group> {
    let listed = all(ok!(api.list_groups(ListGroupsRequest {}))).await;
    listed
        .unwrap()
        .into_iter()
        .flat_map(|it| it.group)
        .collect()
}

/// A group and its members, after catching up.
async fn show(api: &mut Api, group: &str) -> (Group, Vec<Member>) {
    sync(api).await;
    let pages = all(ok!(api.get_group(GetGroupRequest { group: group }))).await;
    let page = pages.unwrap().remove(0);
    (page.group.unwrap(), page.members)
}

/// A message, after catching up.
async fn get(api: &mut Api, group: &str, id: &str) -> Message {
    sync(api).await;
    let found = ok!(api.get_message(GetMessageRequest {
        group: group,
        message: id
    }));
    found.message.unwrap()
}

async fn send(api: &mut Api, group: &str, text: &str) -> SendMessageResponse {
    ok!(api.send_message(SendMessageRequest {
        group: group,
        text: text
    }))
}

async fn read(
    api: &mut Api,
    group: &str,
    after: u64,
    follow: bool,
) -> Streaming<ReadEventsResponse> {
    ok!(api.read_events(ReadEventsRequest {
        group: group,
        after: after,
        follow: follow
    }))
}

async fn next_event(events: &mut Streaming<ReadEventsResponse>) -> Event {
    soon(events.message())
        .await
        .unwrap()
        .unwrap()
        .event
        .unwrap()
}

/// Skips events until `pick` takes one.
async fn wait_for<T>(
    events: &mut Streaming<ReadEventsResponse>,
    pick: impl Fn(Kind) -> Option<T>,
) -> T {
    loop {
        if let Some(found) = next_event(events).await.kind.and_then(&pick) {
            return found;
        }
    }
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
