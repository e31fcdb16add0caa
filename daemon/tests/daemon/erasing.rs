//! Deleting for oneself, clearing, forgetting, and the home's retention.

use super::{
    attachments::{download, requests, upload},
    search::{found, send_all},
    *,
};

/// A further device of an account, which is in its groups and has none of their history.
pub(crate) async fn recover(world: &World, first: &mut Api, home: &str) -> (Daemon, Api) {
    let name = profile(first).await.unwrap().name;
    let phrase = ok!(first.get_recovery_phrase(GetRecoveryPhraseRequest {})).recovery_phrase;
    let (daemon, mut api) = serve(&world.home(home)).await;
    let request = InitRequest {
        recovery_phrase: phrase,
        ..world.init(&name)
    };
    api.init(request).await.unwrap();
    sync(first).await;
    sync(&mut api).await;
    (daemon, api)
}

/// The texts of a timeline, with "-" for each notice.
pub(crate) async fn rows(api: &mut Api, group: &str) -> Vec<String> {
    let page = ok!(api.get_timeline(GetTimelineRequest {
        group: group,
        limit: 1_000_u32,
        with_silent: true
    }));
    let text = |row: TimelineRow| match row.kind.unwrap() {
        timeline_row::Kind::Message(message) => message.text,
        timeline_row::Kind::Notice(_) => "-".into(),
    };
    page.rows.into_iter().map(text).collect()
}

async fn next_change(events: &mut Streaming<ReadEventsResponse>) -> (Vec<String>, bool) {
    let change = wait_for(events, pick!(HistoryChanged)).await;
    (change.erased, change.forgotten)
}

fn files(world: &World, home: &str) -> usize {
    std::fs::read_dir(world.home(home).join("files")).map_or(0, Iterator::count)
}

#[tokio::test]
async fn deleting_for_oneself_and_clearing_reach_the_own_devices_and_nobody_else() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let (group, (_daemon, mut phone)) = (&group, recover(&world, &mut bob, "phone").await);
    send(&mut alice, group, "kept").await;
    let mentions = vec!["bob".to_owned()];
    let hers = ok!(alice.send_message(SendMessageRequest {
        group: group,
        text: "rude",
        mentions: mentions
    }))
    .id;
    ok!(alice.react(ReactRequest {
        group: group,
        message: &hers,
        emoji: "x"
    }));
    let large = vec![7; 2 << 20];
    let his = upload(&mut bob, requests(group, "photo", &large))
        .await
        .unwrap()
        .id;
    let before = show(&mut phone, group).await.0;
    assert_eq!(
        (before.unread, before.mentions, files(&world, "bob")),
        (2, 1, 1)
    );

    let ids = vec![hers.clone(), his.clone()];
    let unknown = vec![hers.clone(), "0".repeat(32)];
    assert_eq!(
        no!(bob.delete_for_me(DeleteForMeRequest {
            group: group,
            messages: unknown
        })),
        Reason::UnknownMessage
    );
    assert_eq!(
        no!(bob.delete_for_me(DeleteForMeRequest {
            group: group,
            messages: vec![his.clone(); 1_001]
        })),
        Reason::Limit
    );
    for _ in 0..2 {
        ok!(bob.delete_for_me(DeleteForMeRequest {
            group: group,
            messages: ids.clone()
        }));
    }
    assert_eq!(files(&world, "bob"), 0);
    let mut streams = Vec::new();
    for device in [&mut bob, &mut phone] {
        let mut events = read(device, group, 0, true).await;
        assert_eq!(next_change(&mut events).await, (ids.clone(), false));
        let after = show(device, group).await.0;
        assert_eq!((after.unread, after.mentions), (1, 0));
        assert_eq!(texts(device, group, 0).await, ["kept"]);
        assert_eq!(found(device, "", "rude").await, [""; 0]);
        streams.push(events);
    }
    assert_eq!(get(&mut alice, group, &hers).await.text, "rude");
    // Without her own copy, she has to ask the relay.
    let _ = std::fs::remove_dir_all(world.home("alice").join("files"));
    assert!(download(&mut alice, group, &his).await.1 == large);

    ok!(alice.send_message(SendMessageRequest {
        group: group,
        text: "vote",
        silent: true
    }));
    ok!(alice.update_group(UpdateGroupRequest {
        group: group,
        title: "new".to_owned()
    }));
    sync(&mut phone).await;
    sync(&mut bob).await;
    ok!(bob.clear_history(ClearHistoryRequest { group: group }));
    send(&mut alice, group, "later").await;
    for (device, mut events) in [&mut bob, &mut phone].into_iter().zip(streams) {
        assert_eq!(next_change(&mut events).await, (Vec::new(), false));
        assert_eq!(show(device, group).await.0.unread, 1);
        assert_eq!(rows(device, group).await, ["later"]);
    }
    assert_eq!(texts(&mut alice, group, 0).await.len(), 5);
}

