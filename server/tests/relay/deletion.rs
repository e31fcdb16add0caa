//! What the relay asks of a deletion and of a push token, and a deletion that is cut short.

use std::{sync::Arc, time::Duration};

use sheaf_disk::{KeyRange, Order, Store};
use sheaf_proto::{
    Reason,
    wire::{self, entry, request::Kind},
};

use crate::{
    local::{Faulty, Write, start, unknown},
    support::{Answer, Device, call, refused},
};

const TOKEN: &str = "a push token";

pub(crate) async fn delete(caller: &Device, signer: &Device, devices: &[&Device]) -> Answer<()> {
    let request = wire::DeleteAccountRequest {
        endorsement: Vec::new(),
        signature: caller
            .certificate
            .sign_deletion(&caller.api.realm, &*signer.account),
        revocations: devices.iter().map(|it| it.revocation()).collect(),
    };
    call!(caller, delete_account, request).await.map(drop)
}

async fn set_token(device: &Device, token: &str) -> Answer<()> {
    let token = Some(token.into());
    call!(device, set_push_token, wire::SetPushTokenRequest { token })
        .await
        .map(drop)
}

fn holds(store: &Faulty, text: &str) -> bool {
    let rows = store
        .scan(&KeyRange::default(), Order::Ascending, usize::MAX)
        .unwrap();
    let mut bytes = rows.iter().flat_map(|(key, row)| [key, row]);
    bytes.any(|it| it.windows(text.len()).any(|it| it == text.as_bytes()))
}

#[tokio::test(start_paused = true)]
async fn a_deletion_needs_the_key_and_every_device_and_leaves_no_name() {
    let store = Arc::default();
    let api = start(&store).await.1;
    let (alice, bob) = (api.user("alice.liddell").await, api.user("bob").await);
    let phone = alice.sibling().enrol().await;
    alice.publish(&[alice.bundle(30, false)]).await.unwrap();
    set_token(&alice, TOKEN).await.unwrap();
    refused(
        delete(&alice, &bob, &[&alice, &phone]).await,
        Reason::Invalid,
    );
    refused(delete(&alice, &alice, &[&alice, &bob]).await, Reason::Stale);
    refused(delete(&alice, &alice, &[&alice; 257]).await, Reason::Limit);
    assert!(holds(&store, "alice.liddell") && holds(&store, TOKEN));

    delete(&alice, &alice, &[&phone, &alice]).await.unwrap();
    refused(phone.login().await, Reason::Deleted);
    refused(phone.register().await, Reason::Deleted);
    refused(bob.account("alice.liddell").await, Reason::UnknownAccount);
    assert!(!holds(&store, "alice.liddell") && !holds(&store, TOKEN));
}

#[tokio::test(start_paused = true)]
async fn a_deletion_that_fails_at_any_write_is_finished_once() {
    for (good_writes, restart) in (1..5).flat_map(|it| [(it, false), (it, true)]) {
        let mut store = Arc::default();
        let api = start(&store).await.1;
        let (alice, mut bob) = (api.user("alice").await, api.user("bob").await);
        let group = bob.gather(&[&alice]).await;
        let writes = vec![Write::Succeeds; good_writes].into_iter();
        store.next.lock().extend(writes.chain([Write::Fails; 3]));
        unknown(delete(&alice, &alice, &[&alice]).await);
        refused(alice.login().await, Reason::Deleted);
        if restart {
            store = Arc::new(Faulty {
                rows: store.rows.snapshot(),
                ..Faulty::default()
            });
            bob = bob.on(&start(&store).await.1).await;
        }
        tokio::time::sleep(Duration::from_secs(60)).await;
        let expected = [
            Kind::Deleted(alice.certificate.account().to_vec()),
            Kind::Revocation(alice.revocation()),
        ];
        let expected =
            expected.map(|kind| entry::Kind::Request(wire::Request { kind: Some(kind) }));
        assert_eq!(bob.later_entries(&group).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_push_token_is_checked_and_goes_with_its_device() {
    let store = Arc::default();
    let alice = start(&store).await.1.user("alice").await;
    let phone = alice.sibling().enrol().await;
    refused(set_token(&phone, "").await, Reason::Invalid);
    refused(set_token(&phone, "a\0b").await, Reason::Invalid);
    refused(set_token(&phone, &"x".repeat(2_049)).await, Reason::Limit);
    set_token(&phone, TOKEN).await.unwrap();
    assert!(holds(&store, TOKEN));
    alice.revoke(&phone).await.unwrap();
    assert!(!holds(&store, TOKEN));
}
