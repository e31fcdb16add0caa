//! Who may fetch a blob.

use sheaf_proto::Reason;

use crate::{
    blobs::Blob,
    connect::Served,
    support::{Device, now, random_id, refused},
};

/// At any offset, the answer is the one for a blob that does not exist.
async fn assert_hidden(blob: &Blob, from: &Device) {
    let unknown = refused(Blob::new(1).get(from, 0).await, Reason::Gone);
    for offset in [0, 100, 101] {
        let refusal = refused(blob.get(from, offset).await, Reason::Gone);
        assert_eq!(refusal.message, unknown.message);
    }
}

#[tokio::test]
async fn a_removed_member_can_no_longer_fetch_a_groups_blob() {
    let relay = Served::new().await;
    let (alice, bob) = (relay.api.user("alice").await, relay.api.user("bob").await);
    let (carol, dave) = (relay.api.user("carol").await, relay.api.user("dave").await);
    let mut group = alice.gather(&[&bob, &carol]).await;
    let blob = Blob::new(100).naming(&group.id);
    blob.upload(&carol).await.unwrap();
    blob.fetch(&bob).await.unwrap();
    // A member's device needs no leaf of its own.
    blob.fetch(&bob.sibling().enrol().await).await.unwrap();
    assert_hidden(&blob, &dave).await;

    alice.remove(&mut group, &bob).await;
    alice.remove(&mut group, &carol).await;
    alice.add(&mut group, &[&dave]).await;
    assert_hidden(&blob, &bob).await;

    let relay = Served::start(relay.stop().await, |_| {}).await;
    assert_hidden(&blob, &bob.on(&relay.api).await).await;
    // Carol owns it.
    for reader in [alice, carol, dave] {
        blob.fetch(&reader.on(&relay.api).await).await.unwrap();
    }
}

#[tokio::test]
async fn only_the_owner_gives_a_blob_to_further_groups_and_to_sixteen_at_most() {
    let relay = Served::new().await;
    let (alice, bob) = (relay.api.user("alice").await, relay.api.user("bob").await);
    let carol = relay.api.user("carol").await;
    let (first, second) = (alice.gather(&[&bob]).await, alice.gather(&[&carol]).await);
    let blob = Blob::new(100).naming(&first.id);
    blob.upload(&alice).await.unwrap();
    let grant = async |by, group: &[u8]| blob.naming(group).put(by, 0, 0).await;
    refused(grant(&carol, &second.id).await, Reason::Invalid);
    refused(grant(&alice, &[1; 15]).await, Reason::Invalid);
    assert_eq!(grant(&alice, &[]).await.unwrap(), 100);
    assert_hidden(&blob, &carol).await;

    for _ in 0..14 {
        grant(&alice, &random_id()).await.unwrap();
    }
    for _ in 0..2 {
        assert_eq!(grant(&alice, &second.id).await.unwrap(), 100);
    }
    refused(grant(&alice, &random_id()).await, Reason::Limit);
    blob.fetch(&bob).await.unwrap();
    blob.fetch(&carol).await.unwrap();
}

#[tokio::test]
async fn a_blob_can_go_up_before_its_group_is_founded() {
    let relay = Served::new().await;
    let (alice, bob) = (relay.api.user("alice").await, relay.api.user("bob").await);
    let mut group = alice.founding(now());
    let blob = Blob::new(100).naming(&group.id);
    blob.upload(&alice).await.unwrap();
    assert_hidden(&blob, &bob).await;
    alice.commit(&group.founding).await.unwrap();
    alice.add(&mut group, &[&bob]).await;
    blob.fetch(&bob).await.unwrap();
}

#[tokio::test]
async fn a_blob_stays_open_only_if_it_became_whole_without_a_group() {
    let relay = Served::new().await;
    let (alice, bob) = (relay.api.user("alice").await, relay.api.user("bob").await);
    let (group, [whole, begun]) = (alice.found().await, [100, 100].map(Blob::new));
    whole.upload(&alice).await.unwrap();
    begun.put(&alice, 0, 50).await.unwrap();
    for blob in [&whole, &begun] {
        blob.naming(&group.id).upload(&alice).await.unwrap();
    }
    whole.fetch(&bob).await.unwrap();
    assert_hidden(&begun, &bob).await;
}
