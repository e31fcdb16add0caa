//! Files that are over the relay's limit.

use std::fs;

use sheaf_load::{
    stage::{Stage, found, sync, texts},
    steps::reconnect,
};
use sheaf_sdk::{Client, Error, MessageState, Outcome};
use tokio::io::AsyncReadExt;

use super::{CHUNK, MIB, kept, offer, read};

/// The largest file whose blob has one MiB: each of its four chunks grows by 28 bytes.
const LARGEST: usize = MIB - 4 * 28;

async fn stage() -> Stage {
    Stage::start_with(|config| config.limits.blob_bytes = MIB as u64).await
}

#[track_caller]
fn is_over<T: std::fmt::Debug>(result: Result<T, Error>) {
    let named = |why: &str| why.contains("1048576") && why.contains("blob_bytes");
    assert!(
        matches!(&result, Err(Error::Limit(why)) if named(why)),
        "{result:?}"
    );
}

#[tokio::test]
async fn a_file_is_refused_by_its_size_and_a_stream_at_the_limit() {
    let mut stage = stage().await;
    let alice = stage.on_disk("alice").await;
    let (group, path) = (found(&alice, &[]).await, stage.path("film.mp4"));
    fs::write(&path, vec![7; LARGEST + 1]).unwrap();
    is_over(alice.send_file(group, "", &path, "").await);
    is_over(alice.check_attachment_size(LARGEST as u64 + 1).await);
    // Encrypting would have made the folder.
    assert!(!stage.path("alice/files").exists());

    let mut stream = tokio::io::repeat(7).take(100 * MIB as u64);
    is_over(alice.send_attachment(group, "", "a", "", &mut stream).await);
    assert!(100 * MIB - stream.limit() as usize <= MIB + CHUNK);
    assert!(kept(&stage, "alice").is_empty());
    assert!(
        alice
            .messages(group, None, 10)
            .await
            .unwrap()
            .messages
            .is_empty()
    );

    fs::write(&path, vec![7; LARGEST]).unwrap();
    let sent = alice.send_file(group, "", &path, "").await.unwrap();
    sent.seq.done().unwrap();
    let file = alice.message(group, sent.id).await.unwrap().attachment;
    assert_eq!(file.unwrap().name, "film.mp4");
    assert!(read(&alice, group, sent.id).await.unwrap() == [7; LARGEST]);
    let missing = alice.send_file(group, "", stage.path("missing"), "").await;
    assert!(matches!(missing, Err(Error::Invalid(why)) if why.contains("missing")));

    stage.stop_relay().await;
    stage.config.limits.blob_bytes *= 2;
    stage.start_relay().await;
    reconnect(&[&alice]).await;
    alice.check_attachment_size(MIB as u64).await.unwrap();
}

#[tokio::test]
async fn a_file_is_queued_while_the_relay_cannot_be_asked() {
    let mut stage = stage().await;
    let alice = stage.on_disk("alice").await;
    let group = found(&alice, &[]).await;
    stage.stop_relay().await;
    let large = offer(&alice, group, "large", &vec![7; MIB]).await;
    let small = offer(&alice, group, "small", b"fits").await;
    for sent in [&large, &small] {
        assert!(matches!(sent.seq, Outcome::Queued(Error::Offline(_))));
    }
    alice.close().await.unwrap();

    stage.start_relay().await;
    let alice = Client::open(stage.path("alice")).await.unwrap();
    sync(&[&alice]).await;
    let state = alice.message(group, large.id).await.unwrap().state;
    assert!(matches!(state, MessageState::Failed(why) if why.contains("blob_bytes")));
    assert_eq!(texts(&alice, group).await, ["small"]);
}
