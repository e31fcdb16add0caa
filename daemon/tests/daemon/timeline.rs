//! Pages of a conversation with its notices, silent messages, and edits of custom content.

use sheaf_proto::daemon::{get_timeline_request::Anchor, timeline_row::Kind};

use super::*;

async fn page(
    api: &mut Api,
    group: &str,
    anchor: Option<Anchor>,
    limit: u32,
) -> (Vec<String>, GetTimelineResponse) {
    let request = GetTimelineRequest {
        group: group.into(),
        anchor,
        limit,
        with_silent: false,
    };
    let page = api.get_timeline(request).await.unwrap().into_inner();
    (page.rows.iter().map(words).collect(), page)
}

fn words(row: &TimelineRow) -> String {
    match row.kind.clone().unwrap() {
        Kind::Message(message) => message.text,
        Kind::Notice(notice) => match notice.kind.unwrap() {
            event::Kind::Joined(_) => "joined".into(),
            event::Kind::Changed(it) => format!("+{}", it.added.concat()),
            event::Kind::Updated(it) => format!("={}", it.title()),
            other => format!("{other:?}"),
        },
    }
}

#[tokio::test]
async fn pages_go_both_ways_with_notices_in_place_and_find_the_first_unread() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let (group, _carol) = (&group, world.user("carol").await);
    let one = send(&mut alice, group, "one").await.id;
    ok!(alice.add_members(AddMembersRequest {
        group: group,
        names: vec!["carol".to_owned()]
    }));
    ok!(alice.rotate_keys(RotateKeysRequest { group: group }));
    send(&mut bob, group, "own").await;
    let two = send(&mut alice, group, "two").await.id;
    ok!(alice.react(ReactRequest {
        group: group,
        message: &one,
        emoji: "x"
    }));
    ok!(alice.update_group(UpdateGroupRequest {
        group: group,
        title: "new".to_owned()
    }));
    send(&mut alice, group, "three").await;
    sync(&mut bob).await;
    let all = ["joined", "one", "+carol", "own", "two", "=new", "three"];

    for limit in [1, 3, 7, 50] {
        let (mut back, mut anchor) = (Vec::new(), None);
        while anchor.is_some() || back.is_empty() {
            let (rows, page) = page(&mut bob, group, anchor.clone(), limit).await;
            assert_eq!(page.newer.is_some(), anchor.is_some());
            back.splice(..0, rows);
            anchor = page.older.map(Anchor::Before);
        }
        let (mut forth, mut after) = (Vec::new(), Some(0));
        while let Some(position) = after {
            let (rows, page) = page(&mut bob, group, Some(Anchor::After(position)), limit).await;
            assert_eq!(page.older.is_some(), position > 0);
            forth.extend(rows);
            after = page.newer;
        }
        assert_eq!([back, forth], [all, all]);
    }

    ok!(bob.mark_read(MarkReadRequest {
        group: group,
        message: one
    }));
    for anchor in [Anchor::Around(two.clone()), Anchor::FirstUnread(true)] {
        let (rows, middle) = page(&mut bob, group, Some(anchor), 3).await;
        assert_eq!(middle.first_unread.as_ref(), Some(&two));
        let before = page(&mut bob, group, middle.older.map(Anchor::Before), 50)
            .await
            .0;
        let after = page(&mut bob, group, middle.newer.map(Anchor::After), 50)
            .await
            .0;
        assert_eq!(rows[1], "two");
        assert_eq!([before, rows, after].concat(), all);
    }
    ok!(bob.mark_read(MarkReadRequest { group: group }));
    let (rows, end) = page(&mut bob, group, Some(Anchor::FirstUnread(true)), 1).await;
    assert_eq!((&*rows[0], end.first_unread), ("three", None));
    let anchor = Anchor::Around("0".repeat(32));
    assert_eq!(
        no!(bob.get_timeline(GetTimelineRequest {
            group: group,
            anchor: anchor
        })),
        Reason::UnknownMessage
    );
}

#[tokio::test]
async fn an_apps_silent_data_is_listed_only_on_request_and_can_be_edited() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let group = &group;
    let vote = |choice| Custom {
        content_type: "example.org/vote".into(),
        data: vec![choice],
    };
    let id = &ok!(alice.send_message(SendMessageRequest {
        group: group,
        custom: vote(1),
        silent: true
    }))
    .id;
    ok!(alice.edit_message(EditMessageRequest {
        group: group,
        message: id,
        custom: vote(2)
    }));
    ok!(alice.edit_message(EditMessageRequest {
        group: group,
        message: id,
        text: "voted"
    }));
    let heard = get(&mut bob, group, id).await;
    assert!(heard.silent && heard.edited);
    assert_eq!((&*heard.text, heard.custom), ("voted", Some(vote(2))));

    assert_eq!(show(&mut bob, group).await.0.unread, 0);
    assert_eq!(
        ok!(bob.list_messages(ListMessagesRequest { group: group })).messages,
        []
    );
    assert_eq!(page(&mut bob, group, None, 50).await.0, ["joined"]);
    let rows = ok!(bob.get_timeline(GetTimelineRequest {
        group: group,
        with_silent: true
    }))
    .rows;
    assert_eq!(Vec::from_iter(rows.iter().map(words)), ["joined", "voted"]);
    assert_eq!(
        no!(alice.edit_message(EditMessageRequest {
            group: group,
            message: id,
            custom: Custom::default()
        })),
        Reason::Invalid
    );
}
