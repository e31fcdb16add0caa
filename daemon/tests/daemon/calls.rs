//! What the calls answer, to good input and to bad.

use sheaf_proto::limits;

use super::*;

/// Makes every call that takes a group, and returns why each was refused.
async fn refusals_for_group(api: &mut Api, id: &str) -> Vec<Reason> {
    let (group, bob) = (|| id.to_owned(), || vec!["bob".to_owned()]);
    vec![
        reason(api.get_group(GetGroupRequest { group: group() }).await),
        reason(
            api.add_members(AddMembersRequest {
                group: group(),
                names: bob(),
            })
            .await,
        ),
        reason(
            api.remove_members(RemoveMembersRequest {
                group: group(),
                members: bob(),
            })
            .await,
        ),
        reason(
            api.set_admin(SetAdminRequest {
                group: group(),
                members: bob(),
                admin: true,
            })
            .await,
        ),
        reason(
            api.set_policy(SetPolicyRequest {
                group: group(),
                anyone_may_add: true,
            })
            .await,
        ),
        reason(api.rotate_keys(RotateKeysRequest { group: group() }).await),
        reason(api.leave_group(LeaveGroupRequest { group: group() }).await),
        reason(
            api.accept_group(AcceptGroupRequest { group: group() })
                .await,
        ),
        reason(
            api.send_message(SendMessageRequest {
                group: group(),
                text: "x".into(),
            })
            .await,
        ),
        reason(
            api.read_events(ReadEventsRequest {
                group: group(),
                after: 0,
                follow: true,
            })
            .await,
        ),
    ]
}

async fn groups(api: &mut Api) -> Vec<Group> {
    let mut stream = api
        .list_groups(ListGroupsRequest {})
        .await
        .unwrap()
        .into_inner();
    let mut groups = Vec::new();
    while let Some(response) = stream.message().await.unwrap() {
        groups.extend(response.group);
    }
    groups
}

fn junk() -> [String; 4] {
    [
        String::new(),
        " \n".into(),
        "\0\x1b[2J\u{202e}".into(),
        "é".repeat(500_000),
    ]
}

#[tokio::test]
async fn an_unregistered_home_answers_only_status_and_init() {
    let world = World::new().await;
    let (_daemon, mut api) = serve(&world.home("alice")).await;
    let status = api
        .get_status(GetStatusRequest {})
        .await
        .unwrap()
        .into_inner();
    assert_eq!((status.profile, status.temporary), (None, false));

    let mut reasons = refusals_for_group(&mut api, &"0".repeat(32)).await;
    reasons.extend([
        reason(api.sync(SyncRequest::default()).await),
        reason(api.resolve_group(ResolveGroupRequest::default()).await),
        reason(api.list_groups(ListGroupsRequest {}).await),
        reason(api.create_group(CreateGroupRequest::default()).await),
        reason(api.list_contacts(ListContactsRequest::default()).await),
        reason(api.trust_contact(TrustContactRequest::default()).await),
        reason(api.list_devices(ListDevicesRequest {}).await),
        reason(api.revoke_device(RevokeDeviceRequest::default()).await),
        reason(
            api.get_recovery_phrase(GetRecoveryPhraseRequest {})
                .await
                .map(drop),
        ),
        reason(
            api.forget_recovery_phrase(ForgetRecoveryPhraseRequest {})
                .await,
        ),
        reason(api.set_passphrase(SetPassphraseRequest::default()).await),
    ]);
    assert!(
        reasons.iter().all(|&it| it == Reason::NotRegistered),
        "{reasons:?}"
    );
}

