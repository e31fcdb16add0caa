//! `sheaf-relay`, `sheafd` and `sheaf` together, as their users run them.

use std::path::{Path, PathBuf};

use serde_json::Value;
use sheaf_load::{
    eavesdropper::Recording,
    processes::{Service, invite, sheaf, try_sheaf},
    stage::{copy_folder, folder_holds},
};
use sheaf_proto::{
    TOKEN_METADATA,
    wire::{self, entry, follow_response::Kind},
};
use sheaf_sdk::{Client, GroupId};

const TITLE: &str = "Operation Hayloft";
const SAID: [&str; 5] = [
    "first, from alice",
    "second, from bob ✓",
    "third, when bob is gone",
    "fourth, from the newcomer",
    "fifth, after the restart",
];

fn read(home: &Path) -> Vec<String> {
    let events = sheaf(home, &["read", TITLE]);
    let messages = events.iter().filter(|event| event["type"] == "message");
    messages
        .map(|event| event["text"].as_str().unwrap().to_owned())
        .collect()
}

fn show(home: &Path) -> (Value, Value, Vec<Value>) {
    let group = sheaf(home, &["group", "show", TITLE]).remove(0);
    let names = group["members"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["name"].clone());
    (
        group["epoch"].clone(),
        group["authenticator"].clone(),
        names.collect(),
    )
}

#[test]
fn a_group_chats_changes_and_survives_a_restart_of_everything() {
    let folder = tempfile::tempdir().unwrap();
    let homes = ["alice", "bob", "carol", "dave"].map(|name| folder.path().join(name));
    let ([alice, bob, carol, dave], data) = (&homes, folder.path().join("relay"));
    let relay = Service::relay(&data, "127.0.0.1:0");
    let invite = invite(&data, 4);
    // Bob has no daemon, so each of his commands runs one of its own.
    let daemons = [alice, carol, dave].map(|home| Service::daemon(home));
    for home in &homes {
        sheaf(
            home,
            &["init", home.file_name().unwrap().to_str().unwrap(), &invite],
        );
    }
    let dave_before_joining = folder.path().join("dave's key packages");
    let [alices, carols, daves] = daemons;
    daves.stop();
    copy_folder(dave, &dave_before_joining);

    sheaf(alice, &["group", "create", TITLE, "bob", "carol"]);
    sheaf(alice, &["send", TITLE, SAID[0]]);
    sheaf(bob, &["group", "rotate", TITLE]);
    let bob_as_a_member = folder.path().join("bob's secrets");
    copy_folder(bob, &bob_as_a_member);
    sheaf(bob, &["send", TITLE, SAID[1]]);
    sheaf(alice, &["group", "remove", TITLE, "bob"]);
    sheaf(carol, &["send", TITLE, SAID[2]]);
    sheaf(alice, &["group", "add", TITLE, "dave"]);
    sheaf(dave, &["group", "accept", TITLE]);
    sheaf(alice, &["send", TITLE, SAID[3]]);

    let address = relay.address.clone();
    alices.stop();
    drop((relay, carols));
    assert_eq!(
        try_sheaf(dave, &["send", TITLE, SAID[4]]).status.code(),
        Some(75)
    );
    let relay = Service::relay(&data, &address);
    let daemons = [alice, carol, dave].map(|home| Service::daemon(home));

    assert_eq!(read(dave), SAID[3..]);
    assert_eq!(read(alice), SAID);
    assert_eq!(read(carol), SAID);
    assert_eq!(read(bob), SAID[..2]);
    assert!(
        !try_sheaf(bob, &["send", TITLE, "still here"])
            .status
            .success()
    );
    assert_eq!(show(alice).2, ["alice", "carol", "dave"]);
    assert!(show(alice).1.is_string() && show(alice) == show(carol) && show(alice) == show(dave));
    daemons.into_iter().for_each(Service::stop);

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let log = runtime.block_on(whole_log(&homes));
    relay.stop();
    let overheard = |home: &Path| {
        let secrets = runtime.block_on(async { Client::open(home).await?.secrets().await });
        log.eavesdrop(&secrets.unwrap()).texts
    };
    assert_eq!(overheard(&bob_as_a_member), [SAID[1]]);
    assert_eq!(overheard(&dave_before_joining), [SAID[3]]);

    assert!(
        folder_holds(&data, b"carol"),
        "the search would not find plaintext either"
    );
    for plaintext in SAID.into_iter().chain([TITLE]) {
        assert!(!folder_holds(&data, plaintext.as_bytes()), "{plaintext}");
    }
}

/// All that the relay has for any of the members: every message, and every share of every commit.
async fn whole_log(homes: &[PathBuf]) -> Recording {
    let mut recording = None;
    for home in homes {
        let client = Client::open(home).await.unwrap();
        let recording = recording.get_or_insert_with(|| Recording::new(&client.identity().realm));
        let (mut relay, token) = client.raw().await.unwrap();
        let from_the_start = wire::FollowRequest {
            cursors: vec![],
            barrier: 1,
        };
        let mut request = tonic::Request::new(tokio_stream::once(from_the_start));
        request.metadata_mut().insert_bin(TOKEN_METADATA, token);
        let mut deliveries = relay.follow(request).await.unwrap().into_inner();
        loop {
            let delivery = deliveries.message().await.unwrap().unwrap();
            match delivery.kind.unwrap() {
                Kind::Welcome(welcome) => recording.add_share(welcome.commit.unwrap()),
                Kind::Entry(entry) => match entry.kind.unwrap() {
                    entry::Kind::Commit(share) => recording.add_share(share),
                    entry::Kind::Message(message) => {
                        recording
                            .add_message(GroupId::from_slice(&delivery.group).unwrap(), message);
                    }
                    other => panic!("{other:?}"),
                },
                Kind::CaughtUp(_) => break,
                Kind::State(_) | Kind::RolledBack(_) | Kind::Signal(_) => {}
            }
        }
        client.close().await.unwrap();
    }
    recording.unwrap()
}
