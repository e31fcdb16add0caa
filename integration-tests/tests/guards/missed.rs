//! What is sent again to a device that could not open an epoch, and to nobody else.

use sheaf_proto::wire::{self, content::Kind};
use sheaf_sdk::{Client, Status};

use crate::support::{
    hostile::Hostile,
    scene::{Report, Scene},
    world::{DAY, quiet},
};

/// Bob says something in an epoch that Carol cannot open.
async fn miss(scene: &Scene, meanwhile: impl Future<Output = ()>) {
    let commits = async {
        scene.rotate(&scene.alice).await;
        scene.say(&scene.bob, "missed").await;
        meanwhile.await;
    };
    scene.provoke_repair(&scene.carol, commits).await;
}

/// A claim to have missed the whole log.
fn everything(scene: &Scene) -> wire::Content {
    let missed = wire::Missed {
        group: scene.group.to_vec(),
        first: 0,
        last: u64::MAX,
    };
    wire::Content::new(0, Kind::Missed(missed))
}

async fn resent(scene: &Scene, member: &Client) -> Vec<bool> {
    let page = member.messages(scene.group, None, 10).await.unwrap();
    page.messages.iter().map(|it| it.resent).collect()
}

#[tokio::test(start_paused = true)]
async fn a_gap_is_filled_after_the_repair_and_only_for_its_device() {
    let scene = Scene::start().await;
    scene.say(&scene.bob, "read").await;
    miss(&scene, async {
        let id = scene.bob.send(scene.group, "regretted").await.unwrap().id;
        scene.bob.delete(scene.group, id).await.unwrap();
        scene.bob.unplug();
        scene.say(&scene.alice, "hers").await;
    })
    .await;
    let dave = scene.join("dave").await;
    scene.bob.reconnect().await;

    assert_eq!(scene.texts(&scene.carol).await, ["read", "hers", "missed"]);
    assert_eq!(resent(&scene, &scene.carol).await, [false, true, true]);
    assert_eq!(
        scene.reports(&scene.carol).await,
        [Report::CannotOpen, Report::Gap]
    );
    assert_eq!(scene.info(&scene.carol).await.status, Status::Request);
    assert_eq!(resent(&scene, &scene.alice).await, [false; 4]);
    assert_eq!(scene.texts(&dave).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn what_amends_a_missed_post_waits_for_it_and_is_not_undone() {
    let scene = Scene::start().await;
    let (alice, group) = (&scene.alice, scene.group);
    let last = async |it: &Client| {
        it.messages(group, None, 1)
            .await
            .unwrap()
            .messages
            .remove(0)
    };
    miss(&scene, async {
        alice
            .react(group, last(alice).await.id, "👎")
            .await
            .unwrap();
        alice.unplug();
        scene.bob.unplug();
    })
    .await;
    let id = last(alice).await.id;
    alice.unreact(group, id, "👎").await.unwrap();
    alice.react(group, id, "👍").await.unwrap();
    alice.reconnect().await;
    scene.bob.reconnect().await;
    let message = last(&scene.carol).await;
    let emojis = Vec::from_iter(message.reactions.iter().map(|it| &it.emoji));
    assert_eq!((&*message.text, emojis), ("missed", vec![&"👍".to_owned()]));
}

#[tokio::test(start_paused = true)]
async fn what_is_over_a_week_old_stays_a_gap() {
    let scene = Scene::start().await;
    miss(&scene, async {
        scene.world.skip(8 * DAY).await;
        scene.say(&scene.bob, "recent").await;
    })
    .await;
    assert_eq!(scene.texts(&scene.carol).await, ["recent"]);
}

/// The thief takes Carol's keys, and claims to have missed everything.
#[tokio::test(start_paused = true)]
async fn a_thief_gets_nothing_without_a_repair_nor_from_before_the_last_signature() {
    for (repaired, signed, expected) in [(false, false, 0), (true, true, 0), (true, false, 1)] {
        let scene = Scene::start().await;
        scene.say(&scene.bob, "erased").await;
        scene.rotate(&scene.alice).await;
        if signed {
            scene.rotate(&scene.carol).await;
        }
        if repaired {
            scene
                .provoke_repair(&scene.alice, scene.rotate(&scene.bob))
                .await;
        }
        let before = scene.head().cursor.seq;
        let mut thief = Hostile::take_over(&scene, &scene.carol).await;
        for id in [1, 2] {
            thief.say([id; 16].into(), everything(&scene)).await;
        }
        quiet().await;
        assert_eq!(
            scene.head().cursor.seq - before - 2,
            expected,
            "{repaired} {signed}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_the_sender_could_not_open_acknowledges_too() {
    let scene = Scene::start().await;
    scene.rotate(&scene.carol).await;
    scene.say(&scene.bob, "erased").await;
    let commits = async {
        scene.rotate(&scene.alice).await;
        scene.say(&scene.carol, "she has read it").await;
    };
    scene.provoke_repair(&scene.bob, commits).await;
    let mut thief = Hostile::take_over(&scene, &scene.carol).await;
    let before = scene.head().cursor.seq;
    thief.say([1; 16].into(), everything(&scene)).await;
    assert_eq!(scene.head().cursor.seq, before + 1);
}

#[tokio::test(start_paused = true)]
async fn an_answer_counts_however_late_it_is_read() {
    let scene = Scene::start().await;
    miss(&scene, async { scene.bob.unplug() }).await;
    scene.carol.unplug();
    scene.bob.reconnect().await;
    scene.world.skip(8 * DAY).await;
    scene.carol.reconnect().await;
    assert_eq!(scene.texts(&scene.carol).await, ["missed"]);
}
