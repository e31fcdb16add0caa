//! Groups, direct conversations, roles and invitations.

use super::*;

fn bob_as_typed() -> Vec<String> {
    vec![" @BOB\r\n".into()]
}

#[tokio::test]
async fn admins_decide_on_settings_roles_and_members() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let (_carol, group) = (world.user("carol").await, &group);
    let (invited, _) = show(&mut bob, group).await;
    assert_eq!(
        (invited.status(), invited.invited_by()),
        (GroupStatus::Request, "alice")
    );
    ok!(bob.accept_group(AcceptGroupRequest {
        group: format!(" {}\n", group.to_uppercase())
    }));

    let title = || "Café Straße".to_owned();
    assert_eq!(
        no!(bob.update_group(UpdateGroupRequest {
            group: group,
            title: title()
        })),
        Reason::NotAdmin
    );
    ok!(alice.update_group(UpdateGroupRequest {
        group: group,
        title: title(),
        disappear_after: 600
    }));
    ok!(alice.update_group(UpdateGroupRequest {
        group: group,
        description: "plans".to_owned()
    }));
    let (seen, _) = show(&mut bob, group).await;
    assert_eq!(seen.status(), GroupStatus::Active);
    assert_eq!(
        (&*seen.title, &*seen.description, seen.disappear_after),
        (&*title(), "plans", 600)
    );
    let found = ok!(bob.resolve_group(ResolveGroupRequest {
        query: " cafe\u{301} STRASSE"
    }));
    assert_eq!(found.group, Some(seen));

    let names = || vec!["Carol".to_owned(), "nobody".to_owned()];
    assert_eq!(
        no!(bob.add_members(AddMembersRequest {
            group: group,
            names: names()
        })),
        Reason::NotAdmin
    );
    ok!(alice.set_policy(SetPolicyRequest {
        group: group,
        anyone_may_add: true
    }));
    assert!(show(&mut bob, group).await.0.anyone_may_add);
    let skipped = ok!(bob.add_members(AddMembersRequest {
        group: group,
        names: names()
    }))
    .skipped;
    let skipped = Vec::from_iter(skipped.iter().map(|it| (&*it.name, it.reason())));
    assert_eq!(skipped, [("nobody", SkipReason::UnknownAccount)]);

    for admin in [true, false] {
        ok!(alice.set_admin(SetAdminRequest {
            group: group,
            members: bob_as_typed(),
            admin: admin
        }));
        let (_, members) = show(&mut alice, group).await;
        let roles = Vec::from_iter(members.iter().map(|it| (&*it.name, it.admin)));
        assert_eq!(roles, [("alice", true), ("bob", admin), ("carol", false)]);
    }
    ok!(alice.remove_members(RemoveMembersRequest {
        group: group,
        members: bob_as_typed()
    }));
    assert_eq!(show(&mut bob, group).await.0.status(), GroupStatus::Removed);
    assert_eq!(
        no!(bob.send_message(SendMessageRequest {
            group: group,
            text: "x"
        })),
        Reason::Inactive
    );
}

#[tokio::test]
async fn members_share_an_exported_secret_until_a_key_changes() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let export = async |api: &mut Api, label: &str| {
        sync(api).await;
        let it = ok!(api.export_secret(ExportSecretRequest {
            group: &group,
            label: label
        }));
        (it.epoch, it.secret)
    };
    let first = export(&mut alice, "call").await;
    assert_eq!(
        (first.1.len(), &first),
        (32, &export(&mut bob, "call").await)
    );
    assert_ne!(first.1, export(&mut bob, "other").await.1);

    ok!(alice.rotate_keys(RotateKeysRequest { group: &group }));
    let second = export(&mut bob, "call").await;
    assert!(second.0 > first.0 && second.1 != first.1);
}

#[tokio::test]
async fn an_account_has_one_direct_conversation_that_no_title_can_pose_as() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, _) = world.pair().await;
    create(&mut alice, "@bob", &[]).await;
    assert_eq!(
        no!(alice.resolve_group(ResolveGroupRequest { query: "@bob" })),
        Reason::UnknownGroup
    );
    assert_eq!(
        no!(alice.open_direct(OpenDirectRequest { name: "nobody" })),
        Reason::UnknownAccount
    );

    let direct = ok!(alice.open_direct(OpenDirectRequest { name: " @Bob " })).group;
    let (seen, _) = show(&mut bob, &direct).await;
    assert_eq!((&*seen.title, seen.direct()), ("alice", "alice"));
    assert_eq!(
        ok!(bob.open_direct(OpenDirectRequest { name: "ALICE" })).group,
        direct
    );
    for query in [" @BOB\n", "Bob"] {
        let found = ok!(alice.resolve_group(ResolveGroupRequest { query: query }));
        assert_eq!(found.group.unwrap().id, direct);
    }
    create(&mut alice, "bob", &[]).await;
    assert_eq!(
        no!(alice.resolve_group(ResolveGroupRequest { query: "bob" })),
        Reason::AmbiguousGroup
    );
}

#[tokio::test]
async fn invitations_can_be_declined_blocked_and_left() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    ok!(bob.decline_group(DeclineGroupRequest { group: &group }));
    assert_eq!(
        show(&mut bob, &group).await.0.status(),
        GroupStatus::Declined
    );

    ok!(bob.set_blocked(SetBlockedRequest {
        name: "@Alice ",
        blocked: true
    }));
    assert_eq!(
        ok!(bob.list_blocked(ListBlockedRequest {})).names,
        ["alice"]
    );
    create(&mut alice, "unwanted", &["bob"]).await;
    sync(&mut bob).await;
    assert_eq!(groups(&mut bob).await, []);

    ok!(bob.set_blocked(SetBlockedRequest {
        name: "alice",
        blocked: false
    }));
    assert!(
        ok!(bob.list_blocked(ListBlockedRequest {}))
            .names
            .is_empty()
    );
    let group = create(&mut alice, "wanted", &["bob"]).await;
    assert_eq!(
        show(&mut bob, &group).await.0.status(),
        GroupStatus::Request
    );
    ok!(bob.leave_group(LeaveGroupRequest { group: &group }));
    assert_eq!(show(&mut bob, &group).await.0.status(), GroupStatus::Left);
}

#[tokio::test]
async fn a_group_of_current_devices_keeps_the_rules_of_version_2() {
    let world = World::new().await;
    let (_daemons, _, mut bob, group) = world.pair().await;
    assert_eq!(show(&mut bob, &group).await.0.version, 2);
}
