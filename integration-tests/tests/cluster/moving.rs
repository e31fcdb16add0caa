//! Moving a relay's folder to PostgreSQL.

use sheaf_load::{
    processes::{Service, complaint, invite, succeeded},
    stage::{agree, found, say},
    steps::{add, all_read, hear, online, readdress, reconnect, remove, rotate},
};
use sheaf_sdk::{Client, Options};
use tokio::io::AsyncReadExt;

use crate::rig::Rig;

#[tokio::test(flavor = "multi_thread")]
async fn people_chat_on_after_their_relay_has_moved_to_postgresql() {
    let Some(mut rig) = Rig::new() else { return };
    let data = rig.path("relay");
    let old = Service::relay(&data, &rig.addresses[0]);
    let ticket = invite(&data, 6);
    let homes = [(); 5].map(|()| Options::in_memory());
    let mut clients = Vec::new();
    for (home, name) in homes.iter().zip(["alice", "bob", "carol", "dave", "erin"]) {
        clients.push(Client::register(home.clone(), name, &ticket).await.unwrap());
    }
    let [alice, bob, carol, dave, erin] = &<[Client; 5]>::try_from(clients).ok().unwrap();
    // Carol is to get her welcome and all that follows from PostgreSQL, and Dave's packages wait there.
    for client in [carol, dave] {
        client.close().await.unwrap();
    }
    let group = found(alice, &[bob, erin]).await;
    remove(alice, group, "erin").await;
    add(alice, group, &["carol"]).await;
    let long = "x".repeat(50_000);
    say(bob, group, &long).await;
    rotate(bob, group).await;
    let bytes = Vec::from_iter((0..700_000).map(|_| rand::random::<u8>()));
    let sent = alice.send_attachment(group, "a file", "data.bin", "", &bytes[..]);
    let sent = sent.await.unwrap();
    hear(bob, "a file").await;

    let mut command = rig.command(&["move", "--data", data.to_str().unwrap()]);
    let said = complaint(&mut command);
    assert!(said.contains("in use"), "{said}");
    old.stop();
    // A failure half way leaves nothing behind.
    let blob = std::fs::read_dir(data.join("blobs"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    std::fs::rename(&blob, rig.path("aside")).unwrap();
    complaint(&mut command);
    assert_eq!(
        rig.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'sheaf'"),
        "0"
    );
    std::fs::rename(rig.path("aside"), &blob).unwrap();
    let said = succeeded(&mut command);
    assert!(said.contains("accounts: 5, groups: 1"), "{said}");
    // Every entry has come with the id by which its retry is recognised.
    let with_ids = "SELECT count(*) > 0 AND count(*) = count(deed) FROM sheaf.entries \
                    LEFT JOIN sheaf.receipts USING (group_id, seq) WHERE kind <> 'request'";
    assert_eq!(rig.sql(with_ids), "t");
    let said = complaint(&mut command);
    assert!(said.contains("already holds"), "{said}");
    std::fs::remove_dir_all(&data).unwrap();

    rig.nats.start();
    rig.start_relays();
    reconnect(&[alice, bob]).await;
    let [carol, dave] = [
        online(homes[2].clone()).await,
        online(homes[3].clone()).await,
    ];
    let (mut file, mut copy) = (
        carol.open_attachment(group, sent.id).await.unwrap(),
        Vec::new(),
    );
    file.read_to_end(&mut copy).await.unwrap();
    assert!(copy == bytes);
    all_read(&[&carol], group, &[&long, "a file"]).await;

    // The old invite has one use left, and the names are still taken.
    let ticket = readdress(&ticket, &rig.addresses[1..]);
    let register = async |name| Client::register(Options::in_memory(), name, &ticket).await;
    let refusal = async |name| register(name).await.err().unwrap().to_string();
    assert!(refusal("erin").await.contains("taken"));
    let frank = register("frank").await.unwrap();
    assert!(refusal("grace").await.contains("used up"));

    add(alice, group, &["dave", "frank"]).await;
    rotate(&carol, group).await;
    agree(&[alice, bob, &carol, &dave, &frank], group).await;
    say(&frank, group, "moved").await;
    all_read(&[&dave], group, &["moved"]).await;
    all_read(&[alice, bob, &carol], group, &[&long, "a file", "moved"]).await;
}
