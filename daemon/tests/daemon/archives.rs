//! Backing up, restoring and exporting the history.

use futures_util::stream;
use serde_json::{Value, json};

use super::{
    attachments::{download, requests, upload},
    erasing::{recover, rows},
    search::{found, send_all},
    *,
};

const PASSPHRASE: &str = "correct hörse";

async fn back_up(api: &mut Api, without_files: bool) -> Vec<u8> {
    let pieces = ok!(api.back_up(BackUpRequest {
        passphrase: PASSPHRASE,
        without_files: without_files
    }));
    all(pieces)
        .await
        .unwrap()
        .into_iter()
        .flat_map(|it| it.data)
        .collect()
}

/// How many conversations the archive has, and how many messages were new.
async fn restore(api: &mut Api, passphrase: &str, archive: &[u8]) -> Result<(u64, u64), Status> {
    let head = RestoreRequest {
        passphrase: passphrase.into(),
        data: Vec::new(),
    };
    let pieces = archive.chunks(70_001).map(|it| RestoreRequest {
        data: it.into(),
        ..Default::default()
    });
    let requests = Vec::from_iter([head].into_iter().chain(pieces));
    let restored = soon(api.restore(stream::iter(requests)))
        .await?
        .into_inner();
    Ok((restored.conversations, restored.messages))
}

async fn export(api: &mut Api, group: &str) -> Value {
    let pieces = all(ok!(api.export(ExportRequest { group: group })))
        .await
        .unwrap();
    let text = String::from_iter(
        pieces
            .into_iter()
            .map(|it| String::from_utf8(it.data).unwrap()),
    );
    serde_json::from_str(&text).unwrap()
}

async fn disappear_after(api: &mut Api, group: &str, seconds: u64) {
    ok!(api.update_group(UpdateGroupRequest {
        group: group,
        disappear_after: seconds
    }));
}

#[tokio::test]
async fn a_recovered_device_gets_the_old_messages_before_its_own_and_only_once() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let (group, left) = (&group, &create(&mut alice, "left", &["bob"]).await);
    let first = &send(&mut alice, group, "first").await.id;
    ok!(alice.react(ReactRequest {
        group: group,
        message: first,
        emoji: "x"
    }));
    send(&mut alice, left, "farewell").await;
    let content = Vec::from_iter((0..600_000_u32).map(|it| it as u8));
    let file = &upload(&mut bob, requests(group, "plan", &content))
        .await
        .unwrap()
        .id;
    disappear_after(&mut alice, group, 3_600).await;
    send(&mut alice, group, "brief").await;
    disappear_after(&mut alice, group, 0).await;
    sync(&mut bob).await;
    ok!(bob.leave_group(LeaveGroupRequest { group: left }));
    sync(&mut alice).await;
    let (_daemon, mut phone) = recover(&world, &mut bob, "phone").await;
    send(&mut alice, group, "both have it").await;
    let own = &send(&mut phone, group, "own").await.id;
    sync(&mut alice).await;
    ok!(alice.mark_read(MarkReadRequest { group: group }));
    sync(&mut bob).await;
    let (whole, bare) = (
        back_up(&mut bob, false).await,
        back_up(&mut bob, true).await,
    );
    assert!(whole.len() > bare.len() + content.len() && bare.len() < content.len());
    send(&mut alice, group, "unread").await;
    ok!(phone.mark_read(MarkReadRequest {
        group: group,
        message: own.clone()
    }));
    sync(&mut phone).await;
    let before = rows(&mut phone, group).await;

    let cut = restore(&mut phone, PASSPHRASE, &whole[..whole.len() - 300_000]).await;
    assert_eq!(cut.unwrap_err().message(), "the archive is cut short");
    assert_eq!(
        restore(&mut phone, PASSPHRASE, &whole).await.unwrap(),
        (2, 0)
    );
    let old = ["first".to_owned(), String::new()];
    assert_eq!(rows(&mut phone, group).await, [&old[..], &before].concat());
    let page = ok!(phone.get_timeline(GetTimelineRequest { group: group }));
    let unread = get(&mut phone, group, page.first_unread()).await;
    assert_eq!(
        (show(&mut phone, group).await.0.unread, &*unread.text),
        (1, "unread")
    );
    assert_eq!(get(&mut phone, group, own).await.read_by, ["alice"]);
    assert_eq!(
        get(&mut phone, group, first).await.reactions[0].by,
        ["alice"]
    );
    let stored = std::fs::read_dir(world.home("phone").join("files")).unwrap();
    let sizes = Vec::from_iter(stored.map(|it| it.unwrap().metadata().unwrap().len()));
    assert!(matches!(sizes[..], [(600_000..)]), "{sizes:?}");
    assert!(download(&mut phone, group, file).await.1 == content);
    assert_eq!(found(&mut phone, "", "f").await, ["farewell", "first"]);

    let shown = show(&mut phone, left).await.0;
    assert_eq!(
        (shown.status(), &*shown.title, shown.unread),
        (GroupStatus::Left, "left", 0)
    );
    assert_eq!(
        no!(phone.send_message(SendMessageRequest {
            group: left,
            text: "x"
        })),
        Reason::Inactive
    );
    ok!(alice.edit_message(EditMessageRequest {
        group: group,
        message: first,
        text: "edited"
    }));
    send(&mut alice, group, "last").await;
    assert_eq!(get(&mut phone, group, first).await.text, "edited");
    assert_eq!(rows(&mut phone, group).await.last().unwrap(), "last");
}

