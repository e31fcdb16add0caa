//! Direct conversations, requests, and a group's settings.

use serde_json::json;

use crate::world::{World, assert_shows, eventually, string};

#[test]
fn writing_to_a_name_starts_one_direct_conversation() {
    let world = World::new();
    let [alice, zoe] = world.users(["alice", "zoë"]);
    alice
        .run(&["send", "@nobody", "hi"])
        .exits(1, "check the spelling");
    alice.run(&["send", "@alice", "hi"]).exits(1, "own name");
    alice.run(&["send", "zoë", "hi"]).exits(1, "send @NAME");
    alice.run(&["send", "@zoë", ""]).exits(1, "cannot be empty");
    assert_eq!(alice.ok(&["group", "list", "--json"]), "");

    // A title cannot catch what is meant for an account.
    let decoy = string(&zoe.json(&["group", "create", "@zoë", "alice"])["id"]);
    let text = "שלום 👩‍🚀\r\n山田";
    let first = alice.json(&["send", " @ZOE\u{308} ", text]);
    assert_ne!(first["group"], decoy);
    assert_eq!(
        alice.json(&["send", "＠Zoë", "again"])["group"],
        first["group"]
    );
    let seen = zoe.json(&["group", "show", "@Alice"]);
    assert_eq!(
        json!([
            seen["direct"],
            seen["status"],
            seen["invited_by"],
            seen["unread"]
        ]),
        json!(["alice", "request", "alice", 2])
    );
    assert_shows(
        &zoe.ok(&["group", "list"]),
        &["2       0  @alice\n", "\"@zoë\"\n", "invited by alice"],
    );
    assert_shows(
        &zoe.ok(&["read", "@alice"]),
        &["alice: שלום 👩‍🚀\n", "| 山田\n"],
    );
    assert_eq!(
        zoe.json(&["send", "@alice", "hello"])["group"],
        first["group"]
    );
    assert_eq!(alice.texts("@zoë"), [text, "again", "hello"]);
    let home = string(&alice.json(&["group", "create", "@home"])["id"]);
    alice.run(&["send", "@Home", "hi"]).exits(1, &home);
}

#[test]
fn a_request_can_be_declined_and_its_sender_blocked() {
    let world = World::new();
    let [eve, bob] = world.users(["eve", "bob"]);
    eve.ok(&["group", "create", "Offer", "bob"]);
    assert_eq!(
        bob.json(&["group", "decline", "offer"])["status"],
        "declined"
    );
    eventually(|| (eve.json(&["group", "show", "Offer"])["member_count"] == 1).then_some(()));

    eve.ok(&["send", "@bob", "psst"]);
    assert_eq!(
        bob.json(&["contact", "block", " @EVE"]),
        json!({ "name": "eve", "blocked": true })
    );
    eve.ok(&["group", "create", "Another offer", "bob"]);
    assert_eq!(bob.ok(&["group", "list", "--json"]), "");
    assert_eq!(bob.ok(&["read"]), "");
    assert_eq!(bob.ok(&["contact", "blocked"]), "eve\n");
    bob.run(&["send", "@eve", "hi"]).exits(1, "blocked");

    bob.run(&["contact", "block", "evee"])
        .exits(0, "check the spelling");
    bob.ok(&["contact", "unblock", "Eve"]);
    eve.ok(&["group", "create", "Sorry", "bob"]);
    assert_eq!(bob.json(&["group", "list"])["title"], "Sorry");
}

#[test]
fn settings_and_exported_secrets_are_the_same_for_all_members() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    alice.ok(&["group", "create", "Team", "bob"]);
    alice.run(&["group", "set", "Team"]).exits(2, "--title");
    alice
        .run(&["group", "set", "Team", "--disappear", "30"])
        .exits(2, "needs a unit");
    alice
        .run(&["group", "set", "Team", "--disappear", "400d"])
        .exits(1, "error");
    bob.run(&["group", "set", "Team", "--title", "Mine"])
        .exits(1, "only an admin");
    let set = [
        "group",
        "set",
        "Team",
        "--title",
        "Crew",
        "--description",
        "-",
        "--disappear",
        "1 hour 30 min",
    ];
    let said = alice.feed(&set, "Rules\r\nBe kind\r\n").exits(0, "").stdout;
    assert_shows(&said, &["\"Crew\"", "after 1 hour 30 minutes"]);
    let seen = bob.json(&["group", "show", "crew"]);
    assert_eq!(
        json!([seen["description"], seen["disappear_after"]]),
        json!(["Rules\r\nBe kind", 5_400])
    );
    assert_shows(
        &bob.ok(&["read", "Crew"]),
        &["alice set the title to \"Crew\"", "alice set the timer"],
    );

    let export = |label| ["group", "export-secret", "Crew", label];
    let secret = alice.json(&export("call"));
    assert_eq!(string(&secret["secret"]).len(), 64);
    assert_eq!(bob.json(&export("call")), secret);
    assert_ne!(bob.ok(&export("other")).trim(), secret["secret"]);

    alice.ok(&["group", "set", "Crew", "--disappear", "1s"]);
    alice.ok(&["send", "Crew", "fleeting"]);
    alice.ok(&["group", "set", "Crew", "--disappear", "off"]);
    alice.ok(&["send", "Crew", "lasting"]);
    eventually(|| (bob.texts("Crew") == ["lasting"]).then_some(()));
}
