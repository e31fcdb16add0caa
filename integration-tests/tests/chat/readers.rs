//! Reading events: named readers, and what a call that has returned leaves to be read.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    task::{Context, Wake, Waker},
};

use sheaf_load::{
    stage::{Stage, folder_holds, found, history, say},
    steps::online,
};
use sheaf_sdk::{Client, Error, EventKind, Options, Reader};

/// Reads up to the next message, which is left unhandled.
async fn next_text(reader: &mut Reader) -> Option<String> {
    loop {
        if let EventKind::Message(it) = reader.next_stored().await.unwrap()?.kind {
            return Some(it.text);
        }
    }
}

async fn first_text(client: &Client, name: &str) -> Option<String> {
    next_text(&mut client.reader(name).await.unwrap()).await
}

#[tokio::test]
async fn a_reader_carries_on_with_the_first_event_that_it_has_not_handled() {
    const NAME: &str = "the reader’s name";
    let stage = Stage::start().await;
    let ([alice], bot) = (stage.in_memory(["alice"]).await, stage.on_disk("bot").await);
    let group = found(&alice, &[&bot]).await;
    for text in ["handled", "interrupted"] {
        say(&alice, group, text).await;
    }
    let mut reader = bot.reader(NAME).await.unwrap();
    while !matches!(reader.next().await.unwrap().kind, EventKind::Message(it) if it.text == "interrupted")
    {
    }
    bot.close().await.unwrap();
    assert!(!folder_holds(&stage.path("bot"), NAME.as_bytes()));

    let missed = Vec::from_iter((0..20).map(|it| it.to_string()));
    for text in &missed {
        say(&alice, group, text).await;
    }
    let bot = online(stage.path("bot")).await;
    let mut reader = bot.reader(NAME).await.unwrap();
    assert_eq!(next_text(&mut reader).await.unwrap(), "interrupted");
    for text in &missed {
        assert_eq!(next_text(&mut reader).await.as_ref(), Some(text));
    }
    assert_eq!(first_text(&bot, NAME).await.unwrap(), "19");
    reader.mark_handled().await.unwrap();
    assert_eq!(first_text(&bot, NAME).await, None);
    assert_eq!(first_text(&bot, "another").await.unwrap(), "handled");
}

#[tokio::test]
async fn only_a_new_reader_takes_a_start_and_a_cursor_moves_only_forwards_over_stored_events() {
    let stage = Stage::start().await;
    let [alice] = stage.in_memory(["alice"]).await;
    let group = found(&alice, &[]).await;
    say(&alice, group, "old").await;
    let start = alice.last_event();
    alice.reader_after("bot", u64::MAX).await.unwrap();
    say(&alice, group, "new").await;
    alice.advance_reader("bot", 0).await.unwrap();
    let ahead = alice.advance_reader("bot", alice.last_event() + 1).await;
    assert!(matches!(ahead, Err(Error::Invalid(_))));
    let mut reader = alice.reader_after("bot", u64::MAX).await.unwrap();
    assert_eq!(reader.cursor(), start);
    assert_eq!(next_text(&mut reader).await.unwrap(), "new");

    alice.forget_reader("bot").await.unwrap();
    assert!(matches!(reader.next().await, Err(Error::Invalid(_))));
    assert_eq!(alice.readers().await.unwrap(), []);
    assert_eq!(first_text(&alice, "bot").await.unwrap(), "old");
}

#[tokio::test]
async fn readers_and_their_names_are_limited() {
    let stage = Stage::start().await;
    let [alice] = stage.in_memory(["alice"]).await;
    let refusal = async |name: &str| alice.reader(name).await.err();
    assert!(matches!(refusal("").await, Some(Error::Invalid(_))));
    assert!(matches!(
        refusal(&"n".repeat(256)).await,
        Some(Error::Limit(_))
    ));
    let names = Vec::from_iter((0..100).map(|it| format!("{it:0255}")));
    for name in &names {
        assert_eq!(refusal(name).await, None);
    }
    assert!(matches!(refusal("more").await, Some(Error::Limit(_))));
    assert_eq!(refusal(&names[0]).await, None);
    let listed = alice.readers().await.unwrap();
    assert!(listed.iter().map(|it| &it.name).eq(&names));
    alice.forget_reader(&names[0]).await.unwrap();
    assert_eq!(refusal("more").await, None);
}

/// Notes what a caller on another thread could see at the very moment that it is woken.
struct Witness {
    client: Client,
    seen: Arc<AtomicU64>,
    task: Waker,
}

impl Wake for Witness {
    fn wake(self: Arc<Self>) {
        self.seen.store(self.client.last_event(), Ordering::SeqCst);
        self.task.wake_by_ref();
    }
}

#[tokio::test]
async fn a_send_has_its_event_by_the_time_that_its_caller_is_woken() {
    let stage = Stage::start().await;
    // With all work on this thread, the last wake-up is the one that tells of the send's end.
    let options = Options::in_memory().deterministic(1);
    let alice = stage.register(options, "alice").await;
    let group = found(&alice, &[]).await;
    let (seen, mut sending) = (Arc::default(), pin!(say(&alice, group, "hello")));
    poll_fn(|context| {
        let witness = Waker::from(Arc::new(Witness {
            client: alice.clone(),
            seen: Arc::clone(&seen),
            task: context.waker().clone(),
        }));
        sending.as_mut().poll(&mut Context::from_waker(&witness))
    })
    .await;
    let event = history(&alice, group).await.pop().unwrap();
    assert!(matches!(event.kind, EventKind::Message(_)));
    assert_eq!(seen.load(Ordering::SeqCst), event.cursor);
}
