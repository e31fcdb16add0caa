//! A joiner who is lied to: about the group that a link leads to, its history or its members' cards.

use prost::Message as _;
use sheaf_crypto::{Secret, aead, hash};
use sheaf_proto::{
    Reason, Refusal,
    wire::{self, content::Kind},
};
use sheaf_sdk::{EventKind, LinkTerms, Status, Update, testing::text};

use crate::support::{
    hostile::Hostile,
    scene::Scene,
    world::{DAY, quiet},
};

#[tokio::test(start_paused = true)]
async fn a_welcome_without_the_links_voucher_is_not_taken_for_its_group() {
    let scene = Scene::start().await;
    let dave = scene.world.register("dave").await;
    scene
        .alice
        .set_anyone_may_add(scene.group, true)
        .await
        .unwrap();
    let terms = LinkTerms::default().needs_approval(true);
    let link = scene
        .alice
        .create_invite_link(scene.group, terms)
        .await
        .unwrap()
        .link;
    scene.settle().await;
    // It is all that somebody could make who has the group's public state and none of its secrets.
    let mut bob = Hostile::take_over(&scene, &scene.bob).await;
    let mut proposal = bob.adding(&["dave"]).await;
    proposal.profile = Some(wire::Profile {
        title: "Plans".into(),
        ..Default::default()
    });
    let commit = bob.commit(&proposal).await;
    dave.join_group(&link.url.unwrap()).await.unwrap();
    bob.submit(commit).await.unwrap();
    quiet().await;
    assert_eq!(scene.info(&dave).await.status, Status::Declined);
    assert!(dave.send(scene.group, "secret").await.is_err());
    assert!(matches!(
        scene.events(&dave).await[..],
        [EventKind::Failed { .. }]
    ));
}

#[tokio::test(start_paused = true)]
async fn an_inviter_can_make_up_neither_history_nor_cards() {
    let scene = Scene::start().await;
    scene
        .alice
        .set_anyone_may_add(scene.group, true)
        .await
        .unwrap();
    scene
        .alice
        .update_group(scene.group, Update::default().shares_history(true))
        .await
        .unwrap();
    scene.say(&scene.bob, "so that his leaf is fresh").await;
    let mut before = Hostile::beside(&scene, &scene.bob).await;
    let alice = Hostile::beside(&scene, &scene.alice).await;
    let sealed = alice
        .machine
        .seal(&alice.me, [1; 16].into(), &text(0, "true"), &mut before.rng);
    let opened = before.machine.open(&sealed.unwrap()).unwrap();
    let evidence = |content: Vec<u8>| {
        let mut evidence = opened.evidence.clone();
        evidence.signed.as_mut().unwrap().content = content;
        wire::SharedPost {
            evidence: evidence.encode_to_vec(),
            ..Default::default()
        }
    };

    // He signs an edit of his own, which names her post.
    let (device, id) = (alice.me.certificate.device(), [1; 16].into());
    let post = sheaf_sdk::testing::post_id(device, id).to_vec();
    let edit = wire::Content::new(
        0,
        Kind::Edit(wire::Edit {
            post,
            text: "his".into(),
            ..Default::default()
        }),
    );
    let sealed = before
        .machine
        .seal(&before.me, [3; 16].into(), &edit, &mut before.rng);
    let mut squat = before.machine.open(&sealed.unwrap()).unwrap().evidence;
    squat.signed.as_mut().unwrap().content = edit.encode_to_vec();
    let squat = wire::SharedPost {
        evidence: squat.encode_to_vec(),
        device: device.to_vec(),
        id: id.to_vec(),
    };

    // Bob's client adds Dave, and its own briefing never reaches the relay.
    let dave = scene.world.register("dave").await;
    scene
        .bob
        .tap
        .intercept("Submit", |_| std::future::pending());
    scene.bob.add(scene.group, &["dave"]).await.unwrap();
    quiet().await;
    let mut bob = Hostile::take_over(&scene, &scene.bob).await;
    scene.bob.tap.behave();
    let card = wire::Card {
        stamp: 1,
        display_name: "Made Up".into(),
        avatar: None,
    }
    .encode_to_vec();
    let statement = bob
        .me
        .realm
        .encode("card")
        .array(alice.me.certificate.hash())
        .bytes(&card)
        .finish();
    let annex = wire::Annex {
        cards: vec![wire::SignedCard {
            card,
            signature: bob.me.signer.sign(&statement),
            leaf: alice.machine.leaf_index(),
        }],
        history: vec![
            squat,
            evidence(text(0, "false").encode_to_vec()),
            evidence(opened.content.clone()),
        ],
    };
    let key = Secret::random(&mut bob.rng);
    let annex = aead::seal(&key, &[], &annex.encode_to_vec(), &mut bob.rng);
    let briefing = wire::Briefing {
        key: key.expose().to_vec(),
        digest: hash("annex", &[&annex]).to_vec(),
    };
    let content = wire::Content::new(0, Kind::Briefing(briefing));
    let sealed = bob
        .machine
        .seal(&bob.me, [2; 16].into(), &content, &mut bob.rng)
        .unwrap();
    let annex_leaves = vec![dave.machine(scene.group).await.unwrap().leaf_index()];
    bob.post(wire::SealedMessage {
        annex,
        annex_leaves,
        ..sealed
    })
    .await
    .unwrap();
    quiet().await;

    let seen = dave.messages(scene.group, None, 10).await.unwrap().messages;
    assert_eq!(
        Vec::from_iter(seen.iter().map(|it| (&*it.sender, &*it.text))),
        [("alice", "true")]
    );
    assert_eq!(scene.member(&dave, "alice").await.display_name, "alice");
}

