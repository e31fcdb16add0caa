//! A home of version 1 meets a keyring. A child process opens it, since the environment names the bus.

use std::{
    env,
    process::{Command, Stdio},
    thread::sleep,
    time::Duration,
};

use sheaf_sdk::{Client, Options, testing::Channel};
use tonic::Status;

use crate::{
    desktop::Desktop,
    keyring::copy,
    world::{Ran, Running, User, World},
};

const TEST: &str = "a_home_of_version_1_gets_locked_and_a_kill_meanwhile_loses_nothing";
const HOME: &str = "SHEAF_TEST_HOME";
const WITH_KEYRING: &str = "SHEAF_TEST_WITH_KEYRING";
const FIXTURE: &str = "../../integration-tests/tests/compatibility/v1/folders.tar.gz";

/// Prints what protects the home and what it holds, and calls no relay.
async fn show(options: Options) {
    let refuse = |_| std::future::ready(Err(Status::unavailable("no relay")));
    let options = options.channel(move || Channel::new(tower::service_fn(refuse)));
    let client = match Client::open(options).await {
        Ok(client) => client,
        Err(error) => return println!("<{error}|>"),
    };
    let phrase = client.recovery_phrase().await.unwrap();
    let mut held = phrase.unwrap().words().join(" ");
    for group in client.groups().await.unwrap() {
        let events = client.group_events(group.id, 0).await.unwrap();
        held += &format!(", {} with {} events", group.id, events.len());
    }
    println!("<{:?}|{held}>", client.protected_by());
    client.close().await.unwrap();
}

fn opener(user: &User, desktop: Option<&Desktop>) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--nocapture", TEST]).env(HOME, &user.home);
    if let Some(desktop) = desktop {
        desktop.admit(command.env(WITH_KEYRING, "1"));
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

fn open(user: &User, desktop: Option<&Desktop>) -> [String; 2] {
    let said = Ran::of(&mut opener(user, desktop), b"").exits(0, "").stdout;
    let mut parts = said.split(['<', '|', '>']).skip(1);
    [(); 2].map(|()| parts.next().unwrap().to_owned())
}

#[test]
fn a_home_of_version_1_gets_locked_and_a_kill_meanwhile_loses_nothing() {
    if let Some(home) = env::var_os(HOME) {
        let options = Options::home(home).keyring(env::var_os(WITH_KEYRING).is_some());
        return tokio::runtime::Runtime::new()
            .unwrap()
            .block_on(show(options));
    }
    let Some(desktop) = Desktop::start() else {
        return;
    };
    let world = World::new();
    let mut tar = Command::new("tar");
    tar.args(["--no-same-owner", "-xzf", FIXTURE, "-C"]);
    assert!(
        tar.arg(world.folder.path())
            .arg("./bob")
            .status()
            .unwrap()
            .success()
    );
    let old = |name: &str| copy(&world.home("bob"), world.home(name));

    let [protection, whole] = open(&old("plain"), None);
    assert!(
        protection == "Nothing" && whole.contains("events"),
        "{protection}"
    );
    let locked = ["Keyring", whole.as_str()];
    let unhurt = old("unhurt");
    assert_eq!(open(&unhurt, Some(&desktop)), locked);
    assert!(open(&unhurt, None)[0].contains("turned off"));

    // The kill comes as the keyring stores the key, which is nearly always before the home is locked.
    let was_cut_short = |attempt: usize| {
        let (user, before) = (old(&format!("killed-{attempt}")), desktop.stored_bytes());
        let mut running = Running::start(&mut opener(&user, Some(&desktop)));
        while desktop.stored_bytes() <= before && running.child.try_wait().unwrap().is_none() {
            sleep(Duration::from_micros(100));
        }
        drop(running);
        let left = open(&copy(&user, world.home(&format!("left-{attempt}"))), None);
        assert_eq!(open(&user, Some(&desktop)), locked);
        assert_eq!(desktop.entries(), attempt + 2, "one entry for each home");
        left == ["Nothing", whole.as_str()]
    };
    assert!((0..30).any(was_cut_short));
}
