//! Adding people, and the key packages that it takes.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use sheaf_load::{
    raw::Raw,
    stage::{Stage, agree, found, say, sync},
    steps::{add, all_read, changes, promote},
};
use sheaf_proto::KeyPackage;
use sheaf_relay::Limits;
use sheaf_sdk::{Options, SkipReason};

use crate::support::{
    clock::{Clock, DAY, HOUR},
    proxy::{Mode, Proxy},
};

/// Five admins each add somebody, and their five commits for one epoch reach the relay together.
/// All five calls succeed, and all ten members have one roster.
#[tokio::test]
async fn five_admins_add_at_the_same_moment() {
    let stage = Stage::start().await;
    let (names, guests) = (["a", "b", "c", "d", "e"], ["v", "w", "x", "y", "z"]);
    let (mut proxies, mut admins) = (Vec::new(), Vec::new());
    for name in names {
        let proxy = Proxy::start(&stage).await;
        admins.push(proxy.register(Options::in_memory(), name).await);
        proxies.push(proxy);
    }
    let joiners = stage.in_memory(guests).await;
    let all: Vec<_> = admins.iter().chain(&joiners).collect();
    let group = found(all[0], &all[1..5]).await;
    promote(all[0], group, &names[1..]).await;
    sync(&all).await;

    proxies.iter().for_each(|proxy| proxy.trap(Mode::Hold));
    let adds = admins.iter().zip(guests);
    let adds = adds.map(async |(admin, guest)| add(admin, group, &[guest]).await);
    tokio::join!(join_all(adds), async {
        join_all(proxies.iter().map(Proxy::trapped)).await;
        proxies.iter().for_each(|proxy| proxy.set(Mode::Pass));
    });
    assert_eq!(agree(&all, group).await, [names, guests].concat());
    assert_eq!(changes(all[0], group).await.len(), 2 + 5);
    say(&joiners[0], group, "hello").await;
    all_read(&all, group, &["hello"]).await;
}

/// Three people are added in one call, and the relay has no key package of one of them. The
/// result names that one, and the other two join.
#[tokio::test]
async fn somebody_without_a_key_package_keeps_nobody_else_out() {
    let stage = Stage::start().await;
    let [alice, bob, carol, dave] = stage.in_memory(["alice", "bob", "carol", "dave"]).await;
    let group = found(&alice, &[]).await;
    let raw = Raw::of(&carol).await;
    carol.close().await.unwrap();
    let mut stock = raw.stock().await;
    stock.one_time.push(stock.last_resort);
    raw.withdraw(stock.one_time).await.unwrap();

    let outcome = alice.add(group, &["bob", "carol", "dave"]).await.unwrap();
    let skipped = outcome.done().unwrap();
    let skipped: Vec<_> = skipped.iter().map(|it| (&*it.name, it.reason)).collect();
    assert_eq!(skipped, [("carol", SkipReason::NoKeyPackage)]);
    let members = agree(&[&alice, &bob, &dave], group).await;
    assert_eq!(members, ["alice", "bob", "dave"]);
}

/// Alice has claimed a package of Bob's, one-time or last-resort, and Bob replaces all his
/// packages before her commit reaches the relay. He still opens the welcome, with no repair.
#[tokio::test]
async fn replacing_key_packages_spares_an_invitation_under_way() {
    for one_time in [10, 0] {
        let stage = Stage::start().await;
        let (proxy, clock) = (Proxy::start(&stage).await, Clock::default());
        let alice = proxy.register(Options::in_memory(), "alice").await;
        let home = clock.home().key_packages(one_time);
        let bob = stage.register(home, "bob").await;
        let (group, raw) = (found(&alice, &[]).await, Raw::of(&bob).await);
        let old = raw.stock().await;
        sync(&[&alice]).await;

        proxy.trap(Mode::Hold);
        tokio::join!(add(&alice, group, &["bob"]), async {
            proxy.trapped().await;
            // Old enough to be replaced; the second look is the one that finds them gone.
            for seconds in [130 * DAY, 7 * HOUR] {
                clock.advance(seconds);
                sync(&[&bob]).await;
            }
            clock.advance(-130 * DAY - 7 * HOUR);
            let new = raw.stock().await;
            assert!(new.one_time.iter().all(|it| !old.one_time.contains(it)));
            assert_ne!(new.last_resort, old.last_resort);
            assert_eq!(bob.groups().await.unwrap(), []);
            proxy.set(Mode::Pass);
        });
        say(&alice, group, "welcome").await;
        all_read(&[&alice, &bob], group, &["welcome"]).await;
    }
}

#[tokio::test]
async fn a_device_refills_its_key_packages_as_it_is_added() {
    let stage = Stage::start().await;
    let [alice] = stage.in_memory(["alice"]).await;
    let home = Options::in_memory().key_packages(2);
    let bob = stage.register(home, "bob").await;
    let (raw, mut offered) = (Raw::of(&bob).await, BTreeSet::new());
    for _ in 0..5 {
        found(&alice, &[&bob]).await;
        let stock = raw.stock().await;
        assert_eq!((stock.one_time.len(), stock.last_resort_used), (2, false));
        offered.extend(stock.one_time);
    }
    assert_eq!(offered.len(), 6);
}

#[tokio::test]
async fn a_greedy_claimer_gets_the_last_resort_which_its_owner_then_replaces() {
    let (stage, clock) = (Stage::start().await, Clock::default());
    let allowed = Limits::default().claims_per_hour as usize;
    let [greedy, modest] = stage.in_memory(["greedy", "modest"]).await;
    let home = clock.home().key_packages(allowed + 5);
    let bob = stage.register(home, "bob").await;
    let claim = async |claimer: &Raw| {
        let bundle = claimer.claim("bob").await.unwrap().remove(0);
        let package = KeyPackage::verify_bundle(&claimer.identity.realm, &bundle).unwrap();
        (package.last_resort(), package.leaf_key_hash().to_vec())
    };
    let (owner, claimer) = (Raw::of(&bob).await, Raw::of(&greedy).await);
    let before = owner.stock().await;

    for hash in &before.one_time[..allowed] {
        assert_eq!(claim(&claimer).await, (false, hash.clone()));
    }
    for _ in 0..3 {
        assert_eq!(claim(&claimer).await, (true, before.last_resort.clone()));
    }
    let next = before.one_time[allowed].clone();
    assert_eq!(claim(&Raw::of(&modest).await).await, (false, next));

    clock.advance(7 * HOUR);
    sync(&[&bob]).await;
    let after = owner.stock().await;
    assert_eq!(after.one_time.len(), allowed + 5);
    assert!(after.last_resort != before.last_resort && !after.last_resort_used);

    let group = found(&greedy, &[&bob]).await;
    say(&greedy, group, "by the last resort").await;
    all_read(&[&bob], group, &["by the last resort"]).await;
    assert_ne!(owner.stock().await.last_resort, after.last_resort);
}