#[tokio::test(start_paused = true)]
async fn a_deletion_that_overtakes_the_shared_history_holds() {
    let scene = Scene::start().await;
    scene
        .alice
        .update_group(scene.group, Update::default().shares_history(true))
        .await
        .unwrap();
    let regretted = scene.bob.send(scene.group, "regretted").await.unwrap();
    scene.say(&scene.alice, "kept").await;
    let (dave, (release, held)) = (
        scene.world.register("dave").await,
        tokio::sync::watch::channel(false),
    );
    scene.alice.tap.intercept("Submit", move |call| {
        let mut held = held.clone();
        async move {
            held.wait_for(|it| *it).await.unwrap();
            call.forward().await
        }
    });
    scene.alice.add(scene.group, &["dave"]).await.unwrap();
    scene.bob.delete(scene.group, regretted.id).await.unwrap();
    release.send(true).unwrap();
    quiet().await;
    let seen = dave.messages(scene.group, None, 10).await.unwrap().messages;
    assert_eq!(Vec::from_iter(seen.iter().map(|it| &*it.text)), ["kept"]);
}

#[tokio::test(start_paused = true)]
async fn a_link_that_was_revoked_offline_lets_nobody_in_through_its_revoker() {
    let scene = Scene::start().await;
    let dave = scene.world.register("dave").await;
    let link = scene
        .alice
        .create_invite_link(scene.group, LinkTerms::default())
        .await
        .unwrap()
        .link;
    for member in [&scene.alice, &scene.bob, &scene.carol] {
        member.unplug();
    }
    scene
        .alice
        .revoke_invite_link(scene.group, &link.id)
        .await
        .unwrap();
    dave.join_group(&link.url.unwrap()).await.unwrap();
    scene.alice.reconnect().await;
    assert_eq!(scene.alice.invite_links(scene.group).await.unwrap(), []);
    assert_eq!(scene.names(&scene.alice).await, ["alice", "bob", "carol"]);
}

#[tokio::test(start_paused = true)]
async fn a_knock_is_tried_again_after_a_failure_and_lapses_after_a_month() {
    let scene = Scene::start().await;
    let (dave, erin) = (
        scene.world.register("dave").await,
        scene.world.register("erin").await,
    );
    let url = async |terms| {
        scene
            .alice
            .create_invite_link(scene.group, terms)
            .await
            .unwrap()
            .link
            .url
            .unwrap()
    };
    let (open, approved) = (
        url(LinkTerms::default()).await,
        url(LinkTerms::default().needs_approval(true)).await,
    );
    scene.bob.unplug();
    scene.carol.unplug();
    let refusal = Refusal::new(Reason::Limit, "the disk is full");
    scene.alice.tap.intercept("SubmitCommit", move |_| {
        std::future::ready(Err(refusal.clone().into()))
    });
    dave.join_group(&open).await.unwrap();
    erin.join_group(&approved).await.unwrap();
    quiet().await;
    assert!(
        scene
            .alice
            .answer_join_request(scene.group, "erin", true)
            .await
            .is_err()
    );
    scene.alice.tap.behave();
    assert_eq!(scene.names(&scene.alice).await, ["alice", "bob", "carol"]);
    scene.world.skip(600).await;
    assert_eq!(scene.info(&dave).await.status, Status::Active);
    assert_eq!(scene.info(&scene.alice).await.join_requests, 1);
    scene.world.skip(30 * DAY).await;
    assert_eq!(scene.info(&scene.alice).await.join_requests, 0);
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_leaves_its_posts_file_unsigned_is_ignored() {
    let scene = Scene::start().await;
    let sent = scene
        .bob
        .send_attachment(scene.group, "first", "a", "", &b"rude"[..])
        .await
        .unwrap();
    scene
        .bob
        .edit(scene.group, sent.id, "second")
        .await
        .unwrap();
    quiet().await;
    let mut bob = Hostile::take_over(&scene, &scene.bob).await;
    let edit = wire::Edit {
        post: sent.id.to_vec(),
        text: "third".into(),
        ..Default::default()
    };
    bob.say([9; 16].into(), wire::Content::new(0, Kind::Edit(edit)))
        .await;
    assert_eq!(
        scene
            .alice
            .message(scene.group, sent.id)
            .await
            .unwrap()
            .text,
        "second"
    );
}
