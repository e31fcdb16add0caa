//! Every call of the relay, by every kind of outsider.

use std::collections::BTreeSet;

use sheaf_load::raw::{reason, seq};
use sheaf_proto::{Reason, wire};
use tonic::Status;

use super::cast::{Caller, Cast};

/// `Ok` if the relay serves the call.
type Answer = Result<(), Reason>;

const SERVED: Answer = Ok(());
const LOG_IN: Answer = Err(Reason::Login);
const NO_INVITE: Answer = Err(Reason::BadInvite);
const UNKNOWN: Answer = Err(Reason::UnknownDevice);
const INVALID: Answer = Err(Reason::Invalid);
const OUTSIDE: Answer = Err(Reason::NotMember);
const GONE: Answer = Err(Reason::Gone);
const REVOKED: Answer = Err(Reason::Revoked);

/// The columns are [`Cast::outsiders`].
#[rustfmt::skip]
const MATRIX: [(&str, [Answer; 5]); 26] = [
    //                    no token   wrong token non-member removed  revoked
    ("GetRealm",         [SERVED,    SERVED,     SERVED,    SERVED,  SERVED]),
    ("Challenge",        [SERVED,    SERVED,     SERVED,    SERVED,  SERVED]),
    ("Register",         [NO_INVITE, NO_INVITE,  SERVED,    SERVED,  REVOKED]),
    ("Login",            [UNKNOWN,   UNKNOWN,    SERVED,    SERVED,  REVOKED]),
    ("GetAccount",       [LOG_IN,    LOG_IN,     SERVED,    SERVED,  REVOKED]),
    ("Revoke",           [LOG_IN,    LOG_IN,     INVALID,   INVALID, REVOKED]),
    ("ReplaceKey",       [INVALID,   INVALID,    INVALID,   INVALID, INVALID]),
    ("FindKey",          [SERVED,    SERVED,     SERVED,    SERVED,  SERVED]),
    ("LookUp",           [LOG_IN,    LOG_IN,     SERVED,    SERVED,  REVOKED]),
    ("DeleteAccount",    [LOG_IN,    LOG_IN,     INVALID,   INVALID, REVOKED]),
    ("SetPushToken",     [LOG_IN,    LOG_IN,     SERVED,    SERVED,  REVOKED]),
    ("StockKeyPackages", [LOG_IN,    LOG_IN,     SERVED,    SERVED,  REVOKED]),
    ("ClaimKeyPackages", [LOG_IN,    LOG_IN,     SERVED,    SERVED,  REVOKED]),
    ("Follow",           [LOG_IN,    LOG_IN,     SERVED,    SERVED,  REVOKED]),
    ("FetchKeys",        [LOG_IN,    LOG_IN,     OUTSIDE,   OUTSIDE, REVOKED]),
    ("SendSignal",       [LOG_IN,    LOG_IN,     OUTSIDE,   OUTSIDE, REVOKED]),
    ("Submit",           [LOG_IN,    LOG_IN,     OUTSIDE,   OUTSIDE, REVOKED]),
    ("SubmitCommit",     [LOG_IN,    LOG_IN,     OUTSIDE,   OUTSIDE, REVOKED]),
    ("PutBlob",          [LOG_IN,    LOG_IN,     SERVED,    SERVED,  REVOKED]),
    ("GetBlob",          [LOG_IN,    LOG_IN,     SERVED,    SERVED,  REVOKED]),
    ("DeleteBlob",       [LOG_IN,    LOG_IN,     SERVED,    SERVED,  REVOKED]),
    ("CopyBlob",         [LOG_IN,    LOG_IN,     INVALID,   INVALID, REVOKED]),
    ("Knock",            [LOG_IN,    LOG_IN,     INVALID,   INVALID, REVOKED]),
    ("Report",           [LOG_IN,    LOG_IN,     INVALID,   INVALID, REVOKED]),
    ("OpenPipe",         [LOG_IN,    LOG_IN,     SERVED,    SERVED,  REVOKED]),
    ("JoinPipe",         [GONE,      GONE,       GONE,      GONE,    GONE]),
];

