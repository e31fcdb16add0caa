//! Renewals in a tree of the real width, on sled and then on PostgreSQL.

use futures_util::future::join_all;
use sheaf_load::{
    processes::{Service, invite, succeeded},
    stage::{agree, found, say, sync, texts},
    steps::{eventually, online, readdress, reconnect, rotate, troubles},
};
use sheaf_sdk::{Client, GroupId, Options};

use crate::rig::{Rig, relay};

/// Each member's first message comes with a renewal, and they all race.
async fn all_speak(speakers: &[&Client], group: GroupId) {
    join_all(speakers.iter().map(|it| say(it, group, "hello"))).await;
    for speaker in speakers {
        let has_renewed = async || {
            let machine = speaker.machine(group).await.unwrap();
            machine.leaf().unwrap().updated().is_some()
        };
        eventually("a renewal", has_renewed).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn pending_renewals_survive_a_move_and_race_across_relays() {
    let Some(mut rig) = Rig::new() else { return };
    let data = rig.path("relay");
    let old = Service::relay(&data, &rig.addresses[0]);
    let ticket = invite(&data, 18);
    let (mut homes, mut clients) = (Vec::new(), Vec::new());
    for number in 0..18 {
        // The first address is the only one so far. The other serves once that relay is gone.
        let addresses = [0, 1 + number % 2].map(|it| rig.addresses[it].clone());
        let (home, ticket) = (
            Options::in_memory().key_packages(1),
            readdress(&ticket, &addresses),
        );
        let name = format!("member-{number:02}");
        clients.push(
            Client::register(home.clone(), &name, &ticket)
                .await
                .unwrap(),
        );
        homes.push(home);
    }
    let all = Vec::from_iter(&clients);
    let group = found(all[0], &all[1..]).await;
    all[17].close().await.unwrap();
    all_speak(&all[1..4], group).await;
    rotate(all[16], group).await;
    all_speak(&all[4..7], group).await;
    old.stop();
    let folder = ["--data", data.to_str().unwrap()];
    succeeded(relay(&["check"]).args(folder));
    succeeded(rig.command(&["move"]).args(folder));

    rig.nats.start();
    rig.start_relays();
    rig.kill_relay(0);
    reconnect(&all[..17]).await;
    all_speak(&all[7..16], group).await;
    assert_eq!(rig.sql("SELECT renewals FROM groups"), "12");
    // They share a lowest node, so one ciphertext is kept for each of the two epochs.
    assert_eq!(rig.sql("SELECT count(*) FROM renewals"), "2");
    rotate(all[16], group).await;

    let absent = online(homes[17].clone()).await;
    let all = [&all[..17], &[&absent]].concat();
    sync(&all).await;
    agree(&all, group).await;
    for client in all {
        assert_eq!(texts(client, group).await, ["hello"; 15]);
        assert!(troubles(client, group).await.is_empty());
    }
}
