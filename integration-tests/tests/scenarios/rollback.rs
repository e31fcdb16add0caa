//! The relay is restored from a backup, and has lost entries that members have read.

use sheaf_load::{
    stage::{Stage, agree, copy_folder, found, say, sync, texts, wait_for},
    steps::{
        add, all_read, eventually, hear, link, member, online, promote, reconnect, remove, rotate,
        troubles,
    },
};
use sheaf_sdk::{Client, Distrust, Error, EventKind, GroupId, Outcome, Status, Update};
use tokio::io::AsyncReadExt;

use crate::support::proxy::{Mode, Proxy};

async fn back_up(stage: &mut Stage, clients: &[&Client]) {
    sync(clients).await;
    stage.stop_relay().await;
    copy_folder(&stage.path("relay"), &stage.path("backup"));
    stage.start_relay().await;
    reconnect(clients).await;
}

/// Puts the backup in place of the relay's folder, and leaves the relay stopped.
async fn lose_relay(stage: &mut Stage, clients: &[&Client]) {
    sync(clients).await;
    stage.stop_relay().await;
    copy_folder(&stage.path("backup"), &stage.path("relay"));
}

async fn queue(client: &Client, group: GroupId, text: &str) {
    let sent = client.send(group, text).await.unwrap();
    assert!(matches!(sent.seq, Outcome::Queued(_)));
}

/// Waits until the clients are together in a successor, and returns its roster.
async fn continued(clients: &[&Client], group: GroupId) -> Vec<String> {
    reconnect(clients).await;
    for client in clients {
        wait_for(client, |kind| matches!(kind, EventKind::Continued { .. })).await;
    }
    let roster = agree(clients, group).await;
    for client in clients {
        let current = client.machine(group).await.unwrap().public().group();
        assert_ne!(current, group);
        let listed = client.groups().await.unwrap();
        assert!(listed.iter().all(|info| info.id != current));
    }
    roster
}

#[tokio::test]
async fn a_conversation_goes_on_in_a_successor_and_other_groups_carry_on() {
    let mut stage = Stage::start().await;
    let (alice, bob) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let carol = stage.on_disk("carol").await;
    let all = [&alice, &bob, &carol];
    let (group, quiet) = (found(&alice, &all[1..]).await, found(&bob, &[&alice]).await);
    say(&bob, group, "backed up").await;
    say(&bob, quiet, "backed up").await;
    back_up(&mut stage, &all).await;
    rotate(&alice, group).await;
    say(&carol, group, "lost by the relay").await;

    lose_relay(&mut stage, &all).await;
    queue(&bob, group, "queued").await;
    queue(&alice, quiet, "queued").await;
    stage.start_relay().await;
    assert_eq!(continued(&all, group).await, ["alice", "bob", "carol"]);
    hear(&carol, "queued").await;
    say(&carol, group, "afterwards").await;
    sync(&all).await;
    for client in all {
        let expected = ["backed up", "lost by the relay", "queued", "afterwards"];
        assert_eq!(texts(client, group).await, expected);
        let reported = troubles(client, group).await;
        let [
            EventKind::RolledBack { .. },
            EventKind::Continued { by, .. },
        ] = &reported[..]
        else {
            panic!("{reported:?}");
        };
        let info = client.group(group).await.unwrap();
        assert_eq!((&**by, &*info.title), ("alice", "the test"));
        let admins: Vec<_> = info.members.iter().map(|it| it.admin).collect();
        assert_eq!(admins, [true, false, false]);
    }
    all_read(&[&alice, &bob], quiet, &["backed up", "queued"]).await;
}