#[test]
fn the_matrix_has_every_call_of_the_relay() {
    let proto = include_str!("../../../../proto/sheaf/v1/relay.proto");
    let code = proto.lines().filter_map(|line| line.split("//").next());
    let words = code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let declared = words.windows(2).filter(|pair| pair[0] == "rpc");
    let declared: BTreeSet<_> = declared.map(|pair| pair[1]).collect();
    assert_eq!(declared, MATRIX.map(|(rpc, _)| rpc).into());
}

#[tokio::test]
async fn outsiders_get_exactly_their_answers_and_change_nothing() {
    let cast = Cast::gather().await;
    for (rpc, answers) in MATRIX {
        for (caller, expected) in cast.outsiders.iter().zip(answers) {
            let mut unchanged = cast.snapshot().await;
            for answer in call(&cast, rpc, caller).await {
                assert_eq!(answer, expected, "{rpc} by a {}", caller.label);
            }
            if (rpc, expected) == ("ClaimKeyPackages", SERVED) {
                unchanged.stock.one_time.remove(0);
            }
            assert!(
                cast.snapshot().await == unchanged,
                "{rpc} by a {}",
                caller.label
            );
        }
    }

    // The same requests pass when the right device makes them, so it was the caller that failed.
    for (rpc, _) in MATRIX
        .into_iter()
        .filter(|(rpc, answers)| answers[2] != INVALID && *rpc != "JoinPipe")
    {
        let answers = call(&cast, rpc, &cast.member).await;
        assert!(answers.iter().all(Result::is_ok), "{rpc}: {answers:?}");
    }
    let (owner, revocation) = &cast.bystander;
    let revocation = Some(revocation.clone());
    let request = owner.request(wire::RevokeRequest { revocation });
    owner.relay().revoke(request).await.unwrap();
}

