//! `search`.

use crate::world::{World, assert_shows};

#[test]
fn messages_are_found_in_all_conversations_or_one_and_in_pages() {
    let mut world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    alice.ok(&["group", "create", "Team", "bob"]);
    alice.ok(&["send", "Team", "Lunch in Köln?\x1b[2J"]);
    alice.ok(&["send", "Team", "東京で会いましょう"]);
    // The order is that of arrival, which for one catching up is open between conversations.
    bob.ok(&["sync"]);
    alice.ok(&["send", "@bob", "no lunch today"]);
    assert_shows(
        &bob.ok(&["search", "LUNCH"]),
        &[
            "In @alice:",
            "alice: no lunch today",
            "In \"Team\":",
            r"Lunch in Köln?\u{1b}[2J",
        ],
    );
    world.stop_relay();
    let found = |args: &[&str]| bob.column(&[&["search"], args].concat(), "text");
    assert_eq!(found(&["lunch", "--in", "@alice"]), ["no lunch today"]);
    assert_eq!(found(&["KO\u{308}LN", "lunch"]), ["Lunch in Köln?\x1b[2J"]);
    assert_eq!(found(&["東京"]), ["東京で会いましょう"]);
    let first = bob
        .run(&["search", "lunch", "-n", "1"])
        .exits(0, "--before");
    let mut words = first.stderr.split_whitespace();
    let before = words
        .find(|it| *it == "--before")
        .and(words.next())
        .unwrap();
    assert_eq!(
        found(&["lunch", "--before", before]),
        ["Lunch in Köln?\x1b[2J"]
    );
    assert_eq!(bob.ok(&["search", "dinner"]), "No message matches.\n");
}
