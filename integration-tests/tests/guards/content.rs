//! A member whose messages are authentic, and say what it has no right to.

use prost::Message as _;
use sheaf_proto::wire::{self, content::Kind};
use sheaf_sdk::{Client, Distrust, Error, EventKind, MessageId, Update, testing::text};

use crate::support::{hostile::Hostile, scene::Scene, world::quiet};

async fn say(mallory: &mut Hostile, id: MessageId, kind: Kind) {
    mallory.say(id, wire::Content::new(0, kind)).await;
}

async fn last_id(scene: &Scene, reader: &Client) -> MessageId {
    let page = reader.messages(scene.group, None, 1).await.unwrap();
    page.messages[0].id
}

#[tokio::test(start_paused = true)]
async fn a_member_changes_nothing_that_is_not_its_own() {
    let scene = Scene::start().await;
    scene.say(&scene.bob, "mine").await;
    scene.say(&scene.alice, "hers").await;
    let hers = last_id(&scene, &scene.carol).await;
    let before = scene.events(&scene.carol).await;
    let mut mallory = Hostile::take_over(&scene, &scene.bob).await;
    let forbidden = [
        Kind::Edit(wire::Edit {
            post: hers.to_vec(),
            text: "forged".into(),
            custom: None,
            attachment: None,
        }),
        Kind::Deletion(hers.to_vec()),
        Kind::Deletion(vec![1]),
        Kind::Reaction(wire::Reaction {
            post: hers.to_vec(),
            emoji: "x".repeat(65),
            remove: false,
        }),
        Kind::Update(wire::Update {
            title: Some("forged".into()),
            lifetime: Some(1),
            description: None,
            ..Default::default()
        }),
        Kind::Profile(wire::Profile {
            title: "forged".into(),
            revision: 9,
            ..wire::Profile::default()
        }),
        Kind::Profile(wire::Profile {
            direct: vec!["bob".into(), "carol".into()],
            revision: 9,
            ..wire::Profile::default()
        }),
    ];
    for (number, kind) in (0..).zip(forbidden) {
        say(&mut mallory, [number; 16].into(), kind).await;
    }
    assert_eq!(scene.events(&scene.carol).await, before);
    assert_eq!(scene.info(&scene.carol).await.title, "the test");

    // A post under another's id gets one of its own. It also shows that the others were read.
    say(&mut mallory, hers, text(0, "copy").kind.unwrap()).await;
    assert_eq!(scene.texts(&scene.carol).await, ["mine", "hers", "copy"]);
    assert_ne!(last_id(&scene, &scene.carol).await, hers);
}

