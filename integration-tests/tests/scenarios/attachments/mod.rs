//! Files: sending, fetching, going on after a break, and cleaning up.

mod deletion;
#[cfg(target_os = "linux")]
mod full_disk;
mod hostile;
#[cfg(target_os = "linux")]
mod large;
mod naming;
mod oversize;

use std::{
    fs, io,
    path::{Path, PathBuf},
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use rand::Rng;
use sheaf_load::{
    stage::{Stage, files, folder_holds, found, say, sync, texts},
    steps::{eventually, hear},
};
use sheaf_sdk::{
    Client, Draft, Error, GroupId, MessageId, MessageState, Notice, Options, Outcome, Sent, Update,
};
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};

use crate::{
    support::clock::Clock,
    valve::{Then, Valve},
};

const MIB: usize = 1 << 20;
/// What an upload sends in one call.
const PIECE: usize = MIB - 1_024;
/// Bytes of plaintext in a chunk of a blob.
const CHUNK: usize = 256 << 10;

fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rand::rng().fill_bytes(&mut bytes);
    bytes
}

async fn offer(client: &Client, group: GroupId, draft: impl Into<Draft>, data: &[u8]) -> Sent {
    let sent = client.send_attachment(group, draft, "data.bin", "", data);
    sent.await.unwrap()
}

/// Sends a file, which must reach the log.
pub(crate) async fn share(client: &Client, group: GroupId, data: &[u8]) -> MessageId {
    let sent = offer(client, group, "", data).await;
    sent.seq.done().unwrap();
    sent.id
}

pub(crate) async fn read(client: &Client, group: GroupId, id: MessageId) -> Result<Vec<u8>, Error> {
    let (mut reader, mut data) = (client.open_attachment(group, id).await?, Vec::new());
    reader.read_to_end(&mut data).await.unwrap();
    Ok(data)
}

/// The attachments in a home, or the blobs of the relay.
fn kept(stage: &Stage, whose: &str) -> Vec<PathBuf> {
    let folder = if whose == "relay" { "blobs" } else { "files" };
    let folder = stage.path(whose).join(folder);
    Vec::from_iter(
        folder
            .exists()
            .then(|| files(&folder))
            .into_iter()
            .flatten(),
    )
}

fn bytes_kept(stage: &Stage, whose: &str) -> usize {
    let sizes = kept(stage, whose).into_iter().flat_map(fs::metadata);
    sizes.map(|it| it.len() as usize).sum()
}

async fn none_is_kept(stage: &Stage, places: &[&str]) {
    for whose in places {
        let what = format!("{whose} keeps no file");
        eventually(&what, async || kept(stage, whose).is_empty()).await;
    }
}

fn on_request(home: impl AsRef<Path>) -> Options {
    Options::home(home.as_ref()).auto_download(0)
}

#[tokio::test]
async fn files_arrive_intact_at_every_boundary_of_a_chunk() {
    let stage = Stage::start().await;
    let [alice, bob] = stage.in_memory(["alice", "bob"]).await;
    let group = found(&alice, &[&bob]).await;
    for len in [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, MIB - 112, MIB + CHUNK] {
        let data = noise(len);
        let id = share(&alice, group, &data).await;
        sync(&[&bob]).await;
        let file = bob.message(group, id).await.unwrap().attachment.unwrap();
        assert_eq!(
            (&*file.name, &*file.media_type, file.size),
            ("data.bin", "application/octet-stream", len as u64)
        );
        for client in [&alice, &bob] {
            assert!(read(client, group, id).await.unwrap() == data, "{len}");
        }
    }
}

#[tokio::test]
async fn small_files_are_fetched_unasked_and_no_folder_holds_plaintext() {
    let mut stage = Stage::start().await;
    let alice = stage.on_disk("alice").await;
    let home = Options::home(stage.path("bob")).auto_download(1_000);
    let bob = stage.register(home, "bob").await;
    let group = found(&alice, &[&bob]).await;
    let data = noise(1_001);
    let unasked = share(&alice, group, &data[..900]).await;
    sync(&[&bob]).await;
    bob.accept(group).await.unwrap();
    let large = share(&alice, group, &data).await;
    let small = share(&alice, group, &data[..1_000]).await;
    let fetched = async || bytes_kept(&stage, "bob") >= 1_000;
    eventually("the small file is fetched", fetched).await;

    stage.stop_relay().await;
    assert_eq!(read(&bob, group, small).await.unwrap(), data[..1_000]);
    for id in [unasked, large] {
        let result = read(&bob, group, id).await;
        assert!(matches!(result, Err(Error::Offline(_))), "{result:?}");
    }
    assert!(!folder_holds(&stage.path(""), &data[..32]));
}

