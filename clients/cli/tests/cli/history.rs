//! What can be done to a message, and how `history`, `show` and `read` then give it.

use serde_json::{Value, json};

use crate::world::{Running, World, assert_shows, eventually};

#[test]
fn a_message_is_answered_edited_read_and_deleted() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    alice.ok(&["group", "create", "Team", "bob"]);
    let id = alice.send(&["Team", "Lunch at 12?"]);
    let short = &id[..8];
    assert_shows(
        &alice.ok(&["history", "Team"]),
        &[&format!("{short}  sent    alice: Lunch at 12?")],
    );

    let reply = bob.send(&[
        "Team",
        "Yes",
        "--reply-to",
        &format!(" {} ", short.to_uppercase()),
    ]);
    bob.run(&["edit", "Team", short, "Dinner?"])
        .exits(1, "author");
    bob.run(&["delete", "Team", short]).exits(1, "author");
    bob.run(&["delete", "Team", "1"]).exits(1, "first 4 to 32");
    bob.run(&["show", "Team", &"0".repeat(16)])
        .exits(1, "sheaf history");
    alice.ok(&["edit", "Team", short, "Lunch at 1?"]);
    // One heart with its variation selector and one without.
    alice.ok(&["react", "Team", short, "❤\u{fe0f}"]);
    bob.ok(&["react", "Team", short, "❤"]);
    assert_eq!(bob.json(&["mark-read", "Team"])["unread"], 0);
    let now = alice.json(&["show", "Team", &id]);
    assert_eq!(
        json!([
            now["text"],
            now["edited"],
            now["state"],
            now["read_by"],
            now["reactions"][0]["count"]
        ]),
        json!(["Lunch at 1?", true, "read", ["bob"], 2])
    );
    assert_shows(
        &alice.ok(&["show", "Team", short]),
        &["read by bob", "❤\u{fe0f} from"],
    );

    bob.ok(&["react", "Team", short, "❤", "--remove"]);
    let read = bob.ok(&["read", "Team"]);
    assert_shows(
        &read,
        &[
            "alice (edited): Lunch at 1?",
            "+ ❤\u{fe0f} 1",
            &format!("+ in reply to {short}"),
        ],
    );
    assert!(
        !read.contains("Lunch at 12") && !read.contains("reacted"),
        "{read}"
    );

    alice.ok(&["delete", "Team", &reply]);
    assert_shows(&bob.ok(&["history", "Team"]), &["bob (deleted)\n"]);
    let events = bob.json_lines(&["read", "Team"]);
    for kind in ["edited", "reacted", "read", "deleted"] {
        assert!(events.iter().any(|it| it["type"] == kind), "{kind}");
    }
}

#[test]
fn history_comes_in_pages_and_a_key_sends_once() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    alice.ok(&["group", "create", "Team", "bob"]);
    let keyed = ["Team", "one", "--key", "job-1"];
    let first = alice.send(&keyed);
    assert_eq!(alice.send(&keyed), first);
    alice
        .run(&["send", "Team", "other", "--key", "job-1"])
        .exits(1, "another message");
    alice.ok(&[
        "send",
        "Team",
        "two",
        "--type",
        "example.org/poll",
        "--data",
        "{}",
    ]);
    let binary = [
        "send",
        "Team",
        "--type",
        "example.org/bin",
        "--data-file",
        "-",
    ];
    alice.feed(&binary, b"\0\xff\n").exits(0, "");
    alice
        .run(&[&binary[..], &["-"]].concat())
        .exits(1, "only one of");

    let newest = bob.json_lines(&["history", "Team", "-n", "2"]);
    assert_eq!(
        Value::from_iter(newest.iter().map(|it| it["custom"].clone())),
        json!([
            { "content_type": "example.org/poll", "data": "e30=" },
            { "content_type": "example.org/bin", "data": "AP8K" },
        ])
    );
    let before = newest[0]["position"].to_string();
    assert_eq!(
        bob.json(&["history", "Team", "--before", &before])["id"],
        first
    );
    bob.run(&["history", "Team", "-n", "2"])
        .exits(0, &format!("--before {before} "))
        .exits(0, "3 unread");

    bob.ok(&["group", "accept", "Team"]);
    assert_eq!(
        bob.json(&["mark-read", "Team", &first[..6], "--no-receipt"])["unread"],
        2
    );
    assert_eq!(bob.json(&["group", "list"])["unread"], 2);
    assert_eq!(alice.json(&["show", "Team", &first])["state"], "sent");
}

#[test]
fn a_follower_sees_typing_changes_and_the_connection() {
    let mut world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    alice.ok(&["group", "create", "Team", "bob"]);
    let id = alice.send(&["Team", "old"]);
    let person = Running::start(&mut bob.command(&["read", "--follow"]));
    person.line_with("In \"Team\":");
    let script = Running::start(&mut bob.command(&["read", "Team", "-f", "--from-now", "--json"]));
    eventually(|| (script.object("type", "connection")["online"] == true).then_some(()));

    alice.ok(&["typing", "Team"]);
    assert_eq!(script.object("type", "typing")["name"], "alice");
    person.line_with("* alice is typing");
    alice.ok(&["react", "Team", &id, "+1"]);
    person.line_with(&format!("* alice reacted with \"+1\" on {}", &id[..8]));
    alice.ok(&["send", "Team", "new"]);
    assert_eq!(script.text(), "new");

    world.stop_relay();
    assert_eq!(script.object("type", "connection")["online"], false);
    person.line_with("* offline: ");
    world.start_relay();
    person.line_with("* online again");
}
