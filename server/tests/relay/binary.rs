//! The `sheaf-relay` program, and its folder.

use std::{
    fs,
    net::SocketAddr,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Output, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use sheaf_proto::Invite;
use sheaf_relay::Server;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::{
    connect::{Served, config, connect},
    support::{Api, entry},
};

pub(crate) fn command(name: &str, folder: &Path, rest: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sheaf-relay"));
    command
        .arg(name)
        .arg("--data")
        .arg(folder)
        .args(rest)
        .kill_on_drop(true);
    if name == "serve" {
        command.args(["--listen", "127.0.0.1:0"]);
    } else if name == "backup" {
        command.env("SHEAF_RELAY_BACKUP_KEY_FILE", folder.join("backup.key"));
    }
    command
}

pub(crate) async fn serve(folder: &Path, rest: &[&str]) -> (Child, SocketAddr) {
    let mut child = command("serve", folder, rest)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let line = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .next_line()
        .await;
    (
        child,
        line.unwrap()
            .unwrap()
            .strip_prefix("listening on ")
            .unwrap()
            .parse()
            .unwrap(),
    )
}

pub(crate) async fn invite(folder: &Path) -> Invite {
    let Output { status, stdout, .. } = command("invite", folder, &[]).output().await.unwrap();
    let text = String::from_utf8(stdout).unwrap();
    assert!(status.success() && text.lines().count() == 1);
    text.parse().unwrap()
}

pub(crate) async fn fails(mut command: Command) -> String {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().await.unwrap();
    assert_eq!((status.code(), stdout), (Some(1), vec![]));
    String::from_utf8(stderr).unwrap()
}

#[tokio::test]
async fn serves_invites_and_survives_every_signal() {
    let parent = tempfile::tempdir().unwrap();
    let folder = &parent.path().join("new relay");
    let (mut child, address) = serve(folder, &[]).await;
    let first = invite(folder).await;
    assert_eq!(first.addresses(), [address.to_string()]);
    let mut alice = Api::new(connect(address, folder).await, first.token())
        .await
        .user("alice")
        .await;
    let (group, mut log) = (alice.found().await, Vec::new());

    for (name, signal) in [
        ("term", Signal::TERM),
        ("int", Signal::INT),
        ("kill", Signal::KILL),
    ] {
        let message = group.message(10);
        log.push(entry(alice.submit(&message).await.unwrap(), &message));
        let mut stream = alice.follow(vec![]).await.unwrap();
        stream.catch_up().await;
        kill_process(Pid::from_raw(child.id().unwrap() as i32).unwrap(), signal).unwrap();
        stream.next().await.unwrap_err();
        assert_eq!(
            child.wait().await.unwrap().success(),
            signal != Signal::KILL
        );

        let offline = invite(folder).await;
        assert_eq!(offline.authority(), first.authority());
        let address;
        (child, address) = serve(folder, &["--advertise", "chat.invalid:1"]).await;
        let api = Api::new(connect(address, folder).await, offline.token()).await;
        api.user(name).await;
        alice = alice.on(&api).await;
        assert_eq!(alice.read(group.at(group.start)).await, log);
    }
    assert_eq!(invite(folder).await.addresses(), ["chat.invalid:1"]);
    for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        assert_eq!(
            file.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{file:?}"
        );
    }
}

#[tokio::test]
async fn says_what_is_wrong() {
    let parent = tempfile::tempdir().unwrap();
    let (folder, file) = (
        &parent.path().join("relay"),
        parent.path().join("limits.toml"),
    );
    fs::write(&file, "\u{feff}[limits]\r\nretention = 3\r\n").unwrap();
    let cases = [
        ("invite", vec![], "holds no relay"),
        (
            "serve",
            vec!["--config", file.to_str().unwrap()],
            "line 2: \"limits.retention\" is no setting",
        ),
        ("serve", vec!["--advertise", "no-port"], "HOST:PORT"),
        ("serve", vec!["--realm", "a\nb"], "realm's name"),
    ];
    for (name, rest, cause) in cases {
        let error = fails(command(name, folder, &rest)).await;
        assert!(error.contains(cause) && !folder.exists(), "{error}");
    }
    let (child, _) = serve(folder, &[]).await;
    let holder = format!("in use by process {}", child.id().unwrap());
    assert!(fails(command("serve", folder, &[])).await.contains(&holder));
    assert!(
        fails(command("invite", folder, &["--uses", "0"]))
            .await
            .contains("at least 1")
    );

    let version = Command::new(env!("CARGO_BIN_EXE_sheaf-relay"))
        .arg("--version")
        .output()
        .await;
    let version = String::from_utf8(version.unwrap().stdout).unwrap();
    assert!(
        version.contains(&sheaf_crypto::Backend::current().to_string()),
        "{version}"
    );
}

#[tokio::test]
async fn a_realm_is_made_once_and_never_silently_replaced() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("authority.key"),
        "from a first start that crashed",
    )
    .unwrap();
    let folder = Served::start(folder, |_| {}).await.stop().await;
    let other = Served::new().await.stop().await;
    let problem = async |config| Server::start(config).await.unwrap_err().to_string();

    let mut renamed = config(folder.path());
    renamed.realm = Some("other".into());
    assert!(problem(renamed).await.contains("cannot be renamed"));
    for (suite, cause) in [("xwing", "cannot change"), ("mm", "known suites: mm768")] {
        let mut changed = config(folder.path());
        changed.suite = Some(suite.into());
        assert!(problem(changed).await.contains(cause));
    }
    for (name, cause) in [
        ("realm.toml", "the store holds"),
        ("authority.key", "authority.key"),
    ] {
        let path = folder.path().join(name);
        let own = fs::read(&path).unwrap();
        fs::copy(other.path().join(name), &path).unwrap();
        assert!(problem(config(folder.path())).await.contains(cause));
        fs::remove_file(&path).unwrap();
        assert!(problem(config(folder.path())).await.contains(name));
        fs::write(&path, own).unwrap();
    }
    Served::start(folder, |_| {}).await;
}