#[tokio::test]
async fn an_admin_who_was_offline_and_lost_nothing_founds_the_successor() {
    let mut stage = Stage::start().await;
    let (alice, bob) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let carol = stage.on_disk("carol").await;
    let group = found(&alice, &[&bob, &carol]).await;
    alice.close().await.unwrap();
    back_up(&mut stage, &[&bob, &carol]).await;
    say(&bob, group, "lost by the relay").await;

    lose_relay(&mut stage, &[&bob, &carol]).await;
    stage.start_relay().await;
    reconnect(&[&bob, &carol]).await;
    let held = bob.send(group, "queued").await.unwrap().seq;
    assert_eq!(held, Outcome::Queued(Error::Inactive(Status::RolledBack)));

    let alice = online(stage.path("alice")).await;
    let all = [&alice, &bob, &carol];
    assert_eq!(continued(&all, group).await, ["alice", "bob", "carol"]);
    let told = troubles(&alice, group).await.remove(0);
    assert!(
        matches!(
            told,
            EventKind::RolledBack {
                reported_by: Some(_),
                ..
            }
        ),
        "{told:?}"
    );
    for client in [&alice, &carol] {
        assert_eq!(texts(client, group).await, ["lost by the relay", "queued"]);
    }
}

#[tokio::test]
async fn what_the_relay_acknowledged_and_lost_arrives_with_its_file_and_title() {
    let mut stage = Stage::start().await;
    let (alice, bob) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let group = found(&alice, &[&bob]).await;
    say(&bob, group, "first").await;
    bob.close().await.unwrap();
    back_up(&mut stage, &[&alice]).await;
    let sent = alice.send_attachment(group, "acknowledged", "note", "", &b"kept"[..]);
    let sent = sent.await.unwrap().id;
    alice
        .update_group(group, Update::default().title("Renamed"))
        .await
        .unwrap();

    lose_relay(&mut stage, &[&alice]).await;
    stage.start_relay().await;
    reconnect(&[&alice]).await;
    say(&alice, group, "later").await;
    alice.close().await.unwrap();
    let bob = online(stage.path("bob")).await;
    assert_eq!(texts(&bob, group).await, ["first", "acknowledged", "later"]);
    assert_eq!(bob.group(group).await.unwrap().title, "Renamed");
    let (mut file, mut text) = (
        bob.open_attachment(group, sent).await.unwrap(),
        String::new(),
    );
    file.read_to_string(&mut text).await.unwrap();
    assert_eq!(text, "kept");
}

#[tokio::test]
async fn a_member_whose_welcome_was_lost_gets_what_was_sent_to_it() {
    let mut stage = Stage::start().await;
    let (alice, bob) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    bob.close().await.unwrap();
    back_up(&mut stage, &[&alice]).await;
    let group = alice.create_group("Lost", &["bob"]).await.unwrap().id;
    say(&alice, group, "lost with the welcome").await;

    lose_relay(&mut stage, &[&alice]).await;
    stage.start_relay().await;
    reconnect(&[&alice]).await;
    let bob = online(stage.path("bob")).await;
    hear(&bob, "lost with the welcome").await;
}

#[tokio::test]
async fn an_account_that_the_restored_relay_lacks_is_added_once_it_is_back() {
    let mut stage = Stage::start().await;
    let alice = stage.on_disk("alice").await;
    let group = found(&alice, &[]).await;
    back_up(&mut stage, &[&alice]).await;
    let bob = stage.on_disk("bob").await;
    add(&alice, group, &["bob"]).await;
    sync(&[&bob]).await;
    bob.close().await.unwrap();
    say(&alice, group, "lost by the relay").await;

    lose_relay(&mut stage, &[&alice]).await;
    stage.start_relay().await;
    wait_for(&alice, |kind| matches!(kind, EventKind::NotAdded(_))).await;
    alice.close().await.unwrap();
    let bob = online(stage.path("bob")).await;
    let alice = online(stage.path("alice")).await;
    assert_eq!(continued(&[&alice, &bob], group).await, ["alice", "bob"]);
    assert_eq!(texts(&bob, group).await, ["lost by the relay"]);
}

