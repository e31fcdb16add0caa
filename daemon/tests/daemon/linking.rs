//! Linking a further device.

use join_link_response::Step as Join;
use offer_link_response::Step as Offer;

use super::*;

type Offering = Streaming<OfferLinkResponse>;
type Joining = Streaming<JoinLinkResponse>;

async fn offer(api: &mut Api) -> (Offering, String) {
    let mut offering = ok!(api.offer_link(OfferLinkRequest {}));
    match soon(offering.message()).await.unwrap().unwrap().step {
        Some(Offer::Link(link)) => (offering, link),
        _ => panic!("no link"),
    }
}

/// Brings both sides to where they show the same code.
pub(crate) async fn meet(old: &mut Api, new: &mut Api) -> (Offering, Joining, String) {
    let (mut offering, link) = offer(old).await;
    let (head, tail) = link.split_at(link.len() / 2);
    let mut joining = ok!(new.join_link(JoinLinkRequest {
        link: format!(" {head}\r\n{tail}\n")
    }));
    let Some(Join::Code(code)) = soon(joining.message()).await.unwrap().unwrap().step else {
        panic!("no code");
    };
    let shown = soon(offering.message()).await.unwrap().unwrap();
    assert!(shown.step == Some(Offer::Code(code.clone())));
    (offering, joining, code)
}

#[tokio::test]
async fn a_linked_device_gets_the_history_and_joins_the_groups() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    ok!(alice.update_profile(UpdateProfileRequest {
        display_name: "Alice Adams".to_owned()
    }));
    send(&mut alice, &group, "before").await;
    let (_daemon, mut new) = serve(&world.home("laptop")).await;
    let (offering, joining, code) = meet(&mut alice, &mut new).await;
    // An app that attaches meanwhile does not end the link.
    let again = ok!(alice.init(InitRequest {
        name: "alice",
        invite: world.relay.invite(1).unwrap()
    }));
    assert_eq!(again.profile, profile(&mut alice).await);

    assert_eq!(
        no!(new.confirm_link(ConfirmLinkRequest {
            code: format!("{code}0"),
            matches: true
        })),
        Reason::Link
    );
    ok!(new.confirm_link(ConfirmLinkRequest {
        code: code.replace(' ', "") + "\n",
        matches: true
    }));
    assert_eq!(profile(&mut new).await, None);
    ok!(alice.confirm_link(ConfirmLinkRequest {
        code: &code,
        matches: true
    }));
    let (offered, joined) = (all(offering).await.unwrap(), all(joining).await.unwrap());
    let linked = profile(&mut new).await.unwrap();
    assert_eq!(linked.account, profile(&mut alice).await.unwrap().account);
    assert!(offered[0].step == Some(Offer::Linked(linked.device.clone())));
    assert_eq!(linked.display_name, "Alice Adams");
    assert_eq!(joined[0].step, Some(Join::Linked(linked)));
    assert_eq!(
        no!(alice.confirm_link(ConfirmLinkRequest {
            code: code,
            matches: true
        })),
        Reason::Link
    );

    let mut changes = read(&mut bob, &group, 0, true).await;
    while wait_for(&mut changes, pick!(Changed)).await.linked != ["alice"] {}
    send(&mut bob, &group, "after").await;
    sync(&mut new).await;
    let messages = ok!(new.list_messages(ListMessagesRequest { group: &group })).messages;
    let seen = Vec::from_iter(messages.iter().map(|it| (&*it.text, it.own)));
    assert_eq!(seen, [("before", true), ("after", false)]);
    assert_eq!(texts(&mut new, &group, 0).await, ["after"]);
    assert_eq!(
        no!(new.join_link(JoinLinkRequest {})),
        Reason::AlreadyRegistered
    );
}

#[tokio::test]
async fn a_denial_or_a_cancelled_call_on_either_side_links_nothing() {
    let world = World::new().await;
    let (_first, mut old) = world.user("alice").await;
    let (_second, mut new) = serve(&world.home("laptop")).await;
    for old_denies in [true, false] {
        let (offering, joining, code) = meet(&mut old, &mut new).await;
        let denier = if old_denies { &mut old } else { &mut new };
        ok!(denier.confirm_link(ConfirmLinkRequest {
            code: &code,
            matches: false
        }));
        // The other side is told without having to answer.
        assert_eq!(reason(all(offering).await), Reason::Link);
        assert_eq!(reason(all(joining).await), Reason::Link);
    }
    let (offering, joining, code) = meet(&mut old, &mut new).await;
    ok!(new.confirm_link(ConfirmLinkRequest {
        code: code,
        matches: true
    }));
    drop(offering);
    assert_eq!(reason(all(joining).await), Reason::Link);

    assert_eq!(
        ok!(old.list_devices(ListDevicesRequest {})).devices.len(),
        1
    );
    for link in refusals::junk() {
        let joining = ok!(new.join_link(JoinLinkRequest { link: link }));
        let reason = reason(all(joining).await);
        assert!(
            matches!(reason, Reason::Invalid | Reason::Link),
            "{reason:?}"
        );
    }
    new.init(world.init("bob")).await.unwrap();
}

#[tokio::test]
async fn a_later_link_replaces_the_one_under_way_and_stopping_ends_both_sides() {
    let world = World::new().await;
    let (first, mut old) = world.user("alice").await;
    let (second, mut new) = serve(&world.home("laptop")).await;
    let (replaced, _) = offer(&mut old).await;
    let (offering, joining, _) = meet(&mut old, &mut new).await;
    assert_eq!(reason(all(replaced).await), Reason::Link);

    tokio::join!(stop(first), stop(second));
    assert_eq!(reason(all(offering).await), Reason::Stopping);
    assert_eq!(reason(all(joining).await), Reason::Stopping);
}
