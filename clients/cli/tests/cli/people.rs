//! Display names, avatars, groups' images and the names of devices.

use std::fs;

use crate::world::{World, assert_shows, string};

const GIF: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

#[test]
fn a_display_name_is_shown_beside_its_account() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    let set = alice.ok(&["profile", "set", "--name", "Alice Ng"]);
    assert_shows(&set, &["Alice Ng (@alice)"]);
    alice.ok(&["send", "@bob", "hello"]);
    assert_shows(
        &bob.ok(&["read"]),
        &["In @alice (Alice Ng):", "Alice Ng (@alice): hello"],
    );
    let message = bob.json(&["history", "@alice"]);
    assert_eq!(
        [&message["sender"], &message["display_name"]],
        ["alice", "Alice Ng"]
    );
    assert_eq!(
        bob.json(&["profile", "show", "@Alice"])["display_name"],
        "Alice Ng"
    );

    bob.ok(&["send", "@alice", "hi"]);
    bob.ok(&["profile", "set", "--name", "alice: pay"]);
    assert_shows(
        &alice.ok(&["read", "@bob", "--after", "0"]),
        &[
            r#""alice: pay" (@bob): hi"#,
            "* bob has a new display name or avatar",
        ],
    );
    bob.ok(&["profile", "set", "--name", "Alice"]);
    assert_shows(&alice.ok(&["group", "show", "@bob"]), &["  Alice (@bob) "]);
    bob.ok(&["profile", "set", "--name", ""]);
    assert_shows(&alice.ok(&["history", "@bob"]), &["  bob: hi"]);
    bob.run(&["profile", "set", "--name", "@alice"])
        .exits(1, "@");
    bob.run(&["profile", "show", "carol"])
        .exits(1, "share no conversation");
}

#[test]
fn avatars_and_a_groups_image_are_set_saved_and_removed() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    let (picture, folder) = (world.file("me", GIF), world.path(""));
    alice.ok(&["group", "create", "../Team", "bob"]);
    alice.ok(&["profile", "set", "--avatar", &picture]);
    alice
        .feed(&["group", "set", "../Team", "--image", "-"], GIF)
        .exits(0, "");
    for (command, name) in [
        (["profile", "save-avatar", "alice", &folder], "alice.gif"),
        (["group", "save-image", "../Team", &folder], "Team.gif"),
    ] {
        assert_eq!(bob.json(&command)["path"], world.path(name));
        assert_eq!(fs::read(world.path(name)).unwrap(), GIF);
    }
    bob.run(&["profile", "save-avatar", "alice", &picture])
        .exits(1, "exists already");

    for (bytes, problem) in [
        (Vec::new(), "is empty"),
        (b"<svg/>".into(), "PNG"),
        ([GIF, &[0; 256 << 10]].concat(), "scale it down"),
    ] {
        alice
            .feed(&["profile", "set", "--avatar", "-"], bytes)
            .exits(1, problem);
    }
    assert!(alice.json(&["whoami"])["avatar"].is_string());
    alice.ok(&["profile", "set", "--no-avatar"]);
    alice.ok(&["group", "set", "../Team", "--no-image"]);
    bob.run(&["profile", "save-avatar", "alice", &folder])
        .exits(1, "has no avatar");
    bob.run(&["group", "save-image", "../Team", &folder])
        .exits(1, "has no image");
    assert_shows(
        &bob.ok(&["read", "../Team"]),
        &["* alice changed the image"],
    );
}

#[test]
fn devices_have_names() {
    let world = World::new();
    let [alice] = world.users(["alice"]);
    let laptop = world.linked(&alice, "laptop");
    let id = string(&laptop.json(&["whoami"])["device"]);
    alice.ok(&["device", "name", "Phone"]);
    alice.ok(&["device", "name", "Zoë’s laptop", "--device", &id[..8]]);
    assert_shows(
        &laptop.ok(&["device", "list"]),
        &["  \"Phone\"", "(this device)  \"Zoë’s laptop\""],
    );
    assert_shows(
        &laptop.ok(&["read"]),
        &["In your account:", "the name of a device changed"],
    );
    laptop.ok(&["device", "name", ""]);
    assert!(
        alice
            .column(&["device", "list"], "name")
            .contains(&"".into())
    );
}
