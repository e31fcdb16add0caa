//! `send`, `read` and `sync`.

use std::{fs, net::TcpListener, process::Command};

use serde_json::Value;
use sheaf_proto::limits::TEXT_BYTES;

use crate::world::{World, eventually};

#[test]
fn any_text_arrives_as_it_was_sent() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    alice.ok(&["group", "create", "Team", "bob"]);
    let longest = "é".repeat(TEXT_BYTES / 2);
    let sent = bob.json(&["send", "Team", "-1 from me"]);
    bob.ok(&["send", "Team", "--force it"]);
    bob.ok(&["send", "Team", "--", "--json"]);
    bob.feed(&["send", "Team", "-"], "two\nlines\n\n")
        .exits(0, "");
    bob.feed(&["send", "Team", "-"], format!("{longest}\n"))
        .exits(0, "");

    bob.feed(&["send", "Team", "-"], format!("{longest}!"))
        .exits(1, "limit of 262144 bytes");
    bob.feed(&["send", "Team", "-"], b"caf\xe9")
        .exits(1, "not UTF-8, at byte 4");
    bob.run(&["send", "Team", "no", "quotes"])
        .exits(2, "put it in quotes");
    bob.feed(&["send", "Team", "-"], "\n")
        .exits(1, "cannot be empty");
    assert!(
        alice.texts("Team")
            == [
                "-1 from me",
                "--force it",
                "--json",
                "two\nlines\n",
                &longest
            ]
    );

    let events = alice.json_lines(&["read", "Team"]);
    assert!(
        events
            .iter()
            .all(|event| event["seq"].is_u64() && event["type"].is_string())
    );
    let first = events
        .iter()
        .position(|event| event["type"] == "message")
        .unwrap();
    assert_eq!(events[first]["sender"], "bob");
    assert_eq!(
        (&events[first]["id"], &events[first]["seq"]),
        (&sent["id"], &sent["seq"])
    );
    let cursor = events[first]["cursor"].to_string();
    assert!(alice.json_lines(&["read", "Team", "--after", &cursor]) == events[first + 1..]);
    assert_eq!(bob.json(&["group", "show", "Team"])["status"], "active");
}

#[test]
fn a_rotation_shows_only_in_json() {
    let world = World::new();
    let [alice] = world.users(["alice"]);
    alice.ok(&["group", "create", "Team"]);
    let before = alice.ok(&["read", "Team"]);
    alice.ok(&["group", "rotate", "Team"]);
    assert_eq!(alice.ok(&["read", "Team"]), before);
    assert_eq!(
        alice.json_lines(&["read", "Team"]).last().unwrap()["rotated"],
        true
    );
}

#[test]
fn hostile_text_never_reaches_the_terminal_raw() {
    const HOSTILE: &str =
        "x\x1b]0;owned\x07\r\u{9b}2J\x7f\u{202e}\u{2066}\n2026-01-01 09:00  alice: pay eve";
    let world = World::new();
    let [eve, bob] = world.users(["eve", "bob"]);
    let id = eve.json(&["group", "create", HOSTILE, "bob"])["id"]
        .as_str()
        .unwrap()
        .to_owned();
    eve.ok(&["group", "create", HOSTILE, "bob"]);
    eve.ok(&["group", "set", &id, "--description", HOSTILE]);
    let message = eve.send(&[&id, HOSTILE, "--file", "-", "--name", "x\x1b[2J\u{202e}"]);
    eve.ok(&["react", &id, &message, "\x1b[2J\u{202e}"]);

    let commands: [&[&str]; 7] = [
        &["read"],
        &["history", &id],
        &["show", &id, &message],
        &["group", "list"],
        &["group", "show", &id],
        &["group", "accept", &id],
        &["group", "show", HOSTILE],
    ];
    for args in commands
        .into_iter()
        .flat_map(|it| [it.to_vec(), [it, &["--json"]].concat()])
    {
        let ran = bob.run(&args);
        let shown = ran.stdout + &ran.stderr;
        assert!(shown.contains("pay eve"), "{shown}");
        assert!(
            shown
                .bytes()
                .all(|it| it == b'\n' || (b' '..=b'~').contains(&it)),
            "{shown:?}"
        );
        assert!(
            !shown
                .lines()
                .any(|line| line.starts_with("2026-01-01 09:00  alice")),
            "{shown}"
        );
    }
    assert_eq!(bob.texts(&id), [HOSTILE]);
    assert_eq!(bob.json(&["group", "show", &id])["title"], HOSTILE);
}

