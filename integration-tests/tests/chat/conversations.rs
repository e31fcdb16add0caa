//! Direct conversations, a group's profile, invitations and exported secrets.

use std::time::Duration;

use sheaf_load::stage::{Stage, agree, found, history, say, sync, texts};
use sheaf_sdk::{Client, Error, EventKind, GroupId, Status, Update};

async fn status(client: &Client, group: GroupId) -> Status {
    client.sync().await.unwrap();
    client.group(group).await.unwrap().status
}

#[tokio::test]
async fn a_direct_conversation_is_found_from_both_sides_and_stays_between_two() {
    let stage = Stage::start().await;
    let [alice, zoe, _carol] = stage.in_memory(["alice", "zoë", "carol"]).await;
    let id = alice.direct(" @ZOE\u{308}\n").await.unwrap().id;
    assert_eq!(alice.direct("zoë").await.unwrap().id, id);
    say(&alice, id, "hi").await;
    assert_eq!(status(&zoe, id).await, Status::Request);
    assert_eq!(zoe.direct("alice").await.unwrap().id, id);
    let info = zoe.group(id).await.unwrap();
    assert_eq!(
        (info.title.as_str(), info.direct.as_deref()),
        ("alice", Some("alice"))
    );

    let invalid = |it: Result<(), Error>| matches!(it, Err(Error::Invalid(_)));
    assert!(invalid(alice.add(id, &["carol"]).await.map(drop)));
    assert!(invalid(zoe.demote(id, &["alice"]).await.map(drop)));
    assert!(invalid(
        zoe.update_group(id, Update::default().title("x"))
            .await
            .map(drop)
    ));
    assert!(invalid(alice.direct("alice").await.map(drop)));
    let message = zoe.messages(id, None, 1).await.unwrap().messages[0].id;
    assert_eq!(zoe.delete(id, message).await, Err(Error::NotAuthor));
    let unknown = alice.direct("nobody").await;
    assert_eq!(unknown, Err(Error::UnknownAccount("nobody".into())));
    assert_eq!(alice.groups().await.unwrap().len(), 1);

    let hour = Duration::from_secs(3_600);
    let update = zoe.update_group(id, Update::default().disappear_after(hour));
    update.await.unwrap().done().unwrap();
    sync(&[&alice]).await;
    assert_eq!(alice.group(id).await.unwrap().disappear_after, Some(hour));
}

#[tokio::test]
async fn nothing_is_sent_into_a_direct_conversation_that_the_other_side_has_left() {
    let stage = Stage::start().await;
    let [alice, bob] = stage.in_memory(["alice", "bob"]).await;
    let id = alice.direct("bob").await.unwrap().id;
    sync(&[&bob]).await;
    bob.decline(id).await.unwrap();
    sync(&[&bob, &alice]).await;
    assert_eq!(
        alice.send(id, "hello?").await,
        Err(Error::NotMember("bob".into()))
    );

    assert_eq!(alice.direct("bob").await.unwrap().id, id);
    say(&alice, id, "once more").await;
    assert_eq!(status(&bob, id).await, Status::Request);
    assert_eq!(texts(&bob, id).await, ["once more"]);
}

#[tokio::test]
async fn admins_change_the_profile_and_newcomers_get_it() {
    let stage = Stage::start().await;
    let [alice, bob, carol] = stage.in_memory(["alice", "bob", "carol"]).await;
    let group = found(&alice, &[&bob]).await;
    let update = Update::default().description("where we plan");
    assert_eq!(
        bob.update_group(group, update.clone()).await,
        Err(Error::NotAdmin)
    );
    alice.update_group(group, update).await.unwrap();
    alice
        .update_group(group, Update::default().title("Plans"))
        .await
        .unwrap();
    alice.add(group, &["carol"]).await.unwrap();
    sync(&[&bob, &carol]).await;
    for client in [&alice, &bob, &carol] {
        let info = client.group(group).await.unwrap();
        assert_eq!(
            (&*info.title, &*info.description),
            ("Plans", "where we plan")
        );
    }
    let told = history(&bob, group)
        .await
        .into_iter()
        .filter_map(|it| match it.kind {
            EventKind::Updated {
                by,
                title,
                description,
                ..
            } => Some((by, title.or(description)?)),
            _ => None,
        });
    let by_alice = |text: &str| ("alice".to_owned(), text.to_owned());
    assert_eq!(
        Vec::from_iter(told),
        [by_alice("where we plan"), by_alice("Plans")]
    );

    let year = Duration::from_secs(367 * 86_400);
    for (update, cause) in [
        (Update::default(), "nothing to change"),
        (Update::default().title(" "), "cannot be empty"),
        (Update::default().description(&"x".repeat(8_193)), "8192"),
        (Update::default().disappear_after(year), "366 days"),
    ] {
        let error = alice.update_group(group, update).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn an_invitation_is_a_request_to_accept_decline_or_block() {
    let stage = Stage::start().await;
    let [spammer, bob] = stage.in_memory(["spammer", "bob"]).await;
    let mut groups = Vec::new();
    for _ in 0..3 {
        groups.push(found(&spammer, &[&bob]).await);
    }
    let [accepted, declined, open] = groups[..] else {
        unreachable!()
    };
    let info = bob.group(open).await.unwrap();
    assert_eq!(
        (info.status, info.invited_by.as_deref()),
        (Status::Request, Some("spammer"))
    );
    bob.accept(accepted).await.unwrap();
    assert!(matches!(
        bob.decline(accepted).await,
        Err(Error::Invalid(_))
    ));
    bob.decline(declined).await.unwrap();
    assert_eq!(
        bob.accept(declined).await,
        Err(Error::Inactive(Status::Declined))
    );

    bob.block("@Spammer").await.unwrap();
    assert_eq!(bob.blocked().await.unwrap(), ["spammer"]);
    let before = bob.last_event();
    let later = found(&spammer, &[&bob]).await;
    assert_eq!(
        bob.last_event(),
        before,
        "a blocked invitation makes no event"
    );
    for group in [declined, open, later] {
        assert_eq!(status(&bob, group).await, Status::Declined);
        assert_eq!(agree(&[&spammer], group).await, ["spammer"]);
    }
    let listed = bob.groups().await.unwrap();
    assert_eq!(Vec::from_iter(listed.iter().map(|it| it.id)), [accepted]);

    bob.unblock("spammer").await.unwrap();
    spammer.add(later, &["bob"]).await.unwrap();
    assert_eq!(status(&bob, later).await, Status::Request);
}

#[tokio::test]
async fn an_exported_secret_is_shared_by_the_members_of_one_epoch() {
    let stage = Stage::start().await;
    let [alice, bob, carol] = stage.in_memory(["alice", "bob", "carol"]).await;
    let group = found(&alice, &[&bob, &carol]).await;
    let export = async |client: &Client, label| {
        client.sync().await.unwrap();
        let exported = client.export_secret(group, label).await;
        exported.map(|it| (it.epoch, *it.secret()))
    };
    let first = export(&alice, "call").await;
    assert_eq!(export(&carol, "call").await, first);
    assert_ne!(
        export(&alice, "game").await.unwrap(),
        first.clone().unwrap()
    );

    alice.remove(group, &["carol"]).await.unwrap();
    let second = export(&alice, "call").await;
    assert_eq!(export(&bob, "call").await, second);
    assert_ne!(second.unwrap().1, first.unwrap().1);
    assert_eq!(
        export(&carol, "call").await,
        Err(Error::Inactive(Status::Removed))
    );
}
