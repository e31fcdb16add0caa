//! What people do in tests, and what they must then see.

use std::time::{Duration, SystemTime};

use sheaf_proto::Invite;
use sheaf_sdk::{Change, Client, EventKind, GroupId, Member, Options};

use crate::stage::{DEADLINE, Stage, history, wait_for};

/// Polls until `check` holds.
pub async fn eventually(what: &str, mut check: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !check().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let outcome = tokio::time::timeout(DEADLINE, poll).await;
    assert!(outcome.is_ok(), "timed out waiting until {what}");
}

/// Seconds since 1970, by a clock that starts at the system's time and then goes as tokio's does.
pub fn runtime_clock() -> impl Fn() -> u64 + Clone + Send + Sync + 'static {
    let system = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let (runtime, start) = (
        tokio::runtime::Handle::current(),
        tokio::time::Instant::now(),
    );
    move || {
        let _on_any_thread = runtime.enter();
        (system + start.elapsed()).as_secs()
    }
}

/// Waits until each client has synced. Just after an outage the first try can still fail, since it
/// may share a connection attempt that began during the outage.
pub async fn reconnect(clients: &[&Client]) {
    for client in clients {
        eventually("the client syncs", async || client.sync().await.is_ok()).await;
    }
}

/// Registers an account and closes its client. Gives the options that open it again.
pub async fn offline(stage: &Stage, name: &str) -> Options {
    let home = Options::in_memory();
    let client = stage.register(home.clone(), name).await;
    client.close().await.unwrap();
    home
}

/// Opens a home and catches up.
pub async fn online(home: impl Into<Options>) -> Client {
    let client = Client::open(home).await.unwrap();
    client.sync().await.unwrap();
    client
}

/// Makes the folder `home` a further device of the account whose key `first` holds.
pub async fn link(stage: &Stage, first: &Client, home: &str) -> Client {
    let phrase = first.recovery_phrase().await.unwrap().unwrap();
    let name = &first.profile().name;
    let linked = Client::recover(stage.path(home), name, stage.invite(), phrase);
    linked.await.unwrap()
}

/// Adds accounts, none of which may be left out.
pub async fn add(client: &Client, group: GroupId, names: &[impl AsRef<str>]) {
    assert_eq!(client.add(group, names).await.unwrap().done(), Ok(vec![]));
}

/// Removes an account.
pub async fn remove(client: &Client, group: GroupId, name: &str) {
    client.remove(group, &[name]).await.unwrap().done().unwrap();
}

/// Makes accounts admins.
pub async fn promote(client: &Client, group: GroupId, names: &[&str]) {
    client.promote(group, names).await.unwrap().done().unwrap();
}

/// Replaces the client's keys.
pub async fn rotate(client: &Client, group: GroupId) {
    client.rotate(group).await.unwrap().done().unwrap();
}

/// The epoch that the client is in.
pub async fn epoch(client: &Client, group: GroupId) -> u64 {
    client.group(group).await.unwrap().epoch
}

/// A member as the client sees it.
pub async fn member(client: &Client, group: GroupId, name: &str) -> Member {
    let mut members = client.group(group).await.unwrap().members.into_iter();
    members.find(|member| member.name == name).unwrap()
}

/// Waits for a message without any call to the relay.
pub async fn hear(client: &Client, text: &str) {
    let wanted = |kind: &EventKind| matches!(kind, EventKind::Message(it) if it.text == text);
    wait_for(client, wanted).await;
}

/// The commits in a group's history.
pub async fn changes(client: &Client, group: GroupId) -> Vec<Change> {
    let events = history(client, group).await.into_iter();
    let changes = events.filter_map(|event| match event.kind {
        EventKind::Changed(change) => Some(change),
        _ => None,
    });
    changes.collect()
}

/// The names of those who made the repairs in a group's history.
pub async fn repairers(client: &Client, group: GroupId) -> Vec<String> {
    let changes = changes(client, group).await.into_iter();
    let repairs = changes.filter(|change| change.repair_after.is_some());
    repairs.map(|change| change.by).collect()
}

/// The events in a group's history that say that something went wrong.
pub async fn troubles(client: &Client, group: GroupId) -> Vec<EventKind> {
    use EventKind::{Changed, Joined, Leaving, Message, Updated};
    let kinds = history(client, group).await.into_iter().map(|it| it.kind);
    let ordinary = |kind: &EventKind| {
        matches!(
            kind,
            Message(_) | Changed(_) | Joined { .. } | Leaving { .. } | Updated { .. }
        )
    };
    kinds.filter(|kind| !ordinary(kind)).collect()
}

/// Checks that each client has exactly these messages, and has met no trouble.
pub async fn all_read(clients: &[&Client], group: GroupId, expected: &[impl AsRef<str>]) {
    let expected: Vec<&str> = expected.iter().map(AsRef::as_ref).collect();
    for client in clients {
        client.sync().await.unwrap();
        let name = &client.profile().name;
        assert_eq!(troubles(client, group).await, [], "{name}");
        let texts = crate::stage::texts(client, group).await;
        assert_eq!(texts, expected, "{name}");
    }
}

/// The same invite for other addresses.
pub fn readdress(invite: &str, addresses: &[String]) -> String {
    let old: Invite = invite.parse().unwrap();
    let new = Invite::new(
        addresses.to_vec(),
        old.token().to_vec(),
        old.authority().copied(),
    );
    new.unwrap().to_string()
}
