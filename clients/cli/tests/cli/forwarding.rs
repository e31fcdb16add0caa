//! `forward`.

use crate::world::{World, assert_shows, string};

#[test]
fn a_message_is_forwarded_once_with_its_file() {
    let world = World::new();
    let [alice, bob, carol] = world.users(["alice", "bob", "carol"]);
    let id = alice.send(&[
        "@bob",
        "the menu",
        "--file",
        &world.file("menu.txt", "soup"),
    ]);
    let forward = ["forward", "@alice", &id[..8], "@carol", "--key", "once"];
    let copy = string(&bob.json(&forward)["id"]);
    assert_eq!(bob.json(&forward)["id"], copy);
    assert_eq!(carol.column(&["history", "@bob"], "forwarded"), [true]);
    assert_shows(
        &carol.ok(&["read"]),
        &["bob (forwarded): the menu", "menu.txt"],
    );
    assert_eq!(carol.ok(&["save", "@bob", &copy, "-"]), "soup");
    alice.ok(&["delete", "@bob", &id]);
    bob.run(&forward[..4]).exits(1, "deleted");
}
