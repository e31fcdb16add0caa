//! Text that people see as equal, and options that they mistype.

use serde_json::json;

use crate::world::{World, assert_shows, string};

#[test]
fn a_title_is_found_from_any_keyboard() {
    let world = World::new();
    let [alice] = world.users(["alice"]);
    for (title, typed) in [
        ("Family ❤\u{fe0f}", "Family ❤"),
        ("Mum’s “party”", "mum's \"party\""),
        ("2026-27", "\u{200e}2026–27"),
        ("Trip\r\nplanning\n", "Trip planning"),
    ] {
        let id = alice.json(&["group", "create", title])["id"].clone();
        assert_eq!(alice.json(&["send", typed, "hello"])["group"], id);
    }
    assert_shows(&alice.ok(&["group", "list"]), &["\"Trip planning\""]);
    alice
        .run(&["group", "create", "\u{200b} \u{fe0f}"])
        .exits(1, "cannot be empty");
}

#[test]
fn a_group_that_was_left_gives_way_to_a_live_one() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    let create = || string(&alice.json(&["group", "create", "Lunch", "bob"])["id"]);
    let old = create();
    bob.ok(&["group", "leave", "Lunch"]);
    assert_eq!(bob.json(&["group", "show", "Lunch"])["id"], old);
    let new = create();
    assert_eq!(bob.json(&["send", "Lunch", "hello"])["group"], new);
    alice.run(&["send", "Lunch", "hello"]).exits(1, &old);
}

#[test]
fn two_spellings_of_an_emoji_are_one_reaction() {
    let mut world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    alice.ok(&["group", "create", "Team", "bob"]);
    let id = alice.send(&["Team", "Lunch?"]);
    bob.ok(&["sync"]);
    // Without the relay, no command sees a spelling that it could copy.
    world.stop_relay();
    for (user, heart) in [(&alice, "❤\u{fe0f}"), (&alice, "❤"), (&bob, "❤")] {
        user.run(&["react", "Team", &id, heart]).exits(75, "");
    }
    world.start_relay();
    bob.ok(&["sync"]);
    alice.ok(&["sync"]);
    let reactions = || alice.json(&["show", "Team", &id])["reactions"].clone();
    let hearts =
        |by: &[&str]| json!([{ "emoji": "❤\u{fe0f}", "count": by.len(), "own": true, "by": by }]);
    assert_eq!(reactions(), hearts(&["alice", "bob"]));
    bob.ok(&["react", "Team", &id, "❤\u{fe0f}", "--remove"]);
    assert_eq!(reactions(), hearts(&["alice"]));
}

#[test]
fn a_mistyped_option_is_never_sent() {
    let world = World::new();
    let [alice] = world.users(["alice"]);
    alice.ok(&["group", "create", "Team"]);
    let id = alice.send(&["Team", "-_-"]);
    let before = alice.ok(&["read", "--json"]);
    for (args, problem) in [
        (
            &["send", "Team", "--jsno"][..],
            "a similar argument exists: '--json'",
        ),
        (&["send", "Team", "--fiel=a b"], "'--fiel'"),
        (&["send", "Team", "-j"], "'-j'"),
        (&["send", "Team", "-help"], "misspelt"),
        (
            &["send", "Team", "--type", "a/b", "--data", "--json"],
            "a value is required",
        ),
        (&["edit", "Team", &id, "--jsno"], "'--jsno'"),
        (&["react", "Team", &id, "--remvoe"], "'--remove'"),
        (&["group", "set", "Team", "--title", "--jsno"], "'--jsno'"),
        (
            &["group", "set", "Team", "--description", "--json"],
            "a value is required",
        ),
    ] {
        alice.run(args).exits(2, problem);
    }
    assert_eq!(alice.ok(&["read", "--json"]), before);
    alice.send(&["Team", "-5"]);
    alice.ok(&["send", "Team", "--", "--jsno"]);
    assert_eq!(alice.texts("Team"), ["-_-", "-5", "--jsno"]);
    assert_eq!(
        alice.json(&["group", "set", "Team", "--title=--jsno"])["title"],
        "--jsno"
    );
    assert_shows(&alice.ok(&["send", "Team", "--help"]), &["Usage"]);
}
