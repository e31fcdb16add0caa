//! Paths that no shell has expanded, and the names of saved files.

use std::fs;

use crate::world::{Ran, World, sheaf, string};

#[test]
fn a_tilde_is_the_users_folder_in_every_path() {
    let world = World::new();
    let [user, work] = ["user", "work"].map(|it| world.folder.path().join(it));
    for folder in [&user, &work] {
        fs::create_dir(folder).unwrap();
    }
    let run = |args: &[&str]| {
        let mut command = sheaf();
        command
            .current_dir(&work)
            .env("HOME", &user)
            .env("SHEAF_HOME", "~/chat");
        Ran::of(command.arg("--passphrase-file=~/secret").args(args), b"")
    };
    fs::write(user.join("secret"), "words").unwrap();
    run(&["--home=~/chat", "init", "alice", &world.invite]).exits(0, "");
    run(&["group", "create", "Notes"]).exits(0, "");
    let sent = run(&["send", "Notes", "--file=~/secret", "--json"]).exits(0, "");
    let id = string(&serde_json::from_str::<serde_json::Value>(&sent.stdout).unwrap()["id"]);
    run(&["save", "Notes", &id, "~/copy"]).exits(0, "");
    assert_eq!(fs::read(user.join("copy")).unwrap(), b"words");
    run(&["--home=~bob/chat", "whoami"]).exits(2, "~NAME");
    assert_eq!(fs::read_dir(&work).unwrap().count(), 0);

    // A home in a folder that is really named ~ is not abandoned.
    fs::create_dir(work.join("~")).unwrap();
    fs::rename(user.join("chat"), work.join("~/chat")).unwrap();
    run(&["whoami"]).exits(0, "");
    fs::create_dir(user.join("chat")).unwrap();
    run(&["whoami"]).exits(2, "exists both");
}

#[test]
fn a_double_extension_stays_whole() {
    let world = World::new();
    let [alice] = world.users(["alice"]);
    alice.ok(&["group", "create", "Notes"]);
    let saved = |name: &str| {
        let id = alice.send(&["Notes", "--file", "-", "--name", name]);
        let folder = world.folder.path().to_str().unwrap();
        string(&alice.json(&["save", "Notes", &id, folder])["path"])
    };
    assert!(saved("site.tar.gz").ends_with("/site.tar.gz"));
    assert!(saved("site.tar.gz").ends_with("/site (1).tar.gz"));
    assert!(saved(&("n".repeat(220) + ".tar.gz")).ends_with("n.tar.gz"));
}
