//! What depends on the store, on a relay whose folder has moved to PostgreSQL.

use std::process::Stdio;

use sheaf_proto::Reason;
use sheaf_relay::TestPostgres;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::{
    annexes, blob_copies,
    blobs::Blob,
    connect::{Served, connect},
    knocks,
    support::{Api, random_id, refused},
};

#[tokio::test]
async fn blobs_annexes_knocks_and_reports_move_to_postgresql_and_work_there() {
    let files = tempfile::tempdir().unwrap();
    let Some(mut postgres) = TestPostgres::new(files.path()) else {
        return;
    };
    postgres.start();
    let url = postgres.database("sheaf");
    let command = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sheaf-relay"));
        command
            .args(arguments)
            .env("SHEAF_RELAY_CLUSTER_POSTGRES", &url)
            .kill_on_drop(true);
        command
    };

    let old = Served::new().await;
    let (api, alice) = (old.api.clone(), old.api.user("alice").await);
    let (reader, group) = annexes::deliver(&api).await;
    let entries = reader.later_entries(&group).await;
    let (avatar, evidence) = (Blob::lasting(1_000), reader.says("before the move"));
    let copy = avatar.twin();
    avatar.upload(&alice).await.unwrap();
    copy.copy(&alice, &avatar, &random_id()).await.unwrap();
    alice.report(&evidence, "").await.unwrap();
    let folder = old.stop().await;
    let moved = command(&["move", "--data"])
        .arg(folder.path())
        .output()
        .await;
    assert!(moved.as_ref().unwrap().status.success(), "{moved:?}");
    postgres.sql("sheaf", "UPDATE sheaf.blobs SET touched = 0");

    let mut relay = command(&["serve", "--listen", "127.0.0.1:0"]);
    let mut relay = relay
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(relay.stdout.take().unwrap()).lines();
    let line = lines.next_line().await.unwrap().unwrap();
    let address = line.strip_prefix("listening on ").unwrap().parse().unwrap();
    let client = connect(address, folder.path()).await;
    let api = Api { client, ..api };
    let (alice, reader) = (alice.on(&api).await, reader.on(&api).await);
    assert!(reader.later_entries(&group).await == entries);
    avatar.fetch(&reader).await.unwrap();
    refused(copy.fetch(&alice).await, Reason::Gone);
    for evidence in [evidence, reader.says("after the move")] {
        alice.report(&evidence, "").await.unwrap();
    }
    let list = command(&["report", "list"]).output().await.unwrap().stdout;
    let list = String::from_utf8(list).unwrap();
    let counts = ["before", "after"].map(|it| list.matches(it).count());
    assert_eq!(counts, [1, 1], "{list}");

    blob_copies::forward(&api).await;
    knocks::join(&api).await;
}
