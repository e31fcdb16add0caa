//! What can be said in a chat, and what becomes of it.

use sheaf_load::stage::{DEADLINE, Stage, found, history, say, sync, texts};
use sheaf_sdk::{
    Client, Connection, Draft, Error, EventKind, GroupId, Message, MessageId, MessageState, Notice,
    Notices, Outcome,
};

async fn post(client: &Client, group: GroupId, draft: impl Into<Draft>) -> MessageId {
    let sent = client.send(group, draft).await.unwrap();
    sent.seq.done().unwrap();
    sent.id
}

async fn read(client: &Client, group: GroupId, id: MessageId) -> Message {
    client.sync().await.unwrap();
    client.message(group, id).await.unwrap()
}

async fn unread(client: &Client, group: GroupId) -> u64 {
    client.sync().await.unwrap();
    client.group(group).await.unwrap().unread
}

async fn next(notices: &mut Notices) -> Notice {
    let notice = tokio::time::timeout(DEADLINE, notices.next()).await;
    notice.unwrap().unwrap()
}

#[tokio::test]
async fn text_replies_and_custom_content_arrive_as_written() {
    let stage = Stage::start().await;
    let [alice, bob] = stage.in_memory(["alice", "bob"]).await;
    let group = found(&alice, &[&bob]).await;
    let text = " שלום\r\n👩🏽‍🚀 e\u{301}\0 ";
    let first = post(&alice, group, text).await;
    assert_eq!(read(&bob, group, first).await.text, text);

    let vote = Draft::text("").custom("example.org/vote", [0, 255]);
    let second = post(&bob, group, vote.reply_to(first)).await;
    let got = read(&alice, group, second).await;
    assert_eq!((got.reply_to, got.own), (Some(first), false));
    let custom = got.custom.unwrap();
    assert_eq!(custom.content_type, "example.org/vote");
    assert_eq!(custom.data, [0, 255]);

    for (draft, cause) in [
        (Draft::text(""), "cannot be empty"),
        (Draft::text("x").custom("a b", []), "content type"),
        (Draft::text("x").custom("t", vec![0; 256 << 10]), "262144"),
        (Draft::text("x").idempotency_key("k".repeat(256)), "255"),
    ] {
        let error = alice.send(group, draft).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn only_the_author_edits_and_the_author_or_an_admin_deletes() {
    let stage = Stage::start().await;
    let [admin, bob, carol] = stage.in_memory(["admin", "bob", "carol"]).await;
    let group = found(&admin, &[&bob, &carol]).await;
    let (first, second) = (
        post(&bob, group, "helo").await,
        post(&bob, group, "2").await,
    );
    sync(&[&admin, &carol]).await;

    assert_eq!(admin.edit(group, first, "x").await, Err(Error::NotAuthor));
    assert_eq!(carol.delete(group, first).await, Err(Error::NotAuthor));
    assert_eq!(bob.edit(group, first, "hello").await, Ok(Outcome::Done(())));
    let edited = read(&carol, group, first).await;
    assert_eq!((edited.text.as_str(), edited.edited), ("hello", true));

    admin.delete(group, first).await.unwrap().done().unwrap();
    bob.delete(group, second).await.unwrap().done().unwrap();
    for client in [&admin, &bob, &carol] {
        assert!(read(client, group, first).await.deleted);
        assert!(read(client, group, second).await.deleted);
        let events = format!("{:?}", history(client, group).await);
        assert!(
            events.contains("Edited") && !events.contains("hel"),
            "{events}"
        );
        assert_eq!(unread(client, group).await, 0);
    }
    let gone = Err(Error::UnknownMessage(first));
    assert_eq!(bob.edit(group, first, "again").await, gone);
    assert_eq!(bob.react(group, first, "👍").await, gone);
}

#[tokio::test]
async fn reactions_count_accounts_and_can_be_taken_back() {
    let stage = Stage::start().await;
    let [alice, bob] = stage.in_memory(["alice", "bob"]).await;
    let group = found(&alice, &[&bob]).await;
    let id = post(&alice, group, "lunch?").await;
    sync(&[&bob]).await;
    for (client, emoji) in [(&bob, "🍕"), (&bob, "👍"), (&bob, "👍"), (&alice, "👍")] {
        client.react(group, id, emoji).await.unwrap();
    }
    let summary = async || {
        let reactions = read(&alice, group, id).await.reactions.into_iter();
        Vec::from_iter(
            reactions.map(|it| format!("{} {} {} {:?}", it.emoji, it.count, it.own, it.by)),
        )
    };
    assert_eq!(
        summary().await,
        [r#"👍 2 true ["alice", "bob"]"#, r#"🍕 1 false ["bob"]"#]
    );
    bob.unreact(group, id, "🍕").await.unwrap();
    alice.unreact(group, id, "👍").await.unwrap();
    assert_eq!(summary().await, [r#"👍 1 false ["bob"]"#]);

    for number in 1..8 {
        bob.react(group, id, &number.to_string()).await.unwrap();
    }
    assert!(matches!(
        bob.react(group, id, "9").await,
        Err(Error::Limit(_))
    ));
}

#[tokio::test]
async fn reading_lowers_the_unread_count_and_sends_a_receipt_only_when_it_may() {
    let stage = Stage::start().await;
    let [alice, bob] = stage.in_memory(["alice", "bob"]).await;
    let group = found(&alice, &[&bob]).await;
    let mut ids = Vec::new();
    for text in ["1", "2", "3", "4"] {
        ids.push(post(&alice, group, text).await);
    }
    let states = async || {
        sync(&[&bob, &alice]).await;
        let page = alice.messages(group, None, 10).await.unwrap().messages;
        Vec::from_iter(page.iter().map(|it| it.state == MessageState::Read))
    };
    assert_eq!(
        (unread(&alice, group).await, unread(&bob, group).await),
        (0, 4)
    );

    // The group is still a request.
    bob.mark_read(group, Some(ids[0])).await.unwrap();
    assert_eq!(
        (unread(&bob, group).await, states().await),
        (3, vec![false; 4])
    );
    bob.accept(group).await.unwrap();
    bob.mark_read(group, Some(ids[1])).await.unwrap();
    assert_eq!(states().await, [true, true, false, false]);
    assert_eq!(read(&alice, group, ids[0]).await.read_by, ["bob"]);
    bob.mark_read_privately(group, None).await.unwrap();
    assert_eq!(unread(&bob, group).await, 0);
    assert_eq!(states().await, [true, true, false, false]);
}

#[tokio::test]
async fn pages_end_with_what_is_queued_and_a_key_sends_once_across_a_restart() {
    let mut stage = Stage::start().await;
    let (alice, [bob]) = (stage.on_disk("alice").await, stage.in_memory(["bob"]).await);
    let group = found(&alice, &[&bob]).await;
    for text in ["1", "2", "3", "4"] {
        say(&alice, group, text).await;
    }
    stage.stop_relay().await;
    let draft = Draft::text("5").idempotency_key("five");
    let queued = alice.send(group, draft.clone()).await.unwrap();
    assert!(matches!(queued.seq, Outcome::Queued(Error::Offline(_))));
    alice.close().await.unwrap();
    let alice = Client::open(stage.path("alice")).await.unwrap();
    assert_eq!(
        alice.send(group, draft.clone()).await.unwrap().id,
        queued.id
    );
    let state = alice.message(group, queued.id).await.unwrap().state;
    assert_eq!(state, MessageState::Queued);

    let (mut pages, mut before) = (Vec::new(), None);
    while pages.is_empty() || before.is_some() {
        let page = alice.messages(group, before, 2).await.unwrap();
        pages.push(String::from_iter(
            page.messages.into_iter().map(|it| it.text),
        ));
        before = page.older;
    }
    assert_eq!(pages, ["45", "23", "1"]);

    stage.start_relay().await;
    while alice.sync().await.and(bob.sync().await).is_err() {}
    let again = alice.send(group, draft).await.unwrap();
    let last = history(&alice, group).await.pop().unwrap();
    assert_eq!((again.id, again.seq), (queued.id, Outcome::Done(last.seq)));
    assert_eq!(
        read(&alice, group, again.id).await.state,
        MessageState::Sent
    );
    sync(&[&bob]).await;
    assert_eq!(texts(&bob, group).await.concat(), "12345");
    let other = alice.send(group, Draft::text("6").idempotency_key("five"));
    assert!(
        matches!(other.await, Err(Error::KeyReused { message, .. }) if message == Some(again.id))
    );
}

#[tokio::test]
async fn a_message_that_is_given_up_stays_until_it_is_deleted() {
    let stage = Stage::start_with(|it| it.limits.message_bytes = 4_096).await;
    let [alice] = stage.in_memory(["alice"]).await;
    let group = found(&alice, &[]).await;
    alice.send(group, "x".repeat(4_096)).await.unwrap_err();
    let failed = alice
        .messages(group, None, 1)
        .await
        .unwrap()
        .messages
        .remove(0);
    assert!(matches!(&failed.state, MessageState::Failed(why) if why.contains("message_bytes")));
    alice
        .delete(group, failed.id)
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(alice.messages(group, None, 1).await.unwrap().messages, []);
    let last = history(&alice, group).await.pop().unwrap().kind;
    assert!(matches!(last, EventKind::Failed { message: None, .. }));
}

#[tokio::test]
async fn typing_and_the_connection_are_notices_and_are_not_stored() {
    let mut stage = Stage::start().await;
    let [alice, bob] = stage.in_memory(["alice", "bob"]).await;
    let group = found(&alice, &[&bob]).await;
    let (mut notices, stored) = (bob.notices(), bob.last_event());
    assert_eq!(
        next(&mut notices).await,
        Notice::Connection(Connection::Online)
    );
    for wanted in [true, false] {
        alice.typing(group, wanted).await.unwrap();
        let Notice::Typing { name, typing, .. } = next(&mut notices).await else {
            panic!("no typing notice");
        };
        assert_eq!((name.as_str(), typing), ("alice", wanted));
    }
    stage.stop_relay().await;
    let offline = next(&mut notices).await;
    assert!(matches!(
        offline,
        Notice::Connection(Connection::Offline(_))
    ));
    stage.start_relay().await;
    while next(&mut notices).await != Notice::Connection(Connection::Online) {}
    assert_eq!(bob.last_event(), stored);
    bob.close().await.unwrap();
    assert_eq!(notices.next().await, Err(Error::Closed));
}
