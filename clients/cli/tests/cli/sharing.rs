//! Several processes on one home, and commands that are cut short.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader},
    thread,
};

use sheaf_daemon::{Config, Daemon};

use crate::world::{Running, User, World, eventually, interrupt};

fn alone_in_a_group(world: &World) -> User {
    let [alice] = world.users(["alice"]);
    alice.ok(&["group", "create", "Team"]);
    alice.ok(&["send", "Team", "first"]);
    alice
}

fn follow(user: &User) -> Running {
    let follower = Running::start(&mut user.command(&["read", "Team", "--follow", "--json"]));
    assert_eq!(follower.text(), "first");
    follower
}

fn is_served(user: &User) -> bool {
    user.home.join("sheafd.sock").exists()
}

#[test]
fn commands_at_once_each_take_effect_once() {
    let world = World::new();
    let alice = &alone_in_a_group(&world);
    thread::scope(|scope| {
        for sender in 0..6 {
            scope.spawn(move || {
                for round in 0..4 {
                    alice.ok(&["send", "Team", &format!("{sender}.{round}")]);
                    assert!(alice.texts("Team").contains(&format!("{sender}.{round}")));
                }
            });
        }
    });
    let texts = alice.texts("Team");
    assert_eq!((texts.len(), BTreeSet::from_iter(&texts).len()), (25, 25));
    assert!(!is_served(alice));
}

#[test]
fn a_follower_outlives_the_command_that_served_it() {
    let world = World::new();
    let alice = alone_in_a_group(&world);
    let (mut first, second, mut third) = (follow(&alice), follow(&alice), follow(&alice));
    alice.ok(&["send", "Team", "shared"]);
    assert_eq!([first.text(), second.text(), third.text()], ["shared"; 3]);

    assert_eq!(interrupt(&mut first.child), Some(130));
    alice.ok(&["send", "Team", "after an interrupt"]);
    assert_eq!([second.text(), third.text()], ["after an interrupt"; 2]);

    drop(second);
    alice.ok(&["send", "Team", "after a kill"]);
    assert_eq!(third.text(), "after a kill");
    assert_eq!(interrupt(&mut third.child), Some(130));
    assert!(!is_served(&alice));
}

#[test]
fn commands_use_a_running_daemon_and_a_follower_survives_its_restart() {
    let world = World::new();
    let alice = world.home(&"deep/".repeat(30));
    let start = || {
        world
            .runtime
            .block_on(Daemon::start(Config::new(&alice.home)))
            .unwrap()
    };
    let daemon = start();
    alice.run(&["whoami"]).exits(1, "hint: run `sheaf init");
    alice.ok(&["init", "alice", &world.invite]);
    alice.ok(&["group", "create", "Team"]);
    alice.ok(&["send", "Team", "first"]);
    let follower = follow(&alice);

    world.runtime.block_on(daemon.shutdown(async {})).unwrap();
    let _daemon = start();
    alice.ok(&["send", "Team", "second"]);
    assert_eq!(follower.text(), "second");
}

#[test]
fn a_home_that_a_program_has_open_through_the_sdk_is_refused() {
    let world = World::new();
    let [alice] = world.users(["alice"]);
    let client = world
        .runtime
        .block_on(sheaf_sdk::Client::open(&alice.home))
        .unwrap();
    alice.run(&["whoami"]).exits(1, "hint: stop the program");
    world.runtime.block_on(client.close()).unwrap();
    alice.ok(&["whoami"]);
}

#[test]
fn a_closed_or_full_pipe_keeps_nobody_from_the_home() {
    let world = World::new();
    let alice = alone_in_a_group(&world);
    let reader = |args: &[&str]| {
        let mut child = alice.command(args).spawn().unwrap();
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        assert_ne!(stdout.read_line(&mut String::new()).unwrap(), 0);
        (child, stdout)
    };
    let leave_early = |args: &[&str]| {
        let (mut child, _) = reader(args);
        assert!(eventually(|| child.try_wait().unwrap()).success());
        assert_eq!(child.wait_with_output().unwrap().stderr, b"");
        assert!(!is_served(&alice));
    };
    leave_early(&["read", "Team", "--follow"]);
    alice
        .feed(&["send", "Team", "-"], "long\n".repeat(50_000))
        .exits(0, "");
    leave_early(&["read", "Team"]);

    let (mut blocked, _unread) = reader(&["read", "Team"]);
    alice.ok(&["send", "Team", "meanwhile"]);
    assert_eq!(interrupt(&mut blocked), Some(130));
    assert!(!is_served(&alice));
}
