//! Registering, and the commands about accounts, devices and the home.

use std::fs;

use crate::world::{Ran, World, assert_shows, eventually, sheaf, string};

#[test]
fn registering_explains_what_is_wrong() {
    let mut world = World::new();
    let [alice] = world.users(["alice"]);
    let (bob, invite) = (world.home("bob"), world.invite.clone());
    bob.run(&["group", "list"])
        .exits(1, "hint: run `sheaf init");
    assert!(!bob.home.exists());
    bob.run(&["init", "bob", "https://example.invalid"])
        .exits(1, "starts with sheaf://");
    bob.run(&["init", "b o b", &invite])
        .exits(1, "a name cannot hold ' '");
    bob.run(&["init", "a1ice", &invite])
        .exits(1, "hint: choose another name");
    alice
        .run(&["init", "carol", &invite])
        .exits(1, "already registered as alice");
    // Pasted with a line break, in quotes and without.
    let (start, end) = invite.split_at(30);
    let registered = bob.json(&["init", " @Bob ", &format!("{start}\r\n  {end}\n")]);
    assert_eq!(bob.json(&["init", "bob", start, end]), registered);
    assert_eq!(bob.json(&["whoami"]), registered);
    let status = bob.json(&["status"]);
    assert!(
        status["online"] == true && status["sheafd"] == false,
        "{status}"
    );
    assert!(bob.ok(&["whoami"]).starts_with("bob\n"));
    bob.run(&["group", "frobnicate"]).exits(2, "Usage");
    world.stop_relay();
    world
        .home("carol")
        .run(&["init", "carol", &invite])
        .exits(1, "cannot reach the relay");
}

#[test]
fn the_home_comes_from_the_option_the_environment_or_the_users_folder() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    let run = |args: &[&str], variable: Option<&_>| {
        let mut command = sheaf();
        command
            .args(args)
            .env("HOME", world.folder.path())
            .env_remove("XDG_DATA_HOME");
        Ran::of(command.envs(variable.map(|home| ("SHEAF_HOME", home))), b"")
            .exits(0, "")
            .stdout
    };
    run(&["init", "carol", &world.invite], None);
    assert!(
        world
            .home(".local/share/sheaf")
            .ok(&["whoami"])
            .starts_with("carol")
    );
    assert!(run(&["whoami"], Some(&alice.home)).starts_with("alice"));
    assert!(
        run(
            &["whoami", "--home", bob.home.to_str().unwrap()],
            Some(&alice.home)
        )
        .starts_with("bob")
    );
}

#[test]
fn the_phrase_recovers_the_account_and_revokes_the_lost_device() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    bob.ok(&["group", "create", "Team", "alice"]);
    let phrase = alice.ok(&["account", "phrase"]);
    assert_eq!(phrase.split(' ').count(), 24);
    alice.run(&["account", "forget-phrase"]).exits(1, "--yes");
    assert_eq!(alice.json(&["account", "phrase"])["phrase"], phrase.trim());
    alice.ok(&["account", "forget-phrase", "--yes"]);
    alice.run(&["account", "phrase"]).exits(1, "does not hold");

    let (laptop, recover) = (
        world.home("laptop"),
        ["device", "recover", "alice", &world.invite],
    );
    laptop
        .feed(
            &["init", "--recover", "alice", &world.invite],
            "abandon ship",
        )
        .exits(1, "24 words");
    laptop.feed(&recover, &phrase).exits(0, "");
    let (old, new) = (alice.json(&["whoami"]), laptop.json(&["whoami"]));
    assert_eq!(old["account"], new["account"]);
    assert_eq!(laptop.json_lines(&["device", "list"]).len(), 2);
    eventually(|| {
        bob.ok(&["sync"]);
        laptop.json_lines(&["group", "list"]).pop()
    });
    bob.ok(&["send", "Team", "to both"]);

    let revoke = ["device", "revoke", &old["device"].as_str().unwrap()[..12]];
    laptop.run(&["device", "revoke", ""]).exits(1, "no device");
    laptop
        .run(&["device", "revoke", new["device"].as_str().unwrap()])
        .exits(1, "this very device");
    laptop.run(&revoke).exits(1, "give the recovery phrase");
    assert_eq!(alice.texts("Team"), ["to both"]);
    laptop.feed(&revoke, &phrase).exits(0, "");
    assert_eq!(laptop.json(&["device", "list"])["this_device"], true);
    bob.ok(&["send", "Team", "to one"]);
    assert_eq!(laptop.texts("Team"), ["to both", "to one"]);
    assert_eq!(alice.texts("Team"), ["to both"]);
    alice.run(&["send", "Team", "hello?"]).exits(1, "revoked");
}

