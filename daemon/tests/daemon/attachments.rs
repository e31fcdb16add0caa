//! Files, in both directions.

use futures_util::{StreamExt, stream};
use rand::{Rng, SeedableRng, rngs::StdRng};

use super::*;

pub(crate) fn requests(group: &str, name: &str, data: &[u8]) -> Vec<SendAttachmentRequest> {
    let head = SendAttachmentRequest {
        message: Some(SendMessageRequest {
            group: group.into(),
            ..Default::default()
        }),
        name: name.into(),
        ..Default::default()
    };
    let pieces = data.chunks(100_001).map(|piece| SendAttachmentRequest {
        data: piece.into(),
        ..Default::default()
    });
    let mut requests = Vec::from_iter([head].into_iter().chain(pieces));
    requests.last_mut().unwrap().last = true;
    requests
}

pub(crate) async fn upload(
    api: &mut Api,
    requests: Vec<SendAttachmentRequest>,
) -> Result<SendAttachmentResponse, Status> {
    let sent = soon(api.send_attachment(stream::iter(requests))).await;
    sent.map(tonic::Response::into_inner)
}

/// The progress that was reported, and the file.
pub(crate) async fn download(api: &mut Api, group: &str, id: &str) -> (Vec<Progress>, Vec<u8>) {
    let pieces = ok!(api.read_attachment(ReadAttachmentRequest {
        group: group,
        message: id
    }));
    let (mut progress, mut file) = (Vec::new(), Vec::new());
    for piece in all(pieces).await.unwrap() {
        match piece.kind.unwrap() {
            read_attachment_response::Kind::Data(data) => file.extend(data),
            read_attachment_response::Kind::Progress(step) => {
                assert!(file.is_empty() && step.done <= step.total);
                progress.push(step);
            }
        }
    }
    (progress, file)
}

#[tokio::test]
async fn a_file_larger_than_any_request_arrives_whole_with_progress_and_a_safe_name() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let mut file = vec![0; (9 << 20) + 7];
    StdRng::seed_from_u64(1).fill_bytes(&mut file);
    let mut events = read(&mut alice, &group, 0, true).await;
    wait_for(&mut events, pick!(Connection)).await;
    let sent = upload(&mut alice, requests(&group, "../../.ssh/keys", &file))
        .await
        .unwrap();
    assert!(sent.seq.is_some());
    let transfer = wait_for(&mut events, pick!(Transfer)).await;
    assert_eq!((&transfer.message, transfer.upload), (&sent.id, true));

    let attachment = get(&mut bob, &group, &sent.id).await.attachment.unwrap();
    assert_eq!(
        (&*attachment.name, &*attachment.media_type),
        ("keys", "application/octet-stream")
    );
    assert_eq!(attachment.size, file.len() as u64);
    let (progress, received) = download(&mut bob, &group, &sent.id).await;
    assert!(received == file);
    assert!(!progress.is_empty() && progress.is_sorted_by_key(|it| it.done));
    assert!(download(&mut alice, &group, &sent.id).await.1 == file);
}

#[tokio::test]
async fn one_request_can_hold_it_all_and_can_be_repeated_with_its_key() {
    let world = World::new().await;
    let (_daemon, mut api) = world.user("alice").await;
    let group = create(&mut api, "notes", &[]).await;
    for data in ["", "small"] {
        let mut only = requests(&group, "note.txt", b"");
        (only[0].data, only[0].media_type) = (data.into(), "text/plain".into());
        let message = only[0].message.as_mut().unwrap();
        (message.text, message.idempotency_key) = ("caption".into(), format!("key {data}"));
        let sent = upload(&mut api, only.clone()).await.unwrap();
        assert_eq!(upload(&mut api, only).await.unwrap(), sent);
        assert_eq!(
            download(&mut api, &group, &sent.id).await.1,
            data.as_bytes()
        );
        let attachment = get(&mut api, &group, &sent.id).await.attachment.unwrap();
        assert_eq!(attachment.media_type, "text/plain");
    }
    assert_eq!(texts(&mut api, &group, 0).await, ["caption", "caption"]);
}

#[tokio::test]
async fn a_stream_that_is_cut_short_or_out_of_order_sends_nothing() {
    let world = World::new().await;
    let (_daemon, mut api) = world.user("alice").await;
    let group = create(&mut api, "notes", &[]).await;
    let good = requests(&group, "file", &[7; 250_000]);
    for (requests, cause) in [
        (Vec::new(), "marked as the last"),
        (good[..3].to_vec(), "marked as the last"),
        (good[1..].to_vec(), "must have the message"),
        ([&good[..2], &good].concat(), "only the first request"),
    ] {
        let refused = upload(&mut api, requests).await;
        assert!(
            refused.as_ref().unwrap_err().message().contains(cause),
            "{refused:?}"
        );
        assert_eq!(reason(refused), Reason::Invalid);
    }
    let mut announced = good[..1].to_vec();
    announced[0].size = Some(3 << 30);
    assert_eq!(reason(upload(&mut api, announced).await), Reason::Limit);
    assert_eq!(
        ok!(api.list_messages(ListMessagesRequest { group: &group })).messages,
        []
    );

    let plain = send(&mut api, &group, "no file").await.id;
    let pieces = ok!(api.read_attachment(ReadAttachmentRequest {
        group: group,
        message: plain
    }));
    assert_eq!(reason(all(pieces).await), Reason::Invalid);
}

#[tokio::test]
async fn an_upload_that_stalls_holds_up_neither_other_calls_nor_stopping() {
    let world = World::new().await;
    let (daemon, mut api) = world.user("alice").await;
    let group = create(&mut api, "notes", &[]).await;
    // More than the buffers on the way hold, so the daemon has begun when the last piece is taken.
    let mut start = requests(&group, "file", &[7; 4 << 20]);
    start.pop();
    let (taken, begun) = tokio::sync::oneshot::channel();
    let stall = stream::once(async {
        taken.send(()).unwrap();
        std::future::pending().await
    });
    let mut uploader = connect(&world.home("alice")).await;
    let stalled = tokio::spawn(async move {
        uploader
            .send_attachment(stream::iter(start).chain(stall))
            .await
    });
    soon(begun).await.unwrap();

    ok!(api.set_passphrase(SetPassphraseRequest { remove: true }));
    stop(daemon).await;
    assert_eq!(reason(soon(stalled).await.unwrap()), Reason::Stopping);
}
