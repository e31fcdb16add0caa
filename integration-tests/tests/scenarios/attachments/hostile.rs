//! Files from a sender who lies, and from a relay that alters them.

use std::{fs, os::unix::fs::symlink};

use prost::Message;
use sheaf_load::{
    raw::Raw,
    stage::{Stage, files, found, sync},
    steps::eventually,
};
use sheaf_proto::wire::{self, content::Kind, entry, follow_response};
use sheaf_sdk::{
    Client, Error, GroupId, MessageId,
    testing::{Group, post_id},
};

use super::{CHUNK, MIB, bytes_kept, kept, noise, on_request, read, share};
use crate::support::clock::Clock;

/// A member that writes its own messages.
struct Mallory {
    raw: Raw,
    machine: Group,
    group: GroupId,
}

impl Mallory {
    /// Takes over from a client, has `sender` share a file, and gives what its message says of it.
    async fn beside(
        client: Client,
        (sender, group): (&Client, GroupId),
        data: &[u8],
    ) -> (Self, MessageId, wire::Attachment) {
        let (raw, mut machine) = (Raw::of(&client).await, client.machine(group).await.unwrap());
        client.close().await.unwrap();
        let id = share(sender, group, data).await;
        let last = raw.read(group, None).await.unwrap().pop();
        let Some(follow_response::Kind::Entry(wire::Entry {
            kind: Some(entry::Kind::Message(sealed)),
            ..
        })) = last
        else {
            panic!("the log does not end with a message");
        };
        let content = machine.open(&sealed).unwrap().content;
        let Some(Kind::Post(post)) = wire::Content::decode(&content[..]).unwrap().kind else {
            panic!("the message is no post");
        };
        (
            Self {
                raw,
                machine,
                group,
            },
            id,
            post.attachment.unwrap(),
        )
    }

    async fn send(&mut self, kind: Kind) -> MessageId {
        let (me, id) = (
            &self.raw.identity,
            MessageId::from(rand::random::<[u8; 16]>()),
        );
        let (time, kind) = (Clock::default().now(), Some(kind));
        let sealed = self.machine.seal(
            me,
            id,
            &wire::Content {
                time,
                kind,
                ..Default::default()
            },
            &mut rand::rng(),
        );
        let sealed = sealed.unwrap();
        self.machine.open(&sealed).unwrap();
        let request = self.raw.request(wire::SubmitRequest {
            id: id.to_vec(),
            group: self.group.to_vec(),
            seen: Some(self.raw.log_end(self.group).await.to_wire()),
            kind: Some(wire::submit_request::Kind::Message(sealed)),
            more: Vec::new(),
        });
        self.raw.relay().submit(request).await.unwrap();
        post_id(me.certificate.device(), id)
    }

    /// Posts a changed copy of a true description.
    async fn post(
        &mut self,
        file: &wire::Attachment,
        lie: impl FnOnce(&mut wire::Attachment),
    ) -> MessageId {
        let mut post = wire::Post::default();
        lie(post.attachment.insert(file.clone()));
        self.send(Kind::Post(post)).await
    }
}

async fn cast(stage: &Stage) -> ([Client; 3], GroupId) {
    let bob = stage.register(on_request(stage.path("bob")), "bob").await;
    let [alice, mallory] = stage.in_memory(["alice", "mallory"]).await;
    let group = found(&alice, &[&bob, &mallory]).await;
    ([alice, bob, mallory], group)
}

async fn is_refused(client: &Client, group: GroupId, id: MessageId) -> bool {
    matches!(
        client.open_attachment(group, id).await,
        Err(Error::Attachment(_))
    )
}

#[tokio::test]
async fn an_altered_blob_gives_not_one_byte_and_is_not_kept() {
    let stage = Stage::start().await;
    let ([alice, bob, _], group) = cast(&stage).await;
    let data = noise(2 * CHUNK + 100);
    let id = share(&alice, group, &data).await;
    sync(&[&bob]).await;
    let path = kept(&stage, "relay").remove(0);
    let blob = fs::read(&path).unwrap();
    let alterations: [fn(&mut Vec<u8>); 4] = [
        |blob| blob[0] ^= 1,
        |blob| *blob.last_mut().unwrap() ^= 1,
        |blob| blob[..2 * (CHUNK + 28)].rotate_left(CHUNK + 28),
        |blob| blob.truncate(CHUNK + 28),
    ];
    for alter in alterations {
        let mut altered = blob.clone();
        alter(&mut altered);
        fs::write(&path, altered).unwrap();
        assert!(is_refused(&bob, group, id).await);
        assert!(kept(&stage, "bob").is_empty());
    }
    fs::write(&path, blob).unwrap();
    assert!(read(&bob, group, id).await.unwrap() == data);
}