#[test]
fn a_new_key_shuts_out_a_thief_who_has_the_phrase() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    bob.ok(&["group", "create", "Team", "alice"]);
    let old = alice.ok(&["account", "phrase"]);
    let recover = ["device", "recover", "alice", &world.invite];
    let [laptop, thief] = ["laptop", "thief"].map(|it| world.home(it));
    let [kept, stolen] = [&laptop, &thief].map(|it| {
        it.feed(&recover, &old).exits(0, "");
        string(&it.json(&["whoami"])["device"])
    });
    let replace = ["account", "replace-key", "--keep", &kept[..12]];
    alice.run(&replace).exits(1, &stolen);
    let new = alice.ok(&[&replace[..], &["--yes"]].concat());
    assert_eq!(alice.ok(&["account", "phrase"]), new);
    assert_eq!(laptop.json_lines(&["device", "list"]).len(), 2);
    thief.run(&["device", "list"]).exits(1, "revoked");
    world
        .home("again")
        .feed(&recover, &old)
        .exits(1, "has been replaced");
    world.home("spare").feed(&recover, &new).exits(0, "");

    bob.ok(&["send", "Team", "still you"]);
    assert_eq!(alice.texts("Team"), ["still you"]);
    assert!(
        bob.ok(&["read", "Team"])
            .contains("alice replaced the account's key")
    );
    assert_eq!(
        bob.json(&["group", "heir", "Team", "alice"])["heir"],
        "alice"
    );
    assert!(bob.json(&["group", "heir", "Team", "--nobody"])["heir"].is_null());
    let anew = alice.json(&["group", "refound", "Team"]);
    assert_eq!(
        (&anew["title"], &anew["member_count"]),
        (&"Team".into(), &2.into())
    );
}

#[test]
fn a_device_is_revoked_while_the_relay_is_down() {
    let mut world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    let laptop = world.home("laptop");
    let phrase = alice.ok(&["account", "phrase"]);
    laptop
        .feed(&["device", "recover", "alice", &world.invite], &phrase)
        .exits(0, "");
    alice.ok(&["group", "create", "Team", "bob"]);
    let lost = laptop.json(&["whoami"]);
    world.stop_relay();
    alice
        .run(&["device", "revoke", &lost["device"].as_str().unwrap()[..12]])
        .exits(75, "the revocation is stored");
    world.start_relay();
    alice.ok(&["sync"]);
    bob.ok(&["sync"]);
    laptop.run(&["sync"]).exits(1, "revoked");
}

#[test]
fn both_sides_see_one_safety_number() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    alice
        .run(&["contact", "show", "bob"])
        .exits(1, "seen no key");
    alice.ok(&["group", "create", "Team", "bob"]);
    let seen = bob.json(&["contact", "show", "alice"]);
    assert_eq!(seen["account"], alice.json(&["whoami"])["account"]);
    let number = seen["safety_number"].as_str().unwrap();
    assert_eq!(
        alice.json(&["contact", "trust", "bob", number])["safety_number"],
        number
    );
    alice
        .run(&["contact", "trust", "bob", "12345"])
        .exits(1, "no key of this name");
    let shown = alice.ok(&["contact", "show", "bob"]);
    assert_eq!(
        shown
            .split_whitespace()
            .filter(|it| it.len() == 5 && number.contains(it))
            .count(),
        16
    );
}

#[test]
fn a_passphrase_locks_the_home() {
    let world = World::new();
    let alice = world.home("alice");
    let with = |passphrase: &str, args: &[&str], stdin: &str| {
        Ran::of(
            alice.command(args).env("SHEAF_PASSPHRASE", passphrase),
            stdin.as_bytes(),
        )
    };
    with("one", &["init", "alice", &world.invite], "").exits(0, "");
    alice.run(&["whoami"]).exits(1, "passphrase is needed");
    with("one", &["passphrase", "set"], "").exits(1, "is empty");
    with("one", &["passphrase", "set"], "two words\n").exits(0, "");
    with("one", &["whoami"], "").exits(1, "is wrong");

    let file = world.folder.path().join("passphrase");
    let remove = [
        "passphrase",
        "remove",
        "--passphrase-file",
        file.to_str().unwrap(),
    ];
    alice.run(&remove).exits(1, "cannot read");
    fs::write(&file, "two words\r\n").unwrap();
    alice.ok(&remove);
    alice.ok(&["whoami"]);
}

#[test]
fn the_version_names_the_back_end() {
    let version = |backend| Ran::of(sheaf().arg("--version").env("SHEAF_BACKEND", backend), b"");
    assert!(
        version("portable")
            .exits(0, "")
            .stdout
            .contains("portable back end")
    );
    version("quantum").exits(1, "SHEAF_BACKEND");
}

#[test]
fn completions_need_no_home() {
    for shell in ["bash", "Zsh", "fish"] {
        let mut command = sheaf();
        let script = Ran::of(command.args(["completions", shell]).env_clear(), b"").exits(0, "");
        assert_shows(&script.stdout, &["mark-read", "export-secret", "reply-to"]);
    }
    Ran::of(sheaf().args(["completions", "csh"]), b"").exits(2, "bash");
}
