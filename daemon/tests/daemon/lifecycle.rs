//! Taking a home and giving it up, as a library and as `sheafd`.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tokio::{io::AsyncWriteExt, process::Child};

use super::*;

fn terminate(child: &Child, signal: Signal) {
    kill_process(Pid::from_raw(child.id().unwrap() as i32).unwrap(), signal).unwrap();
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[tokio::test]
async fn only_the_owner_can_open_the_socket_however_deep_the_home() {
    let world = World::new().await;
    for (name, depth) in [("alice", 1), ("bob", 40)] {
        let home = world.home(&"folder/".repeat(depth));
        fs::create_dir_all(&home).unwrap();
        fs::set_permissions(&home, fs::Permissions::from_mode(0o755)).unwrap();
        let (daemon, mut api) = serve(&home).await;
        api.init(world.init(name)).await.unwrap();
        assert_eq!((mode(&home), mode(daemon.socket())), (0o700, 0o600));
        drop(api);
        stop(daemon).await;
        assert!(!home.join("sheafd.sock").exists());
        assert!(sheaf_daemon::connect(&home).await.unwrap().is_none());
    }
}

#[tokio::test]
async fn a_folder_that_is_no_home_is_left_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    for home in [folder.path().to_owned(), folder.path().join("missing")] {
        let mut config = Config::new(home);
        config.require_account = true;
        assert_eq!(
            Daemon::start(config).await.err().unwrap().reason(),
            Reason::NotRegistered
        );
    }
    assert_eq!(
        (mode(folder.path()), fs::read_dir(&folder).unwrap().count()),
        (0o755, 0)
    );

    let file = folder.path().join("sheafd.sock");
    fs::write(&file, "mine").unwrap();
    assert!(
        refused(&mut sheafd(&file))
            .await
            .contains("not a directory")
    );
    assert!(
        refused(&mut sheafd(folder.path()))
            .await
            .contains("cannot listen on")
    );
    assert_eq!(fs::read_to_string(file).unwrap(), "mine");
}

#[tokio::test]
async fn a_signal_ends_open_streams_and_releases_the_home() {
    let world = World::new().await;
    let home = world.home("alice");
    for (round, signal) in [Signal::TERM, Signal::INT].into_iter().enumerate() {
        let (mut child, _) = start(&mut sheafd(&home), &home).await;
        let mut api = connect(&home).await;
        api.init(world.init("alice")).await.unwrap();
        let group = create(&mut api, &round.to_string(), &[]).await;
        let mut events = read(&mut api, &group, 0, true).await;

        terminate(&child, signal);
        assert_eq!(reason(next_text(&mut events).await), Reason::Stopping);
        assert!(soon(child.wait()).await.unwrap().success());
        assert!(!home.join("sheafd.sock").exists());
    }
}

#[tokio::test]
async fn the_end_of_stdin_stops_a_daemon_that_was_told_so_and_a_signal_still_does() {
    let world = World::new().await;
    let home = world.home("alice");
    for by_signal in [false, true] {
        let mut command = sheafd(&home);
        command.arg("--until-stdin-closes").stdin(Stdio::piped());
        let (mut child, _) = start(&mut command, &home).await;
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(b"this is no end\n").await.unwrap();
        let mut api = connect(&home).await;
        api.init(world.init("alice")).await.unwrap();
        let mut events = read(&mut api, "", 0, true).await;

        if by_signal {
            terminate(&child, Signal::TERM);
        } else {
            drop(stdin);
        }
        assert_eq!(reason(next_text(&mut events).await), Reason::Stopping);
        assert!(soon(child.wait()).await.unwrap().success());
        assert!(!home.join("sheafd.sock").exists());
    }
}

