//! Bad input to every call.

use prost::Message;
use sheaf_disk::{Disk, KeyRange, Options, Order, Row, Store};
use sheaf_proto::{
    NoticeKind, Reason, limits,
    wire::{self, submit_request::Kind},
};
use tempfile::TempDir;

use crate::{
    connect::Served,
    support::{Device, Group, call, now, refused, sealed},
};

#[tokio::test]
async fn is_refused_and_changes_nothing() {
    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    alice.publish(&[alice.bundle(30, false)]).await.unwrap();
    let group = alice.found().await;
    let folder = relay.stop().await;
    let before = rows(&folder);

    let relay = Served::start(folder, |_| {}).await;
    let alice = alice.on(&relay.api).await;
    proofs(&relay.api.device("bob")).await;
    directory(&alice).await;
    floods_and_versions(&alice).await;
    commits(&alice).await;
    submissions(&alice, &group).await;
    reads(&alice, &group).await;
    assert!(rows(&relay.stop().await) == before);
}

fn rows(folder: &TempDir) -> Vec<Row> {
    let disk = Disk::open(&folder.path().join("store"), Options::default()).unwrap();
    disk.scan(&KeyRange::default(), Order::Ascending, usize::MAX)
        .unwrap()
}

/// A copy of `good` for each way to spoil it.
fn spoiled<T: Clone>(good: &T, ways: &[fn(&mut T)]) -> Vec<T> {
    let spoil = |way: &fn(&mut T)| {
        let mut copy = good.clone();
        way(&mut copy);
        copy
    };
    ways.iter().map(spoil).collect()
}

async fn floods_and_versions(alice: &Device) {
    // Decoded, these would take hundreds of times their size.
    let flood = wire::StockKeyPackagesRequest {
        publish: vec![Default::default(); 10_000],
        ..Default::default()
    };
    let said = refused(call!(alice, stock_key_packages, flood).await, Reason::Limit).message;
    assert!(said.contains("fields in a message"), "{said}");
    let later = wire::ChallengeRequest { version: 2 };
    let said = refused(call!(alice, challenge, later).await, Reason::Version).message;
    assert!(said.contains("version 2"), "{said}");
}

async fn proofs(bob: &Device) {
    let bad = spoiled(
        &bob.proof().await,
        &[
            |it| it.certificate = None,
            |it| it.certificate.as_mut().unwrap().name.push('x'),
            |it| it.certificate.as_mut().unwrap().device_key.clear(),
            |it| it.challenge.clear(),
            |it| it.signature.truncate(9),
        ],
    );
    for proof in bad.into_iter().map(Some).chain([None]) {
        let invite_token = bob.api.invite.clone();
        let register = wire::RegisterRequest {
            history: None,
            proof: proof.clone(),
            invite_token,
        };
        refused(call!(bob, register, register).await, Reason::Invalid);
        refused(
            call!(bob, login, wire::LoginRequest { proof }).await,
            Reason::Invalid,
        );
    }
    let huge = wire::RegisterRequest {
        history: None,
        proof: None,
        invite_token: vec![0; 700_000],
    };
    assert_eq!(
        call!(bob, register, huge).await.unwrap_err().code(),
        tonic::Code::OutOfRange
    );
}

async fn directory(alice: &Device) {
    refused(
        alice.account(&"\0".repeat(100_000)).await,
        Reason::UnknownAccount,
    );
    let bad = spoiled(
        &alice.revocation(),
        &[|it| it.signature[0] ^= 1, |it| it.device_key.clear()],
    );
    for revocation in bad.into_iter().map(Some).chain([None]) {
        refused(
            call!(alice, revoke, wire::RevokeRequest { revocation }).await,
            Reason::Invalid,
        );
    }

    let good = alice.bundle(30, false);
    let ways: [fn(&mut wire::KeyBundle); 4] = [
        |it| it.package = None,
        |it| it.package.as_mut().unwrap().terms.as_mut().unwrap().expires += 1,
        |it| it.leaf_key[0] ^= 1,
        |it| it.welcome_key.clear(),
    ];
    for bad in spoiled(&good, &ways) {
        refused(alice.publish(&[good.clone(), bad]).await, Reason::Invalid);
    }
    let stock = wire::StockKeyPackagesRequest {
        publish: vec![good],
        withdraw: vec![vec![1]],
        ..Default::default()
    };
    refused(
        call!(alice, stock_key_packages, stock).await,
        Reason::Invalid,
    );

    refused(
        alice.claim(&["alice"; limits::CLAIM_NAMES + 1]).await,
        Reason::Limit,
    );
    let claim = wire::ClaimKeyPackagesRequest {
        names: vec!["alice".into()],
        skip: vec![vec![1]],
    };
    refused(
        call!(alice, claim_key_packages, claim).await,
        Reason::Invalid,
    );
}

