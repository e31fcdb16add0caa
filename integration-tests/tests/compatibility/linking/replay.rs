//! Plays the recorded frames to a new device of this release.

use std::{fs, time::Duration};

use bip39::Mnemonic;
use prost::Message as _;
use sheaf_crypto::{kdf, suite::Signer};
use sheaf_load::{
    raw::Raw,
    stage::{agree, files, say, sync},
    steps::{eventually, online},
};
use sheaf_proto::{
    Certificate, Invite,
    wire::{
        self,
        link_message::{DeviceKey, Kind, Step},
    },
};
use sheaf_sdk::{Client, Error, GroupId, GroupInfo, Message, MessageState, Options, Status};
use tokio::io::AsyncReadExt;

use super::pipe::{Pipe, Transcript, Tunnel, decode, encode};
use crate::{
    fixture,
    mixed::Recorded,
    stored::{offline, unpack_archive},
};

const DAY: u64 = 24 * 60 * 60;

#[tokio::test]
async fn a_device_that_version_1_links_has_the_history_and_chats_on() {
    let recorded = Recorded::start_in(unpack_archive("link.tar.gz"), "bob").await;
    let (phone, folder) = (recorded.open("bob").await, tempfile::tempdir().unwrap());
    upload_blob_again(&recorded, &phone).await;
    let home = recorded.reach(Options::home(folder.path().join("laptop")));
    let linked = link(&recorded, &phone, home.clone()).await;
    // It must have stored what it shows.
    linked.close().await.unwrap();
    let laptop = online(home.clone()).await;

    assert_eq!(laptop.profile().account, phone.profile().account);
    assert_eq!(laptop.groups().await.unwrap().len(), 3);
    let climbing = check_group(&laptop).await;
    check_direct(&laptop, recorded.time).await;
    let (chess, messages) = conversation(&laptop, "Chess").await;
    assert_eq!((chess.status, chess.unread), (Status::Request, 1));
    assert_eq!(chess.invited_by.as_deref(), Some("erin"));
    assert_eq!(said(&messages), [("erin", "Do you play?")]);
    assert_eq!(laptop.blocked().await.unwrap(), ["mallory"]);
    // Dave was removed before the link, so only the frames can have told of his key.
    for name in ["alice", "dave"] {
        let contacts = laptop.contacts(name).await.unwrap();
        assert!(contacts.len() == 1 && contacts[0].trusted, "{contacts:?}");
        assert_eq!(contacts, phone.contacts(name).await.unwrap());
    }

    // What happens later builds on the imported rows, and comes after them.
    let question = conversation(&laptop, "Climbing").await.1[0].id;
    let taken_back = phone.unreact(climbing, question, "👍").await.unwrap();
    taken_back.done().unwrap();
    say(&laptop, climbing, "From the laptop").await;
    sync(&[&phone]).await;
    say(&phone, climbing, "From the phone").await;
    let names = agree(&[&phone, &laptop], climbing).await;
    assert_eq!(names, ["alice", "bob", "carol"]);
    let (_, messages) = conversation(&laptop, "Climbing").await;
    let later = [("bob", "From the laptop"), ("bob", "From the phone")];
    assert_eq!(said(&messages)[5..], later);
    assert_eq!(reactions(&messages[0]), [("👍", vec!["carol"], false)]);

    let later = recorded.time + 2 * DAY;
    laptop.close().await.unwrap();
    let laptop = Client::open(offline(home).clock(move || later)).await;
    let laptop = laptop.unwrap();
    let gone = async || said(&conversation(&laptop, "alice").await.1) == [("bob", "For good")];
    eventually("the message disappears", gone).await;
}

async fn check_group(laptop: &Client) -> GroupId {
    let (info, messages) = conversation(laptop, "Climbing").await;
    assert_eq!((info.status, info.unread), (Status::Active, 1));
    assert_eq!(info.description, "Ropes");
    let expected = [
        ("alice", "Saturday at ten?"),
        ("bob", "Zehn wäre besser 🧗"),
        ("dave", ""),
        ("bob", "The way up"),
        ("carol", "Not read yet"),
    ];
    assert_eq!(said(&messages), expected);
    let [question, answer, regretted, route, _] = &messages[..] else {
        unreachable!()
    };
    assert!(question.edited && question.trusted && !question.own);
    assert_eq!(reactions(question), [("👍", vec!["bob", "carol"], true)]);
    assert!(answer.own && !answer.edited);
    assert_eq!(answer.reply_to, Some(question.id));
    assert_eq!(reactions(answer), [("❤", vec!["alice"], false)]);
    assert_eq!(answer.state, MessageState::Read);
    assert!(answer.read_by.contains(&"alice".into()), "{answer:?}");
    let poll = answer.custom.as_ref().unwrap();
    assert!(poll.content_type == "example.org/poll" && poll.data == b"10");
    assert!(regretted.deleted);

    let file = route.attachment.as_ref().unwrap();
    assert_eq!((&*file.name, file.size), ("route.txt", 15));
    let mut reader = laptop.open_attachment(info.id, route.id).await.unwrap();
    let mut content = String::new();
    reader.read_to_string(&mut content).await.unwrap();
    assert_eq!(content, "Left at the oak");
    info.id
}

