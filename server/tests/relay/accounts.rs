//! Invites, registration, login and revocation.

use futures_util::future::join_all;
use sheaf_proto::{Reason, wire};

use crate::{
    connect::Served,
    support::{Api, Device, call, now, refused},
};

#[tokio::test]
async fn only_an_accounts_first_device_needs_an_invite() {
    let (relay, elsewhere) = (Served::new().await, Served::new().await);
    let with = |invite: &[u8]| Api {
        invite: invite.into(),
        ..relay.api.clone()
    };
    refused(
        with(&[]).device("alice").register().await,
        Reason::BadInvite,
    );
    refused(
        with(&elsewhere.api.invite).device("alice").register().await,
        Reason::BadInvite,
    );

    let once = with(
        relay
            .server
            .invite(1)
            .unwrap()
            .parse::<sheaf_proto::Invite>()
            .unwrap()
            .token(),
    );
    let alice = once.device("alice");
    refused(alice.login().await, Reason::UnknownDevice);
    let alice = alice.enrol().await;
    alice.register().await.unwrap();
    refused(once.device("bob").register().await, Reason::BadInvite);
    let phone = alice.sibling().enrol().await;

    let devices = [&alice, &phone].map(|device| device.certificate.as_wire().clone());
    assert_eq!(phone.account(" @Alice").await.unwrap().devices, devices);
    refused(phone.account("bob").await, Reason::UnknownAccount);
}

#[tokio::test]
async fn racing_registrations_share_out_an_invite_and_a_name() {
    let relay = Served::new().await;
    let api = Api {
        invite: relay
            .server
            .invite(5)
            .unwrap()
            .parse::<sheaf_proto::Invite>()
            .unwrap()
            .token()
            .into(),
        ..relay.api.clone()
    };
    for (names, winners, reason) in [(1, 1, Reason::NameTaken), (20, 4, Reason::BadInvite)] {
        let devices: Vec<_> = (0..20)
            .map(|n| api.device(&format!("u{names}-{}", n % names)))
            .collect();
        let answers = join_all(devices.iter().map(Device::register)).await;
        assert_eq!(answers.iter().flatten().count(), winners);
        answers
            .into_iter()
            .filter(Result::is_err)
            .for_each(|it| drop(refused(it, reason)));
    }
}

#[tokio::test]
async fn names_are_canonical_distinct_and_permanent() {
    let relay = Served::new().await;
    let coco = relay.api.user("coco").await;
    for lookalike in ["coco", "c0co", "сосо"] {
        refused(
            relay.api.device(lookalike).register().await,
            Reason::NameTaken,
        );
    }
    refused(coco.account("c0co").await, Reason::UnknownAccount);
    for odd in ["Bob", "@bob", "bo\u{200b}b", "zoe\u{308}", "../x"] {
        refused(relay.api.device(odd).register().await, Reason::Invalid);
    }
    for key in [coco.key.clone(), coco.sibling().key] {
        let renamed = relay.api.certify("chanel", coco.account.clone(), key);
        refused(renamed.register().await, Reason::Invalid);
        refused(renamed.login().await, Reason::UnknownDevice);
    }
}

#[tokio::test]
async fn a_proof_works_once_and_a_token_until_a_restart() {
    let relay = Served::new().await;
    let (alice, mallory) = (
        relay.api.user("alice").await,
        relay.api.user("mallory").await,
    );
    let login = wire::LoginRequest {
        proof: Some(alice.proof().await),
    };
    call!(alice, login, login.clone()).await.unwrap();
    refused(call!(alice, login, login).await, Reason::Login);
    refused(
        Device {
            key: mallory.key,
            ..alice.clone()
        }
        .login()
        .await,
        Reason::Invalid,
    );

    let invite = relay.api.invite.clone();
    let relay = Served::start(relay.stop().await, |_| {}).await;
    let api = Api {
        invite,
        ..relay.api.clone()
    };
    refused(
        Device {
            api: api.clone(),
            ..alice.clone()
        }
        .account("alice")
        .await,
        Reason::Login,
    );
    api.user("bob").await;
    alice.on(&api).await.account("bob").await.unwrap();
}

async fn every_call_is_refused(device: &Device, reason: Reason) {
    let group = device.founding(now());
    refused(device.account("alice").await, reason);
    refused(device.revoke(device).await, reason);
    refused(device.publish(&[]).await, reason);
    refused(device.claim(&["alice"]).await, reason);
    refused(
        call!(device, fetch_keys, wire::FetchKeysRequest::default()).await,
        reason,
    );
    refused(device.commit(&group.founding).await, reason);
    refused(device.submit(&group.message(1)).await, reason);
    refused(device.follow(vec![]).await, reason);
}

#[tokio::test]
async fn a_stranger_can_make_no_call() {
    let relay = Served::new().await;
    let mut alice = relay.api.user("alice").await;
    every_call_is_refused(&relay.api.device("stranger"), Reason::Login).await;
    alice.token[20] ^= 1;
    every_call_is_refused(&alice, Reason::Login).await;
}

#[tokio::test]
async fn a_revoked_device_is_shut_out_at_once() {
    let relay = Served::new().await;
    let (alice, bob) = (relay.api.user("alice").await, relay.api.user("bob").await);
    let phone = alice.sibling().enrol().await;
    phone
        .publish(&[phone.bundle(30, false), phone.bundle(30, true)])
        .await
        .unwrap();
    let mut stream = phone.follow(vec![]).await.unwrap();
    stream.catch_up().await;

    refused(bob.revoke(&phone).await, Reason::Invalid);
    alice.revoke(&phone).await.unwrap();
    alice.revoke(&phone).await.unwrap();
    refused(stream.next().await, Reason::Revoked);
    every_call_is_refused(&phone, Reason::Revoked).await;
    refused(phone.login().await, Reason::Revoked);
    refused(phone.register().await, Reason::Revoked);

    let revocations = vec![phone.revocation()];
    let account = bob.account("alice").await.unwrap();
    assert_eq!(
        (account.devices.len(), &account.revocations),
        (1, &revocations)
    );
    let claim = wire::Claim {
        histories: Vec::new(),
        known: true,
        bundles: vec![],
        revocations,
        unavailable: 1,
    };
    assert_eq!(bob.claim(&["alice"]).await.unwrap(), [claim]);

    let lost_in_the_post = alice.sibling();
    alice.revoke(&lost_in_the_post).await.unwrap();
    refused(lost_in_the_post.register().await, Reason::Revoked);
}

#[tokio::test]
async fn only_an_account_learns_when_its_devices_were_registered() {
    let store = std::sync::Arc::default();
    let (api, before) = (crate::local::start(&store).await.1, crate::support::now());
    let (alice, bob) = (api.user("alice").await, api.user("bob").await);
    let mut phones = Vec::new();
    for _ in 0..2 {
        store.skip(10_000);
        phones.push(alice.sibling().enrol().await);
    }
    alice.revoke(&phones[0]).await.unwrap();
    alice.register().await.unwrap();
    let times = alice.account("alice").await.unwrap().registered;
    let steps: Vec<_> = times.iter().map(|time| (time - before) / 10_000).collect();
    assert_eq!(steps, [0, 2]);
    assert!(bob.account("alice").await.unwrap().registered.is_empty());
}
