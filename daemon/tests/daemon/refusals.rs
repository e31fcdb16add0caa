//! What the calls answer to bad input, and the form of that answer.

use prost::Message as _;
use sheaf_proto::limits;
use tonic_types::StatusExt;

use super::*;

const NOBODY: &str = "00000000000000000000000000000000";

pub(crate) fn junk() -> [String; 4] {
    [
        String::new(),
        " \n".into(),
        "\0\x1b[2J\u{202e}".into(),
        "é".repeat(500_000),
    ]
}

/// Makes every call that takes a group, and returns the one reason why all were refused.
async fn refusal_for_group(api: &mut Api, id: &str) -> Reason {
    let bob = || vec!["bob".to_owned()];
    let mut reasons = vec![
        refusal_for_message(api, id, NOBODY).await,
        no!(api.get_group(GetGroupRequest { group: id })),
        no!(api.update_group(UpdateGroupRequest {
            group: id,
            disappear_after: 9
        })),
        no!(api.add_members(AddMembersRequest {
            group: id,
            names: bob()
        })),
        no!(api.remove_members(RemoveMembersRequest {
            group: id,
            members: bob()
        })),
        no!(api.set_admin(SetAdminRequest {
            group: id,
            members: bob()
        })),
        no!(api.set_policy(SetPolicyRequest {
            group: id,
            anyone_may_add: true
        })),
        no!(api.rotate_keys(RotateKeysRequest { group: id })),
        no!(api.set_preferences(SetPreferencesRequest {
            group: id,
            pinned: true
        })),
        no!(api.get_timeline(GetTimelineRequest { group: id })),
        no!(api.name_heir(NameHeirRequest { group: id })),
        no!(api.refound_group(RefoundGroupRequest { group: id })),
        no!(api.leave_group(LeaveGroupRequest { group: id })),
        no!(api.accept_group(AcceptGroupRequest { group: id })),
        no!(api.decline_group(DeclineGroupRequest { group: id })),
        no!(api.export_secret(ExportSecretRequest {
            group: id,
            label: "x"
        })),
        no!(api.send_message(SendMessageRequest {
            group: id,
            text: "x"
        })),
        no!(api.set_typing(SetTypingRequest {
            group: id,
            typing: true
        })),
        no!(api.list_messages(ListMessagesRequest { group: id })),
        reason(attachments::upload(api, attachments::requests(id, "x", b"x")).await),
    ];
    if !id.is_empty() {
        reasons.push(no!(api.read_events(ReadEventsRequest { group: id })));
    }
    only(&reasons)
}

/// The same for every call that takes a message.
async fn refusal_for_message(api: &mut Api, group: &str, id: &str) -> Reason {
    only(&[
        no!(api.get_message(GetMessageRequest {
            group: group,
            message: id
        })),
        no!(api.edit_message(EditMessageRequest {
            group: group,
            message: id,
            text: "x"
        })),
        no!(api.delete_message(DeleteMessageRequest {
            group: group,
            message: id
        })),
        no!(api.react(ReactRequest {
            group: group,
            message: id,
            emoji: "x"
        })),
        no!(api.mark_read(MarkReadRequest {
            group: group,
            message: id.to_owned()
        })),
        no!(api.read_attachment(ReadAttachmentRequest {
            group: group,
            message: id
        })),
    ])
}

#[track_caller]
fn only(reasons: &[Reason]) -> Reason {
    assert!(reasons.iter().all(|it| *it == reasons[0]), "{reasons:?}");
    reasons[0]
}