async fn check_direct(laptop: &Client, now: u64) {
    let (info, messages) = conversation(laptop, "alice").await;
    assert_eq!(info.direct.as_deref(), Some("alice"));
    assert_eq!(info.disappear_after, Some(Duration::from_secs(DAY)));
    assert_eq!(
        said(&messages),
        [("bob", "For good"), ("alice", "For a day")]
    );
    assert_eq!(messages[0].expires, None);
    let left = messages[1].expires.unwrap() - now;
    assert!((DAY - 60..=DAY).contains(&left), "{left}");
}

/// Links `home` as version 1 did. The frames come from the transcript, and `phone` adds the new
/// device to the groups.
async fn link(recorded: &Recorded, phone: &Client, home: Options) -> Client {
    let (secret, invite) = (rand::random::<[u8; 32]>(), &recorded.invite);
    let relay: Invite = invite.parse().unwrap();
    let (addresses, authority) = (relay.addresses().to_vec(), relay.authority().copied());
    let link = Invite::new(addresses, secret.to_vec(), authority).unwrap();
    let link = link.to_string().replacen("sheaf", "sheaf-link", 1);
    let pipe = Pipe::open(&Raw::of(phone).await, &secret).await;
    let existing = async { play(pipe.answer().await, phone).await };
    let new = async { Client::join_link(home, &link).await?.confirm().await };
    let ((), new): ((), Result<Client, Error>) = tokio::join!(existing, new);
    new.unwrap()
}

async fn play(mut tunnel: Tunnel, phone: &Client) {
    let transcript = Transcript::decode(&*fs::read(fixture("link.binpb")).unwrap()).unwrap();
    let [certificate, history @ .., kept] = &transcript.frames[..] else {
        panic!("the transcript is cut short");
    };
    let realm = &phone.identity().realm.clone();
    let Kind::DeviceKey(DeviceKey { key, signature }) = decode(&tunnel.receive().await) else {
        panic!("the new device did not send its key");
    };
    let (signatures, challenge) = (realm.suite().signatures(), tunnel.challenge());
    signatures.verify(&key, &challenge, &signature).unwrap();

    // The new device has another key in each run, so this one frame is made anew. For the recorded
    // key, the same call must give the recorded frame.
    let account_key = account_key(phone).await;
    let certify = |key: &[u8]| {
        let issued = Certificate::issue(realm, &"bob".parse().unwrap(), &*account_key, key);
        encode(Kind::Certificate(issued.as_wire().clone()))
    };
    let Kind::Certificate(recorded) = decode(certificate) else {
        panic!("the transcript does not start with a certificate");
    };
    assert_eq!(&certify(&recorded.device_key), certificate);
    tunnel.send(&certify(&key));

    expect(&mut tunnel, Step::Ready).await;
    phone.sync().await.unwrap();
    for frame in history {
        tunnel.send(frame);
    }
    expect(&mut tunnel, Step::Stored).await;
    tunnel.send(kept);
    expect(&mut tunnel, Step::Done).await;
}

/// A relay in this process does not read its folder's blobs. So Bob replaces his one blob with the
/// recorded bytes, under the same id.
async fn upload_blob_again(recorded: &Recorded, phone: &Client) {
    let [file] = files(&recorded.folder.path().join("relay/blobs"))
        .try_into()
        .unwrap();
    let id = hex::decode(file.file_name().unwrap().as_encoded_bytes()).unwrap();
    let (raw, piece) = (Raw::of(phone).await, fs::read(file).unwrap());
    let delete = raw.request(wire::DeleteBlobRequest { id: id.clone() });
    raw.relay().delete_blob(delete).await.unwrap();
    let put = raw.request(wire::PutBlobRequest {
        id,
        size: piece.len() as u64,
        piece: piece.into(),
        ..Default::default()
    });
    raw.relay().put_blob(put).await.unwrap();
}

async fn expect(tunnel: &mut Tunnel, step: Step) {
    assert_eq!(decode(&tunnel.receive().await), Kind::Step(step.into()));
}

/// Derives the account's key from its recovery phrase, as `docs/protocol.md` says.
async fn account_key(client: &Client) -> Box<dyn Signer> {
    let words = client.recovery_phrase().await.unwrap().unwrap().words();
    let phrase = Mnemonic::parse_normalized(&words.join(" ")).unwrap();
    let (entropy, length) = phrase.to_entropy_array();
    let realm = &client.identity().realm;
    let context = realm.encode("account").finish();
    let seed = kdf(&entropy[..length], "account-key", &context);
    realm.suite().signatures().signer(&seed)
}

async fn conversation(client: &Client, title: &str) -> (GroupInfo, Vec<Message>) {
    let mut groups = client.groups().await.unwrap().into_iter();
    let info = groups.find(|it| it.title == title).expect(title);
    let page = client.messages(info.id, None, 100).await.unwrap();
    (info, page.messages)
}

/// The sender and the text of each message.
fn said(messages: &[Message]) -> Vec<(&str, &str)> {
    messages.iter().map(|it| (&*it.sender, &*it.text)).collect()
}

/// Each emoji, the sorted names of those who chose it, and whether Bob is among them.
fn reactions(message: &Message) -> Vec<(&str, Vec<&str>, bool)> {
    let all = message.reactions.iter().map(|it| {
        let mut names = Vec::from_iter(it.by.iter().map(String::as_str));
        names.sort_unstable();
        (&*it.emoji, names, it.own)
    });
    all.collect()
}