#[tokio::test]
async fn a_second_daemon_is_refused_but_a_killed_one_is_replaced() {
    let world = World::new().await;
    let home = world.home("alice");
    let (mut first, _) = start(&mut sheafd(&home), &home).await;
    let error = refused(&mut sheafd(&home)).await;
    assert!(
        error.contains(&format!(
            "already served by process {}",
            first.id().unwrap()
        )),
        "{error}"
    );

    let mut api = connect(&home).await;
    api.init(world.init("alice")).await.unwrap();
    let group = create(&mut api, "team", &[]).await;
    send(&mut api, &group, "before").await;
    first.kill().await.unwrap();
    assert!(home.join("sheafd.sock").exists());

    let _second = start(&mut sheafd(&home), &home).await;
    assert_eq!(
        texts(&mut connect(&home).await, &group, 0).await,
        ["before"]
    );
}

#[tokio::test]
async fn a_locked_home_takes_its_passphrase_from_a_file_or_the_environment() {
    let world = World::new().await;
    let (home, file) = (world.home("alice"), world.home("passphrase"));
    let (daemon, mut api) = serve(&home).await;
    api.init(InitRequest {
        passphrase: Some("open sesame".into()),
        ..world.init("alice")
    })
    .await
    .unwrap();
    stop(daemon).await;

    assert!(
        refused(&mut sheafd(&home))
            .await
            .contains("passphrase is needed")
    );
    assert!(
        refused(sheafd(&home).env("SHEAF_PASSPHRASE", "no"))
            .await
            .contains("is wrong")
    );
    fs::write(&file, "open sesame\n").unwrap();
    start(sheafd(&home).arg("--passphrase-file").arg(&file), &home)
        .await
        .0
        .kill()
        .await
        .unwrap();
    let _last = start(sheafd(&home).env("SHEAF_PASSPHRASE", "open sesame"), &home).await;
}

#[tokio::test]
async fn the_version_names_the_back_end() {
    let home = tempfile::tempdir().unwrap();
    let mut command = sheafd(home.path());
    let output = command
        .arg("--version")
        .env("SHEAF_BACKEND", "portable")
        .output()
        .await
        .unwrap();
    assert!(
        String::from_utf8(output.stdout)
            .unwrap()
            .contains("portable back end")
    );
    assert!(
        refused(command.env("SHEAF_BACKEND", "quantum"))
            .await
            .contains("SHEAF_BACKEND")
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_init_that_meets_a_full_disk_leaves_the_home_registered() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

    let world = World::new().await;
    let home = world.home("alice");
    // With the signal ignored, a write beyond the limit on file sizes fails.
    let mut command = tokio::process::Command::new("sh");
    command
        .args(["-c", r#"trap '' XFSZ; exec "$0" --home "$1""#])
        .arg(env!("CARGO_BIN_EXE_sheafd"))
        .arg(&home)
        .env("SHEAF_KEYRING", "off")
        .env_remove("SHEAF_PASSPHRASE")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    let (child, _output) = start(&mut command, &home).await;
    let mut api = connect(&home).await;
    api.init(world.init("alice")).await.unwrap();
    let group = create(&mut api, "notes", &[]).await;
    // That leaves an old secret, which closing must erase.
    send(&mut api, &group, "before").await;
    sync(&mut api).await;

    let process = Pid::from_raw(child.id().unwrap() as i32);
    let roomy = getrlimit(Resource::Fsize);
    let full = Rlimit {
        current: Some(0),
        ..roomy
    };
    prlimit(process, Resource::Fsize, full).unwrap();
    let refused = no!(api.init(InitRequest {
        name: "alice",
        invite: world.relay.invite(1).unwrap()
    }));
    assert_eq!(refused, Reason::Storage);
    match call!(api.get_status(GetStatusRequest {})) {
        Ok(status) => assert!(status.profile.is_some()),
        refused => assert_eq!(reason(refused), Reason::Storage),
    }

    prlimit(process, Resource::Fsize, roomy).unwrap();
    send(&mut api, &group, "after").await;
    assert_eq!(texts(&mut api, &group, 0).await, ["before", "after"]);
}
