//! `delete --for-me`, `clear`, `forget` and `retention`.

use crate::world::{User, World, assert_shows, eventually};

fn history(user: &User) -> Vec<serde_json::Value> {
    user.column(&["history", "Team"], "text")
}

#[test]
fn what_is_erased_goes_from_all_own_devices_and_stays_with_the_others() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    let laptop = world.linked(&bob, "laptop");
    alice.ok(&["group", "create", "Team", "bob"]);
    let [one, two, _] = ["one", "two", "three"].map(|it| alice.send(&["Team", it]));
    bob.run(&["delete", "Team", &one, &two])
        .exits(2, "--for-me");
    assert_shows(
        &bob.ok(&["delete", "Team", &one[..8], &two, "--for-me"]),
        &["Erased alice's message"],
    );
    assert_eq!(history(&laptop), ["three"]);
    assert_shows(&bob.ok(&["read", "Team"]), &["* 2 messages erased for you"]);

    bob.run(&["clear", "Team"]).exits(1, "--yes");
    assert_eq!(history(&bob), ["three"]);
    bob.ok(&["clear", "Team", "--yes"]);
    assert_eq!(history(&laptop).len(), 0);

    bob.run(&["forget", "Team", "--yes"])
        .exits(1, "sheaf group leave");
    bob.ok(&["group", "leave", "Team"]);
    bob.run(&["forget", "Team"]).exits(1, "--yes");
    bob.ok(&["forget", "Team", "--yes"]);
    assert_eq!(bob.ok(&["list"]), "No conversations.\n");
    assert!(!bob.ok(&["read"]).contains("Team"));
    assert_eq!(history(&alice), ["one", "two", "three"]);
}

#[test]
fn a_retention_is_confirmed_and_then_erases_old_messages() {
    let world = World::new();
    let [alice] = world.users(["alice"]);
    alice.ok(&["group", "create", "Team"]);
    alice.ok(&["send", "Team", "old"]);
    alice.run(&["retention", "1s"]).exits(1, "--yes");
    assert_eq!(
        alice.ok(&["retention"]),
        "This home keeps messages for good.\n"
    );
    alice.ok(&["retention", "1s", "--yes"]);
    assert_eq!(alice.json(&["status"])["retention"], 1);
    eventually(|| history(&alice).is_empty().then_some(()));
    assert_eq!(alice.json(&["retention", "off"])["retention"], 0);
}