#[tokio::test]
async fn a_refused_init_can_be_followed_by_a_good_one() {
    let world = World::new().await;
    let _bob = world.user("bob").await;
    let (_daemon, mut api) = serve(&world.home("alice")).await;
    let good = || world.init("alice");
    for text in junk() {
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
async fn malformed_input_is_refused_and_changes_nothing() {
    let world = World::new().await;
    let (_daemon, mut api) = world.user("alice").await;
    let id = create(&mut api, "team", &[]).await;
    let before = groups(&mut api).await;

    let group = || id.clone();
    for text in junk() {
        assert_eq!(
            refusals_for_group(&mut api, &text).await,
            [Reason::Invalid; 10]
        );
        let (text, list) = (|| text.clone(), || vec![text.clone()]);
        let this = api
            .get_status(GetStatusRequest {})
            .await
            .unwrap()
            .into_inner()
            .profile
            .unwrap();
        let reasons = [
            reason(
                api.resolve_group(ResolveGroupRequest { query: text() })
                    .await,
            ),
            reason(
                api.create_group(CreateGroupRequest {
                    title: "t".into(),
                    names: list(),
                })
                .await,
            ),
            reason(
                api.add_members(AddMembersRequest {
                    group: group(),
                    names: list(),
                })
                .await,
            ),
            reason(
                api.remove_members(RemoveMembersRequest {
                    group: group(),
                    members: list(),
                })
                .await,
            ),
            reason(
                api.set_admin(SetAdminRequest {
                    group: group(),
                    members: list(),
                    admin: true,
                })
                .await,
            ),
            reason(
                api.trust_contact(TrustContactRequest {
                    name: "alice".into(),
                    account: text(),
                })
                .await,
            ),
            reason(
                api.trust_contact(TrustContactRequest {
                    name: text(),
                    account: "0".repeat(64),
                })
                .await,
            ),
            reason(
                api.revoke_device(RevokeDeviceRequest {
                    device: text(),
                    recovery_phrase: None,
                })
                .await,
            ),
            reason(
                api.revoke_device(RevokeDeviceRequest {
                    device: this.device,
                    recovery_phrase: Some(text()),
                })
                .await,
            ),
        ];
        let clear = [
            Reason::Invalid,
            Reason::Limit,
            Reason::NotMember,
            Reason::UnknownGroup,
        ];
        assert!(reasons.iter().all(|it| clear.contains(it)), "{reasons:?}");
        match api
            .list_contacts(ListContactsRequest { name: text() })
            .await
        {
            Ok(found) => assert_eq!(found.into_inner().contacts, []),
            refused => assert!(clear.contains(&reason(refused))),
        }
    }
    assert_eq!(
        refusals_for_group(&mut api, &id[1..]).await,
        [Reason::Invalid; 10]
    );
    assert_eq!(
        refusals_for_group(&mut api, &"0".repeat(32)).await,
        [Reason::UnknownGroup; 10]
    );

    for (text, why) in [
        (String::new(), Reason::Invalid),
        ("x".repeat(limits::TEXT_BYTES + 1), Reason::Limit),
    ] {
        let titled = CreateGroupRequest {
            title: text.clone(),
            names: Vec::new(),
        };
        assert_eq!(reason(api.create_group(titled).await), why);
        let message = SendMessageRequest {
            group: group(),
            text: text.clone(),
        };
        assert_eq!(reason(api.send_message(message).await), why);
        let locked = reason(
            api.set_passphrase(SetPassphraseRequest {
                passphrase: Some(text),
            })
            .await,
        );
        assert!(matches!(locked, Reason::Passphrase | Reason::Limit));
    }
    let nobody = AddMembersRequest {
        group: group(),
        names: Vec::new(),
    };
    assert_eq!(reason(api.add_members(nobody).await), Reason::Invalid);
    let huge = SendMessageRequest {
        group: group(),
        text: "x".repeat(5 << 20),
    };
    assert_eq!(
        api.send_message(huge).await.unwrap_err().code(),
        tonic::Code::OutOfRange
    );

    api.sync(SyncRequest {
        max_silence_ms: u32::MAX,
    })
    .await
    .unwrap();
    assert_eq!(groups(&mut api).await, before);
    assert!(texts(&mut api, &id, 0).await.is_empty());
    assert!(texts(&mut api, &id, u64::MAX).await.is_empty());
}

#[tokio::test]
async fn bytes_that_are_no_grpc_cost_only_their_own_connection() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let world = World::new().await;
    let (daemon, mut api) = world.user("alice").await;
    let mut raw = tokio::net::UnixStream::connect(daemon.socket())
        .await
        .unwrap();
    raw.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        .await
        .unwrap();
    let _closed_or_reset = soon(raw.read_to_end(&mut Vec::new())).await;
    create(&mut api, "still here", &[]).await;
}

#[tokio::test]
async fn many_candidates_with_the_longest_titles_still_fit_a_status() {
    let world = World::new().await;
    let (_daemon, mut api) = world.user("alice").await;
    let title = "語".repeat(limits::TITLE_BYTES / 3);
    for _ in 0..12 {
        create(&mut api, &title, &[]).await;
    }
    let status = api
        .resolve_group(ResolveGroupRequest { query: title })
        .await
        .unwrap_err();
    let refusal = sheaf_daemon::refusal(&status).unwrap();
    assert_eq!(
        (refusal.reason(), refusal.candidates.len()),
        (Reason::AmbiguousGroup, 10)
    );
    assert!(status.message().starts_with("12 groups"));
}

#[tokio::test]
async fn a_reader_resumes_from_its_cursor_and_a_stalled_one_holds_up_nobody() {
    let world = World::new().await;
    let (daemon, mut api) = world.user("alice").await;
    let (group, other) = (
        create(&mut api, "one", &[]).await,
        create(&mut api, "two", &[]).await,
    );
    let mut idle = connect(&world.home("alice")).await;
    let _stalled = read(&mut idle, &group, 0, true).await;
    let mut live = read(&mut api, &group, 0, true).await;

    // Together more than one gRPC message, and than any buffer on the way, can hold.
    let sent: Vec<String> = (0..24)
        .map(|it| format!("{it:08}").repeat(limits::TEXT_BYTES / 8))
        .collect();
    let mut cursors = Vec::new();
    for text in &sent {
        send(&mut api, &other, "elsewhere").await;
        send(&mut api, &group, text).await;
        let (cursor, heard) = next_text(&mut live).await.unwrap().unwrap();
        assert!(heard == *text);
        cursors.push(cursor);
    }
    assert!(texts(&mut api, &group, cursors[3]).await == sent[4..]);
    stop(daemon).await;
    assert_eq!(reason(next_text(&mut live).await), Reason::Stopping);
}

#[tokio::test]
async fn a_history_longer_than_the_sdks_page_comes_whole() {
    let world = World::new().await;
    let (_daemon, mut api) = world.user("alice").await;
    let group = create(&mut api, "team", &[]).await;
    let sent: Vec<String> = (0..1_010).map(|it| it.to_string()).collect();
    for text in &sent {
        send(&mut api, &group, text).await;
    }
    assert_eq!(texts(&mut api, &group, 0).await, sent);
}

#[tokio::test]
async fn without_the_relay_a_message_is_queued() {
    let world = World::new().await;
    let (_daemon, mut api) = world.user("alice").await;
    let group = create(&mut api, "team", &[]).await;
    world.relay.shutdown().await;
    let sent = send(&mut api, &group, "later").await;
    assert_eq!(
        (sent.seq, sent.queued.unwrap().reason()),
        (None, Reason::Offline)
    );
    assert_eq!(
        reason(api.sync(SyncRequest::default()).await),
        Reason::Offline
    );
    assert_eq!(groups(&mut api).await[0].queued_requests, 1);
}
