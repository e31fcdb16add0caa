//! An app's own state, in a group and in an account.

use std::collections::BTreeMap;

use super::*;

fn state(entries: &[(&str, &[u8])]) -> BTreeMap<String, Vec<u8>> {
    entries
        .iter()
        .map(|(key, it)| (key.to_string(), it.to_vec()))
        .collect()
}

#[tokio::test]
async fn a_groups_state_is_set_by_admins_and_reaches_joiners() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let (_third, mut carol) = world.user("carol").await;
    let large = [7; 8_000];
    ok!(alice.update_group(UpdateGroupRequest {
        group: &group,
        state: state(&[("status", b"open"), ("Status", b"\0"), ("form", &large)])
    }));
    ok!(alice.update_group(UpdateGroupRequest {
        group: &group,
        description: "d".repeat(8 << 10),
        state: state(&[("Status", b"")])
    }));
    assert_eq!(
        no!(bob.update_group(UpdateGroupRequest {
            group: &group,
            state: state(&[("a", b"b")])
        })),
        Reason::NotAdmin
    );
    assert_eq!(
        no!(alice.update_group(UpdateGroupRequest {
            group: &group,
            state: state(&[("more", &[1; 200])])
        })),
        Reason::Limit
    );
    assert_eq!(
        no!(alice.update_group(UpdateGroupRequest {
            group: &group,
            state: state(&[("", b"b")])
        })),
        Reason::Invalid
    );
    ok!(alice.add_members(AddMembersRequest {
        group: &group,
        names: ["carol".into()]
    }));
    for api in [&mut bob, &mut carol] {
        assert!(show(api, &group).await.0.state == state(&[("form", &large), ("status", b"open")]));
    }
    let mut events = read(&mut bob, &group, 0, false).await;
    assert_eq!(
        wait_for(&mut events, pick!(Updated)).await.state,
        ["Status", "form", "status"]
    );

    let direct = ok!(bob.open_direct(OpenDirectRequest { name: "carol" })).group;
    sync(&mut carol).await;
    ok!(carol.update_group(UpdateGroupRequest {
        group: &direct,
        state: state(&[("ticket", b"7")])
    }));
    assert_eq!(
        show(&mut bob, &direct).await.0.state,
        state(&[("ticket", b"7")])
    );
    let rows = ok!(bob.get_timeline(GetTimelineRequest { group: &direct })).rows;
    let is_update = |it: &TimelineRow| {
        matches!(
            &it.kind,
            Some(timeline_row::Kind::Notice(Event {
                kind: Some(Kind::Updated(_)),
                ..
            }))
        )
    };
    assert!(!rows.iter().any(is_update));
}

#[tokio::test]
async fn an_accounts_state_is_the_same_on_all_its_devices() {
    let world = World::new().await;
    let (_first, mut phone) = world.user("alice").await;
    // This takes several messages.
    let mut all = BTreeMap::from_iter((0..15).map(|it| (format!("part {it}"), vec![it; 64 << 10])));
    all.extend(state(&[("theme", b"dark"), ("Theme", b"other")]));
    ok!(phone.set_account_state(SetAccountStateRequest { state: all.clone() }));
    assert_eq!(
        no!(phone.set_account_state(SetAccountStateRequest {
            state: state(&[("more", &[0; 64 << 10])])
        })),
        Reason::Limit
    );
    let (_second, mut laptop) = world.recover(&mut phone, "laptop").await;
    settle(&mut [&mut phone, &mut laptop]).await;
    assert!(ok!(laptop.get_account_state(GetAccountStateRequest {})).state == all);

    let cursor = ok!(phone.get_status(GetStatusRequest {})).cursor;
    ok!(laptop.set_account_state(SetAccountStateRequest {
        state: state(&[("theme", b"")])
    }));
    settle(&mut [&mut laptop, &mut phone]).await;
    let event = next_event(&mut read(&mut phone, "", cursor, false).await).await;
    let changed = Kind::AccountChanged(event::AccountChanged {
        state: vec!["theme".into()],
    });
    assert_eq!((&*event.group, event.kind), ("", Some(changed)));
    all.remove("theme");
    assert!(ok!(phone.get_account_state(GetAccountStateRequest {})).state == all);
    assert_eq!(groups(&mut phone).await, []);
}
