//! `send --file` and `save`.

use std::{collections::BTreeSet, fs, io::Read, path::Path};

use serde_json::json;
use sheaf_daemon::{Config, Daemon};

use crate::world::{Ran, World, string};

fn names_in(folder: &Path) -> BTreeSet<String> {
    let entries = fs::read_dir(folder).unwrap();
    entries
        .map(|it| it.unwrap().file_name().into_string().unwrap())
        .collect()
}

#[test]
fn a_file_is_saved_whole_where_the_reader_chooses_and_replaces_nothing() {
    let mut world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    let [source, inbox] = ["Plan é.PDF", "inbox"].map(|it| world.folder.path().join(it));
    fs::create_dir(&inbox).unwrap();
    // Several pieces, with the last one ending exactly on a boundary.
    let content: String = (0..65_536).map(|it| format!("{it:07}\n")).collect();
    fs::write(&source, &content).unwrap();
    let attach = |path: &Path| alice.run(&["send", "@bob", "--file", path.to_str().unwrap()]);
    attach(&inbox).exits(1, "is a folder");
    attach(&inbox.join("missing")).exits(1, "cannot read");

    let id = alice.send(&["@bob", "the plan", "--file", source.to_str().unwrap()]);
    assert_eq!(
        bob.json(&["show", "@alice", &id])["attachment"],
        json!({ "name": "Plan é.PDF", "media_type": "application/pdf", "size": content.len() })
    );
    let save = |id: &str, more: &[&str]| {
        let mut command = bob.command(&[&["save", "@alice", &id[..8]], more].concat());
        Ran::of(command.current_dir(&inbox), b"")
    };
    let saved = |name: &str| fs::read_to_string(inbox.join(name)).unwrap();
    fs::write(inbox.join("Plan é.PDF"), "mine").unwrap();
    save(&id, &["--force"]).exits(0, "");
    save(&id, &["Plan é.PDF"]).exits(1, "exists already");
    assert!(saved("Plan é.PDF") == "mine" && saved("Plan é (1).PDF") == content);
    save(&id, &["Plan é.PDF", "--force"]).exits(0, "");
    assert!(saved("Plan é.PDF") == content);
    assert!(save(&id, &["-"]).exits(0, "").stdout == content);
    save(&id, &["missing/"]).exits(1, "cannot write in missing");
    save(&alice.send(&["@bob", "only text"]), &[]).exits(1, "has no file");

    let hostile = [
        "send",
        "@bob",
        "--file",
        "-",
        "--name",
        "../.profile",
        "--json",
    ];
    let sent = alice.feed(&hostile, "piped").exits(0, "").stdout;
    save(
        &string(&serde_json::from_str::<serde_json::Value>(&sent).unwrap()["id"]),
        &[],
    )
    .exits(0, "");
    let before = names_in(&inbox);
    let piped = before.iter().find(|it| it.ends_with("profile")).unwrap();
    assert!(!piped.starts_with('.') && saved(piped) == "piped");
    assert_eq!(before.len(), 3, "{before:?}");

    // Bob has the message, but not yet its file. Without the relay, nothing of it may appear.
    let unfetched = alice.send(&["@bob", "--file", source.to_str().unwrap()]);
    bob.ok(&["sync"]);
    world.stop_relay();
    save(&unfetched, &["late"]).exits(1, "cannot reach the relay");
    assert_eq!(names_in(&inbox), before);
    attach(&source).exits(75, "queued");
}

#[test]
fn saving_goes_on_with_the_next_daemon() {
    let world = World::new();
    let alice = world.home("alice");
    let start = || {
        let daemon = Daemon::start(Config::new(&alice.home));
        world.runtime.block_on(daemon).unwrap()
    };
    let daemon = start();
    alice.ok(&["init", "alice", &world.invite]);
    alice.ok(&["group", "create", "Notes"]);
    // More than the pipe and the connection hold, so the first daemon cannot finish.
    let content = Vec::from_iter((0..2_000_000_u32).flat_map(u32::to_be_bytes));
    alice
        .feed(&["send", "Notes", "--file", "-"], &content)
        .exits(0, "");
    let id = string(&alice.json(&["history", "Notes"])["id"]);

    let mut saving = alice.command(&["save", "Notes", &id, "-"]).spawn().unwrap();
    let (mut stdout, mut saved) = (saving.stdout.take().unwrap(), vec![0; 1_000]);
    stdout.read_exact(&mut saved).unwrap();
    world.runtime.block_on(daemon.shutdown(async {})).unwrap();
    let _daemon = start();
    stdout.read_to_end(&mut saved).unwrap();
    assert!(saving.wait().unwrap().success() && saved == content);
}
