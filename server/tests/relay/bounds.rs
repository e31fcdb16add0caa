//! The limits, and what TLS allows.

use futures_util::{StreamExt, future::join_all, stream};
use rustls::crypto::aws_lc_rs::kx_group;
use sheaf_proto::{Reason, authority_fingerprint, wire};

use crate::{
    connect::{Served, connector, handshake},
    support::{call, eventually, now, past},
};

#[tokio::test]
async fn only_the_post_quantum_key_exchange_is_accepted() {
    let relay = Served::new().await;
    let (address, folder) = (relay.server.local_addr(), relay.folder.path());
    for classical in [kx_group::X25519, kx_group::SECP256R1] {
        let error = handshake(address, &connector(folder, classical))
            .await
            .unwrap_err();
        assert!(error.to_string().contains("HandshakeFailure"), "{error}");
    }
    let stream = handshake(address, &connector(folder, kx_group::X25519MLKEM768))
        .await
        .unwrap();
    let [_, authority] = stream.get_ref().1.peer_certificates().unwrap() else {
        panic!("chain")
    };
    let invite = relay
        .server
        .invite(1)
        .unwrap()
        .parse::<sheaf_proto::Invite>()
        .unwrap();
    assert_eq!(invite.authority(), Some(&authority_fingerprint(authority)));
    assert_eq!(invite.addresses(), [address.to_string()]);
}

#[tokio::test]
async fn an_account_at_its_limits_can_still_revoke_its_devices() {
    let relay = Served::with(|limits| {
        (limits.devices_per_account, limits.revocations_per_account) = (2, 1);
    })
    .await;
    let alice = relay.api.user("alice").await;
    let phone = alice.sibling().enrol().await;
    past(
        alice.sibling().register().await,
        Reason::Limit,
        2,
        "devices_per_account",
    );
    alice.revoke(&alice.sibling()).await.unwrap();
    past(
        alice.revoke(&alice.sibling()).await,
        Reason::Limit,
        1,
        "revocations_per_account",
    );
    alice.revoke(&phone).await.unwrap();
    past(
        alice.sibling().register().await,
        Reason::Limit,
        1,
        "revocations_per_account",
    );
}

#[tokio::test]
async fn a_device_has_only_so_many_packages_groups_and_streams() {
    let relay = Served::with(|limits| {
        limits.key_packages_per_device = 2;
        limits.groups_per_device = 3;
        limits.streams_per_device = 1;
    })
    .await;
    let alice = relay.api.user("alice").await;
    alice
        .publish(&[false, false, true].map(|last| alice.bundle(30, last)))
        .await
        .unwrap();
    let one_more = alice.publish(&[alice.bundle(30, false)]).await;
    past(one_more, Reason::Limit, 2, "key_packages_per_device");

    let groups: Vec<_> = (0..10).map(|_| alice.founding(now())).collect();
    let answers = join_all(groups.iter().map(|group| alice.commit(&group.founding))).await;
    assert_eq!(answers.iter().flatten().count(), 3);
    for answer in answers.into_iter().filter(Result::is_err) {
        past(answer, Reason::Limit, 3, "groups_per_device");
    }
    assert_eq!(alice.claim(&["alice"]).await.unwrap()[0].unavailable, 1);

    let stream = alice.follow(vec![]).await.unwrap();
    past(
        alice.follow(vec![]).await,
        Reason::Limit,
        1,
        "streams_per_device",
    );
    drop(stream);
    eventually(async || alice.follow(vec![]).await.is_ok()).await;
}

#[tokio::test]
async fn stored_bytes_are_bounded_across_restarts() {
    let small = |limits: &mut sheaf_relay::Limits| {
        limits.message_bytes = 40_000;
        limits.stored_bytes_per_group = 100_000;
        limits.stored_bytes = 150_000;
    };
    let relay = Served::with(small).await;
    let alice = relay.api.user("alice").await;
    let (first, second) = (alice.found().await, alice.found().await);
    past(
        alice.submit(&first.message(40_001)).await,
        Reason::Limit,
        40_000,
        "message_bytes",
    );
    for group in [&first, &first, &second] {
        alice.submit(&group.message(40_000)).await.unwrap();
    }
    let relay = Served::start(relay.stop().await, small).await;
    let alice = alice.on(&relay.api).await;
    let [first, second] = [first, second].map(|group| group.message(40_000));
    past(
        alice.submit(&first).await,
        Reason::Limit,
        100_000,
        "stored_bytes_per_group",
    );
    past(
        alice.submit(&second).await,
        Reason::Limit,
        150_000,
        "(stored_bytes)",
    );
}

#[tokio::test]
async fn calls_past_a_rate_are_told_to_wait() {
    let relay = Served::with(|limits| {
        (limits.requests_per_second, limits.open_requests_per_second) = (1, 2);
    })
    .await;
    let (alice, bob) = (relay.api.user("alice").await, relay.api.user("bob").await);
    // Only a few of these fit in a device's room for answers at once.
    let calls = stream::iter(0..200).map(|_| alice.account("bob"));
    let calls: Vec<_> = calls.buffered(4).collect().await;
    assert!(calls.iter().flatten().count() >= 10);
    past(
        calls.into_iter().find(Result::is_err).unwrap(),
        Reason::Busy,
        1,
        "requests_per_second",
    );
    let calls =
        join_all((0..200).map(|_| call!(bob, challenge, wire::ChallengeRequest::default()))).await;
    past(
        calls.into_iter().find(Result::is_err).unwrap(),
        Reason::Busy,
        2,
        "open_requests_per",
    );
    bob.account("alice").await.unwrap();
}

#[tokio::test]
async fn a_connection_past_the_limit_is_told_so() {
    let relay = Served::with(|limits| limits.connections = 2).await;
    let ask = async || {
        relay
            .reconnect()
            .await
            .client
            .get_realm(wire::GetRealmRequest {})
            .await
    };
    let second = relay.reconnect().await;
    past(ask().await, Reason::Busy, 2, "connections");
    drop(second);
    eventually(async || ask().await.is_ok()).await;
}

#[tokio::test]
async fn the_default_rates_let_a_crowd_in_and_a_flood_through() {
    let relay = Served::new().await;
    let names: Vec<_> = (0..1_000).map(|n| format!("member-{n}")).collect();
    let crowd = join_all(names.iter().map(|name| relay.api.user(name))).await;
    let group = crowd[0].found().await;
    let messages: Vec<_> = (0..5_000).map(|_| group.message(100)).collect();
    let answers = join_all(messages.iter().map(|message| crowd[0].submit(message))).await;
    assert_eq!(answers.into_iter().map(Result::unwrap).max(), Some(5_001));
}