#[tokio::test]
async fn an_unregistered_home_answers_only_what_can_register_it() {
    let world = World::new().await;
    let (_daemon, mut api) = serve(&world.home("alice")).await;
    let status = ok!(api.get_status(GetStatusRequest {}));
    assert_eq!(
        (status.profile, status.temporary, status.online),
        (None, false, false)
    );

    let reason = only(&[
        refusal_for_group(&mut api, NOBODY).await,
        no!(api.sync(SyncRequest {})),
        no!(api.resolve_group(ResolveGroupRequest {})),
        no!(api.list_groups(ListGroupsRequest {})),
        no!(api.create_group(CreateGroupRequest {})),
        no!(api.open_direct(OpenDirectRequest {})),
        no!(api.read_events(ReadEventsRequest {})),
        no!(api.advance_reader(AdvanceReaderRequest {})),
        no!(api.catch_up(CatchUpRequest {})),
        no!(api.list_readers(ListReadersRequest {})),
        no!(api.forget_reader(ForgetReaderRequest {})),
        no!(api.distrust_contact(DistrustContactRequest {})),
        no!(api.set_blocked(SetBlockedRequest {})),
        no!(api.list_blocked(ListBlockedRequest {})),
        no!(api.list_contacts(ListContactsRequest {})),
        no!(api.trust_contact(TrustContactRequest {})),
        no!(api.offer_link(OfferLinkRequest {})),
        no!(api.list_devices(ListDevicesRequest {})),
        no!(api.revoke_device(RevokeDeviceRequest {})),
        no!(api.replace_account_key(ReplaceAccountKeyRequest {})),
        no!(api.get_recovery_phrase(GetRecoveryPhraseRequest {})),
        no!(api.forget_recovery_phrase(ForgetRecoveryPhraseRequest {})),
        no!(api.set_passphrase(SetPassphraseRequest { remove: true })),
    ]);
    assert_eq!(reason, Reason::NotRegistered);
}

#[tokio::test]
async fn malformed_input_is_refused_and_changes_nothing() {
    use Reason::{Invalid, Limit, NotMember, UnknownGroup, UnknownMessage};

    let world = World::new().await;
    let (_daemon, mut api) = world.user("alice").await;
    let group = &create(&mut api, "team", &[]).await;
    sync(&mut api).await;
    let (before, this) = (groups(&mut api).await, profile(&mut api).await.unwrap());

    for text in &junk() {
        assert_eq!(refusal_for_group(&mut api, text).await, Invalid);
        assert_eq!(refusal_for_message(&mut api, group, text).await, Invalid);
        let list = || vec![text.clone()];
        let reasons = [
            no!(api.resolve_group(ResolveGroupRequest { query: text })),
            no!(api.create_group(CreateGroupRequest {
                title: "t",
                names: list()
            })),
            no!(api.open_direct(OpenDirectRequest { name: text })),
            no!(api.add_members(AddMembersRequest {
                group: group,
                names: list()
            })),
            no!(api.remove_members(RemoveMembersRequest {
                group: group,
                members: list()
            })),
            no!(api.set_admin(SetAdminRequest {
                group: group,
                members: list(),
                admin: true
            })),
            no!(api.send_message(SendMessageRequest {
                group: group,
                text: "x",
                reply_to: text.clone()
            })),
            no!(api.set_blocked(SetBlockedRequest {
                name: text,
                blocked: true
            })),
            no!(api.trust_contact(TrustContactRequest {
                name: "alice",
                account: text
            })),
            no!(api.trust_contact(TrustContactRequest {
                name: text,
                account: NOBODY.repeat(2)
            })),
            no!(api.offer_link(OfferLinkRequest {
                recovery_phrase: text.clone()
            })),
            no!(api.revoke_device(RevokeDeviceRequest { device: text })),
            no!(api.revoke_device(RevokeDeviceRequest {
                device: &this.device,
                recovery_phrase: text.clone()
            })),
        ];
        let clear = [Invalid, Limit, NotMember, UnknownGroup];
        assert!(reasons.iter().all(|it| clear.contains(it)), "{reasons:?}");
        match call!(api.list_contacts(ListContactsRequest { name: text })) {
            Ok(found) => assert_eq!(found.contacts, []),
            refused => assert!(clear.contains(&reason(refused))),
        }
    }
    assert_eq!(refusal_for_group(&mut api, &group[1..]).await, Invalid);
    assert_eq!(refusal_for_group(&mut api, NOBODY).await, UnknownGroup);
    assert_eq!(
        refusal_for_message(&mut api, group, NOBODY).await,
        UnknownMessage
    );

    let long = "x".repeat(limits::TEXT_BYTES + 1);
    for (text, why) in [("", Invalid), (&long, Limit)] {
        let reason = only(&[
            no!(api.create_group(CreateGroupRequest { title: text })),
            no!(api.update_group(UpdateGroupRequest {
                group: group,
                title: text.to_owned()
            })),
            no!(api.send_message(SendMessageRequest {
                group: group,
                text: text
            })),
        ]);
        assert_eq!(reason, why);
        let label = no!(api.export_secret(ExportSecretRequest {
            group: group,
            label: text
        }));
        assert!(matches!(label, Invalid | Limit));
        let locked = no!(api.set_passphrase(SetPassphraseRequest {
            passphrase: text.to_owned()
        }));
        assert!(matches!(locked, Reason::Passphrase | Limit));
    }
    let unclear = only(&[
        no!(api.set_passphrase(SetPassphraseRequest {})),
        no!(api.set_passphrase(SetPassphraseRequest {
            passphrase: "both".to_owned(),
            remove: true
        })),
        no!(api.set_policy(SetPolicyRequest { group: group })),
    ]);
    assert_eq!(unclear, Invalid);
    let too_much = only(&[
        no!(api.update_group(UpdateGroupRequest {
            group: group,
            description: long.clone()
        })),
        no!(api.update_group(UpdateGroupRequest {
            group: group,
            disappear_after: u64::MAX
        })),
        no!(api.send_message(SendMessageRequest {
            group: group,
            text: "x",
            idempotency_key: &long
        })),
        no!(api.list_messages(ListMessagesRequest {
            group: group,
            limit: 1_001u32
        })),
    ]);
    assert_eq!(too_much, Limit);
    assert_eq!(
        no!(api.add_members(AddMembersRequest { group: group })),
        Invalid
    );
    assert_eq!(
        no!(api.update_group(UpdateGroupRequest { group: group })),
        Invalid
    );
    let huge = call!(api.send_message(SendMessageRequest {
        group: group,
        text: "x".repeat(5 << 20)
    }));
    assert_eq!(huge.unwrap_err().code(), tonic::Code::OutOfRange);

    ok!(api.sync(SyncRequest {
        max_silence_ms: u32::MAX
    }));
    assert_eq!(groups(&mut api).await, before);
    assert!(texts(&mut api, group, 0).await.is_empty());
    assert!(texts(&mut api, group, u64::MAX).await.is_empty());
}

