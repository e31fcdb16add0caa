//! Registering, devices, secrets and contacts.

use super::*;

#[tokio::test]
async fn a_refused_init_can_be_followed_by_a_good_one() {
    let world = World::new().await;
    let _bob = world.user("bob").await;
    let (_daemon, mut api) = serve(&world.home("alice")).await;
    let good = || world.init("alice");
    for text in refusals::junk() {
        let requests = [
            InitRequest {
                name: text.clone(),
                ..good()
            },
            InitRequest {
                invite: text.clone(),
                ..good()
            },
            InitRequest {
                recovery_phrase: Some(text),
                ..good()
            },
        ];
        for request in requests {
            assert!(matches!(
                reason(api.init(request).await),
                Reason::Invalid | Reason::Limit
            ));
        }
    }
    let unlocked = InitRequest {
        passphrase: Some(String::new()),
        ..good()
    };
    assert_eq!(reason(api.init(unlocked).await), Reason::Passphrase);
    assert_eq!(reason(api.init(world.init("Bob")).await), Reason::NameTaken);

    let profile = api
        .init(good())
        .await
        .unwrap()
        .into_inner()
        .profile
        .unwrap();
    assert_eq!(profile.name, "alice");
    assert_eq!(
        reason(api.init(world.init("carol")).await),
        Reason::AlreadyRegistered
    );
    assert_eq!(
        api.init(good()).await.unwrap().into_inner().profile,
        Some(profile)
    );
}

#[tokio::test]
async fn a_failed_second_init_leaves_the_home_in_service() {
    let (world, other) = (World::new().await, World::new().await);
    let (_daemon, mut api) = world.user("alice").await;
    assert_eq!(
        reason(api.init(other.init("alice")).await),
        Reason::AlreadyRegistered
    );
    create(&mut api, "still here", &[]).await;
}

#[tokio::test]
async fn init_works_as_typed_and_repeating_it_ends_no_stream() {
    let world = World::new().await;
    let (_daemon, mut api) = serve(&world.home("zoe")).await;
    let (head, tail) = world.invite.split_at(30);
    let pasted = format!(" {head}\r\n{tail}\n");
    let first = ok!(api.init(InitRequest {
        name: " @ZOE\u{308} ",
        invite: pasted
    }));
    assert_eq!(first.profile.as_ref().unwrap().name, "zoë");
    let group = create(&mut api, "notes", &[]).await;
    let mut events = read(&mut api, "", 0, true).await;

    for invite in [world.invite.clone(), world.relay.invite(1).unwrap()] {
        assert_eq!(
            ok!(api.init(InitRequest {
                name: "zoë",
                invite: &invite
            })),
            first
        );
        send(&mut api, &group, &invite).await;
        assert_eq!(next_text(&mut events).await.unwrap().unwrap().1, invite);
    }
}

#[tokio::test]
async fn the_phrase_recovers_the_account_and_revokes_a_device() {
    let world = World::new().await;
    let (_first, mut old) = world.user("alice").await;
    let phrase = ok!(old.get_recovery_phrase(GetRecoveryPhraseRequest {})).recovery_phrase;
    let phrase = phrase.unwrap();
    ok!(old.forget_recovery_phrase(ForgetRecoveryPhraseRequest {}));
    let forgotten = ok!(old.get_recovery_phrase(GetRecoveryPhraseRequest {}));
    assert!(forgotten.recovery_phrase.is_none());
    assert_eq!(
        no!(old.offer_link(OfferLinkRequest {})),
        Reason::NeedsPhrase
    );

    let (_second, mut new) = serve(&world.home("new")).await;
    ok!(new.init(InitRequest {
        name: "alice",
        invite: &world.invite,
        recovery_phrase: phrase.clone()
    }));
    let devices = ok!(new.list_devices(ListDevicesRequest {})).devices;
    let (this, others): (Vec<_>, Vec<_>) = devices.into_iter().partition(|it| it.this_device);
    assert_eq!((this.len(), others.len()), (1, 1));
    assert_eq!(others[0].id, profile(&mut old).await.unwrap().device);

    let lost = others[0].id.to_uppercase();
    assert_eq!(
        no!(new.revoke_device(RevokeDeviceRequest { device: &lost })),
        Reason::NeedsPhrase
    );
    ok!(new.revoke_device(RevokeDeviceRequest {
        device: lost,
        recovery_phrase: phrase
    }));
    assert_eq!(ok!(new.list_devices(ListDevicesRequest {})).devices, this);
    assert_eq!(
        no!(old.list_devices(ListDevicesRequest {})),
        Reason::Revoked
    );
}

