//! Sending, changing and listing messages.

use super::*;

#[tokio::test]
async fn replies_reactions_edits_and_deletions_reach_the_other_side() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let (group, text) = (&group, "line\r\nسلام 👩‍👩‍👧 ");
    let mut events = read(&mut bob, group, 0, true).await;
    let id = &send(&mut alice, group, text).await.id;
    let heard = get(&mut bob, group, &id.to_uppercase()).await;
    assert_eq!(
        (&*heard.text, &*heard.sender, &heard.group),
        (text, "alice", group)
    );
    assert!(heard.trusted && !heard.own && heard.state() == MessageState::Sent);

    let custom = Custom {
        content_type: "example.org/poll".into(),
        data: vec![0, 255],
    };
    let reply = ok!(bob.send_message(SendMessageRequest {
        group: group,
        reply_to: id.clone(),
        custom: custom.clone()
    }));
    let answer = get(&mut alice, group, &reply.id).await;
    assert_eq!(
        (answer.reply_to.as_ref(), answer.custom),
        (Some(id), Some(custom))
    );

    for (remove, expected) in [
        (false, vec![("👍", 1, false, "bob".to_owned())]),
        (true, vec![]),
    ] {
        ok!(bob.react(ReactRequest {
            group: group,
            message: id,
            emoji: "👍",
            remove: remove
        }));
        let reactions = get(&mut alice, group, id).await.reactions;
        let seen = reactions
            .iter()
            .map(|it| (&*it.emoji, it.count, it.own, it.by.concat()));
        assert_eq!(Vec::from_iter(seen), expected);
        let event = wait_for(&mut events, pick!(Reacted)).await;
        assert_eq!(
            (&event.message, &*event.by, event.removed),
            (id, "bob", remove)
        );
    }

    assert_eq!(
        no!(bob.edit_message(EditMessageRequest {
            group: group,
            message: id,
            text: "x"
        })),
        Reason::NotAuthor
    );
    assert_eq!(
        no!(bob.delete_message(DeleteMessageRequest {
            group: group,
            message: id
        })),
        Reason::NotAuthor
    );
    ok!(alice.edit_message(EditMessageRequest {
        group: group,
        message: id,
        text: "better"
    }));
    let edited = wait_for(&mut events, pick!(Edited)).await.message.unwrap();
    assert_eq!((&*edited.text, edited.edited), ("better", true));

    ok!(alice.delete_message(DeleteMessageRequest {
        group: group,
        message: &reply.id
    }));
    let event = wait_for(&mut events, pick!(Deleted)).await;
    assert_eq!((&event.message, &*event.by), (&reply.id, "alice"));
    let deleted = get(&mut bob, group, &reply.id).await;
    assert!(deleted.deleted && deleted.custom.is_none());
}

#[tokio::test]
async fn pages_go_backwards_and_receipts_are_sent_only_if_wanted() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let (group, mut ids) = (&group, Vec::new());
    ok!(bob.accept_group(AcceptGroupRequest { group: group }));
    for number in 0..52 {
        ids.push(send(&mut alice, group, &number.to_string()).await.id);
    }
    assert_eq!(show(&mut bob, group).await.0.unread, 52);
    let newest = ok!(bob.list_messages(ListMessagesRequest { group: group }));
    assert!(newest.messages.iter().map(|it| &it.id).eq(&ids[2..]));
    let rest = ok!(bob.list_messages(ListMessagesRequest {
        group: group,
        before: newest.older,
        limit: 1_000u32
    }));
    assert!(rest.messages.iter().map(|it| &it.id).eq(&ids[..2]) && rest.older.is_none());

    ok!(bob.mark_read(MarkReadRequest {
        group: group,
        message: ids[9].clone()
    }));
    assert_eq!(show(&mut bob, group).await.0.unread, 42);
    ok!(bob.mark_read(MarkReadRequest {
        group: group,
        no_receipt: true
    }));
    assert_eq!(show(&mut bob, group).await.0.unread, 0);
    let receipt = wait_for(&mut read(&mut alice, group, 0, true).await, pick!(Read)).await;
    assert_eq!((&receipt.message, &*receipt.by), (&ids[9], "bob"));
    let seen = get(&mut alice, group, &ids[9]).await;
    assert_eq!(
        (seen.state(), seen.read_by),
        (MessageState::Read, vec!["bob".into()])
    );
    assert_eq!(
        get(&mut alice, group, &ids[10]).await.state(),
        MessageState::Sent
    );
}