async fn commits(alice: &Device) {
    let good = alice.founding(now()).founding;
    let bad = spoiled(
        good.commit.as_ref().unwrap(),
        &[
            |it| it.header = None,
            |it| it.body = None,
            |it| it.header.as_mut().unwrap().core = vec![0xff; 9],
            |it| it.header.as_mut().unwrap().signature[0] ^= 1,
            |it| it.body.as_mut().unwrap().path_keys.clear(),
            |it| it.body.as_mut().unwrap().repair_key[0] ^= 1,
            |it| it.body.as_mut().unwrap().ciphertext.push(0),
        ],
    );
    for commit in bad.into_iter().map(Some).chain([None]) {
        let submission = wire::CommitSubmission {
            commit,
            ..good.clone()
        };
        refused(alice.commit(&submission).await, Reason::Invalid);
    }
    let whole = good.encode_to_vec();
    for length in (0..whole.len()).step_by(97) {
        refused(alice.upload(&whole[..length]).await, Reason::Invalid);
    }
    refused(
        alice
            .commit(&wire::CommitSubmission {
                id: vec![1],
                ..good
            })
            .await,
        Reason::Invalid,
    );
    refused(
        alice.upload(&vec![0; limits::COMMIT_BYTES + 1]).await,
        Reason::Limit,
    );
}

async fn submissions(alice: &Device, group: &Group) {
    let mut bad = spoiled(
        &group.message(1),
        &[
            |it| it.id.clear(),
            |it| it.group.push(0),
            |it| it.seen = None,
            |it| it.seen.as_mut().unwrap().chain.clear(),
            |it| it.kind = None,
        ],
    );
    let messages = spoiled(
        &sealed(1),
        &[
            |it| it.id.clear(),
            |it| it.ciphertext.clear(),
            |it| it.sender = 1,
        ],
    );
    bad.extend(
        messages
            .into_iter()
            .map(|message| group.submission(Kind::Message(message))),
    );
    let leaf = group.state.tree().leaf(0).unwrap();
    let requests = [
        wire::Request::default(),
        NoticeKind::Leave.sign(&group.state, leaf, &*alice.account),
        wire::Request {
            kind: Some(wire::request::Kind::Revocation(alice.revocation())),
        },
    ];
    bad.extend(requests.map(|request| group.submission(Kind::Request(request))));
    for submission in bad {
        refused(alice.submit(&submission).await, Reason::Invalid);
    }
    let odd = spoiled(
        &sealed(1),
        &[|it| it.epoch = u64::MAX, |it| it.generation = u32::MAX],
    );
    for (message, reason) in odd.into_iter().zip([Reason::Stale, Reason::Limit]) {
        refused(
            alice
                .submit(&group.submission(Kind::Message(message)))
                .await,
            reason,
        );
    }
}

async fn reads(alice: &Device, group: &Group) {
    let fetch = wire::FetchKeysRequest {
        group: group.id.clone(),
        ..Default::default()
    };
    let bad = spoiled(
        &fetch,
        &[|it| it.group.clear(), |it| it.positions = vec![0, u32::MAX]],
    );
    for fetch in bad {
        refused(call!(alice, fetch_keys, fetch).await, Reason::Invalid);
    }
    let many = wire::FetchKeysRequest {
        positions: vec![0; limits::FETCH_KEYS + 1],
        ..fetch
    };
    refused(call!(alice, fetch_keys, many).await, Reason::Limit);

    let bad = spoiled(
        &vec![wire::FollowRequest {
            cursors: group.at(group.start),
            barrier: 0,
        }],
        &[
            |it| it.clear(),
            |it| it.extend_from_within(..),
            |it| it[0].cursors.extend_from_within(..),
            |it| it[0].cursors[0].group.clear(),
            |it| it[0].cursors[0].cursor = Some(wire::Cursor::default()),
        ],
    );
    for requests in bad {
        refused(
            alice.follow_with(requests).await.unwrap().next().await,
            Reason::Invalid,
        );
    }
}
