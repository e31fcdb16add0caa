//! A member that sends garbage through an honest relay, which cannot tell it from ciphertext.

use std::sync::Arc;

use prost::Message;
use sheaf_crypto::{aead, kdf};
use sheaf_proto::{MessageId, wire};
use sheaf_sdk::{Client, EventKind, Outcome, testing::Proposal};
use tokio::sync::Mutex;

use crate::support::{
    hostile::Hostile,
    scene::{Report, Scene},
    tap::entry_in,
    world::Member,
};

/// Five members. Mallory has set the nodes that she shares with Carol, and with Alice and Bob.
struct Siege {
    scene: Scene,
    erin: Member,
    mallory: Hostile,
}

impl Siege {
    async fn start() -> Self {
        let scene = Scene::start().await;
        let mallory = scene.join("mallory").await;
        let erin = scene.join("erin").await;
        scene.promote("mallory").await;
        scene.rotate(&mallory).await;
        let mallory = Hostile::take_over(&scene, &mallory).await;
        Self {
            scene,
            erin,
            mallory,
        }
    }

    fn honest(&self) -> [&Client; 4] {
        [
            &self.scene.alice,
            &self.scene.bob,
            &self.scene.carol,
            &self.erin,
        ]
    }

    async fn submit(&mut self, commit: wire::Commit) {
        self.mallory.submit(commit).await.unwrap();
        self.scene.settle().await;
    }

    /// Those who were told that they could not open a commit of Mallory's.
    async fn accusers(&self) -> Vec<&str> {
        let accuses =
            |kind: &_| matches!(kind, EventKind::CannotOpen { by, .. } if by == "mallory");
        let mut names = Vec::new();
        for member in self.honest() {
            if self.scene.events(member).await.iter().any(accuses) {
                names.push(member.profile().name.as_str());
            }
        }
        names
    }

    /// Checks that the log has these repairs and gets no more, that everybody was shown who caused
    /// the first, and that the group works with Mallory and after her removal.
    async fn assert_healed(&self, repairs: &[bool]) {
        let scene = &self.scene;
        scene.world.skip(0).await;
        assert_eq!(scene.head().repairs, repairs);
        for member in self.honest() {
            let blames = |kind: &_| matches!(kind, EventKind::Changed(it) if it.repair_after.as_deref() == Some("mallory"));
            assert_eq!(
                scene.events(member).await.iter().any(blames),
                !repairs.is_empty()
            );
        }
        scene.assert_all_talk(&self.honest()).await;
        scene.remove("mallory").await;
        scene.assert_all_talk(&self.honest()).await;
        assert_eq!(scene.head().repairs, repairs);
        assert!(!scene.names(&self.erin).await.contains(&"mallory".into()));
    }

    /// An update in which the shares of these leaves are damaged, and no others.
    async fn update_spoiled_for(&mut self, victims: &[u32]) -> wire::Commit {
        let mut commit = self.mallory.commit(&Proposal::default()).await;
        let (state, body) = (self.scene.head().state, commit.body.as_mut().unwrap());
        let verified = state.verify(commit.header.as_ref().unwrap()).unwrap();
        let routing = verified.check_body(body).unwrap();
        let spared = |ciphertext: &[u8]| {
            let others = (0..5).filter(|leaf| !victims.contains(leaf));
            Vec::from_iter(others.map(|leaf| routing.share(state.realm(), ciphertext, leaf)))
        };
        let intact = spared(&body.ciphertext);
        for index in (0..body.ciphertext.len()).step_by(32) {
            body.ciphertext[index] ^= 1;
            if spared(&body.ciphertext) != intact {
                body.ciphertext[index] ^= 1;
            }
        }
        commit
    }
}

const EVERYBODY: [&str; 4] = ["alice", "bob", "carol", "erin"];

#[tokio::test(start_paused = true)]
async fn one_repair_undoes_garbage_sent_to_some_or_to_all() {
    let cases: [(&[u32], &[&str]); 4] = [
        (&[1], &["bob"]),
        (&[2], &["carol"]),
        (&[0, 2, 4], &["alice", "carol", "erin"]),
        (&[0, 1, 2, 4], &EVERYBODY),
    ];
    for (leaves, victims) in cases {
        let mut siege = Siege::start().await;
        let commit = siege.update_spoiled_for(leaves).await;
        siege.submit(commit).await;
        assert_eq!(siege.accusers().await, victims);
        siege.assert_healed(&[true]).await;
    }
}