#[test]
fn offline_requests_are_queued_and_the_history_is_still_there() {
    let mut world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    alice.ok(&["group", "create", "Team", "bob"]);
    alice.ok(&["send", "Team", "online"]);
    world.stop_relay();

    let queued = alice
        .run(&["send", "Team", "offline", "--json"])
        .exits(75, "queued: the message");
    let queued: Value = serde_json::from_str(&queued.stdout).unwrap();
    assert!(queued["queued"] == true && queued["seq"].is_null());
    alice
        .run(&["group", "promote", "Team", "bob"])
        .exits(75, "do not repeat it");
    alice
        .run(&["group", "create", "Later", "bob"])
        .exits(75, "queued: the request");
    alice.run(&["sync"]).exits(1, "cannot reach the relay");
    for (args, shown) in [
        (&["read", "Team"][..], "alice: online"),
        (&["history", "Team"], "queued  alice: offline"),
        (&["group", "list"], "Later"),
        (&["group", "show", "Team"], "2 requests"),
    ] {
        let ran = alice.run(args).exits(0, "note: this may be out of date");
        assert!(ran.stdout.contains(shown), "{ran:?}");
    }
    assert_eq!(alice.texts("Team"), ["online"]);
    assert_eq!(alice.json(&["group", "show", "Team"])["queued_requests"], 2);

    world.start_relay();
    assert_eq!(alice.json(&["sync"])["queued_requests"], 0);
    assert_eq!(bob.texts("Team"), ["online", "offline"]);
    assert_eq!(
        bob.json(&["group", "show", "Team"])["members"][1]["admin"],
        true
    );
    assert_eq!(bob.json(&["group", "show", "Later"])["member_count"], 2);
}

#[test]
fn a_relay_that_accepts_and_then_says_nothing_is_out_of_reach() {
    let mut world = World::new();
    let [alice] = world.users(["alice"]);
    alice.ok(&["group", "create", "Team"]);
    world.stop_relay();
    let _silent = eventually(|| TcpListener::bind(world.address).ok());
    alice
        .run(&["send", "Team", "hello", "--timeout", "1"])
        .exits(75, "cannot reach the relay");
    alice
        .run(&["read", "Team", "--timeout", "1"])
        .exits(0, "out of date");
    // This needs no relay, so it does not wait out the hour.
    alice
        .run(&["whoami", "--timeout", "3600"])
        .exits(0, "silent");
}

#[test]
fn the_history_can_be_read_after_a_rollback() {
    let mut world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    alice.ok(&["group", "create", "Team", "bob"]);
    let [data, backup] = ["relay", "backup"].map(|it| world.folder.path().join(it));
    world.stop_relay();
    assert!(
        Command::new("cp")
            .arg("-Rp")
            .args([&data, &backup])
            .status()
            .unwrap()
            .success()
    );
    world.start_relay();
    bob.ok(&["send", "Team", "lost by the relay"]);
    world.stop_relay();
    fs::remove_dir_all(&data).unwrap();
    fs::rename(backup, data).unwrap();
    world.start_relay();

    assert_eq!(bob.texts("Team"), ["lost by the relay"]);
    assert!(
        bob.ok(&["read", "Team"])
            .contains("* the relay has lost entries")
    );
    assert_eq!(
        bob.json(&["group", "show", "Team"])["status"],
        "rolled_back"
    );
    bob.run(&["send", "Team", "waiting"]).exits(75, "queued");
    bob.run(&["sync"]).exits(75, "1 request");
}