#[tokio::test]
async fn a_forgotten_group_is_gone_from_all_devices_until_the_account_is_invited_again() {
    let world = World::new().await;
    let ([_first, second], mut alice, mut bob, group) = world.pair().await;
    let (group, (_daemon, mut phone)) = (&group, recover(&world, &mut bob, "phone").await);
    send(&mut alice, group, "old").await;
    assert_eq!(
        no!(bob.forget_group(ForgetGroupRequest { group: group })),
        Reason::Invalid
    );
    let names = || vec!["bob".to_owned()];
    ok!(alice.remove_members(RemoveMembersRequest {
        group: group,
        members: names()
    }));
    sync(&mut bob).await;
    let mut events = read(&mut phone, group, 0, true).await;
    for _ in 0..2 {
        ok!(bob.forget_group(ForgetGroupRequest { group: group }));
    }
    while !next_change(&mut events).await.1 {}
    stop(second).await;
    let (_second, mut bob) = serve(&world.home("bob")).await;
    for device in [&mut bob, &mut phone] {
        sync(device).await;
        assert_eq!(groups(device).await, []);
        assert_eq!(
            no!(device.list_messages(ListMessagesRequest { group: group })),
            Reason::UnknownGroup
        );
        assert_eq!(
            all(read(device, "", 0, false).await).await.unwrap().len(),
            1
        );
    }

    ok!(alice.add_members(AddMembersRequest {
        group: group,
        names: names()
    }));
    send(&mut alice, group, "new").await;
    for device in [&mut bob, &mut phone] {
        let shown = show(device, group).await.0;
        assert_eq!(
            (shown.status(), &*shown.title, shown.unread),
            (GroupStatus::Request, "team", 1)
        );
        assert_eq!(rows(device, group).await, ["-", "new"]);
    }
}

#[tokio::test]
async fn the_retention_erases_what_is_old_in_this_home_alone_and_outlasts_a_restart() {
    let world = World::new().await;
    let ([_first, second], mut alice, mut bob, group) = world.pair().await;
    let group = &group;
    send_all(&alice, group, (0..3).map(|it| it.to_string())).await;
    assert_eq!(
        no!(bob.set_retention(SetRetentionRequest { seconds: u64::MAX })),
        Reason::Limit
    );
    ok!(bob.set_retention(SetRetentionRequest { seconds: 3_600_u64 }));
    assert_eq!(show(&mut bob, group).await.0.unread, 3);
    ok!(bob.set_retention(SetRetentionRequest { seconds: 1_u64 }));
    stop(second).await;
    let (_second, mut bob) = serve(&world.home("bob")).await;
    assert_eq!(ok!(bob.get_status(GetStatusRequest {})).retention, 1);

    send(&mut alice, group, "one more").await;
    let (mut events, mut erased) = (read(&mut bob, group, 0, true).await, 0);
    while erased < 4 {
        erased += next_change(&mut events).await.0.len();
    }
    assert_eq!(rows(&mut bob, group).await, [""; 0]);
    assert_eq!(show(&mut bob, group).await.0.unread, 0);
    assert_eq!(texts(&mut alice, group, 0).await.len(), 4);
}