#[tokio::test]
async fn a_founder_that_is_restored_still_adds_those_who_were_to_come() {
    let mut stage = Stage::start().await;
    let (home, copy) = (stage.path("alice"), stage.path("copy"));
    let alice = stage.on_disk("alice").await;
    let group = found(&alice, &[]).await;
    back_up(&mut stage, &[&alice]).await;
    let bob = stage.on_disk("bob").await;
    add(&alice, group, &["bob"]).await;
    lose_relay(&mut stage, &[&alice, &bob]).await;
    for client in [alice, bob] {
        client.close().await.unwrap();
    }
    copy_folder(&home, &copy);

    stage.start_relay().await;
    let alice = online(&home).await;
    wait_for(&alice, |kind| matches!(kind, EventKind::NotAdded(_))).await;
    alice.close().await.unwrap();
    copy_folder(&copy, &home);
    let (bob, alice) = (online(stage.path("bob")).await, online(&home).await);
    assert_eq!(continued(&[&alice, &bob], group).await, ["alice", "bob"]);
}

#[tokio::test]
async fn a_founder_brings_in_its_own_device_that_only_the_restored_relay_knows() {
    let mut stage = Stage::start().await;
    let alice = stage.on_disk("alice").await;
    let phrase = alice.recovery_phrase().await.unwrap().unwrap();
    let group = found(&alice, &[]).await;
    back_up(&mut stage, &[&alice]).await;
    say(&alice, group, "lost by the relay").await;
    lose_relay(&mut stage, &[&alice]).await;
    alice.close().await.unwrap();

    stage.start_relay().await;
    let phone = Client::recover(stage.path("phone"), "alice", stage.invite(), phrase);
    let phone = phone.await.unwrap();
    sync(&[&phone]).await;
    let alice = online(stage.path("alice")).await;
    say(&alice, group, "afterwards").await;
    hear(&phone, "afterwards").await;
}

#[tokio::test]
async fn a_key_package_that_is_handed_out_again_is_withdrawn_and_loses_no_message() {
    let mut stage = Stage::start().await;
    let (alice, bob) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    back_up(&mut stage, &[&alice, &bob]).await;
    let group = found(&alice, &[&bob]).await;
    bob.close().await.unwrap();
    say(&alice, group, "lost by the relay").await;

    // Alice gets the package that Bob has used and erased, so his welcome does not open.
    lose_relay(&mut stage, &[&alice]).await;
    stage.start_relay().await;
    reconnect(&[&alice]).await;
    let bob = online(stage.path("bob")).await;
    hear(&bob, "lost by the relay").await;

    // If he is there first, nobody gets it.
    lose_relay(&mut stage, &[&alice, &bob]).await;
    alice.close().await.unwrap();
    stage.start_relay().await;
    reconnect(&[&bob]).await;
    let [carol] = stage.in_memory(["carol"]).await;
    let fresh = found(&carol, &[&bob]).await;
    assert_eq!(troubles(&bob, fresh).await, []);
}

#[tokio::test]
async fn two_admins_who_both_found_a_successor_end_up_in_one() {
    let mut stage = Stage::start().await;
    let proxies = [Proxy::start(&stage).await, Proxy::start(&stage).await];
    let alice = proxies[0]
        .register(stage.path("alice").into(), "alice")
        .await;
    let bob = proxies[1].register(stage.path("bob").into(), "bob").await;
    let carol = stage.on_disk("carol").await;
    let all = [&alice, &bob, &carol];
    let group = found(&alice, &all[1..]).await;
    promote(&alice, group, &["bob"]).await;
    back_up(&mut stage, &all).await;
    say(&carol, group, "lost by the relay").await;

    lose_relay(&mut stage, &all).await;
    for client in all {
        queue(client, group, &client.profile().name).await;
    }
    proxies.iter().for_each(|proxy| proxy.trap(Mode::Hold));
    stage.start_relay().await;
    let mut rivals = Vec::new();
    for (proxy, admin) in proxies.iter().zip(all) {
        proxy.trapped().await;
        rivals.push(admin.machine(group).await.unwrap().public().group());
    }
    assert!(rivals[0] != rivals[1] && !rivals.contains(&group));
    proxies.iter().for_each(|proxy| proxy.set(Mode::Pass));

    assert_eq!(continued(&all, group).await, ["alice", "bob", "carol"]);
    say(&carol, group, "the end").await;
    sync(&all).await;
    for client in all {
        let current = client.machine(group).await.unwrap().public().group();
        assert_eq!(Some(&current), rivals.iter().min());
        // What went to the two rivals has no common order.
        let mut texts = texts(client, group).await;
        texts.sort();
        assert_eq!(
            texts,
            ["alice", "bob", "carol", "lost by the relay", "the end"]
        );
        assert!(member(client, group, "alice").await.admin);
        assert!(member(client, group, "bob").await.admin);
    }
}

