//! A relay's folder, its backup and its dump from PostgreSQL, each with the homes of its devices.

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
    time::{Duration, SystemTime},
};

use serde_json::{Value, json};
use sheaf_load::{
    processes::{Service, binary, invite, succeeded},
    stage::{agree, history, say, sync, texts},
    steps::{add, hear, member, readdress, remove, rotate},
};
use sheaf_relay::TestPostgres;
use sheaf_sdk::{Client, Error, Options, Passphrase, Update, testing::Channel};
use tempfile::TempDir;
use tonic::Status;

use crate::{fixture, story};

const POSTGRES: &str = "SHEAF_RELAY_CLUSTER_POSTGRES";
/// Alice's is locked. Bob has a second device, and has revoked a third.
const HOMES: [&str; 6] = ["alice", "bob", "bob-2", "carol", "dave", "erin"];

#[tokio::test(flavor = "multi_thread")]
async fn homes_show_what_they_showed() {
    let folder = unpack();
    let facts = facts(folder.path());
    for name in HOMES {
        let now = shown(folder.path(), name, facts["time"].as_u64().unwrap()).await;
        assert!(includes(&now, &facts["shown"][name]), "{name}: {now:#}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn people_chat_on_at_the_relays_folder() {
    let folder = unpack();
    let data = folder.path().join("relay");
    succeeded(relay(&["check", "--data"]).arg(&data));
    chat_on(folder.path(), serve().arg("--data").arg(data)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn people_chat_on_at_a_restored_backup() {
    let folder = unpack();
    let data = folder.path().join("restored");
    let backup = fixture("relay.backup");
    succeeded(relay(&["restore", "--data"]).arg(&data).arg(backup));
    chat_on(folder.path(), serve().arg("--data").arg(data)).await;
}

/// `make test-cluster` picks tests by this name.
mod cluster {
    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn people_chat_on_at_the_dump_from_postgresql() {
        let folder = unpack();
        let Some(mut postgres) = TestPostgres::new(folder.path()) else {
            return;
        };
        postgres.start();
        let url = postgres.database("sheaf");
        let mut psql = postgres.program("psql");
        psql.args([
            "-X",
            "--single-transaction",
            "--set=ON_ERROR_STOP=1",
            "--file=-",
            &url,
        ]);
        succeeded(psql.stdin(File::open(fixture("postgres.sql")).unwrap()));
        let version = || postgres.sql("sheaf", "SELECT max(version) FROM sheaf.migrations");
        assert_eq!(version(), "1");
        chat_on(folder.path(), serve().env(POSTGRES, url)).await;
        assert_eq!(version(), "2");
    }
}

/// It goes by the real clock, so in time keys are due and key packages have expired.
async fn chat_on(folder: &Path, serve: &mut Command) {
    let (relay, facts) = (Service::start(serve), facts(folder));
    let text = |key: &str| facts[key].as_str().unwrap();
    let invite = readdress(text("invite"), std::slice::from_ref(&relay.address));
    // First, since a home that cannot reach this relay would try the address that it was recorded with.
    let register = async |name| Client::register(Options::in_memory(), name, &invite).await;
    assert!(matches!(register("a1ice").await, Err(Error::NameTaken(_))));
    let open = async |name: &str| {
        let account = name.split('-').next().unwrap();
        Client::register(home(folder, name), account, &invite).await
    };
    let mut clients = Vec::new();
    for name in HOMES {
        clients.push(open(name).await.unwrap());
    }
    let [alice, bob, laptop, carol, dave, erin] = &clients[..] else {
        unreachable!()
    };
    assert_eq!(open("bob-3").await.err(), Some(Error::Revoked));
    assert_eq!(open("mallory").await.err(), Some(Error::Suspended));
    let group = story::check(alice).await;
    for client in [bob, laptop, carol] {
        assert_eq!(story::check(client).await, group);
        hear(client, "Queued").await;
    }

    // The invite has one use left.
    let frank = register("frank").await.unwrap();
    assert!(matches!(register("grace").await, Err(Error::BadInvite(_))));
    let phrase = text("phrase").parse().unwrap();
    let phone = Client::recover(Options::in_memory(), "carol", &invite, phrase);
    let phone = phone.await.unwrap();

    add(carol, group, &["erin", "frank"]).await;
    rotate(alice, group).await;
    let members = [alice, bob, laptop, carol, &phone, erin, &frank];
    agree(&members, group).await;
    assert_eq!(member(erin, group, "bob").await.devices.len(), 2);
    remove(bob, group, "frank").await;
    say(erin, group, "Years later").await;
    for client in &members[..6] {
        hear(client, "Years later").await;
        story::assert_untroubled(client, group).await;
    }
    sync(&[dave, &frank]).await;
    for outsider in [dave, &frank] {
        assert!(!texts(outsider, group).await.contains(&"Years later".into()));
    }
}

#[tokio::main]
pub(crate) async fn record(fixtures: &Path) {
    let scratch = tempfile::tempdir().unwrap();
    let (folder, data) = (
        &scratch.path().join("all"),
        scratch.path().join("all/relay"),
    );
    let running = Service::start(serve().arg("--data").arg(&data));
    let invite = invite(&data, 7);
    let mut clients = Vec::new();
    for name in ["alice", "bob", "carol", "dave", "erin", "mallory"] {
        clients.push(
            Client::register(home(folder, name), name, &invite)
                .await
                .unwrap(),
        );
    }
    let [alice, bob, carol, dave, erin, mallory] = &clients[..] else {
        unreachable!()
    };
    let phrase = carol.recovery_phrase().await.unwrap().unwrap();
    for away in [carol, erin, mallory] {
        away.close().await.unwrap();
    }
    succeeded(relay(&["account", "suspend", "mallory", "--data"]).arg(&data));
    let mut further = Vec::new();
    for name in ["bob-2", "bob-3"] {
        let phrase = bob.recovery_phrase().await.unwrap().unwrap();
        further.push(
            Client::recover(home(folder, name), "bob", &invite, phrase)
                .await
                .unwrap(),
        );
    }

    let group = story::play([alice, bob, dave]).await;
    further[1].close().await.unwrap();
    let stolen = further[1].profile().device;
    bob.revoke_device(stolen, None).await.unwrap();
    let direct = alice.direct("dave").await.unwrap().id;
    let day = Update::default().disappear_after(Duration::from_hours(24));
    alice.update_group(direct, day).await.unwrap();
    say(alice, direct, "For a day").await;
    dave.block("mallory").await.unwrap();
    sync(&[bob, alice, &further[0], dave, bob]).await;
    running.stop();
    bob.send(group, "Queued").await.unwrap();
    for client in clients.iter().chain(&further) {
        client.close().await.unwrap();
    }

    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let mut facts = json!({ "time": time, "invite": invite, "phrase": phrase.words().join(" ") });
    for name in HOMES {
        facts["shown"][name] = shown(folder, name, time).await;
    }
    fs::write(folder.join("facts.json"), facts.to_string()).unwrap();
    succeeded(
        relay(&["backup", "--plain", "--data"])
            .arg(&data)
            .arg(fixtures.join("relay.backup")),
    );
    let mut tar = Command::new("tar");
    tar.args(["--numeric-owner", "-czf"])
        .arg(fixtures.join("folders.tar.gz"));
    succeeded(tar.arg("-C").arg(folder).arg("."));

    let mut postgres = TestPostgres::new(scratch.path()).unwrap();
    postgres.start();
    let url = postgres.database("sheaf");
    succeeded(relay(&["move", "--data"]).arg(&data).env(POSTGRES, &url));
    let options = [
        "--schema=sheaf*",
        "--no-owner",
        "--no-unlogged-table-data",
        &url,
    ];
    let dump = succeeded(postgres.program("pg_dump").args(options));
    // Older releases of psql do not know these two commands.
    let portable =
        |line: &&str| !line.starts_with("\\restrict") && !line.starts_with("\\unrestrict");
    let lines = Vec::from_iter(dump.lines().filter(portable));
    fs::write(fixtures.join("postgres.sql"), lines.join("\n") + "\n").unwrap();
}

/// A copy of the folders of the relay and the devices.
pub(crate) fn unpack() -> TempDir {
    unpack_archive("folders.tar.gz")
}

/// A copy of the folders in one of the fixtures.
pub(crate) fn unpack_archive(name: &str) -> TempDir {
    let (folder, mut tar) = (tempfile::tempdir().unwrap(), Command::new("tar"));
    tar.args(["--no-same-owner", "-xzf"]).arg(fixture(name));
    succeeded(tar.arg("-C").arg(folder.path()));
    folder
}

/// `sheaf-relay` without any of the user's settings.
pub(crate) fn relay(arguments: &[&str]) -> Command {
    let mut command = binary("sheaf-relay");
    command.env_clear().args(arguments);
    command
}

pub(crate) fn serve() -> Command {
    let mut command = relay(&[
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--operations-listen",
        "off",
    ]);
    command.args(["--limits-retention-days", "36500"]);
    command
}

fn home(folder: &Path, name: &str) -> Options {
    let options = Options::home(folder.join(name)).key_packages(1);
    match name {
        "alice" => options.passphrase(Passphrase::new("correct horse").unwrap()),
        _ => options,
    }
}

pub(crate) fn offline(options: Options) -> Options {
    let refuse = |_| std::future::ready(Err(Status::unavailable("no relay")));
    options.channel(move || Channel::new(tower::service_fn(refuse)))
}

pub(crate) fn facts(folder: &Path) -> Value {
    serde_json::from_slice(&fs::read(folder.join("facts.json")).unwrap()).unwrap()
}

/// All that a home shows at `time`, without a relay.
pub(crate) async fn shown(folder: &Path, name: &str, time: u64) -> Value {
    let client = Client::open(offline(home(folder, name)).clock(move || time))
        .await
        .unwrap();
    let mut groups = Vec::new();
    for info in client.groups().await.unwrap() {
        let members = info.members.iter();
        groups.push(json!({
            "about": [info.id, info.title, info.description, info.direct, info.invited_by],
            "state": [info.epoch, info.authenticator, info.unread, info.queued, info.status.to_string()],
            "members": Vec::from_iter(members.map(|it| json!([it.account, it.admin, it.devices.len()]))),
            "events": history(&client, info.id).await,
            "messages": client.messages(info.id, None, 100).await.unwrap().messages,
        }));
    }
    let contacts = client.contacts("bob").await.unwrap().into_iter();
    let phrase = client.recovery_phrase().await.unwrap();
    let shown = json!({
        "profile": [client.profile().name, client.profile().account, client.profile().device],
        "phrase": phrase.map(|it| it.words()),
        "safety numbers": Vec::from_iter(contacts.map(|it| it.safety_number)),
        "blocked": client.blocked().await.unwrap(),
        "groups": groups,
    });
    client.close().await.unwrap();
    shown
}

/// Equal, but for fields that have been added since.
pub(crate) fn includes(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            (then.iter()).all(|(key, then)| now.get(key).is_some_and(|now| includes(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| includes(now, then))
        }
        _ => now == then,
    }
}
