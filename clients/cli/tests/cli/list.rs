//! `list`, its preferences, and `timeline`.

use crate::world::{World, assert_shows};

#[test]
fn the_list_and_the_timeline_show_mentions_preferences_and_the_first_unread() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    alice.ok(&["group", "create", "Team", "bob"]);
    bob.ok(&["send", "Team", "hello"]);
    alice.ok(&["send", "Team", "look", "--mention", "@Bob"]);
    alice.ok(&["send", "Team", "a vote", "--silent"]);
    alice.ok(&["send", "@bob", "later"]);
    let last = |args: &[&str]| {
        Vec::from_iter(
            bob.json_lines(args)
                .iter()
                .map(|it| it["last_message"]["text"].clone()),
        )
    };
    assert_eq!(last(&["list"]), ["later", "look"]);

    assert_shows(&bob.ok(&["pin", "Team"]), &["\"Team\" is pinned."]);
    assert_shows(
        &bob.ok(&["mute", "Team", "--for", "8h"]),
        &["is muted until"],
    );
    assert_shows(
        &bob.ok(&["list"]),
        &[
            "[1 unread] [1 mention] [muted until",
            "[pinned] \"Team\"",
            "alice: look",
        ],
    );
    assert_eq!(last(&["list", "-n", "1"]), ["look"]);
    assert_shows(&bob.ok(&["mute", "Team", "--off"]), &["is not muted."]);
    bob.ok(&["archive", "@alice"]);
    assert_eq!(last(&["list", "--archived"]), ["later"]);
    assert_eq!(bob.json(&["mark-unread", "Team"])["marked_unread"], true);
    bob.run(&["list", "--after", "3"]).exits(1, "no cursor");

    let shown = bob.ok(&["timeline", "Team", "--unread"]);
    assert_shows(
        &shown,
        &["alice added you", "--- unread ---", "mentions bob"],
    );
    assert!(!shown.contains("a vote"));
    let rows = bob.json_lines(&["timeline", "Team", "--after", "0", "--with-silent"]);
    let kinds = Vec::from_iter(
        rows.iter()
            .map(|it| (it["type"].as_str().unwrap(), it["first_unread"] == true)),
    );
    assert_eq!(
        kinds,
        [
            ("joined", false),
            ("message", false),
            ("message", true),
            ("message", false)
        ]
    );
    bob.run(&["timeline", "Team", "--unread", "--before", "2"])
        .exits(2, "cannot be used with");
}
