//! A relay or a home on a file system of 32 MiB.

use std::{
    env,
    fs::{self, File},
    io::{self, BufRead, BufReader, ErrorKind, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use futures_util::future::join_all;
use sheaf_disk::Space;
use sheaf_load::{
    processes::succeeded,
    stage::{Stage, files, found, say, sync, texts},
    steps::reconnect,
};
use sheaf_sdk::{Client, Error, GroupId, MessageState, Outcome};
use tempfile::TempDir;

use super::{MIB, offer, read, share};
use crate::valve::{Then, Valve};

const IS_INSIDE: &str = "SHEAF_TEST_ON_SMALL_DISK";

/// A tmpfs in the mount namespace of a child process, which ends when its input does.
struct SmallDisk {
    holder: Child,
    _mount_point: TempDir,
}

impl SmallDisk {
    /// `None` where this user may not mount one, which fails in CI.
    fn mount() -> Option<Self> {
        let script =
            r#"mount -t tmpfs -o size=32m small "$0" && cd "$0" && echo ready && exec cat"#;
        let mount_point = tempfile::tempdir().unwrap();
        let holder = Command::new("unshare")
            .args(["--map-root-user", "--mount", "sh", "-c", script])
            .arg(mount_point.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let disk = holder.ok().and_then(|holder| {
            let mut disk = Self {
                holder,
                _mount_point: mount_point,
            };
            let line = BufReader::new(disk.holder.stdout.take()?).lines().next()?;
            (line.ok()? == "ready").then_some(disk)
        });
        if disk.is_none() {
            let need = "the tests of a full disk need `unshare` and user namespaces";
            assert!(env::var_os("CI").is_none(), "{need}");
            // Past the test harness, which would hide it.
            let _ = writeln!(io::stderr(), "SKIPPED: {need}");
        }
        disk
    }

    fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/cwd/{name}", self.holder.id()).into()
    }

    async fn stage(&self) -> Stage {
        Stage::start_with(|config| config.data = self.path("relay")).await
    }

    fn free(&self) -> usize {
        Space::of(&self.path("")).unwrap().free as usize
    }

    fn blobs(&self) -> usize {
        files(&self.path("relay/blobs")).len()
    }

    fn fill(&self) {
        fill(&self.path(""));
    }

    /// Runs a test again with this disk as its working folder. SQLite resolves the link in
    /// [`Self::path`], and so needs to be inside the namespace.
    fn run_inside(&self, test: &str) {
        let mut command = Command::new("nsenter");
        command.args(["--user", "--mount", "--preserve-credentials", "--wd"]);
        command.args(["--target", &self.holder.id().to_string()]);
        let test = command.arg(env::current_exe().unwrap()).arg(test);
        let said = succeeded(test.env(IS_INSIDE, "1"));
        assert!(said.contains(" 1 passed"), "{said}");
    }
}

/// Takes every free byte, as another program might.
fn fill(folder: &Path) {
    let mut options = File::options();
    let file = options.create(true).append(true).open(folder.join("other"));
    let error = io::copy(&mut io::repeat(1), &mut file.unwrap()).unwrap_err();
    let free = Space::of(folder).unwrap().free;
    assert_eq!((error.kind(), free), (ErrorKind::StorageFull, 0));
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        // Waiting closes its input first.
        self.holder.wait().unwrap();
    }
}

/// Whether a file reaches the log. Only the lack of room may keep it out.
async fn fits(client: &Client, group: GroupId, mebibytes: usize) -> bool {
    let data = vec![7; mebibytes * MIB];
    match client.send_attachment(group, "", "a", "", &data[..]).await {
        Ok(sent) => sent.seq.done().map(|_| true).unwrap(),
        Err(Error::Limit(why)) if why.contains("the relay's disk") => false,
        Err(error) => panic!("{error:?}"),
    }
}

#[tokio::test]
async fn uploads_at_the_same_time_leave_room_for_messages() {
    let Some(disk) = SmallDisk::mount() else {
        return;
    };
    let stage = disk.stage().await;
    let clients = stage.in_memory(["a", "b", "c", "d", "e", "f"]).await;
    let groups = join_all(clients.iter().map(|it| found(it, &[]))).await;
    assert!(!fits(&clients[0], groups[0], 40).await);
    assert_eq!(disk.blobs(), 0);

    let sends = clients.iter().zip(&groups).map(|(it, &to)| fits(it, to, 7));
    let taken = join_all(sends).await.into_iter().filter(|&it| it).count();
    assert_eq!((taken, disk.blobs()), (2, 2));
    assert!(disk.free() >= 8 * MIB);
    for (client, group) in clients.iter().zip(groups) {
        say(client, group, "there is room for this").await;
    }
}

#[tokio::test]
async fn an_unfinished_upload_keeps_its_room_across_a_restart_until_it_is_deleted() {
    let Some(disk) = SmallDisk::mount() else {
        return;
    };
    let mut stage = disk.stage().await;
    let [bob] = stage.in_memory(["bob"]).await;
    let valve = Valve::new(&bob, "/PutBlob").await;
    let home = valve.fit(stage.path("alice"));
    let alice = stage.register(home, "alice").await;
    let (hers, his) = (found(&alice, &[]).await, found(&bob, &[]).await);
    valve.shut_after(2, Then::Fail);
    let begun = offer(&alice, hers, "", &vec![7; 15 * MIB]).await.id;
    assert!(disk.free() > 20 * MIB);
    assert!(!fits(&bob, his, 8).await);

    alice.close().await.unwrap();
    stage.stop_relay().await;
    stage.start_relay().await;
    reconnect(&[&bob]).await;
    assert!(!fits(&bob, his, 8).await);

    let valve = Valve::new(&bob, "/PutBlob").await;
    valve.shut_after(0, Then::Fail);
    let alice = Client::open(valve.fit(stage.path("alice"))).await.unwrap();
    alice.delete(hers, begun).await.unwrap().done().unwrap();
    assert!(fits(&bob, his, 8).await);
}

#[tokio::test]
async fn an_upload_whose_room_another_program_takes_is_given_up() {
    let Some(disk) = SmallDisk::mount() else {
        return;
    };
    let stage = disk.stage().await;
    let [bob] = stage.in_memory(["bob"]).await;
    let valve = Valve::new(&bob, "/PutBlob").await;
    let home = valve.fit(stage.path("alice"));
    let alice = stage.register(home.clone(), "alice").await;
    let group = found(&alice, &[]).await;
    valve.shut_after(2, Then::Fail);
    let begun = offer(&alice, group, "", &vec![7; 10 * MIB]).await.id;
    alice.close().await.unwrap();
    fs::write(disk.path("other"), vec![1; disk.free() - 8 * MIB]).unwrap();

    valve.open();
    let alice = Client::open(home).await.unwrap();
    say(&alice, group, "there is room for this").await;
    let state = alice.message(group, begun).await.unwrap().state;
    assert!(
        matches!(&state, MessageState::Failed(why) if why.contains("the relay's disk")),
        "{state:?}"
    );
    assert_eq!(disk.blobs(), 0);
}

#[tokio::test]
async fn on_a_full_disk_the_relay_starts_and_serves_and_deleting_a_file_makes_room() {
    let Some(disk) = SmallDisk::mount() else {
        return;
    };
    let mut stage = disk.stage().await;
    let [alice, bob] = stage.in_memory(["alice", "bob"]).await;
    let (group, data) = (found(&alice, &[&bob]).await, vec![7; 6 * MIB]);
    let file = share(&alice, group, &data).await;
    sync(&[&bob]).await;
    disk.fill();
    let waiting = alice.send(group, "after the file").await.unwrap();
    assert!(matches!(waiting.seq, Outcome::Queued(_)), "{waiting:?}");

    // Each start writes new addresses, and each time the other program takes what is left.
    for round in 1..=3 {
        stage.stop_relay().await;
        disk.fill();
        stage.config.advertise = vec![format!("chat.invalid:{round}")];
        stage.start_relay().await;
    }
    assert!(read(&bob, group, file).await.unwrap() == data);

    disk.fill();
    // It is queued behind the message, which has no room until the file has gone.
    let deleted = alice.delete(group, file).await.unwrap();
    assert!(matches!(deleted, Outcome::Queued(_)), "{deleted:?}");
    assert_eq!(disk.blobs(), 0);
    reconnect(&[&alice, &bob]).await;
    assert!(
        texts(&bob, group)
            .await
            .contains(&"after the file".to_owned())
    );
    assert_eq!(
        read(&bob, group, file).await,
        Err(Error::UnknownMessage(file))
    );
}

#[tokio::test]
async fn a_home_on_a_full_disk_opens_shows_its_history_and_loses_nothing() {
    if env::var_os(IS_INSIDE).is_none() {
        SmallDisk::mount().inspect(|it| it.run_inside("a_home_on_a_full_disk"));
        return;
    }
    let (stage, home) = (Stage::start().await, Path::new("alice"));
    let [bob] = stage.in_memory(["bob"]).await;
    let alice = stage.register(home, "alice").await;
    let group = found(&alice, &[&bob]).await;
    say(&alice, group, "before").await;
    sync(&[&alice]).await;
    alice.close().await.unwrap();

    fill(Path::new("."));
    let alice = Client::open(home).await.unwrap();
    say(&bob, group, "meanwhile").await;
    let refused = alice.send(group, "no room").await;
    assert!(matches!(refused, Err(Error::Storage(_))), "{refused:?}");
    assert_eq!(alice.groups().await.unwrap().len(), 1);
    let page = alice.messages(group, None, 10).await.unwrap();
    assert_eq!(page.messages.len(), 1);
    assert_eq!(texts(&alice, group).await, ["before"]);

    fs::remove_file("other").unwrap();
    reconnect(&[&alice]).await;
    say(&alice, group, "after").await;
    sync(&[&alice, &bob]).await;
    for member in [&alice, &bob] {
        assert_eq!(texts(member, group).await, ["before", "meanwhile", "after"]);
    }
}