#[tokio::test]
async fn a_sender_who_lies_about_a_blob_harms_only_its_own_message() {
    let stage = Stage::start().await;
    let ([alice, bob, mallory], group) = cast(&stage).await;
    let data = noise(MIB + 100);
    let (mut mallory, id, file) = Mallory::beside(mallory, (&alice, group), &data).await;
    sync(&[&bob]).await;
    read(&bob, group, id).await.unwrap();
    let (honest, room) = (kept(&stage, "bob"), bytes_kept(&stage, "bob"));

    let lies: [fn(&mut wire::Attachment); 6] = [
        |it| it.size = 10,
        |it| it.size -= 1,
        |it| it.size = 1 << 32,
        |it| it.key[0] ^= 1,
        |it| it.digest[0] ^= 1,
        |it| it.blob[0] ^= 1,
    ];
    for lie in lies {
        let lie = mallory.post(&file, lie).await;
        sync(&[&bob]).await;
        assert!(is_refused(&bob, group, lie).await);
        assert_eq!(bytes_kept(&stage, "bob"), room);
    }
    let malformed: [fn(&mut wire::Attachment); 4] = [
        |it| it.size = u64::MAX,
        |it| it.blob = b"../../store/db".to_vec(),
        |it| it.media_type = "\x1b[2J".into(),
        |it| it.name = "n".repeat(1_025),
    ];
    for lie in malformed {
        let lie = mallory.post(&file, lie).await;
        sync(&[&bob]).await;
        assert_eq!(
            read(&bob, group, lie).await,
            Err(Error::UnknownMessage(lie))
        );
    }

    // Deleting a true copy of the description takes neither the blob nor the other message's file.
    let copy = mallory.post(&file, |_| {}).await;
    sync(&[&bob]).await;
    read(&bob, group, copy).await.unwrap();
    mallory.send(Kind::Deletion(copy.to_vec())).await;
    sync(&[&alice, &bob]).await;
    eventually("the copy goes", async || kept(&stage, "bob") == honest).await;
    // The sender deletes blobs before it uploads others.
    share(&alice, group, b"another").await;
    fs::remove_file(&honest[0]).unwrap();
    assert!(read(&bob, group, id).await.unwrap() == data);
}

#[tokio::test]
async fn a_hostile_name_chooses_no_path_and_replaces_no_file() {
    let stage = Stage::start().await;
    let ([alice, bob, mallory], group) = cast(&stage).await;
    let (mut mallory, _, file) = Mallory::beside(mallory, (&alice, group), b"payload").await;
    let (outer, folder) = (stage.path("outer"), stage.path("outer/downloads"));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("notes.txt"), "mine").unwrap();
    symlink(outer.join("target"), folder.join("link")).unwrap();

    let (absolute, long) = (outer.join("absolute"), "é".repeat(400) + ".jpeg");
    let cases = [
        ("../escape", "escape"),
        (absolute.to_str().unwrap(), "absolute"),
        ("..\\..\\boot.ini", "boot.ini"),
        ("..", "attachment"),
        ("", "attachment (1)"),
        (".bashrc", "bashrc"),
        ("--force", "force"),
        ("a\0b\n\x1b[2J", "a_b__[2J"),
        ("photo\u{202e}gpj.exe", "photo_gpj.exe"),
        ("nul.txt", "_nul.txt"),
        ("notes.txt", "notes (1).txt"),
        ("link", "link (1)"),
        ("報告 2026.pdf", "報告 2026.pdf"),
        (&long, &("é".repeat(97) + ".jpeg")),
    ];
    for (name, safe) in cases {
        let id = mallory.post(&file, |it| it.name = name.into()).await;
        sync(&[&bob]).await;
        let path = bob.save_attachment(group, id, &folder).await.unwrap();
        assert_eq!(path, folder.join(safe));
        assert_eq!(fs::read(path).unwrap(), b"payload");
    }
    assert_eq!(files(&outer).len(), cases.len() + 1);
    assert_eq!(fs::read(folder.join("notes.txt")).unwrap(), b"mine");
}
