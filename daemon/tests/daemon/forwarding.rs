//! Passing a message on: to another conversation, or to the relay's operator.

use sheaf_proto::admin::{
    ListReportsRequest, ReportKind, admin_service_client::AdminServiceClient,
};

use super::{
    attachments::{download, requests, upload},
    *,
};

#[tokio::test]
async fn a_forwarded_file_is_not_uploaded_again_and_outlives_its_original() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let (_third, mut carol) = world.user("carol").await;
    let other = create(&mut bob, "other", &["carol"]).await;
    let file = Vec::from_iter((0..3_000_000u32).map(|it| (it % 251) as u8));
    let sent = upload(&mut alice, requests(&group, "plan.pdf", &file))
        .await
        .unwrap();
    sync(&mut bob).await;

    let request = ForwardMessageRequest {
        group: other.clone(),
        from_group: group.clone(),
        message: sent.id.clone(),
        idempotency_key: "once".into(),
    };
    let mut events = read(&mut bob, &other, 0, true).await;
    wait_for(&mut events, pick!(Connection)).await;
    let copy = bob
        .forward_message(request.clone())
        .await
        .unwrap()
        .into_inner();
    assert_eq!(
        bob.forward_message(request.clone())
            .await
            .unwrap()
            .into_inner(),
        copy
    );
    let is_next = |kind| match kind {
        Kind::Transfer(_) => panic!("it was uploaded"),
        Kind::Message(it) => Some(it),
        _ => None,
    };
    assert_eq!(wait_for(&mut events, is_next).await.id, copy.id);

    ok!(alice.delete_message(DeleteMessageRequest {
        group: &group,
        message: &sent.id
    }));
    let seen = get(&mut carol, &other, &copy.id).await;
    assert_eq!((&*seen.sender, seen.forwarded), ("bob", true));
    assert!(download(&mut carol, &other, &copy.id).await.1 == file);
    sync(&mut bob).await;
    assert_eq!(
        reason(bob.forward_message(request).await),
        Reason::UnknownMessage
    );
}

#[tokio::test]
async fn a_file_that_the_relay_will_not_copy_is_forwarded_from_the_home() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let sent = upload(&mut alice, requests(&group, "a.txt", b"kept"))
        .await
        .unwrap();
    let text = ok!(alice.send_message(SendMessageRequest {
        group: &group,
        text: "for you",
        mentions: ["bob".into()],
        reply_to: sent.id.clone()
    }));
    sync(&mut bob).await;
    download(&mut bob, &group, &sent.id).await;
    ok!(alice.remove_members(RemoveMembersRequest {
        group: &group,
        members: ["bob".into()]
    }));
    let direct = ok!(bob.open_direct(OpenDirectRequest { name: "alice" })).group;
    let copy = ok!(bob.forward_message(ForwardMessageRequest {
        group: &direct,
        from_group: &group,
        message: &sent.id
    }));
    sync(&mut alice).await;
    assert_eq!(download(&mut alice, &direct, &copy.id).await.1, b"kept");
    let copy = ok!(bob.forward_message(ForwardMessageRequest {
        group: &direct,
        from_group: &group,
        message: &text.id
    }));
    let copy = get(&mut alice, &direct, &copy.id).await;
    assert_eq!(
        (&*copy.text, copy.mentions.len(), copy.reply_to),
        ("for you", 0, None)
    );
}

#[tokio::test]
async fn a_report_shows_the_operator_what_its_sender_signed_even_after_it_has_gone() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let custom = Custom {
        content_type: "example.org/x".into(),
        data: vec![1, 2],
    };
    let first = ok!(bob.send_message(SendMessageRequest {
        group: &group,
        text: "rude",
        custom: custom
    }));
    let second = send(&mut bob, &group, "harmless").await;
    ok!(bob.edit_message(EditMessageRequest {
        group: &group,
        message: &second.id,
        text: "ruder"
    }));
    let own = send(&mut alice, &group, "stop").await;
    ok!(alice.remove_members(RemoveMembersRequest {
        group: &group,
        members: ["bob".into()]
    }));
    for id in [&first.id, &second.id, &first.id] {
        ok!(alice.report_message(ReportMessageRequest {
            group: &group,
            message: id,
            reason: "abuse"
        }));
    }
    assert_eq!(
        no!(alice.report_message(ReportMessageRequest {
            group: &group,
            message: &own.id
        })),
        Reason::Invalid
    );

    let socket = world.folder.path().join("relay/operator.sock");
    let channel = Endpoint::from_shared(format!("unix://{}", socket.display())).unwrap();
    let mut admin = AdminServiceClient::new(channel.connect().await.unwrap());
    let mut reports = ok!(admin.list_reports(ListReportsRequest {})).reports;
    reports.sort_by_key(|it| it.text.clone());
    let seen = reports
        .iter()
        .map(|it| (&*it.reporter, &*it.sender, it.kind(), &*it.text));
    assert_eq!(
        Vec::from_iter(seen),
        [
            ("alice", "bob", ReportKind::Post, "rude"),
            ("alice", "bob", ReportKind::Edit, "ruder")
        ]
    );
}
