//! `sheaf chat`, in a terminal that tmux provides.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use sheaf_proto::daemon::SendMessageRequest;

use crate::{
    tmux::Tmux,
    world::{World, eventually, string},
};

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

#[test]
fn names_and_mutes_show_at_once() {
    let world = World::new();
    let [alice, bob] = world.users(["alice", "bob"]);
    bob.ok(&["send", "@alice", "hello"]);
    let Some(tmux) = Tmux::start(&world, &alice, &["chat", "@bob"]) else {
        return;
    };
    tmux.shows("bob: hello");
    tmux.enter("/accept");
    tmux.shows("Accepted");
    bob.ok(&["profile", "set", "--name", "Bob Ng"]);
    tmux.shows("Bob Ng (@bob): hello");
    tmux.shows("›@bob (Bob Ng)");
    tmux.enter("/name Alice Ó");
    tmux.shows("You are Alice Ó (@alice).");
    eventually(|| {
        (bob.json(&["profile", "show", "alice"])["display_name"] == "Alice Ó").then_some(())
    });

    tmux.enter("/mute 1h");
    tmux.shows("· muted");
    tmux.enter("/new Notes");
    tmux.shows("Only you are here");
    bob.ok(&["send", "@alice", "quiet"]);
    assert_eq!(alice.json(&["group", "show", "@bob"])["unread"], 1);
    tmux.shows(" muted│");
    bob.ok(&["send", "@alice", "loud", "--mention", "alice"]);
    tmux.shows("@(2)│");
    tmux.enter("/go @bob");
    tmux.shows("loud");
    tmux.enter("/unmute");
    tmux.shows("Not muted.");
    assert_eq!(alice.json(&["group", "show", "@bob"])["muted_until"], 0);
}

#[test]
fn a_search_leads_to_an_old_message_and_what_is_erased_leaves_the_screen() {
    let world = World::new();
    let [alice] = world.users(["alice"]);
    let group = string(&alice.json(&["group", "create", "Team"])["id"]);
    let needle = alice.send(&["Team", "the first needle"]);
    alice.ok(&["group", "create", "Notes"]);
    alice.ok(&["send", "Notes", "another Needle"]);
    let Some(tmux) = Tmux::start(&world, &alice, &["chat", "Notes"]) else {
        return;
    };
    tmux.shows("another Needle");
    // More than a page, by the socket of the chat's own daemon.
    world.runtime.block_on(async {
        let mut api = sheaf_daemon::connect(&alice.home).await.unwrap().unwrap();
        for number in 1..=120 {
            let request = SendMessageRequest {
                group: group.clone(),
                text: format!("hay {number}."),
                ..Default::default()
            };
            api.send_message(request).await.unwrap();
        }
    });
    tmux.enter("/find first");
    tmux.shows("No message matches.");
    tmux.enter("/search needle");
    tmux.shows("2 messages with \"needle\"");
    tmux.press(&["Down", "Enter"]);
    tmux.shows("▶alice: the first needle");
    tmux.shows("hay 1.");
    eventually(|| {
        tmux.press(&["PageDown"]);
        tmux.screen().contains("hay 120.").then_some(())
    });

    tmux.enter("/find needle");
    tmux.shows("1 message with");
    tmux.press(&["Enter"]);
    tmux.shows("▶alice: the first needle");
    alice.ok(&["delete", "Team", &needle, "--for-me"]);
    eventually(|| (!tmux.screen().contains("first needle")).then_some(()));
    tmux.press(&["Escape"]);
    tmux.shows("hay 120.");
    alice.ok(&["clear", "Team", "--yes"]);
    alice.ok(&["send", "Team", "afresh"]);
    tmux.shows("afresh");
    assert!(!tmux.screen().contains("hay"));
}
