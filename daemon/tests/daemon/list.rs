//! The list of conversations, and the preferences that an account's devices share.

use super::*;

async fn rows(api: &mut Api, archived: bool, limit: u32) -> Vec<(Group, String)> {
    let (mut rows, mut request) = (
        Vec::new(),
        ListConversationsRequest {
            archived,
            limit,
            after: None,
        },
    );
    loop {
        let page = api
            .list_conversations(request.clone())
            .await
            .unwrap()
            .into_inner();
        assert!(page.conversations.len() <= limit as usize);
        let row = |it: Conversation| (it.group.unwrap(), it.last_message.unwrap_or_default().text);
        rows.extend(page.conversations.into_iter().map(row));
        if page.next.is_none() {
            return rows;
        }
        request.after = page.next;
    }
}

async fn titles(api: &mut Api, archived: bool) -> Vec<String> {
    rows(api, archived, 2)
        .await
        .into_iter()
        .map(|it| it.0.title)
        .collect()
}

#[tokio::test]
async fn pages_have_the_pinned_first_and_then_the_latest_also_within_a_second() {
    let world = World::new().await;
    let (_daemon, mut alice) = world.user("alice").await;
    let mut ids = Vec::new();
    for title in ["a", "b", "c", "d", "e"] {
        ids.push(create(&mut alice, title, &[]).await);
    }
    for at in [2, 0, 4, 1, 3] {
        send(&mut alice, &ids[at], &format!("in {at}")).await;
    }
    ok!(alice.send_message(SendMessageRequest {
        group: &ids[2],
        text: "a vote",
        silent: true
    }));
    assert_eq!(titles(&mut alice, false).await, ["d", "b", "e", "a", "c"]);
    assert_eq!(rows(&mut alice, false, 50).await[4].1, "in 2");

    ok!(alice.set_preferences(SetPreferencesRequest {
        group: &ids[0],
        pinned: true
    }));
    ok!(alice.set_preferences(SetPreferencesRequest {
        group: &ids[1],
        archived: true
    }));
    assert_eq!(titles(&mut alice, false).await, ["a", "d", "e", "c"]);
    assert_eq!(titles(&mut alice, true).await, ["b"]);

    let refused = [
        no!(alice.list_conversations(ListConversationsRequest {
            after: "7".to_owned()
        })),
        no!(alice.list_conversations(ListConversationsRequest { limit: 1_001u32 })),
        no!(alice.set_preferences(SetPreferencesRequest { group: &ids[0] })),
    ];
    assert_eq!(refused, [Reason::Invalid, Reason::Limit, Reason::Invalid]);
}

#[tokio::test]
async fn mentions_are_counted_and_are_all_that_a_muted_conversation_notifies() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let group = &group;
    ok!(bob.accept_group(AcceptGroupRequest { group: group }));
    ok!(bob.set_preferences(SetPreferencesRequest {
        group: group,
        muted_until: u64::MAX
    }));
    let mut ids = Vec::new();
    for (text, name, silent) in [
        ("one", " Bob", false),
        ("two", "carol", false),
        ("three", "bob", true),
        ("four", "bob", false),
        ("five", "bob", false),
    ] {
        let mentions = vec![name.to_owned()];
        ids.push(
            ok!(alice.send_message(SendMessageRequest {
                group: group,
                text: text,
                mentions: mentions,
                silent: silent
            }))
            .id,
        );
    }
    let counts = async |api: &mut Api| {
        let group = show(api, group).await.0;
        (group.unread, group.mentions)
    };
    let notified = async |api: &mut Api| {
        let told = ok!(api.catch_up(CatchUpRequest {}))
            .notifications
            .into_iter();
        Vec::from_iter(told.map(|it| it.message.unwrap().text))
    };
    assert_eq!(counts(&mut bob).await, (4, 3));
    assert_eq!(notified(&mut bob).await, ["one", "four", "five"]);
    ok!(bob.mark_read(MarkReadRequest {
        group: group,
        message: ids[1].clone()
    }));
    assert_eq!(counts(&mut bob).await, (2, 2));
    ok!(alice.delete_message(DeleteMessageRequest {
        group: group,
        message: &ids[3]
    }));
    assert_eq!(counts(&mut bob).await, (1, 1));

    // A time that has passed mutes nothing.
    ok!(bob.set_preferences(SetPreferencesRequest {
        group: group,
        muted_until: 1u64
    }));
    send(&mut alice, group, "six").await;
    assert_eq!(show(&mut bob, group).await.0.muted_until, 0);
    assert_eq!(notified(&mut bob).await, ["six"]);

    let many = Vec::from_iter((0..257).map(|it| format!("u{it}")));
    for (mentions, reason) in [
        (many, Reason::Limit),
        (vec!["two words".into()], Reason::Invalid),
    ] {
        assert_eq!(
            no!(alice.send_message(SendMessageRequest {
                group: group,
                text: "x",
                mentions: mentions
            })),
            reason
        );
    }
}

#[tokio::test]
async fn preferences_reach_a_later_device_and_come_back_from_it() {
    let world = World::new().await;
    let (_daemons, mut phone, _bob, group) = world.pair().await;
    let direct = ok!(phone.open_direct(OpenDirectRequest { name: "bob" })).group;
    ok!(phone.set_preferences(SetPreferencesRequest {
        group: &group,
        pinned: true,
        marked_unread: true
    }));
    ok!(phone.set_preferences(SetPreferencesRequest {
        group: &direct,
        muted_until: u64::MAX
    }));
    let phrase = ok!(phone.get_recovery_phrase(GetRecoveryPhraseRequest {})).recovery_phrase;
    let (_daemon, mut laptop) = serve(&world.home("laptop")).await;
    ok!(laptop.init(InitRequest {
        name: "alice",
        invite: &world.invite,
        recovery_phrase: phrase.unwrap()
    }));
    let await_flags = async |api: &mut Api, expected: [(bool, bool, u64); 2]| {
        let flags = |(it, _): &(Group, String)| (it.pinned, it.marked_unread, it.muted_until);
        while !rows(api, false, 50).await.iter().map(flags).eq(expected) {
            sync(api).await;
        }
    };
    soon(await_flags(
        &mut laptop,
        [(true, true, 0), (false, false, u64::MAX)],
    ))
    .await;

    let mut events = read(&mut phone, &group, 0, true).await;
    ok!(laptop.mark_read(MarkReadRequest { group: &group }));
    soon(await_flags(
        &mut phone,
        [(true, false, 0), (false, false, u64::MAX)],
    ))
    .await;
    // One for the phone's own change, and one for the laptop's.
    let mut told = 0;
    while told < 2 {
        let batch = soon(events.message())
            .await
            .unwrap()
            .unwrap()
            .event
            .into_iter();
        told += batch
            .filter(|it| matches!(it.kind, Some(event::Kind::PreferencesChanged(_))))
            .count();
    }
}