/// Makes a call, aimed at the group and its member. A submission is tried as the member made it,
/// and also as the caller made it while it was a member.
async fn call(cast: &Cast, rpc: &str, caller: &Caller) -> Vec<Answer> {
    let (raw, group) = (&caller.raw, cast.group);
    let (mut relay, mut answers) = (raw.relay(), Vec::new());
    let mut note = |outcome: Result<(), Status>| answers.push(outcome.map_err(|it| reason(&it)));
    let own = caller
        .own
        .as_ref()
        .filter(|_| caller.label != cast.member.label);
    let submissions = cast.member.own.iter().chain(own);
    match rpc {
        "GetRealm" => note(
            relay
                .get_realm(raw.request(wire::GetRealmRequest {}))
                .await
                .map(drop),
        ),
        "Challenge" => note(
            relay
                .challenge(raw.request(wire::ChallengeRequest::default()))
                .await
                .map(drop),
        ),
        "Register" => {
            let (proof, invite_token) = (raw.proof().await, Vec::new());
            let request = raw.request(wire::RegisterRequest {
                proof,
                invite_token,
                history: None,
            });
            note(relay.register(request).await.map(drop));
        }
        "Login" => {
            let proof = raw.proof().await;
            let request = raw.request(wire::LoginRequest { proof });
            note(relay.login(request).await.map(drop));
        }
        "CopyBlob" => note(
            relay
                .copy_blob(raw.request(wire::CopyBlobRequest::default()))
                .await
                .map(drop),
        ),
        "Knock" => note(
            relay
                .knock(raw.request(wire::KnockRequest::default()))
                .await
                .map(drop),
        ),
        "Report" => note(
            relay
                .report(raw.request(wire::ReportRequest::default()))
                .await
                .map(drop),
        ),
        "GetAccount" => note(raw.account("member").await.map(drop)),
        "Revoke" => {
            let revocation = Some(cast.bystander.1.clone());
            let request = raw.request(wire::RevokeRequest { revocation });
            note(relay.revoke(request).await.map(drop));
        }
        "ReplaceKey" => {
            // The account has signed this, but not as a replacement.
            let signed = &cast.bystander.1;
            let step = wire::Replacement {
                key: signed.device_key.clone(),
                witness: signed.device_key.clone(),
                signature: signed.signature.clone(),
                witness_signature: signed.signature.clone(),
                ..Default::default()
            };
            let history = Some(wire::KeyHistory {
                account_key: signed.account_key.clone(),
                replacements: vec![step],
                endorsements: Vec::new(),
            });
            let request = raw.request(wire::ReplaceKeyRequest { history });
            note(relay.replace_key(request).await.map(drop));
        }
        "FindKey" => {
            let (name, key) = ("member".into(), Vec::new());
            let found = relay.find_key(raw.request(wire::FindKeyRequest { name, key }));
            note(
                found
                    .await
                    .map(|it| assert_eq!(it.into_inner().history, None)),
            );
        }
        "LookUp" => {
            let request = raw.request(wire::LookUpRequest::default());
            note(relay.look_up(request).await.map(drop));
        }
        "DeleteAccount" => {
            let revocation = cast.bystander.1.clone();
            let request = raw.request(wire::DeleteAccountRequest {
                signature: revocation.signature.clone(),
                revocations: vec![revocation],
                endorsement: Vec::new(),
            });
            note(relay.delete_account(request).await.map(drop));
        }
        "SetPushToken" => {
            let token = Some("token".into());
            let request = raw.request(wire::SetPushTokenRequest { token });
            note(relay.set_push_token(request).await.map(drop));
        }
        "StockKeyPackages" => {
            let members = cast.member.raw.stock().await.one_time;
            note(raw.withdraw(members).await.map(drop));
        }
        "ClaimKeyPackages" => note(raw.claim("member").await.map(drop)),
        "Follow" => note(raw.read(group, None).await.map(|deliveries| {
            let places: Vec<_> = deliveries.iter().filter_map(seq).collect();
            assert_eq!(places, caller.stay, "{}", caller.label);
            assert_eq!(deliveries.is_empty(), caller.stay.is_empty());
        })),
        "FetchKeys" => {
            let request = raw.request(wire::FetchKeysRequest {
                group: group.to_vec(),
                epoch: cast.epoch,
                positions: vec![0],
                repair_key: true,
                ..Default::default()
            });
            note(relay.fetch_keys(request).await.map(drop));
        }
        "Submit" => {
            for kind in submissions.flat_map(|it| [&it.message, &it.leave]) {
                let request = raw.request(wire::SubmitRequest {
                    id: rand::random::<[u8; 16]>().to_vec(),
                    group: group.to_vec(),
                    seen: Some(cast.log_end().await.to_wire()),
                    kind: Some(kind.clone()),
                    more: Vec::new(),
                });
                note(relay.submit(request).await.map(drop));
            }
        }
        "SubmitCommit" => {
            for commit in submissions.map(|it| it.commit.clone()) {
                let seen = cast.log_end().await;
                note(raw.submit_commit(commit, seen).await.map(drop));
            }
        }
        "SendSignal" => {
            let request = raw.request(wire::SendSignalRequest {
                group: group.to_vec(),
                signal: Some(wire::Signal {
                    epoch: cast.epoch,
                    sender: 0,
                    ciphertext: vec![1],
                }),
            });
            note(relay.send_signal(request).await.map(drop));
        }
        "PutBlob" => note(relay.put_blob(raw.request(blob())).await.map(drop)),
        "GetBlob" => {
            let (member, blob) = (&cast.member.raw, blob());
            let (id, offset) = (blob.id.clone(), 0);
            member.relay().put_blob(member.request(blob)).await.unwrap();
            let request = raw.request(wire::GetBlobRequest { id, offset });
            note(relay.get_blob(request).await.map(drop));
        }
        "DeleteBlob" => {
            let request = raw.request(wire::DeleteBlobRequest { id: blob().id });
            note(relay.delete_blob(request).await.map(drop));
        }
        "OpenPipe" => {
            let (id, frame) = (blob().id, Vec::new());
            let requests = tokio_stream::iter([wire::OpenPipeRequest { id, frame }]);
            note(relay.open_pipe(raw.request(requests)).await.map(drop));
        }
        "JoinPipe" => {
            let (id, frame) = (blob().id, Vec::new());
            let requests = tokio_stream::iter([wire::JoinPipeRequest { id, frame }]);
            let joined = relay.join_pipe(raw.request(requests)).await;
            note(async { joined?.into_inner().message().await.map(drop) }.await);
        }
        _ => panic!("{rpc} has no request"),
    }
    answers
}

/// A whole blob with an id that nobody has used.
fn blob() -> wire::PutBlobRequest {
    wire::PutBlobRequest {
        id: rand::random::<[u8; 32]>().to_vec(),
        size: 1,
        piece: vec![7].into(),
        ..wire::PutBlobRequest::default()
    }
}
