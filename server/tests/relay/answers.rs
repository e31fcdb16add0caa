//! Answers that their callers do not read.

use std::sync::Arc;

use parking_lot::Mutex;
use sheaf_proto::{
    Reason, Refusal,
    limits::PIECE_BYTES,
    wire::{self, relay_service_client::RelayServiceClient},
};
use tonic::{Status, body::Body, codegen::http::Response};
use tower::{ServiceExt, util::BoxCloneSyncService};

use crate::{
    blobs::Blob,
    bounds::{eventually, past},
    connect::{Served, channel},
    support::{Device, call},
};

/// Asks for `blob` 16 times on a connection of its own, and gives the unread bodies.
async fn stall(relay: &Served, device: &Device, blob: &Blob, window: u32) -> Vec<Body> {
    let bodies = Arc::new(Mutex::new(Vec::new()));
    let unread = bodies.clone();
    let service = channel(relay.server.local_addr(), relay.folder.path(), Some(window))
        .await
        .map_err(|error| Status::from_error(error.into()))
        .map_response(move |response: Response<Body>| {
            response.map(|body| {
                unread.lock().push(body);
                Body::empty()
            })
        });
    let mut device = device.clone();
    device.api.client = RelayServiceClient::new(BoxCloneSyncService::new(service));
    for _ in 0..16 {
        // The client misses the message that was taken from it, but sees a refusal.
        let status = blob.fetch(&device).await.unwrap_err();
        assert!(Refusal::from_status(&status).is_none(), "{status:?}");
    }
    std::mem::take(&mut *bodies.lock())
}

#[tokio::test]
async fn unread_answers_are_bounded_and_keep_no_other_account_waiting() {
    let relay = Served::new().await;
    let (alice, bob) = (relay.api.user("alice").await, relay.api.user("bob").await);
    let (phone, tablet) = (alice.sibling().enrol().await, alice.sibling().enrol().await);
    let blob = Blob::new(PIECE_BYTES);
    blob.upload(&bob).await.unwrap();
    bob.publish(&[bob.bundle(30, false)]).await.unwrap();

    // With some window, hyper hands the bytes to h2 and drops the body. With none it keeps both.
    let in_h2 = stall(&relay, &alice, &blob, 1_024).await;
    past(blob.fetch(&alice).await, Reason::Busy, 16, "one device");
    past(alice.claim(&["bob"]).await, Reason::Busy, 16, "one device");
    past(alice.account("bob").await, Reason::Busy, 16, "one device");
    let keys = call!(alice, fetch_keys, wire::FetchKeysRequest::default());
    past(keys.await, Reason::Busy, 16, "one device");

    let in_hyper = stall(&relay, &phone, &blob, 0).await;
    past(blob.fetch(&tablet).await, Reason::Busy, 32, "one account");

    // An answer that is read gives its room back, or these would not all fit.
    for _ in 0..17 {
        blob.fetch(&bob).await.unwrap();
    }

    drop(in_hyper);
    eventually(async || blob.fetch(&phone).await.is_ok()).await;
    past(blob.fetch(&alice).await, Reason::Busy, 16, "one device");
    drop(in_h2);
    // The refused claim took nothing, so bob's only package is still there.
    eventually(async || {
        let claims = alice.claim(&["bob"]).await;
        claims.map(|it| assert_eq!(it[0].bundles.len(), 1)).is_ok()
    })
    .await;
}
