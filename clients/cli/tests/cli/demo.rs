//! `demo`.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    os::unix::fs::PermissionsExt,
};

use serde_json::Value;
use sheaf_daemon::{Config, Daemon, Tcp, Web};

use crate::world::{Ran, Running, User, World, eventually, interrupt, sheaf, string};

#[test]
fn the_smallest_demo_tells_its_story_in_plain_lines() {
    let temporary = tempfile::tempdir().unwrap();
    let mut demo = sheaf();
    demo.args(["demo", "--members", "2"])
        .env("TMPDIR", temporary.path());
    let story = Ran::of(&mut demo, b"").exits(0, "").stdout;
    for part in [
        "back end",
        "read by 2 of 2",
        "alice removes bob",
        "cannot send",
        "calculated",
        "fresh",
    ] {
        assert!(story.contains(part), "{story}");
    }
    assert!(
        story
            .lines()
            .all(|it| it.chars().count() <= 80 && !it.contains('\x1b')),
        "{story}"
    );
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
}

#[test]
fn a_larger_group_costs_the_committer_more_and_a_member_the_same() {
    let [small, large] = ["3", "20"].map(|members| {
        let ran = Ran::of(sheaf().args(["demo", "--json", "--members", members]), b"").exits(0, "");
        serde_json::from_str::<Value>(&ran.stdout).unwrap()
    });
    let growth = |figure: &str| {
        large["measured"][figure].as_i64().unwrap() - small["measured"][figure].as_i64().unwrap()
    };
    assert!(growth("committer_sent") > 17 * 305, "{small} {large}");
    assert!(growth("committer_fetched") > 17 * 1_216, "{small} {large}");
    assert!(growth("member_received").abs() < 200, "{small} {large}");
    assert_eq!(large["calculated"]["xwing_ciphertexts"], 19 * 1_120);
}

#[test]
fn the_demo_runs_on_the_other_suites() {
    let demo = |suite| {
        Ran::of(
            sheaf().args(["demo", "--json", "--members", "6", "--suite", suite]),
            b"",
        )
    };
    for suite in ["mm1024", "xwing"] {
        let figures: Value = serde_json::from_str(&demo(suite).exits(0, "").stdout).unwrap();
        assert_eq!(figures["suite"], suite);
    }
    demo("mm").exits(2, "mm768, mm1024, xwing");
}

#[test]
fn an_interrupted_demo_leaves_nothing_behind() {
    let temporary = tempfile::tempdir().unwrap();
    let mut demo = sheaf();
    let mut demo = Running::start(
        demo.args(["demo", "--members", "400"])
            .env("TMPDIR", temporary.path()),
    );
    eventually(|| fs::read_dir(&temporary).unwrap().next()).unwrap();
    assert_eq!(interrupt(&mut demo.child), Some(130));
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
}

#[test]
fn the_size_has_limits() {
    for members in ["1", "1001", "many"] {
        Ran::of(sheaf().args(["demo", "--members", members]), b"").exits(2, "--members");
    }
    Ran::of(sheaf().args(["demo", "--web", "--members", "3"]), b"").exits(1, "at least 4");
}

/// Registers with the invite in a visitor's link, and waits to be welcomed.
fn visit(user: &User, name: &str, link: &str) {
    user.ok(&["init", name, link.split_once("/#invite=").unwrap().1]);
    eventually(|| (user.column(&["group", "list"], "title") == ["Launch"]).then_some(()));
    let welcome = format!("Welcome, {name}!");
    eventually(|| user.texts("Launch").contains(&welcome).then_some(()));
}

#[test]
fn the_web_demo_serves_a_page_to_visitors_and_adds_them_to_its_group() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page");
    let mut command = sheaf();
    command
        .args(["demo", "--json", "--web", "--web-files"])
        .arg(&page);

    let mut without = command.spawn().unwrap();
    let note = BufReader::new(without.stderr.as_mut().unwrap())
        .lines()
        .next();
    assert_eq!(interrupt(&mut without), Some(0));
    without.wait().unwrap();
    assert!(note.unwrap().unwrap().contains("`make web`"));

    fs::create_dir(&page).unwrap();
    fs::write(page.join("index.html"), "the page").unwrap();
    let mut demo = Running::start(&mut command);
    let printed: Value = serde_json::from_str(&demo.line_with("visitor_url")).unwrap();
    let link = string(&printed["visitor_url"]);
    let mut socket = TcpStream::connect(link.split('/').nth(2).unwrap()).unwrap();
    let mut answer = String::new();
    socket.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    socket.read_to_string(&mut answer).unwrap();
    assert!(answer.ends_with("the page"), "{answer}");

    let home = folder.path().join("zoe");
    let zoe = User { home };
    visit(&zoe, "zoe", &link);
    zoe.send(&["Launch", "echo?"]);
    let answer = eventually(|| {
        zoe.texts("Launch")
            .pop()
            .filter(|it| it.starts_with("I read"))
    });
    assert!(answer.contains("5 members"), "{answer}");
    assert_eq!(interrupt(&mut demo.child), Some(0));
}

