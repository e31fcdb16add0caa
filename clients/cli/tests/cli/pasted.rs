//! Secrets and links as people paste and save them.

use std::fs;

use crate::{
    tmux::Tmux,
    world::{Ran, Running, User, World, string},
};

/// Numbered, with six words on each of four lines.
fn phrase_of(user: &User) -> String {
    let phrase = user.ok(&["account", "phrase"]);
    let entry = |(word, number)| {
        let end = if number % 6 == 0 { "\r\n" } else { ", " };
        format!("{number}. {word}{end}")
    };
    phrase.split_whitespace().zip(1..).map(entry).collect()
}

#[track_caller]
fn leaves_nothing(tmux: &Tmux, code: u8) {
    tmux.shows(&format!("exit code {code}\nmodes restored"));
    tmux.enter("ls");
    tmux.shows("the shell got [ls]");
}

#[test]
fn a_phrase_on_several_lines_is_taken_whole_at_the_prompt() {
    let world = World::new();
    let [alice] = world.users(["alice"]);
    let recover = ["device", "recover", "alice", &world.invite];
    let Some(tmux) = Tmux::start(&world, &world.home("new"), &recover) else {
        return;
    };
    let phrase = alice.ok(&["account", "phrase"]);
    let words = Vec::from_iter(phrase.split_whitespace());
    tmux.shows("Recovery phrase");
    tmux.enter(&words[..6].join(" "));
    tmux.shows("6 of 24 words");
    let rows = words[6..].chunks(6).map(|row| row.join("\t") + "\r\n\r\n");
    tmux.paste(&String::from_iter(rows));
    leaves_nothing(&tmux, 0);
    assert!(!tmux.screen().contains(&words[..2].join(" ")));
}

#[test]
fn a_wrong_paste_does_not_reach_the_shell_either() {
    for (pasted, problem, code) in [
        ("zoo\n".repeat(30), "24 words, not 30", 1),
        ("zoo\n".repeat(2_000), "more than 4096 bytes", 1),
        ("zoo\nzoo\x03zoo\nzoo\n".into(), "", 130),
    ] {
        let world = World::new();
        let recover = ["device", "recover", "alice", &world.invite];
        let Some(tmux) = Tmux::start(&world, &world.home("new"), &recover) else {
            return;
        };
        tmux.shows("Recovery phrase");
        tmux.paste(&pasted);
        tmux.shows(problem);
        leaves_nothing(&tmux, code);
        assert!(!tmux.screen().contains("zoo"));
    }
}

#[test]
fn blank_lines_around_a_passphrase_lock_nobody_out() {
    let world = World::new();
    let [alice] = world.users(["alice"]);
    let set = ["passphrase", "set"];
    alice.feed(&set, "\r\n\n\n").exits(1, "is empty");
    alice
        .feed(&set, "\u{feff}\r\n two words \r\n\r\n")
        .exits(0, "");
    let with = |it| Ran::of(alice.command(&["whoami"]).env("SHEAF_PASSPHRASE", it), b"");
    with(" two words ").exits(0, "");
    with("two words").exits(1, "is wrong");
    let file = world.folder.path().join("passphrase");
    fs::write(&file, " two words \n \n\n").unwrap();
    alice.ok(&["whoami", "--passphrase-file", file.to_str().unwrap()]);

    let Some(tmux) = Tmux::start(&world, &alice, &["whoami"]) else {
        return;
    };
    tmux.shows("Passphrase:");
    tmux.paste("\n two words \n\n");
    leaves_nothing(&tmux, 0);
}

#[test]
fn an_invite_works_as_it_comes_out_of_a_mail() {
    let world = World::new();
    let (alice, url) = (world.home("alice"), &world.invite);
    let (start, end) = url.split_at(40);
    alice.ok(&["init", "alice", &format!("\u{200e}“{start}\u{ad}{end}”.")]);

    // Any token will do for a home that is registered, so this one is made to have dashes.
    let (relay, fingerprint) = (world.address, url.rsplit('/').next().unwrap());
    let (start, end) = (format!("sheaf://{relay}/AA"), format!("--A/{fingerprint}"));
    assert_eq!(
        alice.json(&["init", "alice", &start, "-hA", &end])["name"],
        "alice"
    );
    alice
        .run(&["init", "alice", url, "--jsno"])
        .exits(2, "--json");
}

#[test]
fn a_cut_or_mistyped_invite_is_called_that() {
    let world = World::new();
    let (bob, url) = (world.home("bob"), &world.invite);
    let fingerprint = url.rfind('/').unwrap() + 1;
    for length in [12, fingerprint - 4, fingerprint - 1, url.len() - 1] {
        bob.run(&["init", "bob", &url[..length]])
            .exits(1, "cut short");
    }
    let other = if url[fingerprint..].starts_with('A') {
        "B"
    } else {
        "A"
    };
    let mistyped = [&url[..fingerprint], other, &url[fingerprint + 1..]].concat();
    bob.run(&["init", "bob", &mistyped])
        .exits(1, "is mistyped")
        .exits(1, "hint: copy the whole");
    bob.ok(&["init", "bob", url]);
}

#[test]
fn a_device_is_linked_with_a_kept_phrase_and_a_pasted_link_and_code() {
    let world = World::new();
    let [alice] = world.users(["alice"]);
    let phrase = phrase_of(&alice);
    alice.ok(&["account", "forget-phrase", "--yes"]);
    let mut old = Running::start(&mut alice.command(&["device", "link", "--json"]));
    old.answer(&format!("{phrase}\r\nYes.\r\n"));
    let link = string(&old.object("step", "link")["link"]);
    let pasted = format!(
        "`sheaf device link {}\u{200b}{}`.",
        &link[..40],
        &link[40..]
    );
    let mut new = Running::start(&mut world.home("laptop").command(&["device", "link", &pasted]));
    let code = string(&old.object("step", "code")["code"]);
    new.answer(&format!("\u{200e}“{code}”.\n"));
    assert_eq!([old.code(), new.code()], [Some(0); 2]);
}

#[test]
fn a_safety_number_may_come_as_a_list() {
    let world = World::new();
    let [alice, _] = world.users(["alice", "bob"]);
    alice.ok(&["group", "create", "Team", "bob"]);
    let number = string(&alice.json(&["contact", "show", "bob"])["safety_number"]);
    let entries = number.split_whitespace().zip(1..);
    let list = String::from_iter(entries.map(|(block, at)| format!("{at}. {block},\n")));
    let trust = |list: &str| {
        let words = ["contact", "trust", "bob"]
            .into_iter()
            .chain(list.split_whitespace());
        alice.run(&Vec::from_iter(words))
    };
    trust(&list).exits(0, "");
    trust(&list[..list.len() - 3]).exits(1, "no key of this name");
}
