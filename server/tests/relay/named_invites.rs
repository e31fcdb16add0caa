//! Invites that fix their account's name.

use sheaf_proto::{Invite, Reason};

use crate::{
    backups::{name, restore, run},
    binary::{command, fails},
    connect::Served,
    support::{Api, refused},
};

#[tokio::test]
async fn an_invite_for_a_name_makes_no_other_even_after_a_restore() {
    let (relay, parent) = (Served::operated(|_| {}).await, tempfile::tempdir().unwrap());
    let (folder, backup) = (relay.folder.path(), parent.path().join("backup"));
    assert!(run("backup", folder, &[name(&backup)]).await.0);
    let (_, url) = run("invite", folder, &["--name", " @ZOE\u{308}"]).await;
    let invite = url.parse::<Invite>().unwrap().token().to_vec();
    let copy = tempfile::tempdir().unwrap();
    let restored = restore(copy.path(), name(&backup), folder).output().await;
    assert!(restored.unwrap().status.success());

    for relay in [
        &relay,
        &Served::configured(copy, |it| it.operator_socket = true).await,
    ] {
        let api = Api {
            invite: invite.clone(),
            ..relay.api.clone()
        };
        let refusal = refused(api.device("zoe").register().await, Reason::BadInvite);
        assert!(refusal.message.contains("for the name zoë"), "{refusal}");
        api.user("zoë").await.sibling().enrol().await;
        let (_, list) = run("invite", relay.folder.path(), &["list"]).await;
        assert!(
            list.contains("used-up  1/1") && list.contains("for the name zoë"),
            "{list}"
        );
    }
    for (arguments, cause) in [
        (&["--name", "Zoë"][..], "is taken"),
        (&["--name", "bob", "--uses", "2"], "has 1 use"),
    ] {
        let said = fails(command("invite", folder, arguments)).await;
        assert!(said.contains(cause), "{said}");
    }
}
