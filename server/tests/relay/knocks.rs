//! Asking to join by an invite link.

use std::sync::Arc;

use futures_util::future::try_join_all;
use sheaf_crypto::suite::Signer;
use sheaf_proto::{
    Knock, LinkId, Reason, Request,
    wire::{self, entry, follow_response::Kind, operation},
};

use crate::{
    backups::run,
    connect::Served,
    local::{Faulty, start},
    support::{Answer, Api, Device, Group, call, now, past, refused},
};

struct Link(Arc<dyn Signer>);

impl Link {
    async fn open(
        by: &Device,
        group: &mut Group,
        terms: impl FnOnce(&mut wire::LinkOpening),
    ) -> Self {
        let link = Self(by.api.signer());
        let mut opening = wire::LinkOpening {
            id: LinkId::of_key(&by.api.realm, link.0.public_key()).to_vec(),
            ..Default::default()
        };
        terms(&mut opening);
        by.change(group, vec![operation::Kind::OpenLink(opening)], vec![])
            .await;
        link
    }

    fn sign(&self, by: &Device, group: &Group) -> Knock {
        let bundle = by.bundle(30, false);
        Knock::sign(&by.api.realm, group.state.group(), &*self.0, bundle).unwrap()
    }
}

impl Device {
    /// Gives whether it needs approval, and whether its account is a member.
    async fn knock(&self, group: &Group, knock: &Knock) -> Answer<(bool, bool)> {
        let (group, knock) = (group.id.clone(), Some(knock.to_wire()));
        let answer = call!(self, knock, wire::KnockRequest { group, knock }).await?;
        Ok((answer.needs_approval, answer.member))
    }

    async fn admit(&self, group: &mut Group, knock: &Knock) {
        let (operation, key) = (
            knock.operation().kind.unwrap(),
            knock.bundle().leaf_key.clone(),
        );
        self.change(group, vec![operation], vec![key]).await;
    }

    /// The requests that came with its welcome to its only group.
    async fn handed(&self) -> Vec<wire::Request> {
        let pending = |it| match it {
            Kind::Welcome(welcome) => Some(welcome.pending),
            _ => None,
        };
        self.read(vec![])
            .await
            .into_iter()
            .find_map(pending)
            .unwrap()
    }
}

fn request(knock: &Knock) -> wire::Request {
    Request::Knock(knock.clone()).to_wire()
}

pub(crate) async fn join(api: &Api) {
    let users = ["gus", "hal", "ida", "jon", "kim"].map(|it| api.user(it));
    let [admin, member, first, second, asker] =
        &<[Device; 5]>::try_from(futures_util::future::join_all(users).await)
            .ok()
            .unwrap();
    let mut group = admin.gather(&[member]).await;
    let link = Link::open(admin, &mut group, |it| it.uses = Some(2)).await;
    let guarded = Link::open(admin, &mut group, |it| it.needs_approval = true).await;
    let knocks = [
        link.sign(first, &group),
        link.sign(second, &group),
        guarded.sign(asker, &group),
    ];
    for (by, knock) in [first, second, asker].into_iter().zip(&knocks) {
        let answers = try_join_all([(); 3].map(|()| by.knock(&group, knock))).await;
        assert_eq!(answers.unwrap(), [(by.token == asker.token, false); 3]);
    }
    let entries = knocks
        .each_ref()
        .map(|it| entry::Kind::Request(request(it)));
    assert_eq!(member.later_entries(&group).await, entries);
    assert_eq!(first.read(vec![]).await, []);
    // Its sender has not read the knocks.
    member
        .submit(&group.message_from(member, 10))
        .await
        .unwrap();

    member.admit(&mut group, &knocks[0]).await;
    assert_eq!(first.handed().await, [request(&knocks[1])]);
    assert_eq!(
        second.knock(&group, &knocks[1]).await.unwrap(),
        (false, false)
    );
    assert_eq!(member.later_entries(&group).await, []);
    first.admit(&mut group, &knocks[1]).await;
    assert_eq!(second.handed().await, []);
    assert_eq!(
        second.knock(&group, &knocks[1]).await.unwrap(),
        (false, true)
    );

    let tablet = admin.sibling().enrol().await;
    admin.add(&mut group, &[&tablet]).await;
    assert_eq!(tablet.handed().await, [request(&knocks[2])]);
    tablet.admit(&mut group, &knocks[2]).await;
    asker.submit(&group.message_from(asker, 10)).await.unwrap();
}

#[tokio::test]
async fn a_knock_is_appended_once_handed_to_joiners_and_admitted_without_a_stock() {
    let relay = Served::operated(|_| {}).await;
    join(&relay.api).await;
    let (sound, said) = run("check", relay.folder.path(), &[]).await;
    assert!(sound, "{said}");
}

