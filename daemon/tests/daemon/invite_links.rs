//! Joining a group by a link, and the history that a joiner gets.

use super::{
    attachments::{download, requests, upload},
    *,
};

async fn link(api: &mut Api, request: CreateInviteLinkRequest) -> InviteLink {
    let made = api.create_invite_link(request).await.unwrap().into_inner();
    assert!(made.queued.is_none());
    made.link.unwrap()
}

fn to(group: &str) -> CreateInviteLinkRequest {
    CreateInviteLinkRequest {
        group: group.into(),
        ..Default::default()
    }
}

async fn join(api: &mut Api, link: &InviteLink) -> Result<JoinGroupResponse, Status> {
    call!(api.join_group(JoinGroupRequest { url: link.url() }))
}

async fn history(api: &mut Api, group: &str) -> Vec<Message> {
    sync(api).await;
    ok!(api.list_messages(ListMessagesRequest {
        group: group,
        limit: 1_000u32
    }))
    .messages
}

#[tokio::test]
async fn any_member_lets_in_whoever_has_a_link_with_all_its_devices() {
    let world = World::new().await;
    let ([first, _second], mut alice, mut bob, group) = world.pair().await;
    let ((_third, mut carol), (_fourth, mut dave)) =
        tokio::join!(world.user("carol"), world.user("dave"));
    let (_fifth, mut laptop) = world.recover(&mut carol, "laptop").await;
    send(&mut alice, &group, "before").await;
    assert_eq!(
        reason(bob.create_invite_link(to(&group)).await),
        Reason::NotAdmin
    );
    let link = link(
        &mut alice,
        CreateInviteLinkRequest {
            uses: 1,
            expires_after: 3_600,
            ..to(&group)
        },
    )
    .await;
    assert_eq!(
        ok!(alice.list_invite_links(ListInviteLinksRequest { group: &group })).links,
        std::slice::from_ref(&link)
    );
    stop(first).await;
    sync(&mut bob).await;
    let listed = ok!(bob.list_invite_links(ListInviteLinksRequest { group: &group })).links;
    assert_eq!(
        listed,
        [InviteLink {
            url: None,
            ..link.clone()
        }]
    );

    let mut events = read(&mut carol, "", 0, true).await;
    let asked = ok!(carol.join_group(JoinGroupRequest {
        url: format!("Come: <{}>!\r\n", link.url())
    }));
    assert_eq!(
        (&asked.group, asked.joined, asked.needs_approval),
        (&group, false, false)
    );
    assert_eq!(wait_for(&mut events, pick!(Joined)).await.by, "bob");
    settle(&mut [&mut carol, &mut laptop]).await;
    for api in [&mut carol, &mut laptop] {
        let joined = show(api, &group).await.0;
        assert_eq!(
            (&*joined.title, joined.status()),
            ("team", GroupStatus::Active)
        );
        assert_eq!(history(api, &group).await, []);
    }
    let mut events = read(&mut bob, &group, 0, false).await;
    let by_link = |kind| {
        pick!(Changed)(kind)
            .map(|it| it.by_link)
            .filter(|it| !it.is_empty())
    };
    assert_eq!(wait_for(&mut events, by_link).await, ["carol"]);
    assert!(join(&mut carol, &link).await.unwrap().joined);
    assert_eq!(reason(join(&mut dave, &link).await), Reason::BadInvite);
    assert_eq!(
        no!(dave.join_group(JoinGroupRequest {
            url: &link.url()[..90]
        })),
        Reason::Invalid
    );
}

#[tokio::test]
async fn a_removed_account_stays_out_and_one_that_left_comes_back_until_the_link_is_revoked() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let ((_third, mut carol), (_fourth, mut dave)) =
        tokio::join!(world.user("carol"), world.user("dave"));
    ok!(alice.remove_members(RemoveMembersRequest {
        group: &group,
        members: ["bob".into()]
    }));
    let link = link(&mut alice, to(&group)).await;
    sync(&mut bob).await;
    assert_eq!(reason(join(&mut bob, &link).await), Reason::BadInvite);
    for _ in 0..2 {
        join(&mut carol, &link).await.unwrap();
        settle(&mut [&mut alice, &mut carol]).await;
        assert_eq!(
            show(&mut carol, &group).await.0.status(),
            GroupStatus::Active
        );
        ok!(carol.leave_group(LeaveGroupRequest { group: &group }));
        settle(&mut [&mut alice, &mut carol]).await;
    }
    join(&mut carol, &link).await.unwrap();
    sync(&mut alice).await;
    ok!(alice.remove_members(RemoveMembersRequest {
        group: &group,
        members: ["carol".into()]
    }));
    sync(&mut carol).await;
    assert_eq!(reason(join(&mut carol, &link).await), Reason::BadInvite);
    ok!(alice.revoke_invite_link(RevokeInviteLinkRequest {
        group: &group,
        link: link.url()
    }));
    assert_eq!(reason(join(&mut dave, &link).await), Reason::BadInvite);
    assert_eq!(
        no!(alice.revoke_invite_link(RevokeInviteLinkRequest {
            group: &group,
            link: &link.id
        })),
        Reason::Invalid
    );
}

