//! The same thing, asked of all relays at once.

use std::{collections::BTreeSet, time::Duration};

use futures_util::future::join_all;
use prost::Message;
use sheaf_load::{
    raw::{Raw, reason},
    stage::{agree, found, say},
    steps::{all_read, epoch, eventually, readdress, rotate},
};
use sheaf_proto::{Reason, wire};
use sheaf_sdk::{Client, Options, testing::Proposal};

use crate::rig::{RELAYS, Rig};

const ROUNDS: usize = 20;

#[tokio::test(flavor = "multi_thread")]
async fn commits_that_race_through_different_relays_have_one_winner() {
    let Some(rig) = Rig::start() else { return };
    let [alice, bob, carol] = &rig.one_at_each().await;
    let raws = join_all([alice, bob, carol].map(Raw::of)).await;
    // Each round has its own group, since those who have lost in one would take turns there.
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let (group, mut machines) = (found(alice, &[bob, carol]).await, Vec::new());
        agree(&[alice, bob, carol], group).await;
        for (raw, client) in raws.iter().zip([alice, bob, carol]) {
            machines.push((raw, client.machine(group).await.unwrap()));
        }
        rounds.push((group, machines));
    }
    for client in [alice, bob, carol] {
        client.close().await.unwrap();
    }
    for (group, mut machines) in rounds {
        let (seen, mut commits) = (machines[0].0.log_end(group).await, Vec::new());
        for (raw, machine) in &mut machines {
            commits.push(
                raw.make_commit(machine, &Proposal::default())
                    .await
                    .unwrap(),
            );
        }
        let racers = machines.iter().zip(&commits);
        let racers = racers.map(|((raw, _), commit)| raw.submit_commit(commit.clone(), seen));
        let outcomes = join_all(racers).await.into_iter();
        let outcomes = Vec::from_iter(outcomes.map(|it| it.map_err(|status| reason(&status))));
        let winner = outcomes.iter().position(Result::is_ok).expect("one wins");
        let mut expected = [Err(Reason::Stale); RELAYS];
        expected[winner] = Ok(seen.seq + 1);
        assert_eq!(outcomes, expected);

        for (raw, machine) in &mut machines {
            let delivered = raw.read(group, Some(seen)).await.unwrap();
            let [
                wire::follow_response::Kind::Entry(wire::Entry {
                    kind: Some(wire::entry::Kind::Commit(commit)),
                    ..
                }),
            ] = &delivered[..]
            else {
                panic!("not one commit: {delivered:?}");
            };
            assert_eq!(commit.header, commits[winner].header);
            machine
                .receive_commit(
                    commit.header.as_ref().unwrap(),
                    &commit.share,
                    &commit.renewal_shares,
                )
                .unwrap();
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_package_a_challenge_and_an_invite_are_each_used_once() {
    let Some(rig) = Rig::start() else { return };
    let members = rig.one_at_each().await;
    let raws = join_all(members.iter().map(Raw::of)).await;

    // Each claimer stays within its hourly ten, and together they want more than there are.
    let options = Options::in_memory().key_packages(24);
    let dave = Client::register(options, "dave", &rig.invite(1))
        .await
        .unwrap();
    let stocked = Raw::of(&dave).await.stock().await.one_time.len();
    dave.close().await.unwrap();
    let claim_five = async |raw: &Raw| {
        let mut bundles = Vec::new();
        for _ in 0..5 {
            bundles.extend(raw.claim("dave").await.unwrap());
        }
        bundles
    };
    let claims = raws.iter().chain(&raws).map(claim_five);
    let bundles = join_all(claims).await.into_iter().flatten();
    let bundles = Vec::from_iter(bundles.map(|it| it.encode_to_vec()));
    let copies = |bundle| bundles.iter().filter(|it| *it == bundle).count();
    let mut counts = Vec::from_iter(BTreeSet::from_iter(&bundles).into_iter().map(copies));
    counts.sort_unstable();
    let last_resort = counts.pop();
    assert_eq!((stocked, counts, last_resort), (24, vec![1; 24], Some(6)));

    for _ in 0..ROUNDS {
        let proof = raws[0].proof().await;
        let log_in = async |raw: &Raw| {
            let request = wire::LoginRequest {
                proof: proof.clone(),
            };
            raw.relay().login(request).await.map_err(|it| reason(&it))
        };
        let outcomes = join_all(raws.iter().map(log_in)).await;
        let refused = outcomes
            .iter()
            .filter(|it| matches!(it, Err(Reason::Login)));
        assert_eq!(refused.count(), RELAYS - 1);
    }
    // What one relay has issued, another takes.
    let proof = raws[0].proof().await;
    raws[1]
        .relay()
        .login(wire::LoginRequest { proof })
        .await
        .unwrap();
    let token = raws[0].token.clone();
    Raw {
        token,
        ..raws[2].clone()
    }
    .account("dave")
    .await
    .unwrap();

    let invite = rig.invite(7);
    let register = async |number: usize| {
        let invite = readdress(&invite, &[rig.addresses[number % RELAYS].clone()]);
        let options = Options::in_memory().key_packages(1);
        Client::register(options, &format!("guest{number}"), &invite).await
    };
    let guests = join_all((0..12).map(register)).await.into_iter();
    let refusals = Vec::from_iter(guests.filter_map(Result::err).map(|it| it.to_string()));
    assert_eq!(refusals.len(), 5);
    assert!(
        refusals.iter().all(|it| it.contains("used up")),
        "{refusals:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_busy_group_starves_no_relay() {
    let Some(rig) = Rig::start() else { return };
    let [alice, bob, carol] = &rig.one_at_each().await;
    let group = found(alice, &[bob, carol]).await;
    // Any call that a relay gave up would come back as queued.
    let chat = async |client: &Client| {
        let mut said = Vec::new();
        for number in 0..40 {
            let text = format!("{} {number}", client.profile().name);
            said.push((say(client, group, &text).await, text));
            if number % 10 == 0 {
                rotate(client, group).await;
            }
        }
        said
    };
    let mut said = join_all([alice, bob, carol].map(chat)).await.concat();
    said.sort();
    let texts = Vec::from_iter(said.into_iter().map(|(_, text)| text));
    all_read(&[alice, bob, carol], group, &texts).await;
}

/// Each of Alice's attempts takes as long as many of Bob's commits, so one succeeds only if his
/// relay holds him for her.
#[tokio::test(flavor = "multi_thread")]
async fn commits_at_one_relay_wait_for_a_loser_at_another() {
    let Some(rig) = Rig::start() else { return };
    let [alice, bob, _] = &rig.one_at_each().await;
    let (group, raw) = (found(alice, &[bob]).await, Raw::of(alice).await);
    let keep_rotating = async {
        loop {
            rotate(bob, group).await;
        }
    };
    let slow_message = async || {
        let seen = Some(raw.log_end(group).await.to_wire());
        alice.sync().await.unwrap();
        let id = rand::random::<[u8; 16]>().to_vec();
        let message = wire::SealedMessage {
            id: id.clone(),
            epoch: epoch(alice, group).await,
            ciphertext: vec![7],
            ..Default::default()
        };
        let request = raw.request(wire::SubmitRequest {
            id,
            group: group.to_vec(),
            seen,
            kind: Some(wire::submit_request::Kind::Message(message)),
            more: Vec::new(),
        });
        tokio::time::sleep(Duration::from_secs(1)).await;
        let answer = raw.relay().submit(request).await;
        (answer.map_err(|it| assert_eq!(reason(&it), Reason::Stale))).is_ok()
    };
    tokio::select! {
        () = eventually("a slow message lands", slow_message) => {}
        () = keep_rotating => {}
    }
}
