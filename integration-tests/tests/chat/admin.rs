//! The operator's commands and API for invites and accounts.

use sheaf_load::{
    stage::{agree, found, say, texts, wait_for},
    steps::eventually,
};
use sheaf_proto::admin::*;
use sheaf_sdk::{Client, Connection, Error, EventKind, Outcome};
use tonic::Code;

use crate::operated::{Operated, TOKEN, sign_up};

async fn is_turned_away(invite: &str, why: &str) {
    let error = sign_up("latecomer", invite).await.unwrap_err();
    assert!(
        matches!(&error, Error::BadInvite(it) if it.contains(why)),
        "{error}"
    );
}

#[tokio::test]
async fn a_back_end_signs_people_up() {
    let relay = Operated::start("");
    let wrong = [
        format!("Bearer {TOKEN}0"),
        format!("Bearer {}", &TOKEN[1..]),
        "Bearer".into(),
        TOKEN.into(),
    ];
    for authorization in wrong.map(Some).into_iter().chain([None]) {
        let mut api = relay.api(authorization).await;
        let refusal = api.issue_invite(IssueInviteRequest::default()).await;
        assert_eq!(refusal.err().unwrap().code(), Code::Unauthenticated);
    }
    let mut api = relay.admin().await;
    let request = |uses, lifetime, note: &str| IssueInviteRequest {
        uses,
        lifetime,
        note: note.into(),
        ..Default::default()
    };
    for (bad, code) in [
        (request(Some(0), None, ""), Code::InvalidArgument),
        (request(None, Some(u64::MAX), ""), Code::InvalidArgument),
        (request(None, None, "two\nlines"), Code::InvalidArgument),
        (request(None, None, &"x".repeat(257)), Code::InvalidArgument),
        (request(None, None, &"x".repeat(17 << 10)), Code::OutOfRange),
    ] {
        assert_eq!(api.issue_invite(bad).await.err().unwrap().code(), code);
    }

    let issued = api
        .issue_invite(request(Some(3), Some(3_600), "order 7"))
        .await
        .unwrap()
        .into_inner();
    for name in ["carol", "alice", "bob"] {
        sign_up(name, &issued.url).await.unwrap();
    }
    is_turned_away(&issued.url, "used up").await;
    let listed = api
        .list_invites(ListInvitesRequest::default())
        .await
        .unwrap()
        .into_inner();
    let invite = Invite {
        used: 3,
        status: InviteStatus::UsedUp.into(),
        ..issued.invite.unwrap()
    };
    assert_eq!(listed.invites, std::slice::from_ref(&invite));

    let mut page_token = String::new();
    for names in [&["alice", "bob"][..], &["carol"]] {
        let request = ListAccountsRequest {
            page_size: 2,
            page_token,
        };
        let page = api.list_accounts(request).await.unwrap().into_inner();
        assert_eq!(
            Vec::from_iter(page.accounts.iter().map(|it| &it.name)),
            names
        );
        assert!(page.accounts.iter().all(|it| it.invite == invite.id));
        page_token = page.next_page_token;
    }
    assert_eq!(page_token, "");

    let another = DeleteAccountRequest {
        name: "bob".into(),
        id: Some("00".repeat(32)),
        free_name: true,
    };
    assert_eq!(
        api.delete_account(another).await.unwrap_err().code(),
        Code::NotFound
    );
    api.get_account(GetAccountRequest { name: "Bob".into() })
        .await
        .unwrap();
    let log = relay.log();
    assert!(log.contains(&invite.id));
    assert!(!log.contains(TOKEN) && !log.contains(issued.url.split('/').nth(3).unwrap()));
}

#[tokio::test]
async fn invites_are_revoked_and_expire_whether_or_not_the_relay_runs() {
    let mut relay = Operated::start("");
    let brief = relay.run(&["invite", "--lifetime", "1s", "--note", "brief"]);
    let leaked = relay.run(&["invite", "--uses", "5", "--note", "leaked"]);
    let alice = sign_up("alice", &leaked).await.unwrap();
    let row = |relay: &Operated, note| {
        let list = relay.run(&["invite", "list"]);
        let line = list.lines().find(|line| line.contains(note)).unwrap();
        Vec::from_iter(line.split_whitespace().map(str::to_owned))
    };
    relay.run(&["invite", "revoke", &row(&relay, "leaked")[0]]);
    assert_eq!(row(&relay, "leaked")[1..3], ["revoked", "1/5"]);
    is_turned_away(&leaked, "revoked").await;
    alice.sync().await.unwrap();
    relay.fails(
        &["invite", "revoke", &"0".repeat(24)],
        "no invite has this id",
    );
    relay.fails(
        &["invite", "revoke", "sheaf://relay.invalid:1/AAAA"],
        "not from this relay",
    );
    relay.fails(&["invite", "--lifetime", "7"], "such as 7d");

    let address = relay.stop();
    let [kept, unlisted] = [(); 2].map(|()| relay.run(&["invite"]));
    relay.run(&["invite", "revoke", &unlisted]);
    relay.run(&["account", "suspend", "alice"]);
    relay.serve(&address);
    is_turned_away(&unlisted, "revoked").await;
    sign_up("bob", &kept).await.unwrap();
    let list = relay.run(&["invite", "list"]);
    assert!(
        list.lines().count() == 5 && !list.contains("never"),
        "{list}"
    );
    eventually("the account is seen to be suspended", async || {
        alice.sync().await == Err(Error::Suspended)
    })
    .await;
    eventually("the invite expires", async || {
        row(&relay, "brief")[1] == "expired"
    })
    .await;
    is_turned_away(&brief, "expired").await;
}