#[tokio::test]
async fn a_message_disappears_when_its_time_is_up() {
    let world = World::new().await;
    let (_daemon, mut api) = world.user("alice").await;
    let group = &create(&mut api, "notes", &[]).await;
    let mut events = ok!(api.read_events(ReadEventsRequest {
        follow: true,
        from_now: true
    }));
    ok!(api.update_group(UpdateGroupRequest {
        group: group,
        disappear_after: 1
    }));
    let updated = wait_for(&mut events, pick!(Updated)).await;
    assert_eq!((updated.disappear_after, updated.title), (Some(1), None));

    let id = send(&mut api, group, "briefly").await.id;
    assert_eq!(wait_for(&mut events, pick!(Disappeared)).await.message, id);
    assert_eq!(
        no!(api.get_message(GetMessageRequest {
            group: group,
            message: id
        })),
        Reason::UnknownMessage
    );
    assert!(texts(&mut api, "", 0).await.is_empty());
}

#[tokio::test]
async fn a_key_makes_sending_safe_to_repeat_after_a_kill() {
    let world = World::new().await;
    let home = world.home("alice");
    let (mut child, _) = start(&mut sheafd(&home), &home).await;
    let mut api = connect(&home).await;
    api.init(world.init("alice")).await.unwrap();
    let group = create(&mut api, "notes", &[]).await;
    let keyed = async |api: &mut Api, key: &str| {
        ok!(api.send_message(SendMessageRequest {
            group: &group,
            text: "once",
            idempotency_key: key
        }))
    };
    let first = keyed(&mut api, "a").await;
    assert_eq!(keyed(&mut api, "a").await, first);

    child.kill().await.unwrap();
    let (_daemon, mut api) = serve(&home).await;
    assert_eq!(keyed(&mut api, "a").await, first);
    assert_ne!(keyed(&mut api, "b").await.id, first.id);
    assert_eq!(texts(&mut api, &group, 0).await, ["once", "once"]);
}

#[tokio::test]
async fn a_reused_key_is_refused_with_what_it_was_first_used_for() {
    let world = World::new().await;
    let (_daemon, mut api) = world.user("alice").await;
    let mut found = async |title: &str| {
        call!(api.create_group(CreateGroupRequest {
            title: title,
            idempotency_key: "key"
        }))
    };
    let group = found("team").await.unwrap().group;
    assert_eq!(found("team").await.unwrap().group, group);
    let founding = found("other").await.unwrap_err();
    let mut keyed = async |text: &str| {
        call!(api.send_message(SendMessageRequest {
            group: &group,
            text: text,
            idempotency_key: "key"
        }))
    };
    let first = keyed("yes").await.unwrap().id;
    let sending = keyed("no").await.unwrap_err();

    for (status, message) in [(founding, None), (sending, Some(first))] {
        assert_eq!(status.code(), tonic::Code::AlreadyExists);
        let refusal = sheaf_daemon::refusal(&status).unwrap();
        assert_eq!(refusal.reason(), Reason::KeyReused);
        assert_eq!((&refusal.group, refusal.message_id), (&group, message));
    }
    assert_eq!(groups(&mut api).await.len(), 1);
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
    assert_eq!(no!(api.sync(SyncRequest {})), Reason::Offline);
    assert_eq!(groups(&mut api).await[0].queued_requests, 1);
    let listed = ok!(api.list_messages(ListMessagesRequest { group: group })).messages;
    assert_eq!(
        (&listed[0].id, listed[0].state()),
        (&sent.id, MessageState::Queued)
    );
}