#[test]
fn visitors_are_added_across_a_relays_restart_and_stay_removed() {
    let mut world = World::with(|config| {
        config.web.listen = "127.0.0.1:0".parse().ok();
        config.operator_socket = true;
    });
    let [alice, dave] = world.users(["alice", "dave"]);
    alice.ok(&["group", "create", "Launch"]);
    let daemon = Daemon::start(Config::new(&alice.home));
    let _daemon = world.runtime.block_on(daemon).unwrap();
    fs::write(world.folder.path().join("index.html"), "").unwrap();
    let mut command = alice.command(&[]);
    command.args(["demo", "visitors", "--relay", "relay", "--web-files", "."]);
    let host = Running::start(command.current_dir(&world.folder));
    let link = host.line_with("http://localhost:");

    visit(&world.home("zoe"), "zoe", &link);
    alice.ok(&["group", "remove", "Launch", "zoe"]);
    world.stop_relay();
    world.start_relay();
    visit(&world.home("yuri"), "yuri", &link);
    assert!(!alice.ok(&["group", "show", "Launch"]).contains("zoe"));
    assert!(dave.json_lines(&["group", "list"]).is_empty());
}

#[test]
fn the_parts_for_containers_set_up_one_group_however_often_they_run() {
    let world = World::new();
    let [alice, bob, dave, echo] = ["alice", "bob", "dave", "echo"].map(|it| world.home(it));
    let demo = |args: &str| {
        let mut command = sheaf();
        command
            .current_dir(&world.folder)
            .arg("demo")
            .args(args.split(' '));
        command
    };
    let token = || {
        Ran::of(&mut demo("token token"), b"").exits(0, "");
        let path = world.folder.path().join("token");
        assert_eq!(
            fs::metadata(&path).unwrap().permissions().mode() & 0o777,
            0o600
        );
        fs::read_to_string(path).unwrap()
    };
    assert!(token() == token() && token().len() > 32);
    let printed = "Open http://localhost:7431/#ticket=";

    let invite = world.folder.path().join("invite");
    fs::write(&invite, &world.invite).unwrap();
    // The set-up may be the first to start.
    let mut setup = demo(
        "setup --member alice=alice --member bob=bob --guest dave=dave --bot echo=echo -- cat invite",
    );
    let mut first = Running::start(&mut setup);
    Ran::of(&mut demo("health --home echo"), b"").exits(1, "no daemon answers");
    alice.run(&["web"]).exits(1, "no daemon answers");
    let mut bot = Running::start(&mut demo("bot --home echo"));
    let _daemons = [&alice, &bob, &dave].map(|user| {
        let mut config = Config::new(&user.home);
        let tcp = Tcp::new(([127, 0, 0, 1], 0).into(), &token(), false).unwrap();
        config.web = Some(Web::new(tcp, "http://localhost:7431".parse().ok()));
        let start = Daemon::start(config);
        world.runtime.block_on(start).unwrap()
    });
    let link = first.line_with("Open");
    assert!(link.starts_with(printed) && !link.contains(token().trim()));
    echo.run(&["web"]).exits(1, "start sheafd with --web");
    assert_eq!(first.code(), Some(0));
    Ran::of(&mut demo("health --home echo"), b"").exits(0, "");
    assert_eq!(echo.json(&["whoami"])["name"], "echo");

    let ask = |text: &str| {
        alice.send(&["Launch", text]);
        let answer = format!("I read “{text}”");
        eventually(|| {
            alice
                .texts("Launch")
                .into_iter()
                .find(|it| it.starts_with(&answer))
        })
    };
    bob.send(&["Launch", "not for the bot"]);
    assert!(ask("Echo?").contains("3 members"));
    alice.ok(&["group", "remove", "Launch", "bob"]);

    assert_eq!(interrupt(&mut bot.child), Some(0));
    let _bot = Running::start(&mut demo("bot --home echo"));
    fs::remove_file(invite).unwrap();
    let again = Ran::of(&mut setup, b"").exits(0, "").stdout;
    assert!(again.starts_with(printed) && again.trim_end() != link);
    assert!(ask("echo, again").contains("2 members"));
    assert_eq!(
        alice.texts("Launch").len(),
        6,
        "one greeting, and one answer each"
    );
    assert_eq!(alice.json_lines(&["group", "list"]).len(), 1);
    assert!(dave.json_lines(&["group", "list"]).is_empty());
}