#[tokio::test]
async fn an_upload_goes_on_after_a_restart_and_its_message_waits_for_it() {
    let stage = Stage::start().await;
    let [bob] = stage.in_memory(["bob"]).await;
    let valve = Valve::new(&bob, "/PutBlob").await;
    let home = valve.fit(stage.path("alice"));
    let alice = stage.register(home.clone(), "alice").await;
    let (group, data) = (found(&alice, &[&bob]).await, noise(3 * MIB));

    // A question, and two of the four pieces.
    valve.shut_after(3, Then::Fail);
    let sent = offer(&alice, group, "the file", &data).await;
    assert!(matches!(sent.seq, Outcome::Queued(Error::Offline(_))));
    let later = alice.send(group, "after the file").await.unwrap();
    assert!(matches!(later.seq, Outcome::Queued(_)));
    assert!(read(&alice, group, sent.id).await.unwrap() == data);
    alice.close().await.unwrap();
    sync(&[&bob]).await;
    assert!(texts(&bob, group).await.is_empty());
    assert_eq!(bytes_kept(&stage, "relay"), 2 * PIECE);

    valve.open();
    let _alice = Client::open(home).await.unwrap();
    hear(&bob, "after the file").await;
    assert_eq!(valve.calls(), 3);
    assert_eq!(texts(&bob, group).await, ["the file", "after the file"]);
    assert!(read(&bob, group, sent.id).await.unwrap() == data);
}

#[tokio::test]
async fn a_download_goes_on_where_it_stopped_and_says_how_far_it_is() {
    let stage = Stage::start().await;
    let [alice] = stage.in_memory(["alice"]).await;
    let valve = Valve::new(&alice, "/GetBlob").await;
    let home = valve.fit(on_request(stage.path("bob")));
    let bob = stage.register(home.clone(), "bob").await;
    let (group, data) = (found(&alice, &[&bob]).await, noise(3 * MIB));
    let id = share(&alice, group, &data).await;
    sync(&[&bob]).await;

    valve.shut_after(2, Then::Fail);
    let broken = bob.save_attachment(group, id, stage.path("saved")).await;
    assert!(matches!(broken, Err(Error::Offline(_))), "{broken:?}");
    assert!(!stage.path("saved").exists());
    bob.close().await.unwrap();

    valve.open();
    let bob = Client::open(home).await.unwrap();
    let (mut notices, mut steps) = (bob.notices(), Vec::new());
    let (first, second) = tokio::join!(read(&bob, group, id), read(&bob, group, id));
    assert!(first.unwrap() == data && second.unwrap() == data);
    assert_eq!(valve.calls(), 2);
    while steps.len() < 2 {
        if let Notice::Transfer {
            message,
            upload,
            progress,
            ..
        } = notices.next().await.unwrap()
        {
            assert_eq!(
                (message, upload, progress.total),
                (id, false, data.len() as u64)
            );
            steps.push(progress.done as usize);
        }
    }
    assert!(2 * MIB < steps[0] && steps[0] < steps[1] && steps[1] == data.len());

    // A copy that is damaged in the home is fetched again.
    fs::write(&kept(&stage, "bob")[0], noise(MIB)).unwrap();
    assert!(read(&bob, group, id).await.unwrap() == data);
}

#[tokio::test]
async fn a_repeated_idempotency_key_leaves_one_message_and_one_file() {
    let stage = Stage::start().await;
    let alice = stage.on_disk("alice").await;
    let (group, data) = (found(&alice, &[]).await, noise(5_000));
    let draft = Draft::text("once").idempotency_key("report");
    let first = offer(&alice, group, draft.clone(), &data).await;
    assert_eq!(offer(&alice, group, draft.clone(), &data).await, first);
    let other = alice.send_attachment(group, draft, "data.bin", "", &data[1..]);
    assert!(matches!(other.await, Err(Error::KeyReused { .. })));

    assert_eq!(texts(&alice, group).await, ["once"]);
    assert_eq!(["alice", "relay"].map(|it| kept(&stage, it).len()), [1, 1]);
    assert_eq!(read(&alice, group, first.id).await.unwrap(), data);
}

struct Unreadable;

impl AsyncRead for Unreadable {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context, _: &mut ReadBuf) -> Poll<io::Result<()>> {
        Poll::Ready(Err(io::Error::other("a bad sector")))
    }
}