#[tokio::test]
async fn an_admin_approves_or_declines_for_all_admins() {
    let world = World::new().await;
    let (_first, mut alice) = world.user("alice").await;
    let ((_second, mut bob), (_third, mut carol)) =
        tokio::join!(world.user("bob"), world.user("carol"));
    let group = create(&mut alice, "club", &[]).await;
    let link = link(
        &mut alice,
        CreateInviteLinkRequest {
            needs_approval: true,
            ..to(&group)
        },
    )
    .await;
    let mut events = read(&mut alice, &group, 0, true).await;
    assert!(join(&mut bob, &link).await.unwrap().needs_approval);
    let asked = wait_for(&mut events, pick!(JoinRequested)).await;
    assert_eq!((&*asked.name, asked.waiting), ("bob", true));
    settle(&mut [&mut alice, &mut bob]).await;
    assert_eq!(
        (
            show(&mut alice, &group).await.0.join_requests,
            groups(&mut bob).await.len()
        ),
        (1, 0)
    );
    ok!(alice.answer_join_request(AnswerJoinRequestRequest {
        group: &group,
        name: "@Bob",
        approve: true
    }));
    assert!(!wait_for(&mut events, pick!(JoinRequested)).await.waiting);
    assert_eq!(show(&mut bob, &group).await.0.status(), GroupStatus::Active);

    join(&mut carol, &link).await.unwrap();
    settle(&mut [&mut bob, &mut alice]).await;
    assert_eq!(
        no!(bob.answer_join_request(AnswerJoinRequestRequest {
            group: &group,
            name: "carol",
            approve: true
        })),
        Reason::NotAdmin
    );
    ok!(alice.set_admin(SetAdminRequest {
        group: &group,
        members: ["bob".into()],
        admin: true
    }));
    sync(&mut bob).await;
    let waiting = ok!(bob.list_join_requests(ListJoinRequestsRequest { group: &group })).requests;
    assert_eq!(
        Vec::from_iter(waiting.iter().map(|it| (&*it.name, &it.link))),
        [("carol", &link.id)]
    );
    ok!(bob.answer_join_request(AnswerJoinRequestRequest {
        group: &group,
        name: "carol"
    }));
    let (seen, members) = show(&mut alice, &group).await;
    assert_eq!((seen.join_requests, members.len()), (0, 2));
}

#[tokio::test]
async fn a_group_that_shares_its_history_gives_joiners_the_recent_posts_as_they_are_now() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let (_third, mut carol) = world.user("carol").await;
    for number in 0..100 {
        // Whichever of them lets her in shares both its own messages and the other's.
        let api = if number % 2 == 0 {
            &mut alice
        } else {
            &mut bob
        };
        send(api, &group, &number.to_string()).await;
    }
    let (edited, deleted) = (
        send(&mut bob, &group, "typo").await,
        send(&mut bob, &group, "oops").await,
    );
    ok!(bob.edit_message(EditMessageRequest {
        group: &group,
        message: &edited.id,
        text: "fixed"
    }));
    ok!(bob.delete_message(DeleteMessageRequest {
        group: &group,
        message: &deleted.id
    }));
    let file = upload(&mut bob, requests(&group, "a.txt", b"shared"))
        .await
        .unwrap();
    ok!(alice.update_group(UpdateGroupRequest {
        group: &group,
        disappear_after: 3_600u64
    }));
    send(&mut alice, &group, "fleeting").await;
    ok!(alice.update_group(UpdateGroupRequest {
        group: &group,
        shares_history: true,
        disappear_after: 0u64
    }));
    let link = link(&mut alice, to(&group)).await;
    join(&mut carol, &link).await.unwrap();
    settle(&mut [&mut alice, &mut bob]).await;
    send(&mut alice, &group, "welcome").await;

    let seen = history(&mut carol, &group).await;
    let expected = (4..100)
        .map(|it| it.to_string())
        .chain(["fixed", "", "welcome"].map(Into::into));
    assert_eq!(
        Vec::from_iter(seen.iter().map(|it| it.text.clone())),
        Vec::from_iter(expected)
    );
    assert_eq!(seen.iter().filter(|it| it.shared).count(), 98);
    assert_eq!(
        (&seen[96].id, &*seen[96].sender, seen[96].edited),
        (&edited.id, "bob", true)
    );
    assert_eq!(download(&mut carol, &group, &file.id).await.1, b"shared");
    assert_eq!(show(&mut carol, &group).await.0.unread, 1);
    let rows = ok!(carol.get_timeline(GetTimelineRequest {
        group: &group,
        limit: 200u32
    }))
    .rows;
    assert!(matches!(
        &rows[98].kind,
        Some(timeline_row::Kind::Notice(Event {
            kind: Some(Kind::Joined(_)),
            ..
        }))
    ));
    let found = ok!(carol.search_messages(SearchMessagesRequest { query: "fixed" })).messages;
    assert_eq!(found, seen[96..97]);
}
