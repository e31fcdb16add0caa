//! `device link`.

use crate::world::{Running, User, World, string};

/// Both sides, once each has shown its code, and that code.
fn meet(offer: Running, new: &User) -> ([Running; 2], String) {
    let link = string(&offer.object("step", "link")["link"]);
    let (start, end) = link.split_at(20);
    let pasted = format!("{start}\r\n {end}\n");
    let join = Running::start(&mut new.command(&["device", "link", &pasted, "--json"]));
    let [code, same] = [&offer, &join].map(|it| string(&it.object("step", "code")["code"]));
    assert_eq!(code, same);
    ([offer, join], code)
}

fn offer(user: &User) -> Running {
    Running::start(&mut user.command(&["device", "link", "--json"]))
}

#[test]
fn a_device_is_linked_only_if_both_sides_confirm_the_code() {
    let world = World::new();
    let [alice] = world.users(["alice"]);
    let laptop = world.home("laptop");
    alice.ok(&["group", "create", "Notes"]);
    alice.ok(&["send", "Notes", "from before"]);
    laptop.run(&["device", "link", "nonsense"]).exits(1, "link");

    let ([mut old, mut new], _) = meet(offer(&alice), &laptop);
    new.answer("yes\n");
    old.answer("0000 000\n");
    assert_eq!([old.code(), new.code()], [Some(1); 2]);
    assert_eq!(alice.json_lines(&["device", "list"]).len(), 1);

    // A device that lacks the account's key takes the phrase first.
    let phrase = alice.ok(&["account", "phrase"]);
    alice.ok(&["account", "forget-phrase", "--yes"]);
    let mut old = offer(&alice);
    old.answer(&phrase);
    let ([mut old, mut new], code) = meet(old, &laptop);
    old.answer(&format!("{code}\r\n"));
    new.answer("Y\n");
    let [added, profile] = [&old, &new].map(|it| it.object("step", "linked"));
    assert!(added["device"] == profile["device"] && profile["name"] == "alice");
    assert_eq!([old.code(), new.code()], [Some(0); 2]);

    assert_eq!(laptop.texts("Notes"), ["from before"]);
    laptop.ok(&["send", "Notes", "from the laptop"]);
    for device in [&alice, &laptop] {
        assert_eq!(device.texts("Notes"), ["from before", "from the laptop"]);
    }
}
