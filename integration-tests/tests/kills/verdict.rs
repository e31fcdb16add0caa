//! What must hold once the kills are over.

use std::collections::BTreeMap;

use sheaf_proto::daemon::{self as api, event::Kind};

use crate::{
    KILLS,
    load::{Ledger, Member, Told},
};

/// One member's view of the group since everybody joined.
#[derive(Default, PartialEq)]
struct View {
    authenticator: String,
    /// Each message's place, sender and text.
    messages: Vec<(u64, String, String)>,
    /// The place and the author of each update of keys.
    rotations: Vec<(u64, String)>,
}

pub(crate) async fn check(members: &[Member], ledgers: &[Ledger]) {
    // The first round empties the outboxes, and the second reads what that added.
    for member in members.iter().chain(members) {
        member.clone().sync().await;
    }
    let shared = view(members[0].clone()).await;
    for member in &members[1..] {
        assert!(
            view(member.clone()).await == shared,
            "{} differs",
            member.name
        );
    }
    assert!(shared.messages.is_sorted_by(|a, b| a.0 < b.0));
    for (member, ledger) in members.iter().zip(ledgers) {
        check_messages(member.name, ledger, &shared);
        check_rotations(member.name, ledger, &shared);
    }

    let count = |wanted: Told| {
        let calls = ledgers.iter().flat_map(|ledger| {
            let messages = ledger.messages.iter().map(|(_, told, _)| told);
            messages.chain(&ledger.rotations)
        });
        calls.filter(|told| **told == wanted).count()
    };
    let [done, queued, broken] = [Told::Done, Told::Queued, Told::Nothing].map(count);
    println!(
        "{KILLS} kills: {done} calls done, {queued} queued and {broken} broken off; \
         the log has {} messages and {} updates",
        shared.messages.len(),
        shared.rotations.len()
    );
    assert!(
        queued.min(broken) >= KILLS / 10,
        "the kills missed the load"
    );
}

/// What arrived is what was sent, in order and once each, less some whose calls broke off.
fn check_messages(name: &str, ledger: &Ledger, view: &View) {
    let own = view.messages.iter().filter(|(_, sender, _)| sender == name);
    let places: BTreeMap<_, _> = own.clone().map(|(seq, _, text)| (text, *seq)).collect();
    let mut expected = Vec::new();
    for (text, told, seq) in &ledger.messages {
        let place = places.get(text).copied();
        assert!(
            place.is_some() || *told == Told::Nothing,
            "{text:?} was {told:?} and is lost"
        );
        assert!(seq.is_none() || *seq == place, "{text:?} has moved");
        expected.extend(place.map(|_| text));
    }
    assert!(
        own.map(|(_, _, text)| text).eq(expected),
        "{name}'s are doubled or out of order"
    );
    assert!(places.len() >= KILLS / 4, "{name} hardly got a word in");
}

fn check_rotations(name: &str, ledger: &Ledger, view: &View) {
    let made = view.rotations.iter().filter(|(_, by)| by == name).count();
    let stored = ledger.rotations.iter().filter(|it| **it != Told::Nothing);
    // A joiner that sends first updates once without being asked.
    let possible = stored.count()..=ledger.rotations.len() + 1;
    assert!(
        made > 1 && possible.contains(&made),
        "{name} made {made} of {possible:?}"
    );
}

async fn view(
    Member {
        name,
        group,
        mut daemon,
    }: Member,
) -> View {
    let request = api::GetGroupRequest {
        group: group.clone(),
    };
    let mut pages = daemon.get_group(request).await.unwrap().into_inner();
    let info = pages.message().await.unwrap().unwrap().group.unwrap();
    assert_eq!(
        (info.status(), info.queued_requests),
        (api::GroupStatus::Active, 0),
        "{name}"
    );
    let mut view = View {
        authenticator: info.authenticator.unwrap(),
        ..View::default()
    };
    let request = api::ReadEventsRequest {
        group,
        ..Default::default()
    };
    let mut events = daemon.read_events(request).await.unwrap().into_inner();
    while let Some(response) = events.message().await.unwrap() {
        let api::Event { seq, kind, .. } = response.event.unwrap();
        match kind.unwrap() {
            Kind::Message(message) => view.messages.push((seq, message.sender, message.text)),
            Kind::Changed(change) if change.repair_after.is_none() => {
                view.rotations
                    .extend(change.rotated.then_some((seq, change.by)));
            }
            Kind::Joined(_) => {}
            other => panic!("a kill is no reason for {name} to see {other:?}"),
        }
    }
    view
}