#[tokio::test]
async fn a_suspended_account_is_cut_off_and_loses_nothing() {
    let relay = Operated::start("");
    let [alice, bob] = relay.people(["alice", "bob"]).await;
    let group = found(&alice, &[&bob]).await;
    relay.fails(
        &["account", "suspend", "nobody"],
        "no account has this name",
    );
    assert_eq!(relay.run(&["account", "suspend", "BOB"]), "Suspended bob.");
    // Its open stream ends, though it makes no call.
    eventually("the stream is ended", async || {
        bob.connection() == Connection::Offline(Error::Suspended)
    })
    .await;
    say(&alice, group, "meanwhile").await;
    let queued = bob.send(group, "queued").await.unwrap().seq;
    assert_eq!(queued, Outcome::Queued(Error::Suspended));
    assert_eq!(bob.delete_account(None).await, Err(Error::Suspended));
    let (phrase, invite) = (
        bob.recovery_phrase().await.unwrap().unwrap(),
        relay.run(&["invite"]),
    );
    let further = Client::recover(relay.path("laptop"), "bob", &invite, phrase).await;
    assert_eq!(further.err(), Some(Error::Suspended));
    assert!(
        relay
            .run(&["account", "list"])
            .lines()
            .last()
            .unwrap()
            .starts_with("suspended")
    );
    relay.run(&["check"]);

    relay.run(&["account", "resume", "bob"]);
    eventually("the suspension is lifted", async || {
        bob.sync().await.is_ok()
    })
    .await;
    alice.sync().await.unwrap();
    for client in [alice, bob] {
        assert_eq!(texts(&client, group).await, ["meanwhile", "queued"]);
    }
}

#[tokio::test]
async fn admins_remove_an_account_that_the_operator_has_deleted() {
    let relay = Operated::start("");
    let [alice, bob, carol, dave] = relay.people(["alice", "bob", "carol", "dave"]).await;
    let ours = found(&alice, &[&bob, &carol, &dave]).await;
    let his = found(&bob, &[&alice, &carol]).await;
    alice.close().await.unwrap();
    relay.fails(
        &["account", "delete", "bob"],
        "leaves 1 of its groups without an admin",
    );
    relay.run(&["account", "delete", "bob", "--yes"]);
    eventually("the deletion is seen", async || {
        bob.connection() == Connection::Offline(Error::Deleted)
    })
    .await;

    // Those who are not admins are told, and talk on.
    wait_for(
        &carol,
        |it| matches!(it, EventKind::Leaving { name, .. } if name == "bob"),
    )
    .await;
    for group in [ours, his] {
        say(&carol, group, "still here").await;
    }
    let alice = Client::open(relay.path("alice")).await.unwrap();
    assert_eq!(
        agree(&[&alice, &carol, &dave], ours).await,
        ["alice", "carol", "dave"]
    );
    assert_eq!(texts(&alice, his).await, ["still here"]);
    let members = alice.group(his).await.unwrap().members;
    assert!(members.iter().all(|it| it.leaving == (it.name == "bob")));

    relay.run(&["account", "delete", "dave", "--yes", "--free-name"]);
    let invite = relay.run(&["invite", "--uses", "2"]);
    assert!(matches!(
        sign_up("bob", &invite).await,
        Err(Error::NameTaken(_))
    ));
    let other = sign_up("dave", &invite).await.unwrap();
    assert_ne!(other.profile().account, dave.profile().account);
    eventually("the deletion is seen", async || {
        dave.sync().await == Err(Error::Deleted)
    })
    .await;
    assert_eq!(agree(&[&alice, &carol], ours).await, ["alice", "carol"]);
    relay.fails(&["account", "show", "bob"], "no account has this name");
    relay.run(&["check"]);
}
