//! Signals, blobs and pipes, tried by those who are not or no longer entitled.

use sheaf_proto::Reason;

use crate::{
    blobs::Blob,
    connect::Served,
    pipes::{End, new_id},
    support::{Device, now, refused},
};

#[tokio::test]
async fn a_stranger_and_a_revoked_device_are_refused_every_call() {
    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    let phone = alice.sibling().enrol().await;
    let (group, blob) = (alice.gather(&[&phone]).await, Blob::new(10));
    blob.upload(&phone).await.unwrap();
    let (mut opener, mut joiner) = End::pair(&phone, &relay.api).await;
    let mut waiting = End::open(&phone, &new_id()).await.unwrap();

    alice.revoke(&phone).await.unwrap();
    refused(opener.next().await, Reason::Revoked);
    refused(waiting.next().await, Reason::Revoked);
    refused(joiner.next().await, Reason::Gone);
    let stranger = Device {
        token: vec![],
        ..phone.clone()
    };
    for (caller, reason) in [(&phone, Reason::Revoked), (&stranger, Reason::Login)] {
        refused(
            caller
                .send_signal(&group, &phone.signal(&group, b"typing"))
                .await,
            reason,
        );
        refused(Blob::new(10).put(caller, 0, 10).await, reason);
        refused(blob.fetch(caller).await, reason);
        refused(blob.delete(caller).await, reason);
        refused(End::open(caller, &new_id()).await, reason);
        refused(caller.publish(&[phone.bundle(30, true)]).await, reason);
    }
    blob.fetch(&alice).await.unwrap();
}

#[tokio::test]
async fn a_group_s_outsiders_cannot_signal_and_keep_what_needs_no_group() {
    let relay = Served::new().await;
    let api = &relay.api;
    let [alice, removed, outsider] = [
        api.user("alice").await,
        api.user("bob").await,
        api.user("eve").await,
    ];
    let (mut group, blob) = (alice.gather(&[&removed]).await, Blob::new(10));
    let old = removed.signal(&group, b"typing");
    alice.remove(&mut group, &removed).await;
    blob.upload(&alice).await.unwrap();

    let unreal = refused(
        outsider.send_signal(&alice.founding(now()), &old).await,
        Reason::NotMember,
    );
    for caller in [&removed, &outsider] {
        for signal in [&old, &alice.signal(&group, b"typing")] {
            assert_eq!(
                refused(caller.send_signal(&group, signal).await, Reason::NotMember),
                unreal
            );
        }
        refused(blob.put(caller, 0, 10).await, Reason::Invalid);
        refused(blob.delete(caller).await, Reason::Invalid);
        blob.fetch(caller).await.unwrap();
        End::pair(caller, api).await;
    }
}