#[tokio::test(start_paused = true)]
async fn a_malformed_post_is_reported() {
    let scene = Scene::start().await;
    scene.say(&scene.bob, "mine").await;
    let mut mallory = Hostile::take_over(&scene, &scene.bob).await;
    let keyless = wire::Post {
        attachment: Some(wire::Attachment::default()),
        ..wire::Post::default()
    };
    let bloated = wire::Post {
        text: "x".into(),
        reply_to: vec![0; 200_000],
        ..wire::Post::default()
    };
    for (number, post) in (0..).zip([wire::Post::default(), keyless, bloated]) {
        let count = scene.events(&scene.carol).await.len();
        say(&mut mallory, [number; 16].into(), Kind::Post(post)).await;
        let news = scene.events(&scene.carol).await.split_off(count);
        assert!(
            matches!(news[..], [EventKind::Unreadable { newer: false, .. }]),
            "{news:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_sender_cannot_make_a_message_outlast_the_agreed_time() {
    let scene = Scene::start().await;
    let update = Update::default().disappear_after(std::time::Duration::from_secs(600));
    scene.alice.update_group(scene.group, update).await.unwrap();
    scene.say(&scene.bob, "mine").await;
    let mut mallory = Hostile::take_over(&scene, &scene.bob).await;
    say(
        &mut mallory,
        [0; 16].into(),
        text(0, "for ever").kind.unwrap(),
    )
    .await;
    assert_eq!(scene.texts(&scene.carol).await, ["mine", "for ever"]);
    scene.world.skip(600).await;
    assert_eq!(scene.texts(&scene.carol).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_third_account_in_a_direct_conversation_blocks_sending() {
    let mut scene = Scene::start().await;
    scene.group = scene.alice.direct("bob").await.unwrap().id;
    quiet().await;
    let mut mallory = Hostile::take_over(&scene, &scene.bob).await;
    let proposal = mallory.adding(&["carol"]).await;
    let commit = mallory.commit(&proposal).await;
    mallory.submit(commit).await.unwrap();
    quiet().await;
    let sent = scene.alice.send(scene.group, "between us").await;
    assert!(
        matches!(sent, Err(Error::Untrusted { name, reason: Distrust::Outsider, .. }) if name == "carol")
    );
    scene.alice.remove(scene.group, &["carol"]).await.unwrap();
    let sent = scene.alice.send(scene.group, "between us").await;
    sent.unwrap().seq.done().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_newcomer_gets_an_update_that_raced_with_its_welcome() {
    let scene = Scene::start().await;
    scene.promote("bob").await;
    scene
        .say(&scene.bob, "so that my next message needs no commit")
        .await;
    let dave = scene.world.register("dave").await;
    let (bob, group) = (Client::clone(&scene.bob), scene.group);
    let bob = std::sync::Mutex::new(Some(bob));
    scene.alice.tap.intercept("SubmitCommit", move |call| {
        let bob = bob.lock().unwrap().take();
        async move {
            if let Some(bob) = bob {
                let update = bob.update_group(group, Update::default().title("newer"));
                update.await.unwrap();
            }
            call.forward().await
        }
    });
    scene.add(&dave).await;
    assert_eq!(scene.info(&dave).await.title, "newer");
}

#[tokio::test(start_paused = true)]
async fn a_blocked_peer_that_never_commits_the_leave_is_not_heard() {
    let mut scene = Scene::start().await;
    scene.group = scene.alice.direct("bob").await.unwrap().id;
    quiet().await;
    scene.bob.send(scene.group, "hello").await.unwrap();
    let mut mallory = Hostile::take_over(&scene, &scene.bob).await;
    say(&mut mallory, [0; 16].into(), text(0, "heard").kind.unwrap()).await;
    scene.alice.block("bob").await.unwrap();
    quiet().await;
    say(&mut mallory, [1; 16].into(), text(0, "not").kind.unwrap()).await;
    assert_eq!(scene.texts(&scene.alice).await, ["hello", "heard"]);
}

#[tokio::test(start_paused = true)]
async fn a_former_admin_has_no_say_over_those_whom_it_invited() {
    let scene = Scene::start().await;
    scene.promote("bob").await;
    scene.bob.demote(scene.group, &["alice"]).await.unwrap();
    scene.world.skip(3_600).await;
    let mut mallory = Hostile::take_over(&scene, &scene.alice).await;
    let profile = wire::Profile {
        title: "forged".into(),
        revision: u64::MAX,
        ..wire::Profile::default()
    };
    say(&mut mallory, [0; 16].into(), Kind::Profile(profile)).await;
    say(&mut mallory, [1; 16].into(), text(0, "read").kind.unwrap()).await;
    assert_eq!(scene.texts(&scene.carol).await, ["read"]);
    assert_eq!(scene.info(&scene.carol).await.title, "the test");
}

#[tokio::test(start_paused = true)]
async fn a_kind_of_a_later_release_is_reported_as_such_unless_it_is_ignorable() {
    let scene = Scene::start().await;
    scene.say(&scene.bob, "mine").await;
    let count = scene.events(&scene.carol).await.len();
    let mut later = Hostile::take_over(&scene, &scene.bob).await;
    for (number, ignorable) in [(0, true), (1, false)] {
        let content = wire::Content {
            ignorable,
            ..wire::Content::default()
        };
        later.say([number; 16].into(), content).await;
    }
    later.say([2; 16].into(), text(0, "known")).await;
    let news = scene.events(&scene.carol).await.split_off(count);
    assert!(
        matches!(
            news[..],
            [
                EventKind::Unreadable { newer: true, .. },
                EventKind::Message(_)
            ]
        ),
        "{news:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn content_of_a_later_release_is_shown_after_the_upgrade() {
    /// A post in a form that this release does not know.
    fn unknown(words: &str) -> wire::Content {
        let acceptance = text(0, words).encode_to_vec();
        wire::Content {
            acceptance,
            ..Default::default()
        }
    }
    fn translate(bytes: &mut Vec<u8>) {
        let content = wire::Content::decode(&bytes[..]).unwrap();
        if content.kind.is_none() {
            *bytes = content.acceptance;
        }
    }
    let mut scene = Scene::start().await;
    scene.say(&scene.bob, "known").await;
    let mut bob = Hostile::take_over(&scene, &scene.bob).await;
    let [first, second] = [1, 2].map(|it| MessageId::from([it; 16]));
    let device = bob.me.certificate.device();
    let post = |id| sheaf_sdk::testing::post_id(device, id).to_vec();
    bob.say(first, unknown("first wording")).await;
    bob.say(second, unknown("regretted")).await;
    let edit = wire::Edit {
        post: post(first),
        text: "second wording".into(),
        custom: None,
        attachment: None,
    };
    say(&mut bob, [3; 16].into(), Kind::Edit(edit)).await;
    say(&mut bob, [4; 16].into(), Kind::Deletion(post(second))).await;

    scene.carol.restart().await;
    assert_eq!(scene.texts(&scene.carol).await, ["known"]);
    for _ in 0..2 {
        scene.carol.prepare_upgrade(translate).await.unwrap();
        scene.carol.restart().await;
        assert_eq!(scene.texts(&scene.carol).await, ["known", "second wording"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_post_that_is_repeated_with_other_flags_is_counted_as_it_is_now() {
    let scene = Scene::start().await;
    scene.say(&scene.bob, "mine").await;
    let mut mallory = Hostile::take_over(&scene, &scene.bob).await;
    let (carol, group) = (&scene.carol, scene.group);
    for (silent, mentioned, counts) in [
        (false, "carol", (2, 1)),
        (false, "alice", (2, 0)),
        (true, "carol", (1, 0)),
        (false, "carol", (2, 1)),
        (true, "alice", (1, 0)),
    ] {
        let post = wire::Post {
            text: "again".into(),
            silent,
            mentions: vec![mentioned.into()],
            ..Default::default()
        };
        say(&mut mallory, [1; 16].into(), Kind::Post(post)).await;
        let info = scene.info(carol).await;
        assert_eq!((info.unread, info.mentions), counts);
        let listed = carol.messages(group, None, 10).await.unwrap().messages;
        let found = carol
            .search(None, "again", None, 10)
            .await
            .unwrap()
            .messages;
        assert_eq!(
            (listed.len(), found.len()),
            if silent { (1, 0) } else { (2, 1) }
        );
    }
}
