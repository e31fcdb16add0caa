//! Stocking and claiming key packages.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use prost::Message;
use sheaf_proto::{Reason, wire};

use crate::{
    connect::Served,
    support::{call, refused},
};

fn hash(bundle: &wire::KeyBundle) -> Vec<u8> {
    bundle.package.as_ref().unwrap().leaf_key_hash.clone()
}

#[tokio::test]
async fn each_package_is_handed_out_once_under_concurrency() {
    let relay = Served::with(|limits| limits.claims_per_hour = 1_000).await;
    let alice = relay.api.user("alice").await;
    // One device has room for the answers of five claims at a time.
    let claimers = join_all(["bob", "carol", "dave"].map(|name| relay.api.user(name))).await;
    let bundles: Vec<_> = (0..=20).map(|n| alice.bundle(30, n == 20)).collect();
    alice.publish(&bundles).await.unwrap();
    assert_eq!(alice.publish(&bundles).await.unwrap().one_time.len(), 20);

    let answers = join_all((0..15).map(|n| claimers[n % 3].claim(&["alice", "ALICE"]))).await;
    let claims = answers.into_iter().flat_map(Result::unwrap);
    let got: Vec<_> = claims.flat_map(|claim| claim.bundles).collect();
    for (index, bundle) in bundles.iter().enumerate() {
        let times = got.iter().filter(|&it| it == bundle).count();
        assert_eq!(times, if index == 20 { 10 } else { 1 });
    }

    // As when the answer to the first publication was lost.
    let stock = alice.publish(&bundles).await.unwrap();
    assert_eq!((stock.one_time, stock.last_resort_used), (vec![], true));
    let fresh = alice.bundle(30, true);
    let stock = alice.publish(std::slice::from_ref(&fresh)).await.unwrap();
    assert_eq!(
        (stock.last_resort, stock.last_resort_used),
        (hash(&fresh), false)
    );
}

#[tokio::test]
async fn a_greedy_account_gets_the_last_resort() {
    let relay = Served::with(|limits| limits.claims_per_hour = 2).await;
    let [alice, bob, eve] = ["alice", "bob", "eve"].map(|name| relay.api.user(name));
    let (alice, bob, eve) = tokio::join!(alice, bob, eve);
    let bundles: Vec<_> = (0..5).map(|n| alice.bundle(30, n == 4)).collect();
    alice.publish(&bundles).await.unwrap();
    let eves_phone = eve.sibling().enrol().await;
    for (claimer, index) in [(&eve, 0), (&eve, 1), (&eve, 4), (&eves_phone, 4), (&bob, 2)] {
        assert_eq!(
            claimer.claim(&["alice"]).await.unwrap()[0].bundles,
            bundles[index..=index]
        );
    }
}

#[tokio::test]
async fn only_fresh_wanted_packages_of_the_owner_are_handed_out() {
    let relay = Served::new().await;
    let (alice, bob) = (relay.api.user("alice").await, relay.api.user("bob").await);
    refused(
        bob.publish(&[alice.bundle(30, false)]).await,
        Reason::Invalid,
    );
    let withdrawn = alice.bundle(30, false);
    let bundles = [
        alice.bundle(1, false),
        alice.bundle(1, true),
        withdrawn.clone(),
    ];
    alice.publish(&bundles).await.unwrap();

    let skip = vec![alice.certificate.device().to_vec()];
    let request = wire::ClaimKeyPackagesRequest {
        names: vec!["alice".into()],
        skip,
    };
    let known = wire::Claim {
        known: true,
        ..Default::default()
    };
    let claims = call!(bob, claim_key_packages, request)
        .await
        .unwrap()
        .claims;
    assert_eq!(claims, std::slice::from_ref(&known));

    let request = wire::StockKeyPackagesRequest {
        publish: vec![],
        withdraw: vec![hash(&withdrawn)],
        ..Default::default()
    };
    let stock = call!(alice, stock_key_packages, request).await.unwrap();
    assert_eq!(stock.one_time, [hash(&bundles[0])]);
    let expected = [
        Default::default(),
        wire::Claim {
            unavailable: 1,
            ..known
        },
        Default::default(),
    ];
    assert_eq!(
        bob.claim(&["nobody", "alice", "no name"]).await.unwrap(),
        expected
    );
}

#[tokio::test]
async fn a_large_claim_stops_early_and_takes_only_what_it_returns() {
    let relay = Served::with(|limits| limits.claims_per_hour = 1_000).await;
    let alice = relay.api.user("alice").await;
    for _ in 0..12 {
        let device = alice.sibling().enrol().await;
        device.publish(&[device.bundle(30, true)]).await.unwrap();
    }
    let bundles: Vec<_> = (0..128).map(|_| alice.bundle(30, false)).collect();
    alice.publish(&bundles).await.unwrap();

    let claims = alice.claim(&["alice"; 128]).await.unwrap();
    let left = alice.publish(&[]).await.unwrap().one_time;
    assert!(claims.len() < 128 && claims.len() + left.len() == 128);
    let taken: BTreeSet<_> = claims.iter().flat_map(|it| &it.bundles).map(hash).collect();
    assert!(left.iter().all(|hash| !taken.contains(hash)));
    assert!((2 << 20..3 << 20).contains(&wire::ClaimKeyPackagesResponse { claims }.encoded_len()));
}
