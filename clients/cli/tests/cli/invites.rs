//! `invite` and `join`. Nobody here runs `sheafd`, so a member is online only during a command.

use crate::world::{Running, World, assert_shows, eventually, string};

#[test]
fn a_link_lets_in_as_many_as_it_says_with_the_history_that_is_shared() {
    let world = World::new();
    let [alice, bob, carol] = world.users(["alice", "bob", "carol"]);
    alice.ok(&["group", "create", "Team"]);
    alice.ok(&["group", "set", "Team", "--share-history", "on"]);
    alice.ok(&["send", "Team", "from before"]);
    let made = alice.run(&["invite", "create", "Team", "--uses", "1"]);
    let url = made.exits(0, "lets in 1 more account until 2").stdout;
    assert_shows(&alice.ok(&["invite", "list", "Team"]), &["by alice", &url]);

    bob.run(&["join", &url[..url.len() - 9]]).exits(1, "link");
    let (start, end) = url.trim().split_at(30);
    bob.run(&[
        "join",
        "Come:",
        &format!("“{start}"),
        &format!("{end}”."),
        "--wait",
        "0",
    ])
    .exits(75, "sheaf sync");
    alice.ok(&["sync"]);
    assert_eq!(bob.json(&["group", "show", "Team"])["status"], "active");
    assert_shows(
        &bob.ok(&["read", "Team"]),
        &["alice (from before you joined): from before"],
    );
    let read = alice.ok(&["read", "Team"]);
    assert_shows(
        &read,
        &[
            "* bob joined by an invite link",
            "made or revoked an invite link",
        ],
    );
    assert!(!read.contains("added bob"));
    carol.feed(&["join", "-"], &url).exits(1, "ask an admin");
    assert_eq!(alice.ok(&["invite", "list", "Team"]), "No links.\n");
    bob.run(&["invite", "create", "Team"]).exits(1, "admin");

    // What was said during an absence is shared too, and stands between the rest.
    bob.ok(&["send", "Team", "hello"]);
    alice.ok(&["group", "remove", "Team", "bob"]);
    alice.ok(&["send", "Team", "meanwhile"]);
    alice.ok(&["group", "add", "Team", "bob"]);
    alice.ok(&["send", "Team", "welcome back"]);
    let all = ["from before", "hello", "meanwhile", "welcome back"];
    assert_eq!(bob.texts("Team"), all);
}

#[test]
fn an_admin_answers_requests_and_revokes_links() {
    let world = World::new();
    let [alice, bob, carol] = world.users(["alice", "bob", "carol"]);
    alice.ok(&["group", "create", "Team"]);
    let link = alice.json(&[
        "invite",
        "create",
        "Team",
        "--approval",
        "--expires",
        "never",
    ]);
    let url = string(&link["url"]);
    assert!(link["expires"].is_null());
    let mut waiting = Running::start(&mut bob.command(&["join", &url, "--wait", "2m"]));
    carol
        .run(&["join", &url])
        .exits(75, "an admin has approved");
    let requests = ["invite", "requests", "Team"];
    eventually(|| (alice.json_lines(&requests).len() == 2).then_some(()));
    assert_shows(&alice.ok(&["list"]), &["[2 to approve]"]);

    alice.ok(&["invite", "decline", "Team", "carol"]);
    let answered = alice.run(&["invite", "approve", "Team", "dave", "@Bob"]);
    assert_eq!(answered.exits(1, "dave").stdout, "Approved bob.\n");
    waiting.line_with("You are in \"Team\".");
    assert_eq!(waiting.code(), Some(0));
    assert_eq!(
        alice.ok(&requests),
        "No request is waiting for your approval.\n"
    );
    assert_eq!(carol.json_lines(&["list"]).len(), 0);
    assert_shows(&alice.ok(&["read", "Team"]), &["* carol asks to join"]);

    let second = alice.ok(&["invite", "create", "Team"]);
    alice.ok(&["invite", "revoke", "Team", &string(&link["id"])[..8]]);
    alice.ok(&["invite", "revoke", "Team", &second]);
    for url in [&url, &second] {
        carol.run(&["join", url]).exits(1, "ask an admin");
    }
}