#[tokio::test]
async fn a_refusal_is_a_standard_rich_status_that_fits_the_usual_metadata_limit() {
    let world = World::new().await;
    let (_daemon, mut api) = world.user("alice").await;
    let title = "語".repeat(limits::TITLE_BYTES / 3);
    for _ in 0..12 {
        let group = create(&mut api, &title, &[]).await;
        let description = "語".repeat(2_000);
        ok!(api.update_group(UpdateGroupRequest {
            group: group,
            description: description
        }));
    }
    let status = call!(api.resolve_group(ResolveGroupRequest { query: &title })).unwrap_err();
    assert!(status.message().starts_with("12 groups"));
    let refusal = sheaf_daemon::refusal(&status).unwrap();
    assert_eq!(
        (refusal.reason(), refusal.candidates.len()),
        (Reason::AmbiguousGroup, 10)
    );

    let info = status.get_details_error_info().unwrap();
    assert_eq!(
        (&*info.reason, &*info.domain),
        ("REASON_AMBIGUOUS_GROUP", "sheaf.daemon.v1")
    );
    let rich = tonic_types::Status::decode(status.details()).unwrap();
    assert_eq!(
        (rich.code, &*rich.message),
        (status.code().into(), status.message())
    );
    assert_eq!(
        rich.details[1].type_url,
        "type.googleapis.com/sheaf.daemon.v1.Refusal"
    );
    assert_eq!(Refusal::decode(&*rich.details[1].value).unwrap(), refusal);

    let wordy = call!(api.open_direct(OpenDirectRequest {
        name: "\u{e0001}".repeat(200)
    }));
    for status in [status, wordy.unwrap_err()] {
        // As HTTP/2 counts them.
        let headers = status.into_http::<()>().into_parts().0.headers;
        let sizes = headers
            .iter()
            .map(|(name, value)| name.as_str().len() + value.len() + 32);
        assert!(sizes.sum::<usize>() < 7 << 10);
    }
}
