//! Homes whose key is in the system's keyring.

use std::{fs, process::Command};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sheaf_daemon::{Config, Daemon};

use crate::{
    desktop::Desktop,
    world::{Ran, User, World, assert_shows, string},
};

const STATUS: &[&str] = &["status", "--json"];
const PHRASE: &[&str] = &["account", "phrase"];
const DELETE: &[&str] = &["home", "delete", "--yes"];

#[track_caller]
fn protection(status: Ran) -> String {
    let status: Value = serde_json::from_str(&status.exits(0, "").stdout).unwrap();
    string(&status["protection"])
}

/// `sheaf` with the keyring turned on, where there is no session bus.
fn on_a_server(user: &User, args: &[&str]) -> Command {
    let mut command = user.command(args);
    for name in [
        "SHEAF_KEYRING",
        "DBUS_SESSION_BUS_ADDRESS",
        "XDG_RUNTIME_DIR",
    ] {
        command.env_remove(name);
    }
    command
}

fn registered(world: &World, desktop: &Desktop, name: &str) -> User {
    let user = world.home(name);
    desktop.ok(&user, &["init", name, &world.invite]);
    user
}

pub(crate) fn copy(user: &User, to: User) -> User {
    let copied = Command::new("cp")
        .arg("-R")
        .args([&user.home, &to.home])
        .status();
    assert!(copied.unwrap().success());
    to
}

#[test]
fn a_stolen_folder_does_not_give_away_the_recovery_phrase() {
    let (Some(mut desktop), Some(thiefs)) = (Desktop::start(), Desktop::start()) else {
        return;
    };
    let world = World::new();
    let alice = registered(&world, &desktop, "alice");
    let phrase = desktop.ok(&alice, PHRASE);

    let stolen = copy(&alice, world.home("stolen"));
    stolen.run(PHRASE).exits(1, "turned off");
    thiefs.run(&stolen, PHRASE).exits(1, "no such entry");
    Ran::of(&mut on_a_server(&stolen, PHRASE), b"").exits(1, "no session bus");

    assert_eq!(protection(desktop.run(&alice, STATUS)), "keyring");
    assert_shows(&desktop.ok(&alice, &["status"]), &["system's keyring"]);
    let moved = world.home("moved");
    fs::rename(&alice.home, &moved.home).unwrap();
    desktop.log_in();
    assert_eq!(desktop.ok(&moved, PHRASE), phrase);
    assert_eq!((desktop.entries(), thiefs.entries()), (1, 0));
}

#[test]
fn a_keyring_that_is_locked_absent_or_silent_is_named_and_loses_nothing() {
    let Some(mut desktop) = Desktop::start() else {
        return;
    };
    let world = World::new();
    let alice = registered(&world, &desktop, "alice");
    let phrase = desktop.ok(&alice, PHRASE);
    let refuses = |desktop: &Desktop, cause, newcomer| {
        desktop.run(&alice, PHRASE).exits(1, cause);
        let newcomer = registered(&world, desktop, newcomer);
        assert_eq!(protection(newcomer.run(STATUS)), "none");
    };

    desktop.lock();
    refuses(&desktop, "the keyring is locked; unlock it", "bob");
    desktop
        .run(&alice, &["init", "alice", &world.invite])
        .exits(1, "is locked");
    let with_copies = &[DELETE, &["--with-copies"]].concat();
    desktop.run(&alice, with_copies).exits(1, "is locked");
    desktop.stop_keyring();
    refuses(&desktop, "no keyring answers", "carol");
    let bus = Pid::from_child(&desktop.bus.child);
    kill_process(bus, Signal::STOP).unwrap();
    refuses(&desktop, "the session bus is silent", "dave");
    kill_process(bus, Signal::CONT).unwrap();

    desktop.log_in();
    assert_eq!(desktop.ok(&alice, PHRASE), phrase);
    assert_eq!(desktop.entries(), 1);
}

#[test]
fn a_home_made_without_a_keyring_stays_as_it_is_until_its_user_asks() {
    let Some(desktop) = Desktop::start() else {
        return;
    };
    let world = World::new();
    let [bot, bob] = ["bot", "bob"].map(|it| world.home(it));
    let made = Ran::of(&mut on_a_server(&bot, &["init", "bot", &world.invite]), b"");
    assert_eq!(made.exits(0, "").stderr, "");
    let mut init = desktop.command(&bob, &["init", "bob", &world.invite]);
    Ran::of(init.env("SHEAF_KEYRING", "no"), b"").exits(2, "give on or off");
    Ran::of(init.env("SHEAF_KEYRING", "off"), b"").exits(0, "");
    for user in [&bot, &bob] {
        assert_eq!(protection(desktop.run(user, STATUS)), "none");
    }
    assert_eq!(desktop.entries(), 0);

    assert_shows(&desktop.ok(&bob, &["passphrase", "remove"]), &["keyring"]);
    bob.run(PHRASE).exits(1, "turned off");
    assert_eq!(protection(desktop.run(&bob, STATUS)), "keyring");
}

#[test]
fn a_passphrase_takes_a_home_to_another_machine_and_earlier_backups_still_open() {
    let Some(desktop) = Desktop::start() else {
        return;
    };
    let world = World::new();
    let alice = registered(&world, &desktop, "alice");
    let phrase = desktop.ok(&alice, PHRASE);
    let backup = copy(&alice, world.home("backup"));
    Ran::of(
        &mut desktop.command(&alice, &["passphrase", "set"]),
        b"sesame",
    )
    .exits(0, "");
    desktop.run(&alice, PHRASE).exits(1, "passphrase is needed");

    let with = |mut command: Command| Ran::of(command.env("SHEAF_PASSPHRASE", "sesame"), b"");
    assert_eq!(with(on_a_server(&alice, PHRASE)).stdout, phrase);
    assert_eq!(protection(with(on_a_server(&alice, STATUS))), "passphrase");
    with(desktop.command(&alice, &["passphrase", "remove"])).exits(0, "");
    assert_eq!(protection(desktop.run(&alice, STATUS)), "keyring");
    assert_eq!(desktop.ok(&backup, PHRASE), phrase);
    assert_eq!(desktop.entries(), 1);
}

#[test]
fn deleting_a_home_deletes_nothing_else_and_its_entry_only_if_asked() {
    let Some(desktop) = Desktop::start() else {
        return;
    };
    let world = World::new();
    let [alice, bob] = ["alice", "bob"].map(|it| registered(&world, &desktop, it));
    desktop.run(&alice, &["home", "delete"]).exits(1, "--yes");
    desktop
        .run(&world.home("relay"), DELETE)
        .exits(1, "there is no home");
    assert_eq!(desktop.entries(), 2);
    desktop.ok(&copy(&alice, world.home("copy")), DELETE);
    desktop.ok(&alice, PHRASE);
    let with_copies = &[DELETE, &["--with-copies"]].concat();
    desktop.ok(&alice, with_copies);
    assert!(!alice.home.exists() && desktop.entries() == 1);

    desktop.ok(&bob, PHRASE);
    fs::write(bob.home.join("notes"), "mine").unwrap();
    desktop.ok(&bob, with_copies);
    let left = fs::read_dir(&bob.home)
        .unwrap()
        .map(|it| it.unwrap().file_name());
    assert_eq!(
        (Vec::from_iter(left), desktop.entries()),
        (vec!["notes".into()], 0)
    );

    let [carol] = world.users(["carol"]);
    let _daemon = world
        .runtime
        .block_on(Daemon::start(Config::new(&carol.home)))
        .unwrap();
    carol.run(DELETE).exits(1, "already served");
}
