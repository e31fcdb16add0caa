//! `backup`, `restore` and `export`.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::Value;

use crate::world::{World, assert_shows, string};

fn mode(path: &str) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn a_backup_brings_the_history_to_a_recovered_device() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    alice.ok(&["group", "create", "Team", "bob"]);
    alice.ok(&["send", "Team", "one"]);
    let id = alice.send(&["Team", "two", "--file", &world.file("plan.txt", "north")]);
    let folder = world.path("backups");
    let archive = format!("{folder}/mine");
    fs::create_dir(&folder).unwrap();
    alice.run(&["backup", &archive]).exits(1, "prompt or stdin");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    alice
        .feed(&["backup", &archive], "two words\n")
        .exits(0, "");
    assert_eq!(mode(&archive), 0o600);
    let whole = fs::read(&archive).unwrap();
    alice
        .feed(&["backup", &archive], "other")
        .exits(1, "--force");
    assert_eq!(fs::read(&archive).unwrap(), whole);

    let restore = ["restore", &archive];
    world
        .home("new")
        .feed(&restore, "two words")
        .exits(1, "sheaf device recover");
    let new = world.recovered(&alice, "new");
    bob.ok(&["send", "Team", "three"]);
    new.feed(&restore, "wrong").exits(1, "passphrase");
    bob.feed(&restore, "two words").exits(1, "account");
    let cut = world.file("cut", &whole[..whole.len() - 1]);
    new.feed(&["restore", &cut], "two words")
        .exits(1, "archive");
    new.feed(&restore, "\u{feff}two words\r\n").exits(0, "");
    assert_eq!(new.texts("Team"), ["one", "two", "three"]);
    assert_eq!(new.ok(&["save", "Team", &id, "-"]), "north");
    let again = new.feed(&restore, "two words").exits(0, "");
    assert_shows(&again.stdout, &["Restored 0 new messages"]);
}

#[test]
fn an_export_is_json_that_cannot_steer_a_terminal() {
    let world = World::new();
    let [alice] = world.users(["alice"]);
    let hostile = "山田\x1b[2J\u{9b}\u{202e}";
    for (title, text) in [("Team", hostile), ("Notes", "private")] {
        alice.ok(&["group", "create", title]);
        alice.ok(&["send", title, text]);
    }
    let one = alice.ok(&["export", "Team"]);
    assert_shows(&one, &[r"山田\u001b[2J\u009b\u202e"]);
    assert!(!one.contains("private"));
    serde_json::from_str::<Value>(&one).unwrap();

    let path = string(&alice.json(&["export", "--output", &world.path("")])["path"]);
    assert!(path.contains("/sheaf-alice-") && path.ends_with(".json"));
    assert_eq!(mode(&path), 0o600);
    assert_shows(&fs::read_to_string(&path).unwrap(), &["山田", "private"]);
    alice.run(&["export", "-o", &path]).exits(1, "--force");
    alice.run(&["export", "all.json"]).exits(1, "--output");
}
