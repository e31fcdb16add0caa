//! What `Follow` gives a device, whatever it asks for.

use std::collections::BTreeSet;

use sheaf_load::{
    raw::{Raw, reason, seq},
    stage::{DEADLINE, Stage, found, say, sync},
    steps::{add, link, remove, rotate},
};
use sheaf_proto::{
    Cursor, Reason,
    wire::{self, entry, follow_response::Kind},
};
use sheaf_sdk::{Client, GroupId};
use tokio::time::timeout;
use tonic::{Status, Streaming};

const ROLLED_BACK: [Kind; 1] = [Kind::RolledBack(wire::RolledBack { stay: None })];

async fn next(stream: &mut Streaming<wire::FollowResponse>) -> Result<Kind, Status> {
    let delivery = timeout(DEADLINE, stream.message()).await.unwrap()?;
    Ok(delivery.unwrap().kind.unwrap())
}

/// The last commit or welcome that a client is given.
async fn last_commit(client: &Client, group: GroupId) -> wire::CommitShare {
    let deliveries = Raw::of(client).await.read(group, None).await;
    match deliveries.unwrap().pop().unwrap() {
        Kind::Welcome(welcome) => welcome.commit.unwrap(),
        Kind::Entry(wire::Entry {
            kind: Some(entry::Kind::Commit(commit)),
            ..
        }) => commit,
        other => panic!("no commit: {other:?}"),
    }
}

#[tokio::test]
async fn no_cursor_gets_an_entry_from_outside_the_callers_stays() {
    let stage = Stage::start().await;
    let [alice, bob, carol] = stage.in_memory(["alice", "bob", "carol"]).await;
    let group = found(&alice, &[]).await;
    let (guest, outsider) = (Raw::of(&bob).await, Raw::of(&carol).await);
    let mut live = guest.follow(None).await.unwrap();
    let mut stays = Vec::new();
    for _ in 0..2 {
        let before = say(&alice, group, "without bob").await;
        add(&alice, group, &["bob"]).await;
        let last = say(&alice, group, "with bob").await;
        remove(&alice, group, "bob").await;
        stays.extend(before + 1..=last + 1);
        rotate(&alice, group).await;
    }
    say(&alice, group, "without bob").await;

    let read = async |from| {
        let deliveries = guest.read(group, from).await.unwrap();
        deliveries.iter().filter_map(seq).collect::<Vec<_>>()
    };
    assert_eq!(read(None).await, stays);
    let places = Raw::of(&alice).await.places(group).await;
    assert!(places.len() > stays.len());
    for place in places {
        let claim = async |raw: &Raw, cursor| raw.read(group, Some(cursor)).await.unwrap();
        if let Some(index) = stays.iter().position(|seq| *seq == place.seq) {
            assert_eq!(read(Some(place)).await, stays[index + 1..]);
        } else {
            assert_eq!(claim(&guest, place).await, ROLLED_BACK);
        }
        assert_eq!(claim(&outsider, place).await, ROLLED_BACK);
        for seq in [0, place.seq - 1, place.seq + 1, u64::MAX] {
            assert_eq!(claim(&guest, Cursor { seq, ..place }).await, ROLLED_BACK);
        }
    }

    // A stream that was open throughout got the same, as a last welcome shows.
    add(&alice, group, &["bob"]).await;
    stays.push(guest.log_end(group).await.seq);
    let mut delivered = Vec::new();
    while delivered.last() < stays.last() {
        delivered.extend(seq(&next(&mut live).await.unwrap()));
    }
    assert_eq!(delivered, stays);
}

#[tokio::test]
async fn a_member_gets_its_own_share_and_no_other() {
    let stage = Stage::start().await;
    let [alice, others @ ..] = stage
        .in_memory(["alice", "bob", "carol", "dave", "eve"])
        .await;
    let others = others.each_ref();
    // With one recipient, a ciphertext has room for nobody else's share.
    let pair = found(&alice, &others[..1]).await;
    let one_welcome = last_commit(others[0], pair).await.share.len();
    rotate(&alice, pair).await;
    let one_share = last_commit(others[0], pair).await.share.len();

    let group = found(&alice, &others).await;
    let (mut welcomes, mut machines) = (BTreeSet::new(), Vec::new());
    for client in others {
        welcomes.insert(last_commit(client, group).await.share);
        machines.push(client.machine(group).await.unwrap());
    }
    assert_eq!(welcomes.len(), others.len());
    assert!(welcomes.iter().all(|share| share.len() == one_welcome));
    assert!(last_commit(&alice, group).await.share.is_empty());

    remove(&alice, group, "eve").await;
    assert!(last_commit(&alice, group).await.share.is_empty());
    assert!(last_commit(others[3], group).await.share.is_empty());
    for (owner, client) in others[..3].iter().enumerate() {
        let wire::CommitShare { header, share, .. } = last_commit(client, group).await;
        assert_eq!(share.len(), one_share);
        for (reader, mut machine) in machines.iter().cloned().enumerate() {
            machine
                .receive_commit(header.as_ref().unwrap(), &share, &[])
                .unwrap();
            assert_eq!(machine.is_open(), reader == owner);
        }
    }
}

#[tokio::test]
async fn a_revocation_ends_the_devices_open_stream() {
    let stage = Stage::start().await;
    let [phone] = stage.in_memory(["bob"]).await;
    let stolen = link(&stage, &phone, "stolen").await;
    let group = found(&phone, &[]).await;
    sync(&[&stolen]).await;
    let mut stream = Raw::of(&stolen).await.follow(None).await.unwrap();
    while !matches!(next(&mut stream).await.unwrap(), Kind::CaughtUp(_)) {}

    let device = stolen.profile().device;
    phone.revoke_device(device, None).await.unwrap();
    let last = say(&phone, group, "not for the thief").await;
    // The revocation itself, and the commit that carries it out, may get through first.
    let end = loop {
        match next(&mut stream).await {
            Ok(delivery) => assert!(seq(&delivery) < Some(last)),
            Err(status) => break status,
        }
    };
    assert_eq!(reason(&end), Reason::Revoked);
}
