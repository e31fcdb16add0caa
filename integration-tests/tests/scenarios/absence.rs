//! A member is away while its group moves on.

use sheaf_load::{
    raw::Raw,
    stage::{Stage, agree, found, say, sync, texts},
    steps::{add, all_read, epoch, offline, online, remove, repairers, rotate, troubles},
};
use sheaf_proto::wire::{entry, follow_response::Kind};
use sheaf_relay::Limits;
use sheaf_sdk::{Client, EventKind, GapCause, GroupId, Options, Status};

use crate::support::clock::{DAY, TimedStage};

/// Alice misses 50 commits, and sends the moment she is back. Everybody gets her message once.
#[tokio::test]
async fn a_message_from_fifty_epochs_behind_arrives_once() {
    let (stage, home) = (Stage::start().await, Options::in_memory());
    let alice = stage.register(home.clone(), "alice").await;
    let [bob, carol] = stage.in_memory(["bob", "carol"]).await;
    let group = found(&alice, &[&bob, &carol]).await;
    let before = epoch(&alice, group).await;
    alice.close().await.unwrap();
    for _ in 0..25 {
        rotate(&bob, group).await;
        rotate(&carol, group).await;
    }

    let alice = Client::open(home).await.unwrap();
    say(&alice, group, "what did I miss?").await;
    assert_eq!(epoch(&alice, group).await, before + 50);
    all_read(&[&alice, &bob, &carol], group, &["what did I miss?"]).await;
}

/// Bob reads Alice's first message and goes away. She sends `text` and replaces her keys, and
/// `days` later sends "recent". Gives Alice, Bob's home and their group.
async fn bob_away(stage: &TimedStage, text: &str, days: i64) -> (Client, Options, GroupId) {
    let (alice, _) = stage.register("alice").await;
    let (bob, home) = stage.register("bob").await;
    let group = found(&alice, &[&bob]).await;
    say(&alice, group, "read").await;
    sync(&[&bob]).await;
    bob.close().await.unwrap();
    say(&alice, group, text).await;
    rotate(&alice, group).await;
    stage.clock.advance(days * DAY);
    say(&alice, group, "recent").await;
    (alice, home, group)
}

/// The relay's copy of the log as the client's device could fetch it: how many messages it has,
/// and whether the device's welcome still has its ciphertext.
async fn kept(client: &Client, group: GroupId) -> (usize, bool) {
    let log = Raw::of(client).await.read(group, None).await.unwrap();
    let is_message = |it: &&Kind| matches!(it, Kind::Entry(it) if matches!(it.kind, Some(entry::Kind::Message(_))));
    let opens = |it: &Kind| matches!(it, Kind::Welcome(it) if it.commit.iter().any(|it| !it.share.is_empty()));
    (log.iter().filter(is_message).count(), log.iter().any(opens))
}

/// Bob has missed one message and nothing else, and has needed no repair.
async fn lost_only_the_old_message(bob: &Client, group: GroupId) {
    assert_eq!(texts(bob, group).await, ["read", "recent"]);
    let reported = troubles(bob, group).await;
    let [EventKind::Gap(gap)] = &reported[..] else {
        panic!("{reported:?}");
    };
    assert_eq!((&gap.cause, gap.messages), (&GapCause::Expired, 1));
    assert_eq!(repairers(bob, group).await, [""; 0]);
}

/// What waited for Bob is deleted by the first pass after his return.
#[tokio::test]
async fn outstaying_retention_loses_nothing() {
    let stage = TimedStage::start().await;
    let (_alice, home, group) = bob_away(&stage, "old", 300).await;
    stage.relay.expire().await;

    let bob = online(home).await;
    all_read(&[&bob], group, &["read", "old", "recent"]).await;
    say(&bob, group, "back").await;
    assert_eq!(repairers(&bob, group).await, [""; 0]);
    assert_eq!(kept(&bob, group).await, (4, true));
    stage.relay.expire().await;
    assert_eq!(kept(&bob, group).await, (2, false));
}

#[tokio::test]
async fn an_invitation_waits_past_retention() {
    let stage = TimedStage::start().await;
    let (alice, _) = stage.register("alice").await;
    let (bob, home) = stage.register("bob").await;
    bob.close().await.unwrap();
    let group = found(&alice, &[]).await;
    say(&alice, group, "before the invitation").await;
    stage.clock.advance(10 * DAY);
    add(&alice, group, &["bob"]).await;
    say(&alice, group, "hello").await;
    stage.clock.advance(200 * DAY);
    rotate(&alice, group).await;
    stage.relay.expire().await;

    assert_eq!(kept(&alice, group).await.0, 1);
    all_read(&[&online(home).await], group, &["hello"]).await;
}

#[tokio::test]
async fn after_over_a_year_the_messages_that_remain_still_open() {
    let stage = TimedStage::start().await;
    let (_alice, home, group) = bob_away(&stage, "old", 366).await;
    stage.relay.expire().await;
    lost_only_the_old_message(&online(home).await, group).await;
}

#[tokio::test]
async fn near_either_quota_unfetched_messages_go_first() {
    let quotas: [fn(&mut Limits); 2] = [
        |it| it.stored_bytes_per_group = CROWDED,
        |it| it.stored_bytes = CROWDED,
    ];
    for quota in quotas {
        let stage = TimedStage::start_with(quota).await;
        let (_alice, home, group) = bob_away(&stage, &long_text(), 91).await;
        stage.relay.expire().await;
        lost_only_the_old_message(&online(home).await, group).await;
    }
}