#[tokio::test]
async fn an_archive_that_cannot_be_used_is_refused_with_the_cause() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    send(&mut bob, &group, "a secret").await;
    let archive = back_up(&mut bob, false).await;
    assert!(!archive.windows(6).any(|it| it == b"secret"));
    let changed = |at: usize| {
        let mut copy = archive.clone();
        copy[at] ^= 2;
        copy
    };
    let end = archive.len();
    for (bytes, reason, words) in [
        (Vec::new(), Reason::Invalid, "is empty"),
        (
            b"{\"version\":1}".to_vec(),
            Reason::Invalid,
            "not an archive",
        ),
        (changed(14), Reason::Incompatible, "version 3"),
        (changed(20), Reason::Invalid, "damaged"),
        (changed(end / 2), Reason::Invalid, "damaged"),
        (archive[..30].to_vec(), Reason::Invalid, "cut short"),
        // The last frame has 33 bytes.
        (archive[..end - 33].to_vec(), Reason::Invalid, "cut short"),
        (
            [&archive[..51], &archive[end - 33..]].concat(),
            Reason::Invalid,
            "damaged",
        ),
        ([&archive[..], b"\n"].concat(), Reason::Invalid, "damaged"),
    ] {
        let refused = restore(&mut bob, PASSPHRASE, &bytes).await;
        assert!(
            refused
                .as_ref()
                .is_err_and(|it| it.message().contains(words)),
            "{words}: {refused:?}"
        );
        assert_eq!(super::reason(refused), reason);
    }
    assert_eq!(
        reason(restore(&mut bob, "wrong", &archive).await),
        Reason::Passphrase
    );
    assert_eq!(no!(bob.back_up(BackUpRequest {})), Reason::Passphrase);
    let foreign = restore(&mut alice, PASSPHRASE, &archive).await;
    assert!(foreign.unwrap_err().message().contains("another account's"));
    assert_eq!(
        restore(&mut bob, "correct ho\u{308}rse\r\n", &archive)
            .await
            .unwrap(),
        (1, 0)
    );
}

#[tokio::test]
async fn an_export_is_one_document_with_every_lasting_message() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let (group, other) = (&group, &create(&mut bob, "\"notes\"}", &[]).await);
    let text = "é\"\n\u{1}".repeat(50_000);
    let id = &send(&mut alice, group, &text).await.id;
    ok!(alice.react(ReactRequest {
        group: group,
        message: id,
        emoji: "x"
    }));
    send_all(&bob, other, (0..260).map(|it| it.to_string())).await;
    disappear_after(&mut alice, group, 3_600).await;
    send(&mut alice, group, "brief").await;
    let time = get(&mut bob, group, id).await.time;

    let one = export(&mut bob, group).await;
    let reactions = json!([{ "emoji": "x", "count": 1, "by": ["alice"] }]);
    let expected = json!([{
        "id": group, "title": "team", "description": "", "direct": null, "status": "request",
        "members": ["alice", "bob"],
        "messages": [{ "id": id, "sender": "alice", "time": time, "text": text, "reactions": reactions }],
    }]);
    assert!(one["conversations"] == expected && one["name"] == "bob");
    let every = export(&mut bob, "").await;
    let conversations = every["conversations"].as_array().unwrap();
    let notes = conversations
        .iter()
        .find(|it| it["title"] == "\"notes\"}")
        .unwrap();
    let exported = notes["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["text"].as_str().unwrap());
    assert_eq!(Vec::from_iter(exported), texts(&mut bob, other, 0).await);
    assert_eq!(conversations.len(), 2);
    assert_eq!(
        no!(bob.export(ExportRequest {
            group: "0".repeat(32)
        })),
        Reason::UnknownGroup
    );
}
