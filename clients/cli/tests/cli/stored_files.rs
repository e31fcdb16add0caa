//! What sending and deleting a file leave in the home and on the relay.

use std::{fs, path::Path};

use sheaf_relay::{Config, Server};

use crate::world::World;

fn count(folder: &Path) -> usize {
    fs::read_dir(folder).map_or(0, Iterator::count)
}

#[test]
fn a_deleted_file_is_gone_when_the_command_ends() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    let source = world.folder.path().join("scan.pdf");
    fs::write(&source, vec![7; 1 << 20]).unwrap();
    alice.ok(&["group", "create", "club", "bob"]);
    let places = [
        alice.home.join("files"),
        bob.home.join("files"),
        world.folder.path().join("relay/blobs"),
    ];
    let counts = || places.each_ref().map(|it| count(it));
    let send = ["club", "--file", source.to_str().unwrap()];

    let id = alice.send(&send);
    assert_eq!(counts(), [1, 0, 1]);
    alice.ok(&["delete", "club", &id]);
    assert_eq!(counts(), [0, 0, 0]);

    let id = bob.send(&send);
    alice.ok(&["delete", "club", &id]);
    bob.ok(&["history", "club"]);
    assert_eq!(counts(), [0, 0, 0]);
}

#[test]
fn a_file_over_the_relay_s_limit_leaves_nothing_behind() {
    let world = World::new();
    let mut config = Config::new(world.folder.path().join("strict"));
    config.listen.set_port(0);
    config.limits.blob_bytes = 1 << 20;
    let relay = world.runtime.block_on(Server::start(config)).unwrap();
    let alice = world.home("alice");
    alice.ok(&["init", "alice", &relay.invite(1).unwrap()]);
    alice.ok(&["group", "create", "notes"]);
    let (source, data) = (world.folder.path().join("film.mp4"), vec![7; 20 << 20]);
    fs::write(&source, &data).unwrap();

    for (path, stdin) in [(source.to_str().unwrap(), &[][..]), ("-", &data)] {
        let sent = alice.feed(&["send", "notes", "--file", path], stdin);
        sent.exits(1, "the relay's limit of 1048576 bytes");
        assert_eq!(count(&alice.home.join("files")), 0);
    }
    assert!(!alice.ok(&["history", "notes"]).contains("film.mp4"));
}
