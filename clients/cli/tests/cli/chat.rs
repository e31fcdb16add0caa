//! `sheaf chat`, in a terminal that tmux provides.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::{tmux::Tmux, world::World};

#[test]
fn a_new_user_chats() {
    let mut world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    alice.run(&["chat"]).exits(1, "needs a terminal");
    let Some(tmux) = Tmux::start(&world, &alice, &["chat"]) else {
        return;
    };
    tmux.shows("Welcome, alice.");

    // A request arrives, with text that tries to steer the terminal.
    bob.ok(&["group", "create", "Climbing", "alice"]);
    bob.ok(&["send", "Climbing", "Saturday?\x1b[2J\u{202e}"]);
    tmux.shows("bob invites you");
    tmux.shows(r"bob: Saturday?\u{1b}[2J\u{202e}");
    tmux.enter("/accept");
    tmux.shows("Accepted");

    // A pasted reply of two lines, an edit and a reaction.
    tmux.press(&["Up", "r"]);
    tmux.run(&["set-buffer", "Yes 山田\nat nine", ";", "paste-buffer", "-p"]);
    tmux.press(&["Enter"]);
    tmux.shows("alice: ↪ bob: Saturday?");
    tmux.shows("at nine ✓");
    assert_eq!(bob.texts("Climbing")[1], "Yes 山田\nat nine");
    tmux.press(&["Up", "e", "C-w"]);
    tmux.enter("ten");
    tmux.shows("at ten (edited)");
    tmux.press(&["Up", "Up", "+", "Enter"]);
    tmux.shows("[👍 1]");

    // A file goes out and comes back.
    fs::write(world.folder.path().join("route.txt"), "north face").unwrap();
    tmux.enter("/attach route.txt");
    tmux.shows("(10 bytes) ✓");
    tmux.enter("/save copy.txt");
    tmux.shows("Saved");
    let copy = fs::read(world.folder.path().join("copy.txt"));
    assert_eq!(copy.unwrap(), b"north face");

    // The safety number is the one that the other side sees.
    let contact = bob.json(&["contact", "show", "alice"]);
    tmux.enter("/safety bob");
    tmux.shows(&contact["safety_number"].as_str().unwrap()[..5]);

    // A tiny terminal and a lost relay both pass.
    tmux.run(&["resize-window", "-x12", "-y3"]);
    tmux.shows("Too small");
    tmux.run(&["resize-window", "-x100", "-y40"]);
    world.stop_relay();
    tmux.enter("anyone there?");
    tmux.shows("anyone there? (queued)");
    world.start_relay();
    tmux.shows("anyone there? ✓");

    // What cannot be sent is kept, even past a signal.
    bob.ok(&["group", "remove", "Climbing", "alice"]);
    tmux.shows("bob removed alice");
    tmux.enter("wait for me");
    tmux.shows("Not sent");
    tmux.shows("> wait for me");
    tmux.press(&["Escape"]);
    tmux.shows("Your text is set aside");
    let pid = fs::read_to_string(world.folder.path().join("pid")).unwrap();
    let pid = Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
    kill_process(pid, Signal::TERM).unwrap();
    tmux.shows("exit code 143\nmodes restored");
    tmux.shows("this was not sent to \"Climbing\":\n  wait for me");
    assert_eq!(tmux.run(&["display", "-p", "#{alternate_on}"]), "0\n");
}