#[tokio::test(start_paused = true)]
async fn a_refusal_names_the_cause_and_hides_whether_the_group_exists() {
    let store = Arc::<Faulty>::default();
    let (_relay, api) = start(&store).await;
    let (alice, bob, carol) = (
        api.user("alice").await,
        api.user("bob").await,
        api.user("carol").await,
    );
    let (mut group, nowhere) = (alice.gather(&[&bob]).await, alice.founding(now()));
    let link = Link::open(&alice, &mut group, |it| it.expires = now() + 3_600).await;
    alice.remove(&mut group, &bob).await;
    let cause = async |by: &Device, link: &Link, group: &Group| {
        refused(
            by.knock(group, &link.sign(by, group)).await,
            Reason::BadInvite,
        )
        .message
    };
    let unknown = cause(&carol, &Link(api.signer()), &group).await;
    assert!(unknown.contains("no such invite link"), "{unknown}");
    assert_eq!(cause(&carol, &link, &nowhere).await, unknown);
    assert!(cause(&bob, &link, &group).await.contains("has removed"));

    let own = link.sign(&carol, &group);
    refused(bob.knock(&group, &own).await, Reason::Invalid);
    refused(
        carol.knock(&group, &link.sign(&carol, &nowhere)).await,
        Reason::Invalid,
    );
    let (id, knock) = (group.id.clone(), None);
    refused(
        call!(carol, knock, wire::KnockRequest { group: id, knock }).await,
        Reason::Invalid,
    );
    let submitted = group.submission(wire::submit_request::Kind::Request(request(&own)));
    refused(alice.submit(&submitted).await, Reason::Invalid);
    store.skip(7_200);
    assert!(cause(&carol, &link, &group).await.contains("has expired"));
    assert_eq!(alice.later_entries(&group).await, []);
}

#[tokio::test]
async fn knocks_are_bounded_and_closing_their_link_makes_room() {
    let relay = Served::with(|it| it.knocks_per_hour = 5).await;
    let (api, most) = (&relay.api, relay.api.realm.capacity().knocks);
    let (alice, bob) = (api.user("alice").await, api.user("bob").await);
    let mut group = alice.found().await;
    let link = Link::open(&alice, &mut group, |_| {}).await;
    let spare = Link::open(&alice, &mut group, |_| {}).await;
    let knock = async |by: &Device, link: &Link, group: &Group| {
        by.knock(group, &link.sign(by, group)).await
    };
    let knock_four_times = async |by: &Device| {
        try_join_all([(); 4].map(|()| knock(by, &link, &group)))
            .await
            .map(drop)
    };
    knock_four_times(&bob).await.unwrap();
    let refusal = refused(knock(&bob, &spare, &group).await, Reason::Limit);
    assert!(
        refusal.message.contains("4 knocks of one account"),
        "{refusal}"
    );
    for number in 1..most / 4 {
        knock_four_times(&api.user(&format!("guest-{number:04}")).await)
            .await
            .unwrap();
    }
    let late = api.user("late").await;
    let refusal = refused(knock(&late, &spare, &group).await, Reason::Limit);
    assert!(
        refusal.message.contains(&format!("{most} knocks")),
        "{refusal}"
    );
    alice.add(&mut group, &[&late]).await;
    let handed = Vec::from_iter(late.handed().await.iter().map(prost::Message::encoded_len));
    assert!(!handed.is_empty() && handed.iter().sum::<usize>() <= 256 << 10);

    let id = LinkId::of_key(&api.realm, link.0.public_key()).to_vec();
    alice
        .change(&mut group, vec![operation::Kind::CloseLink(id)], vec![])
        .await;
    knock(&bob, &spare, &group).await.unwrap();
    past(
        knock(&bob, &spare, &group).await,
        Reason::Busy,
        5,
        "knocks_per_hour",
    );
}

#[tokio::test]
async fn nobody_knocks_whom_the_relay_would_not_let_in() {
    let relay = Served::with(|it| (it.devices_per_group, it.groups_per_device) = (2, 1)).await;
    let api = &relay.api;
    let (alice, bob, carol) = (
        api.user("alice").await,
        api.user("bob").await,
        api.user("carol").await,
    );
    let mut group = alice.found().await;
    let link = Link::open(&alice, &mut group, |_| {}).await;
    bob.found().await;
    past(
        bob.knock(&group, &link.sign(&bob, &group)).await,
        Reason::Limit,
        1,
        "groups_per_device",
    );
    alice.add(&mut group, &[&api.user("dave").await]).await;
    past(
        carol.knock(&group, &link.sign(&carol, &group)).await,
        Reason::Limit,
        2,
        "devices_per_group",
    );
}
