//! Each call of the relay, with any request in place of a recorded one.
//!
//! The relay starts afresh from its store as it was before that call, and the caller's token is valid.

use std::sync::Arc;

use prost::Message;
use sheaf_disk::{KeyRange, Memory, Order, Store};
use sheaf_proto::{Refusal, wire};
use tonic::{Code, Status};

use crate::{
    grpc,
    recording::{Call, RECORDING, start_relay},
};

/// Declares targets as `function, cases, method, which recorded request of it;`.
macro_rules! calls {
    ($($name:ident, $cases:literal, $method:literal, $which:expr;)*) => {
        $(fn $name(input: &[u8]) -> bool {
            replay(recorded($method, $which), input)
        })*
        crate::declare!($($name, $cases, [recorded($method, $which).request.body().clone()];)*);
    };
}

calls! {
    relay_get_realm, 600, "GetRealm", |_| true;
    relay_challenge, 600, "Challenge", |_| true;
    relay_register, 1_800, "Register", |_| true;
    relay_login, 1_800, "Login", |_| true;
    relay_get_account, 1_200, "GetAccount", |_| true;
    relay_revoke, 1_200, "Revoke", |_| true;
    relay_stock_key_packages, 1_800, "StockKeyPackages", |it| !it.is_empty();
    relay_claim_key_packages, 1_200, "ClaimKeyPackages", |_| true;
    relay_fetch_keys, 1_800, "FetchKeys", |_| true;
    relay_submit_founding, 1_200, "SubmitCommit", |it| core(it).epoch == 0;
    relay_submit_add, 1_200, "SubmitCommit", |it| core(it).path.is_none();
    relay_submit_removal, 1_200, "SubmitCommit", |it| core(it).epoch > 0 && core(it).path.is_some();
    relay_submit_message, 1_800, "Submit", |it| !is_notice(it);
    relay_submit_notice, 1_800, "Submit", is_notice;
    relay_follow, 1_200, "Follow", |_| true;
}

/// A call that fails is refused for a stated reason, or does not decode, and changes nothing.
fn replay(call: &Call, input: &[u8]) -> bool {
    let store = Arc::new(call.store.snapshot());
    let rows = |store: &Memory| {
        store
            .scan(&KeyRange::default(), Order::Ascending, usize::MAX)
            .unwrap()
    };
    let failure = grpc::block_on(async {
        let relay = start_relay(store.clone()).await;
        let request = call
            .request
            .clone()
            .map(|_| grpc::body(vec![input.to_vec()]));
        let (head, body) = grpc::serve(&relay, request).await.into_parts();
        let status = grpc::read(body)
            .await
            .1
            .or(Status::from_header_map(&head.headers));
        assert!(
            status.is_some() || grpc::method(&call.request) == "Follow",
            "no answer"
        );
        status.filter(|status| status.code() != Code::Ok)
    });
    let Some(status) = failure else {
        return true;
    };
    let undecodable = status
        .message()
        .starts_with("failed to decode Protobuf message");
    assert!(
        undecodable || Refusal::from_status(&status).is_some(),
        "{status}"
    );
    assert!(
        rows(&store) == rows(&call.store),
        "a refused call wrote: {status}"
    );
    false
}

fn recorded(method: &str, which: fn(&[u8]) -> bool) -> &'static Call {
    let wanted = |call: &&Call| grpc::method(&call.request) == method && which(call.request.body());
    RECORDING
        .calls
        .iter()
        .find(wanted)
        .expect("the recording has every call")
}

fn core(request: &[u8]) -> wire::Core {
    let piece = wire::SubmitCommitRequest::decode(request).unwrap().piece;
    let commit = wire::CommitSubmission::decode(&piece[..])
        .unwrap()
        .commit
        .unwrap();
    wire::Core::decode(&commit.header.unwrap().core[..]).unwrap()
}

fn is_notice(request: &[u8]) -> bool {
    let kind = wire::SubmitRequest::decode(request).unwrap().kind;
    matches!(kind, Some(wire::submit_request::Kind::Request(_)))
}