#[tokio::test]
async fn a_removal_in_a_successor_that_loses_still_keeps_messages_from_the_removed() {
    let mut stage = Stage::start().await;
    let proxy = Proxy::start(&stage).await;
    let alice = proxy.register(stage.path("alice").into(), "alice").await;
    let (bob, carol) = (stage.on_disk("bob").await, stage.on_disk("carol").await);
    let group = found(&alice, &[&bob, &carol]).await;
    promote(&alice, group, &["bob"]).await;
    back_up(&mut stage, &[&alice, &bob, &carol]).await;
    say(&bob, group, "lost by the relay").await;
    for client in [bob, carol] {
        client.close().await.unwrap();
    }
    // Alice is an epoch ahead, so her successor will win.
    rotate(&alice, group).await;

    lose_relay(&mut stage, &[&alice]).await;
    proxy.trap(Mode::Hold);
    stage.start_relay().await;
    proxy.trapped().await;
    let bob = online(stage.path("bob")).await;
    remove(&bob, group, "carol").await;
    bob.close().await.unwrap();
    proxy.set(Mode::Pass);
    reconnect(&[&alice]).await;

    let refused = alice.send(group, "not for carol").await;
    assert!(
        matches!(
            &refused,
            Err(Error::Untrusted { name, reason: Distrust::WasRemoved, .. }) if name == "carol"
        ),
        "{refused:?}"
    );
    remove(&alice, group, "carol").await;
    say(&alice, group, "afterwards").await;
    hear(&online(stage.path("bob")).await, "afterwards").await;
}

#[tokio::test]
async fn a_rollback_undoes_no_add_removal_or_revocation() {
    let mut stage = Stage::start().await;
    let [alice, bob, carol] = stage.in_memory(["alice", "bob", "carol"]).await;
    let stolen = link(&stage, &alice, "stolen").await;
    let group = found(&alice, &[&bob]).await;
    back_up(&mut stage, &[&alice, &bob, &carol, &stolen]).await;
    stolen.close().await.unwrap();
    remove(&alice, group, "bob").await;
    add(&alice, group, &["carol"]).await;
    let device = stolen.profile().device;
    alice.revoke_device(device, None).await.unwrap();

    lose_relay(&mut stage, &[&alice, &bob, &carol]).await;
    stage.start_relay().await;
    assert_eq!(
        continued(&[&alice, &carol], group).await,
        ["alice", "carol"]
    );
    assert_eq!(member(&carol, group, "alice").await.devices.len(), 1);
    say(&alice, group, "afterwards").await;
    hear(&carol, "afterwards").await;
    reconnect(&[&bob]).await;
    assert_eq!(bob.group(group).await.unwrap().status, Status::Removed);
    assert!(texts(&bob, group).await.is_empty());
    let stolen = Client::open(stage.path("stolen")).await.unwrap();
    let shut_out = async || stolen.sync().await == Err(Error::Revoked);
    eventually("the relay is told of the revocation again", shut_out).await;
}