/// Bob can fetch what was sent before his removal for as long as the relay keeps any message.
#[tokio::test]
async fn a_removed_member_has_the_time_of_retention_to_catch_up() {
    for (days, expected) in [(89, &["read", "old", "recent"][..]), (91, &["read"])] {
        let stage = TimedStage::start().await;
        let (alice, home, group) = bob_away(&stage, "old", 100).await;
        remove(&alice, group, "bob").await;
        stage.clock.advance(days * DAY);
        rotate(&alice, group).await;
        stage.relay.expire().await;

        let bob = online(home).await;
        assert_eq!(texts(&bob, group).await, expected);
        assert_eq!(bob.group(group).await.unwrap().status, Status::Removed);
    }
}

/// A quota that [`long_text`] brings a group near to.
const CROWDED: u64 = 256 << 10;

fn long_text() -> String {
    "x".repeat(200 << 10)
}

/// Bob stays away while the group is so full that the relay deletes messages and the ciphertext of
/// a commit. He is told of every message that he cannot read, repairs with nobody else online, and
/// takes part again.
#[tokio::test]
async fn outstaying_retention_in_a_full_group_gives_a_gap_and_a_repair() {
    let stage = TimedStage::start_with(|it| it.stored_bytes_per_group = CROWDED).await;
    let (alice, alices_home) = stage.register("alice").await;
    let (bob, bobs_home) = stage.register("bob").await;
    let group = found(&alice, &[&bob]).await;
    say(&alice, group, "read").await;
    sync(&[&bob]).await;
    bob.close().await.unwrap();
    let first = say(&alice, group, "deleted").await;
    let last = say(&alice, group, "deleted too").await;
    rotate(&alice, group).await;
    stage.clock.advance(91 * DAY);
    let closed = say(&alice, group, &long_text()).await;
    alice.close().await.unwrap();
    stage.relay.expire().await;

    let bob = online(bobs_home).await;
    assert_eq!(repairers(&bob, group).await, ["bob"]);
    let reported = troubles(&bob, group).await;
    let [
        EventKind::Gap(expired),
        EventKind::CannotOpen { .. },
        EventKind::Gap(unopened),
    ] = &reported[..]
    else {
        panic!("{reported:?}");
    };
    assert_eq!(expired.cause, GapCause::Expired);
    assert_eq!(
        (expired.first, expired.last, expired.messages),
        (first, last, 2)
    );
    assert_eq!((&unopened.cause, unopened.messages), (&GapCause::Closed, 1));
    assert!((unopened.first..=unopened.last).contains(&closed));

    say(&bob, group, "back").await;
    let alice = online(alices_home).await;
    say(&alice, group, "welcome back").await;
    agree(&[&alice, &bob], group).await;
    assert_eq!(texts(&bob, group).await, ["read", "back", "welcome back"]);
    assert_eq!(texts(&alice, group).await[4..], ["back", "welcome back"]);
    assert_eq!(repairers(&alice, group).await, ["bob"]);
    assert_eq!(troubles(&alice, group).await, []);
}

/// Bob's leaf is still the key package that he was added with, and he is idle until long after it
/// has expired. That keeps nobody out: Carol joins, and Bob reads on when he returns.
#[tokio::test]
async fn an_idle_members_expired_keys_keep_nobody_out() {
    let stage = TimedStage::start().await;
    let (alice, _) = stage.register("alice").await;
    let (bob, home) = stage.register("bob").await;
    let group = found(&alice, &[&bob]).await;
    bob.close().await.unwrap();
    stage.clock.advance(300 * DAY);

    let (carol, _) = stage.register("carol").await;
    add(&alice, group, &["carol"]).await;
    sync(&[&carol]).await;
    say(&carol, group, "hello").await;
    let bob = online(home).await;
    let all = [&alice, &bob, &carol];
    assert_eq!(agree(&all, group).await, ["alice", "bob", "carol"]);
    all_read(&all, group, &["hello"]).await;
}

/// Dave is invited while he is offline, and the roster then changes 20 times. When he connects he
/// has the present roster, and every message since his invitation and none from before it.
#[tokio::test]
async fn an_offline_invitee_follows_twenty_roster_changes() {
    let stage = Stage::start().await;
    let [alice, bob] = stage.in_memory(["alice", "bob"]).await;
    let home = offline(&stage, "dave").await;
    let group = found(&alice, &[&bob]).await;
    say(&bob, group, "before the invitation").await;
    add(&alice, group, &["dave"]).await;
    let mut sent = Vec::new();
    for change in 0..20 {
        if change % 4 == 3 {
            remove(&alice, group, &format!("guest-{}", change - 2)).await;
        } else {
            let guest = format!("guest-{change}");
            offline(&stage, &guest).await;
            add(&alice, group, &[guest]).await;
        }
        sent.push(format!("after change {change}"));
        say(&bob, group, &sent[change]).await;
    }

    let dave = online(home).await;
    assert_eq!(agree(&[&alice, &bob, &dave], group).await.len(), 3 + 15 - 5);
    all_read(&[&dave], group, &sent).await;
}