/// Carol cannot know the secret of the node above her that Mallory set, so the repair must not use it.
#[tokio::test(start_paused = true)]
async fn the_repair_also_serves_a_victim_that_is_away() {
    let mut siege = Siege::start().await;
    siege.scene.carol.unplug();
    let commit = siege.mallory.noise(None);
    siege.submit(commit).await;
    siege
        .scene
        .say(&siege.scene.alice, "after the repair")
        .await;
    siege.scene.carol.reconnect().await;
    assert_eq!(
        siege.scene.texts(&siege.scene.carol).await,
        ["after the repair"]
    );
    siege.assert_healed(&[true]).await;
}

#[tokio::test(start_paused = true)]
async fn one_repair_undoes_a_wrong_tag() {
    let policy = wire::operation::Kind::Policy(wire::Policy {
        anyone_may_add: true,
    });
    for operations in [vec![], vec![wire::Operation { kind: Some(policy) }]] {
        let mut siege = Siege::start().await;
        let commit = siege
            .mallory
            .commit(&Proposal {
                operations,
                ..Proposal::default()
            })
            .await;
        let commit = siege.mallory.with_wrong_tag(commit);
        siege.submit(commit).await;
        assert_eq!(siege.accusers().await, EVERYBODY);
        siege.assert_healed(&[true]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn one_repair_undoes_a_garbage_repair() {
    for blanks in [false, true] {
        let mut siege = Siege::start().await;
        let commit = siege.mallory.noise(Some(blanks));
        siege.submit(commit).await;
        assert_eq!(siege.accusers().await, EVERYBODY);
        siege.assert_healed(&[blanks, true]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_joiner_repairs_a_garbage_welcome() {
    let mut siege = Siege::start().await;
    let frank = siege.scene.world.register("frank").await;
    let proposal = siege.mallory.adding(&["frank"]).await;
    let mut commit = siege.mallory.commit(&proposal).await;
    let welcome = &mut commit.body.as_mut().unwrap().welcome;
    *welcome = siege.mallory.random(welcome.len());
    siege.submit(commit).await;

    assert_eq!(siege.accusers().await, [""; 0]);
    assert_eq!(siege.scene.reports(&frank).await, [Report::CannotOpen]);
    assert_eq!(siege.scene.info(&frank).await.title, "the test");
    siege.assert_healed(&[false]).await;
    siege.scene.assert_recovers(&frank).await;
}

#[tokio::test(start_paused = true)]
async fn each_of_many_bad_commits_costs_one_repair() {
    let mut siege = Siege::start().await;
    for _ in 0..6 {
        let commit = siege.mallory.noise(None);
        siege.submit(commit).await;
    }
    siege.assert_healed(&[true; 6]).await;
}

#[tokio::test(start_paused = true)]
async fn after_bad_commits_in_a_row_each_member_repairs_once() {
    let mut siege = Siege::start().await;
    let Siege {
        scene,
        erin,
        mallory,
    } = &mut siege;
    let members = [&scene.alice, &scene.bob, &scene.carol, erin];
    members.iter().for_each(|member| member.unplug());
    for blanks in [None, Some(true), None] {
        let commit = mallory.noise(blanks);
        mallory.submit(commit).await.unwrap();
    }
    futures_util::future::join_all(members.map(Member::reconnect)).await;
    siege
        .assert_healed(&[true, false, false, false, false])
        .await;
}

/// Mallory never wins a race. She only answers at once whatever Alice commits.
#[tokio::test(start_paused = true)]
async fn an_admin_removes_a_member_that_spoils_every_repair() {
    let Siege {
        scene,
        erin,
        mut mallory,
    } = Siege::start().await;
    let others = [&scene.bob, &scene.carol, &erin];
    others.iter().for_each(|member| member.unplug());
    scene.alice.unplug();
    let commit = mallory.noise(None);
    mallory.submit(commit).await.unwrap();
    scene.alice.remove(scene.group, &["mallory"]).await.unwrap();

    let mallory = Arc::new(Mutex::new(mallory));
    scene.alice.tap.intercept("SubmitCommit", move |call| {
        let mallory = mallory.clone();
        async move {
            let answer = call.forward().await?;
            let mut mallory = mallory.lock().await;
            if mallory
                .head()
                .state
                .is_member(mallory.me.certificate.account())
            {
                let commit = mallory.noise(None);
                mallory.submit(commit).await.unwrap();
            }
            Ok(answer)
        }
    });
    scene.alice.reconnect().await;
    let repairs = scene.head().repairs.len();
    assert_eq!(
        scene.names(&scene.alice).await,
        EVERYBODY,
        "after {repairs} repairs"
    );

    scene.alice.tap.behave();
    futures_util::future::join_all(others.map(Member::reconnect)).await;
    scene
        .assert_all_talk(&[&scene.bob, &scene.carol, &erin])
        .await;
}

fn text(text: &str) -> wire::Content {
    sheaf_sdk::testing::text(0, text)
}

#[tokio::test(start_paused = true)]
async fn garbage_messages_are_reported_and_change_nothing() {
    let mut siege = Siege::start().await;
    let Siege { scene, mallory, .. } = &mut siege;
    let mut seal = |id, content| {
        let id = MessageId::from([id; 16]);
        mallory
            .machine
            .seal(&mallory.me, id, &content, &mut mallory.rng)
            .unwrap()
    };
    let (good, unknown_kind) = (seal(1, text("true")), seal(2, wire::Content::default()));
    let garbage = [
        wire::SealedMessage {
            ciphertext: vec![1],
            ..good.clone()
        },
        wire::SealedMessage {
            ciphertext: mallory.random(5_000),
            ..good.clone()
        },
        wire::SealedMessage {
            generation: sheaf_proto::limits::GENERATIONS - 1,
            ..good.clone()
        },
        wire::SealedMessage {
            id: vec![3; 16],
            ..good.clone()
        },
    ];
    // The last one opens, but its key has been spent by the one before.
    for message in garbage
        .into_iter()
        .chain([good.clone(), good, unknown_kind])
    {
        mallory.post(message).await.unwrap();
    }
    scene.settle().await;
    for member in siege.honest() {
        let events = siege.scene.events(member).await;
        let blames = |kind: &&_| matches!(kind, EventKind::Unreadable { sender: Some(name), .. } if name == "mallory");
        assert_eq!(events.iter().filter(blames).count(), 5);
        assert_eq!(siege.scene.reports(member).await, [Report::Unreadable; 5]);
        assert_eq!(siege.scene.texts(member).await, ["true"]);
    }
    siege.assert_healed(&[]).await;
}

/// Every member can derive every sender's keys, so only the signature stands in the way.
#[tokio::test(start_paused = true)]
async fn a_message_in_anothers_name_is_refused_and_spends_no_key() {
    let scene = Scene::start().await;
    let client = scene.join("mallory").await;
    let secrets = client.secrets().await.unwrap();
    let mut mallory = Hostile::take_over(&scene, &client).await;
    let (state, me) = (scene.head().state, mallory.me.clone());

    // Alice's true message shows which of the secrets gives her first key.
    scene.bob.tap.withhold();
    scene.say(&scene.alice, "true").await;
    let mut delivery = scene.bob.tap.behave().remove(0);
    let entry = entry_in(&mut delivery).unwrap().clone();
    let Some(wire::entry::Kind::Message(mut sealed)) = entry.kind else {
        panic!("the entry is Alice's message");
    };
    let envelope = me.realm.encode("envelope").bytes(&state.context());
    let aad = envelope
        .number(0u32)
        .number(0u32)
        .bytes(&sealed.id)
        .finish();
    let mut keys = secrets.iter().map(|root| {
        let left = |secret: &[u8]| *kdf(secret, "sender-tree", &[0]).expose();
        kdf(&left(&left(root.expose())), "message-key", &[])
    });
    let (key, plaintext) = keys
        .find_map(|key| {
            Some((
                key.clone(),
                aead::open(&key, &aad, &sealed.ciphertext).ok()?,
            ))
        })
        .unwrap();
    let mut signed = wire::SignedContent::decode_length_delimited(plaintext.expose()).unwrap();
    signed.content = text("forged").encode_to_vec();
    let message = me
        .realm
        .encode("message")
        .array(me.certificate.hash())
        .bytes(&aad);
    let own_signature = me.signer.sign(
        &message
            .number(0u32)
            .number(0u32)
            .bytes(&signed.content)
            .finish(),
    );

    let mut seq = entry.seq;
    for signature in [signed.signature.clone(), own_signature] {
        signed.signature = signature;
        let forged = signed.encode_length_delimited_to_vec();
        sealed.ciphertext = aead::seal(&key, &aad, &forged, &mut mallory.rng);
        mallory
            .post(sealed.clone())
            .await
            .expect_err("the relay knows who is calling");
        scene
            .bob
            .tap
            .inject([scene.entry(seq, wire::entry::Kind::Message(sealed.clone()))]);
        seq += 1;
    }
    entry_in(&mut delivery).unwrap().seq = seq;
    scene.bob.tap.inject([delivery]);
    scene.settle().await;
    assert_eq!(scene.reports(&scene.bob).await, [Report::Unreadable; 2]);
    assert_eq!(scene.texts(&scene.bob).await, ["true"]);
    scene.assert_recovers(&scene.bob).await;
    assert_eq!(
        scene.alice.remove(scene.group, &["mallory"]).await,
        Ok(Outcome::Done(()))
    );
}
