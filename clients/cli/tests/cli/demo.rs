//! `demo`.

use std::fs;

use serde_json::Value;

use crate::world::{Ran, Running, eventually, interrupt, sheaf};

#[test]
fn the_smallest_demo_tells_its_story_in_plain_lines() {
    let temporary = tempfile::tempdir().unwrap();
    let mut demo = sheaf();
    demo.args(["demo", "--members", "2"])
        .env("TMPDIR", temporary.path());
    let story = Ran::of(&mut demo, b"").exits(0, "").stdout;
    for part in [
        "back end",
        "read by 2 of 2",
        "alice removes bob",
        "cannot send",
        "calculated",
        "fresh",
    ] {
        assert!(story.contains(part), "{story}");
    }
    assert!(
        story
            .lines()
            .all(|it| it.chars().count() <= 80 && !it.contains('\x1b')),
        "{story}"
    );
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
}

#[test]
fn a_larger_group_costs_the_committer_more_and_a_member_the_same() {
    let [small, large] = ["3", "20"].map(|members| {
        let ran = Ran::of(sheaf().args(["demo", "--json", "--members", members]), b"").exits(0, "");
        serde_json::from_str::<Value>(&ran.stdout).unwrap()
    });
    let growth = |figure: &str| {
        large["measured"][figure].as_i64().unwrap() - small["measured"][figure].as_i64().unwrap()
    };
    assert!(growth("committer_sent") > 17 * 305, "{small} {large}");
    assert!(growth("committer_fetched") > 17 * 1_216, "{small} {large}");
    assert!(growth("member_received").abs() < 200, "{small} {large}");
    assert_eq!(large["calculated"]["xwing_ciphertexts"], 19 * 1_120);
}

#[test]
fn an_interrupted_demo_leaves_nothing_behind() {
    let temporary = tempfile::tempdir().unwrap();
    let mut demo = sheaf();
    let mut demo = Running::start(
        demo.args(["demo", "--members", "400"])
            .env("TMPDIR", temporary.path()),
    );
    eventually(|| fs::read_dir(&temporary).unwrap().next()).unwrap();
    assert_eq!(interrupt(&mut demo.child), Some(130));
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
}

#[test]
fn the_size_has_limits() {
    for members in ["1", "1001", "many"] {
        Ran::of(sheaf().args(["demo", "--members", members]), b"").exits(2, "--members");
    }
}
