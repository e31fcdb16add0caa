//! `report`.

use crate::world::{World, assert_shows};

#[test]
fn only_another_accounts_message_is_reported_and_only_online() {
    let mut world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    let id = alice.send(&["@bob", "buy now"]);
    let report = ["report", "@alice", &id[..8], "--reason", "spam"];
    assert_shows(&bob.ok(&report), &["Reported alice's message"]);
    alice.run(&["report", "@bob", &id]).exits(1, "error");
    world.stop_relay();
    bob.run(&report).exits(1, "try again");
}