#[tokio::test]
async fn an_account_sets_a_push_token_and_is_deleted_only_under_its_name() {
    let world = World::new().await;
    let (_daemon, mut api) = world.user("alice").await;
    let push = |token: &str| SetPushTokenRequest {
        token: Some(token.into()),
    };
    api.set_push_token(push("fcm:1")).await.unwrap();
    assert_eq!(reason(api.set_push_token(push("")).await), Reason::Invalid);
    assert_eq!(
        no!(api.delete_account(DeleteAccountRequest { name: "bob" })),
        Reason::Invalid
    );
    ok!(api.delete_account(DeleteAccountRequest { name: "alice" }));
    assert_eq!(
        reason(api.set_push_token(push("fcm:1")).await),
        Reason::Deleted
    );
}

#[tokio::test]
async fn revoking_without_the_relay_is_queued_if_the_device_is_known() {
    let world = World::new().await;
    let (_daemon, mut api) = world.user("alice").await;
    let device = profile(&mut api).await.unwrap().device;
    let other = "0".repeat(device.len());
    world.relay.shutdown().await;
    let refused = call!(api.revoke_device(RevokeDeviceRequest { device: other }));
    assert_eq!(reason(refused), Reason::Offline);
    let stored = ok!(api.revoke_device(RevokeDeviceRequest { device: device }));
    assert_eq!(stored.queued.unwrap().reason(), Reason::Offline);
}

#[tokio::test]
async fn a_new_passphrase_locks_the_home() {
    let world = World::new().await;
    let (daemon, mut api) = world.user("alice").await;
    ok!(api.set_passphrase(SetPassphraseRequest {
        passphrase: "open sesame".to_owned()
    }));
    stop(daemon).await;
    let locked = Daemon::start(Config::new(world.home("alice"))).await;
    assert_eq!(locked.err().unwrap().reason(), Reason::Passphrase);
}

#[tokio::test]
async fn both_sides_see_one_safety_number() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, _) = world.pair().await;
    let his = ok!(alice.list_contacts(ListContactsRequest { name: " @Bob" }))
        .contacts
        .remove(0);
    let hers = ok!(bob.list_contacts(ListContactsRequest { name: "alice" }))
        .contacts
        .remove(0);
    assert_eq!(his.account, profile(&mut bob).await.unwrap().account);
    assert!(his.trusted && his.safety_number == hers.safety_number);
    ok!(alice.trust_contact(TrustContactRequest {
        name: "BOB",
        account: his.account.to_uppercase()
    }));
}

#[tokio::test]
async fn withdrawn_trust_blocks_sending_until_it_is_given_again() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let account = &profile(&mut bob).await.unwrap().account;
    ok!(alice.distrust_contact(DistrustContactRequest {
        name: "bob",
        account: account
    }));
    let (_, members) = show(&mut alice, &group).await;
    let reasons = Vec::from_iter(members.iter().map(Member::distrust));
    assert_eq!(reasons, [Distrust::Unspecified, Distrust::Withdrawn]);
    let blocked = no!(alice.send_message(SendMessageRequest {
        group: &group,
        text: "hello"
    }));
    assert_eq!(blocked, Reason::Untrusted);
    ok!(alice.trust_contact(TrustContactRequest {
        name: "bob",
        account: account
    }));
    assert_eq!(send(&mut alice, &group, "hello").await.queued, None);
}