#[tokio::test]
async fn what_cannot_be_sent_is_explained_and_holds_up_nothing() {
    let stage = Stage::start_with(|config| config.limits.blob_bytes_per_account = 1_000).await;
    let alice = stage.on_disk("alice").await;
    let (group, data) = (found(&alice, &[]).await, noise(CHUNK + 1));

    let broken = alice.send_attachment(group, "", "a", "", data.as_slice().chain(Unreadable));
    assert!(matches!(broken.await, Err(Error::Invalid(it)) if it.contains("a bad sector")));
    let header = alice.send_attachment(group, "", "a", "text/plain\r\nX: y", &data[..]);
    assert!(matches!(header.await, Err(Error::Invalid(it)) if it.contains("media type")));
    assert!(kept(&stage, "alice").is_empty());

    let large = alice.send_attachment(group, "", "a", "", &data[..]).await;
    assert!(matches!(large, Err(Error::Limit(it)) if it.contains("blob_bytes_per_account")));
    say(&alice, group, "the outbox moves on").await;
    let messages = alice.messages(group, None, 10).await.unwrap().messages;
    assert!(matches!(messages[0].state, MessageState::Failed(_)));
    assert!(read(&alice, group, messages[0].id).await.unwrap() == data);
    let plain = read(&alice, group, messages[1].id).await;
    assert!(matches!(plain, Err(Error::Invalid(_))));

    alice.delete(group, messages[0].id).await.unwrap();
    none_is_kept(&stage, &["alice", "relay"]).await;
}

#[tokio::test]
async fn deleting_a_message_deletes_its_file_everywhere_even_in_mid_upload() {
    let stage = Stage::start().await;
    let bob = stage.on_disk("bob").await;
    let valve = Valve::new(&bob, "/PutBlob").await;
    let alice = stage
        .register(valve.fit(stage.path("alice")), "alice")
        .await;
    let group = found(&alice, &[&bob]).await;
    let whole = share(&alice, group, b"a mistake").await;
    sync(&[&bob]).await;
    read(&bob, group, whole).await.unwrap();
    alice.delete(group, whole).await.unwrap().done().unwrap();

    valve.shut_after(2, Then::Fail);
    let half = offer(&alice, group, "", &noise(MIB)).await.id;
    assert_eq!(bytes_kept(&stage, "relay"), PIECE);
    alice.delete(group, half).await.unwrap();
    none_is_kept(&stage, &["alice", "bob", "relay"]).await;
    let gone = read(&bob, group, whole).await;
    assert_eq!(gone, Err(Error::UnknownMessage(whole)));
}

#[tokio::test]
async fn opening_a_home_sweeps_up_what_a_crash_left() {
    let stage = Stage::start().await;
    let alice = stage.on_disk("alice").await;
    let group = found(&alice, &[]).await;
    share(&alice, group, b"wanted").await;
    alice.close().await.unwrap();
    let wanted = kept(&stage, "alice");
    for name in ["0123456789abcdef.spool", &"ab".repeat(40)] {
        fs::write(wanted[0].with_file_name(name), "left over").unwrap();
    }
    let _alice = Client::open(stage.path("alice")).await.unwrap();
    let swept = async || kept(&stage, "alice") == wanted;
    eventually("only the wanted file is left", swept).await;
}

#[tokio::test]
async fn files_that_disappear_free_their_room_on_devices_and_relay() {
    const FILES: usize = 100;
    let (mut stage, clock) = (Stage::start().await, Clock::default());
    let homes = stage.path("");
    let home = |name: &str| {
        let clock = clock.clone();
        Options::home(homes.join(name)).clock(move || clock.now())
    };
    let alice = stage.register(home("alice"), "alice").await;
    let bob = stage.register(home("bob"), "bob").await;
    let (group, data) = (found(&alice, &[&bob]).await, noise(20_000));
    bob.accept(group).await.unwrap();
    let update = Update::default().disappear_after(Duration::from_secs(3_600));
    let updated = alice.update_group(group, update).await;
    updated.unwrap().done().unwrap();
    for _ in 0..FILES {
        share(&alice, group, &data).await;
    }
    let places = ["alice", "bob", "relay"];
    let full = async || places.map(|it| bytes_kept(&stage, it) > FILES * data.len()) == [true; 3];
    eventually("all keep every file", full).await;

    for client in [alice, bob] {
        client.close().await.unwrap();
    }
    // This relay goes by the real clock, and would tell the devices that no time has passed.
    stage.stop_relay().await;
    clock.advance(2 * 3_600);
    let _open = [
        Client::open(home("alice")).await.unwrap(),
        Client::open(home("bob")).await.unwrap(),
    ];
    none_is_kept(&stage, &places[..2]).await;
    stage.start_relay().await;
    none_is_kept(&stage, &places).await;
}

#[tokio::test]
async fn a_removed_member_can_no_longer_fetch_a_file() {
    let stage = Stage::start().await;
    let [alice, carol] = stage.in_memory(["alice", "carol"]).await;
    let options = Options::in_memory().auto_download(0);
    let bob = Client::register(options, "bob", stage.invite())
        .await
        .unwrap();
    let group = found(&alice, &[&bob, &carol]).await;
    let id = share(&alice, group, b"minutes").await;
    alice.remove(group, &["bob"]).await.unwrap();
    sync(&[&bob, &carol]).await;
    assert_eq!(read(&carol, group, id).await.unwrap(), b"minutes");
    let refused = read(&bob, group, id).await;
    assert!(matches!(refused, Err(Error::Attachment(_))), "{refused:?}");
}
