//! `group`.

use serde_json::{Value, json};

use crate::world::World;

fn roster(group: &Value) -> Value {
    group["members"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["name"], it["admin"]]))
        .collect()
}

#[test]
fn a_group_from_its_founding_to_its_last_member() {
    let world = World::new();
    let [alice, bob, carol] = world.users(["alice", "bob", "carol"]);
    let created = alice.json(&["group", "create", "Team", "@Bob"]);
    assert_eq!(roster(&created), json!([["alice", true], ["bob", false]]));
    assert_eq!(created["title"], "Team");
    assert_eq!(created["id"].as_str().unwrap().len(), 32);
    assert_eq!(created["authenticator"].as_str().unwrap().len(), 64);
    let seen = bob.json(&["group", "show", "Team"]);
    for field in ["id", "title", "epoch", "authenticator"] {
        assert_eq!(seen[field], created[field], "{field}");
    }
    assert_eq!(seen["status"], "request");
    assert_eq!(bob.json(&["group", "accept", "Team"])["status"], "active");

    bob.run(&["group", "add", "Team", "carol"])
        .exits(1, "only an admin");
    assert_eq!(
        alice.json(&["group", "policy", "Team", "--add", "anyone"])["anyone_may_add"],
        true
    );
    assert!(
        bob.ok(&["group", "add", "Team", "carol"])
            .contains("3 members")
    );
    assert!(
        alice
            .ok(&["group", "promote", "Team", "bob"])
            .contains("alice and bob")
    );
    let demoted = bob.json(&["group", "demote", "Team", "alice"]);
    assert_eq!(
        roster(&demoted),
        json!([["alice", false], ["bob", true], ["carol", false]])
    );
    let rotated = carol.json(&["group", "rotate", "Team"]);
    assert_eq!(rotated["epoch"], demoted["epoch"].as_u64().unwrap() + 1);
    assert_ne!(rotated["authenticator"], demoted["authenticator"]);

    bob.ok(&["send", "Team", "before"]);
    bob.ok(&["group", "remove", "Team", "carol"]);
    alice.ok(&["group", "leave", "Team"]);
    bob.ok(&["send", "Team", "after"]);
    assert_eq!(
        roster(&bob.json(&["group", "show", "Team"])),
        json!([["bob", true]])
    );
    for (user, status) in [(&alice, "left"), (&carol, "removed")] {
        assert_eq!(user.texts("Team"), ["before"]);
        assert_eq!(user.json(&["group", "list"])["status"], status);
        assert!(user.ok(&["group", "show", "Team"]).contains(status));
        user.run(&["send", "Team", "hello?"])
            .exits(1, "hint: `sheaf read");
    }
    assert!(
        alice
            .ok(&["read", "Team"])
            .contains("* alice created the group")
    );
    let history = bob.ok(&["read", "Team"]);
    for notice in [
        "* alice added you",
        "* bob added carol",
        "* bob removed carol",
        "* alice left",
    ] {
        assert!(history.contains(notice), "{history}");
    }
}

#[test]
fn an_add_names_those_that_it_skipped() {
    let world = World::new();
    let [alice, _bob] = world.users(["alice", "bob"]);
    alice
        .run(&["group", "create", "Team", "bob", "nobody"])
        .exits(1, "nobody");
    assert_eq!(alice.ok(&["group", "list", "--json"]), "");

    alice.ok(&["group", "create", "Team"]);
    let ran = alice.run(&["--json", "group", "add", "Team", "nobody", "bob"]);
    let added: Value = serde_json::from_str(&ran.exits(1, "nobody was not added").stdout).unwrap();
    assert_eq!(
        added["skipped"],
        json!([{ "name": "nobody", "reason": "unknown_account" }])
    );
    assert_eq!(roster(&added), json!([["alice", true], ["bob", false]]));
    alice
        .run(&["group", "add", "Team", "bob"])
        .exits(0, "note: bob is a member already");
    alice
        .run(&["group", "remove", "Team", "nobody"])
        .exits(1, "not in the group");
}

#[test]
fn a_group_goes_by_its_id_a_prefix_or_its_title() {
    let world = World::new();
    let [alice] = world.users(["alice"]);
    let ids = ["Café Crew", "twins", "twins"].map(|title| {
        alice.json(&["group", "create", title])["id"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    for typed in [&ids[0], &ids[0][..12].to_uppercase(), " cafe\u{301}  crew"] {
        assert_eq!(alice.json(&["group", "show", typed])["id"], ids[0]);
    }
    let ambiguous = alice.run(&["send", "twins", "hi"]).exits(1, "2 groups fit");
    assert!(
        ids[1..].iter().all(|id| ambiguous.stderr.contains(id)),
        "{ambiguous:?}"
    );
    alice
        .run(&["read", "nothing"])
        .exits(1, "hint: `sheaf group list`");
    let list = alice.ok(&["group", "list"]);
    assert!(ids.iter().all(|id| list.contains(id)), "{list}");
}

#[test]
fn a_key_founds_a_group_once_and_trust_can_be_withdrawn() {
    let world = World::new();
    let [alice, _bob] = world.users(["alice", "bob"]);
    let create = ["group", "create", "Club", "bob", "--key", "club"];
    let [first, again] = [(); 2].map(|()| alice.json(&create));
    assert!(first["id"] == again["id"] && first["version"] == 2);
    let other = ["group", "create", "Choir", "--key", "club"];
    alice.run(&other).exits(1, "belongs to another group");

    assert_eq!(
        alice.json(&["contact", "distrust", "bob"])["trusted"],
        false
    );
    alice.run(&["send", "Club", "secret"]).exits(1, "withdrawn");
    alice.ok(&["contact", "trust", "bob"]);
    alice.ok(&["send", "Club", "hello"]);
}
