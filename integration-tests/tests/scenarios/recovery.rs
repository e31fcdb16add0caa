//! An account loses its only device, and a contact gets another key.

use sheaf_crypto::Secret;
use sheaf_load::{
    stage::{Stage, agree, found, say, sync, texts},
    steps::{link, member, online, remove},
};
use sheaf_proto::{Certificate, Revocation, TOKEN_METADATA, wire};
use sheaf_sdk::{Client, Distrust, Error, Options, SkipReason, Status};

#[tokio::test]
async fn an_account_stays_in_its_groups_when_its_lost_device_is_revoked_at_once() {
    let stage = Stage::start().await;
    let (alice, lost) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let (joined, founded) = (found(&alice, &[&lost]).await, found(&lost, &[&alice]).await);
    let unanswered = found(&alice, &[&lost]).await;
    say(&lost, joined, "before").await;
    alice.close().await.unwrap();
    let (new, phrase) = (
        link(&stage, &lost, "new").await,
        lost.recovery_phrase().await.unwrap(),
    );
    lost.close().await.unwrap();
    new.revoke_device(lost.profile().device, phrase)
        .await
        .unwrap();

    let alice = online(stage.path("alice")).await;
    for (group, status) in [
        (joined, Status::Active),
        (founded, Status::Active),
        (unanswered, Status::Request),
    ] {
        say(&alice, group, "after").await;
        assert_eq!(agree(&[&alice, &new], group).await, ["alice", "bob"]);
        assert_eq!(texts(&new, group).await, ["after"]);
        assert_eq!(new.group(group).await.unwrap().status, status);
    }
}

#[tokio::test]
async fn a_new_device_takes_over_in_one_commit_so_that_no_role_moves() {
    let stage = Stage::start().await;
    let (alice, lost) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let group = found(&lost, &[&alice]).await;
    let phrase = lost.recovery_phrase().await.unwrap().unwrap();
    for client in [&alice, &lost] {
        client.close().await.unwrap();
    }
    let new = Client::recover(Options::in_memory(), "bob", stage.invite(), phrase.clone());
    let new = new.await.unwrap();
    new.revoke_device(lost.profile().device, Some(phrase))
        .await
        .unwrap();
    let alice = online(stage.path("alice")).await;
    assert_eq!(agree(&[&alice, &new], group).await, ["alice", "bob"]);
    let admins = new
        .group(group)
        .await
        .unwrap()
        .members
        .into_iter()
        .map(|it| it.admin);
    assert_eq!(Vec::from_iter(admins), [false, true]);
}

#[tokio::test]
async fn a_device_revokes_itself_without_the_phrase_and_its_account_comes_back_later() {
    let stage = Stage::start().await;
    let [alice, bob] = stage.in_memory(["alice", "bob"]).await;
    let (kept, ended) = (found(&alice, &[&bob]).await, found(&alice, &[&bob]).await);
    let phrase = bob.recovery_phrase().await.unwrap().unwrap();
    bob.forget_recovery_phrase().await.unwrap();
    bob.revoke_device(bob.profile().device, None).await.unwrap();
    assert_eq!(bob.send(kept, "gone").await, Err(Error::Revoked));
    sync(&[&alice]).await;
    assert_eq!(member(&alice, kept, "bob").await.devices, []);
    remove(&alice, ended, "bob").await;

    let new = Client::recover(Options::in_memory(), "bob", stage.invite(), phrase);
    let new = new.await.unwrap();
    say(&alice, kept, "welcome back").await;
    sync(&[&alice, &new]).await;
    assert_eq!(texts(&new, kept).await, ["welcome back"]);
    assert_eq!(new.groups().await.unwrap().len(), 1);
}

#[tokio::test]
async fn any_member_removes_an_account_without_a_leaf_that_deletes_itself() {
    let stage = Stage::start().await;
    let [alice, bob, carol] = stage.in_memory(["alice", "bob", "carol"]).await;
    let group = found(&alice, &[&bob, &carol]).await;
    let phrase = bob.recovery_phrase().await.unwrap().unwrap();
    alice.close().await.unwrap();
    bob.revoke_device(bob.profile().device, None).await.unwrap();
    assert_eq!(agree(&[&carol], group).await, ["alice", "bob", "carol"]);
    let new = Client::recover(Options::in_memory(), "bob", stage.invite(), phrase.clone());
    new.await
        .unwrap()
        .delete_account(Some(phrase))
        .await
        .unwrap();
    assert_eq!(agree(&[&carol], group).await, ["alice", "carol"]);
}

#[tokio::test]
async fn trust_can_be_withdrawn_and_given_again() {
    let stage = Stage::start().await;
    let [alice, bob] = stage.in_memory(["alice", "bob"]).await;
    let (group, other) = (found(&alice, &[&bob]).await, found(&alice, &[]).await);
    let account = bob.profile().account;
    alice.distrust("bob", account).await.unwrap();
    assert!(!alice.contacts("bob").await.unwrap()[0].trusted);
    let refused = alice.send(group, "secret").await;
    assert!(matches!(
        refused,
        Err(Error::Untrusted {
            reason: Distrust::Withdrawn,
            ..
        })
    ));
    let skipped = alice.add(other, &["bob"]).await.unwrap().done().unwrap();
    assert_eq!(skipped[0].reason, SkipReason::KeyChanged);
    alice.trust("bob", account).await.unwrap();
    say(&alice, group, "trusted").await;
    let own = alice.distrust("alice", alice.profile().account).await;
    assert!(matches!(own, Err(Error::Invalid(_))));
}

#[tokio::test]
async fn the_relay_takes_a_devices_own_revocation_only_of_a_registered_one_and_prefers_the_accounts()
 {
    let stage = Stage::start().await;
    let first = stage.on_disk("bob").await;
    let thief = link(&stage, &first, "thief").await;
    let (me, (mut relay, token)) = (thief.identity(), thief.raw().await.unwrap());
    let key = me
        .realm
        .suite()
        .signatures()
        .signer(&Secret::random(&mut rand::rng()));
    let mut invented = me.certificate.as_wire().clone();
    invented.device_key = key.public_key().to_vec();
    let invented = Certificate::unverified(&me.realm, invented).unwrap();
    let revocation = Revocation::by_device(&me.realm, &invented, &*key, false);
    let mut request = tonic::Request::new(wire::RevokeRequest {
        revocation: Some(revocation.as_wire().clone()),
    });
    request.metadata_mut().insert_bin(TOKEN_METADATA, token);
    let refusal = relay.revoke(request).await.unwrap_err();
    assert!(refusal.message().contains("not registered"), "{refusal}");

    agree(&[&first, &thief], found(&first, &[&thief]).await).await;
    thief
        .revoke_device(thief.profile().device, None)
        .await
        .unwrap();
    first.sync().await.unwrap();
    let (mut relay, token) = first.raw().await.unwrap();
    let mut request = tonic::Request::new(wire::GetAccountRequest { name: "bob".into() });
    request.metadata_mut().insert_bin(TOKEN_METADATA, token);
    let listed = relay
        .get_account(request)
        .await
        .unwrap()
        .into_inner()
        .revocations;
    assert!(matches!(&listed[..], [one] if !one.signature.is_empty()));
}
