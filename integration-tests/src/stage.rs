//! A real relay on loopback in this process, and SDK clients that reach it over TLS.

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use sheaf_relay::{Config, Server};
use sheaf_sdk::{Client, Event, EventKind, GroupId, Options};
use tempfile::TempDir;

/// How long a test waits for something that must happen. It is no measure of speed.
pub const DEADLINE: Duration = Duration::from_secs(120);

/// A running relay and a temporary folder, which holds the relay's data and the clients' homes.
pub struct Stage {
    relay: Option<Server>,
    /// What the relay gets at its next start.
    pub config: Config,
    invite: String,
    folder: TempDir,
}

impl Stage {
    /// Starts a relay with the default limits.
    pub async fn start() -> Self {
        Self::start_with(|_| {}).await
    }

    /// Starts a relay with a changed configuration.
    pub async fn start_with(change: impl FnOnce(&mut Config)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut config = Config::new(folder.path().join("relay"));
        config.listen = ([127, 0, 0, 1], 0).into();
        change(&mut config);
        let relay = Server::start(config.clone()).await.unwrap();
        config.listen = relay.local_addr();
        let invite = relay.invite(2_000).unwrap();
        Self {
            relay: Some(relay),
            config,
            invite,
            folder,
        }
    }

    /// An invite for many accounts.
    pub fn invite(&self) -> &str {
        &self.invite
    }

    /// The value of one series of the relay's metrics.
    pub async fn metric(&self, series: &str) -> u64 {
        let text = self.relay.as_ref().expect("the relay runs").metrics().await;
        let value = |line: &str| line.strip_prefix(series)?.trim().parse().ok();
        text.lines().find_map(value).expect("the series exists")
    }

    /// Where the relay listens, also after a restart.
    pub fn address(&self) -> SocketAddr {
        self.config.listen
    }

    /// A path in the stage's folder. The relay's data is at `relay`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Shuts the relay down and releases its folder.
    pub async fn stop_relay(&mut self) {
        self.relay.take().expect("the relay runs").shutdown().await;
    }

    /// Starts the relay again on the same folder and address.
    pub async fn start_relay(&mut self) {
        self.relay = Some(Server::start(self.config.clone()).await.unwrap());
    }

    /// Registers an account whose home is the folder [`Self::path`] of its name.
    pub async fn on_disk(&self, name: &str) -> Client {
        self.register(self.path(name), name).await
    }

    /// Registers accounts that keep their state in memory.
    pub async fn in_memory<const N: usize>(&self, names: [&str; N]) -> [Client; N] {
        let clients = names.map(|name| self.register(Options::in_memory(), name));
        futures_util::future::join_all(clients)
            .await
            .try_into()
            .unwrap()
    }

    /// Registers an account.
    pub async fn register(&self, options: impl Into<Options>, name: &str) -> Client {
        Client::register(options, name, &self.invite).await.unwrap()
    }
}

/// Founds a group, and waits until each of `others` is in it.
pub async fn found(founder: &Client, others: &[&Client]) -> GroupId {
    let names: Vec<_> = others.iter().map(|client| &client.profile().name).collect();
    let created = founder.create_group("the test", &names).await.unwrap();
    assert_eq!(created.skipped.done().unwrap(), []);
    sync(others).await;
    created.id
}

/// Sends a message and returns its place in the log.
pub async fn say(client: &Client, group: GroupId, text: &str) -> u64 {
    client.send(group, text).await.unwrap().seq.done().unwrap()
}

/// Lets each client catch up and act, one after the other.
pub async fn sync(clients: &[&Client]) {
    for client in clients {
        client.sync().await.unwrap();
    }
}

/// Waits until the clients are in one open epoch with one roster, and returns its names.
pub async fn agree(clients: &[&Client], group: GroupId) -> Vec<String> {
    let mut views = Vec::new();
    for _ in 0..10 {
        sync(clients).await;
        views.clear();
        for client in clients {
            let info = client.group(group).await.unwrap();
            let names: Vec<_> = info.members.into_iter().map(|member| member.name).collect();
            views.push((info.epoch, info.authenticator, names));
        }
        if views
            .iter()
            .all(|view| view.1.is_some() && *view == views[0])
        {
            return views.swap_remove(0).2;
        }
    }
    panic!("the members do not agree: {views:?}");
}

/// A group's whole history as the client has it now.
pub async fn history(client: &Client, group: GroupId) -> Vec<Event> {
    let mut events: Vec<Event> = Vec::new();
    loop {
        let page = client
            .group_events(group, events.last().map_or(0, |it| it.cursor))
            .await
            .unwrap();
        if page.is_empty() {
            return events;
        }
        events.extend(page);
    }
}

/// The texts of the messages in a group's history.
pub async fn texts(client: &Client, group: GroupId) -> Vec<String> {
    let text = |event: Event| match event.kind {
        EventKind::Message(message) => Some(message.text),
        _ => None,
    };
    history(client, group)
        .await
        .into_iter()
        .filter_map(text)
        .collect()
}

/// Waits for the client's first event that `wanted` is true of, without any call to the relay.
pub async fn wait_for(client: &Client, wanted: impl Fn(&EventKind) -> bool) -> Event {
    let mut events = client.events(0);
    let found = tokio::time::timeout(DEADLINE, async {
        loop {
            let event = events.next().await.unwrap();
            if wanted(&event.kind) {
                return event;
            }
        }
    });
    found.await.expect("the event did not come")
}

/// Every file below `folder`.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let below = |path: PathBuf| {
        if path.is_dir() {
            files(&path)
        } else {
            vec![path]
        }
    };
    paths
        .flat_map(below)
        .filter(|path| path.is_file())
        .collect()
}

/// Whether any file below `folder` holds these bytes.
pub fn folder_holds(folder: &Path, bytes: &[u8]) -> bool {
    files(folder).iter().any(|file| {
        fs::read(file)
            .unwrap()
            .windows(bytes.len())
            .any(|it| it == bytes)
    })
}

/// Replaces `to` by a copy of `from`, as making or restoring a backup does.
pub fn copy_folder(from: &Path, to: &Path) {
    if to.exists() {
        fs::remove_dir_all(to).unwrap();
    }
    for file in files(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
}
