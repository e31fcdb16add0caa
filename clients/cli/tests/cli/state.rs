//! An app's own data: `group state`, `account state` and edits of custom content.

use serde_json::json;

use crate::world::{World, assert_shows};

#[test]
fn a_groups_state_reaches_a_later_joiner_byte_for_byte() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    alice.ok(&["group", "create", "Team"]);
    alice.ok(&["group", "state", "Team", "topic\x1b", "red\x1b[2J"]);
    let file = world.file("bytes", [0xff, 0]);
    alice.ok(&["group", "state", "Team", "blob", "--file", &file]);
    alice.ok(&["group", "add", "Team", "bob"]);
    assert_eq!(
        bob.ok(&["group", "state", "Team"]),
        "\"blob\"  2 bytes\n\"topic\\u{1b}\"  \"red\\u{1b}[2J\"\n"
    );
    assert_eq!(
        bob.ok(&["group", "state", "Team", "topic\x1b"]),
        "red\x1b[2J"
    );
    bob.run(&["group", "state", "Team", "blob", "x"])
        .exits(1, "admin");
    alice
        .run(&["group", "state", "Team", "blob", ""])
        .exits(1, "--remove");
    let after = alice.json(&["group", "state", "Team", "topic\x1b", "--remove"]);
    assert_eq!(after["state"], json!({ "blob": "/wA=" }));
    assert_shows(
        &bob.ok(&["read", "Team"]),
        &["alice changed an app's state"],
    );
}

#[test]
fn an_accounts_state_is_set_offline_and_reaches_its_other_device() {
    let mut world = World::new();
    let [alice] = world.users(["alice"]);
    let laptop = world.linked(&alice, "laptop");
    world.stop_relay();
    alice
        .feed(&["account", "state", "theme", "-"], "dark\n")
        .exits(0, "learn of it later");
    world.start_relay();
    alice.ok(&["sync"]);
    assert_eq!(laptop.ok(&["account", "state", "theme"]), "dark");
    assert_eq!(
        laptop.json(&["account", "state"]),
        json!({ "key": "theme", "value": "ZGFyaw==" })
    );
    laptop.ok(&["account", "state", "theme", "--remove"]);
    alice
        .run(&["account", "state", "theme"])
        .exits(1, "no key \"theme\"");
}

#[test]
fn an_edit_replaces_custom_content_and_keeps_the_text() {
    let world = World::new();
    let [alice] = world.users(["alice"]);
    alice.ok(&["group", "create", "Team"]);
    let id = alice.send(&["Team", "Lunch?", "--type", "poll", "--data", "open"]);
    alice.ok(&["edit", "Team", &id, "--type", "poll", "--data", "shut"]);
    let now = alice.json(&["show", "Team", &id]);
    assert_eq!(
        [&now["text"], &now["custom"]["data"]],
        ["Lunch?", "c2h1dA=="]
    );
}
