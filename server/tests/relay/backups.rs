//! Backing up, restoring and checking, by the program.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use sheaf_disk::{Batch, Disk, KeyRange, Options, Order, Store};
use sheaf_proto::{Realm, wire};
use sheaf_relay::{Limits, Relay};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixListener,
    process::Command,
};

use crate::{
    binary::{command, fails, invite, serve},
    blobs::Blob,
    connect::{Served, connect},
    support::{Api, DAY, call, entry, now},
};

pub(crate) async fn run(name: &str, folder: &Path, rest: &[&str]) -> (bool, String) {
    let output = command(name, folder, rest).output().await.unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), text)
}

pub(crate) fn name(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// Restores `file` into `copy`, with the key and the journal of `folder`.
pub(crate) fn restore(copy: &Path, file: &str, folder: &Path) -> Command {
    let mut command = command("restore", copy, &[file]);
    command
        .arg("--backup-key-file")
        .arg(folder.join("backup.key"));
    command.arg("--journal").arg(folder.join("journal"));
    command
}

#[tokio::test]
async fn a_backup_of_a_running_relay_holds_one_moment() {
    let parent = tempfile::tempdir().unwrap();
    // Too deep for a socket's address.
    let folder = &parent.path().join("deep ".repeat(25));
    let (mut relay, address) = serve(folder, &[]).await;
    let api = Api::new(connect(address, folder).await, invite(folder).await.token()).await;
    let alice = api.user("alice").await;
    let (group, blobs) = (alice.found().await, [3 << 20, 3 << 20].map(Blob::new));
    let message = group.message(100_000);
    let log = [entry(alice.submit(&message).await.unwrap(), &message)];
    for blob in &blobs {
        blob.upload(&alice).await.unwrap();
    }

    // Once it has begun, the backup is left unread, so it stalls within the first blob.
    let mut backup = command("backup", folder, &["-"]);
    let mut backup = backup.stdout(Stdio::piped()).spawn().unwrap();
    let (mut output, mut bytes) = (backup.stdout.take().unwrap(), vec![0; 50_000]);
    output.read_exact(&mut bytes).await.unwrap();
    alice.submit(&group.message(10)).await.unwrap();
    for file in fs::read_dir(folder.join("blobs")).unwrap() {
        let id = hex::decode(file.unwrap().file_name().as_encoded_bytes()).unwrap();
        let request = wire::DeleteBlobRequest { id };
        call!(alice, delete_blob, request).await.unwrap();
    }
    assert_eq!(fs::read_dir(folder.join("blobs")).unwrap().count(), 2);
    output.read_to_end(&mut bytes).await.unwrap();
    assert!(backup.wait().await.unwrap().success());
    let later = "accounts: 1, groups: 1, entries: 3, blobs: 0, problems: 0\n";
    assert_eq!(run("check", folder, &[]).await, (true, later.into()));
    // A crash leaves the socket behind.
    relay.kill().await.unwrap();
    assert_eq!(run("check", folder, &[]).await, (true, later.into()));

    let (file, copy) = (parent.path().join("backup"), &parent.path().join("copy"));
    fs::write(&file, bytes).unwrap();
    let mut restore = restore(copy, "-", folder);
    let restored = restore.stdin(fs::File::open(file).unwrap()).output().await;
    let then = "accounts: 1, groups: 1, entries: 2, blobs: 2, problems: 0\n";
    assert_eq!(String::from_utf8(restored.unwrap().stdout).unwrap(), then);
    let (_relay, address) = serve(copy, &[]).await;
    // It is the first folder's authority that vouches for the copy.
    let alice = alice
        .on(&Api::new(connect(address, folder).await, &[]).await)
        .await;
    assert_eq!(alice.read(group.at(group.start)).await, log);
    for blob in &blobs {
        blob.fetch(&alice).await.unwrap();
    }
}

#[tokio::test]
async fn a_backup_that_loses_its_command_or_its_relay_ends() {
    let (folder, parent) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (folder, file) = (folder.path(), parent.path().join("backup"));
    let (mut relay, address) = serve(folder, &[]).await;
    let api = Api::new(connect(address, folder).await, invite(folder).await.token()).await;
    let alice = api.user("alice").await;
    Blob::new(8 << 20).upload(&alice).await.unwrap();
    let stalled = async || {
        let mut backup = command("backup", folder, &["-"]);
        let backup = backup.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut backup = backup.spawn().unwrap();
        let output = backup.stdout.as_mut().unwrap();
        output.read_exact(&mut [0; 50_000]).await.unwrap();
        backup
    };

    stalled().await.kill().await.unwrap();
    assert!(run("backup", folder, &[name(&file)]).await.0);

    let backup = stalled().await;
    relay.kill().await.unwrap();
    let output = backup.wait_with_output().await.unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(
        !output.status.success() && error.contains("no backup was made"),
        "{error}"
    );
}

#[tokio::test]
async fn a_relay_that_speaks_no_grpc_on_its_socket_is_said_to_be_of_another_release() {
    let folder = tempfile::tempdir().unwrap();
    let listener = UnixListener::bind(folder.path().join("operator.sock")).unwrap();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let _ = stream.read_u8().await;
            let _ = stream
                .write_all(b"the running relay is of another release\n")
                .await;
        }
    });
    for (name, rest) in [("health", &[][..]), ("backup", &["-"]), ("invite", &[])] {
        let error = fails(command(name, folder.path(), rest)).await;
        assert!(error.contains("use its own program"), "{name}: {error}");
    }
}

/// A stopped relay with two accounts, a group that has changed, and a blob.
async fn used_folder() -> tempfile::TempDir {
    let relay = Served::new().await;
    let (alice, bob) = (relay.api.user("alice").await, relay.api.user("bob").await);
    let mut group = alice.gather(&[&bob]).await;
    alice.submit(&group.message_from(&alice, 10)).await.unwrap();
    alice.remove(&mut group, &bob).await;
    Blob::new(1_000).upload(&alice).await.unwrap();
    relay.stop().await
}

#[tokio::test]
async fn nothing_is_overwritten_and_no_broken_backup_is_restored() {
    let (folder, parent) = (used_folder().await, tempfile::tempdir().unwrap());
    let (folder, file) = (folder.path(), &parent.path().join("backup"));
    let copy = &parent.path().join("copy");
    let error = fails(command("backup", copy, &[name(file)])).await;
    assert!(error.contains("holds no relay"), "{error}");
    assert_eq!(fs::read_dir(&parent).unwrap().count(), 0);

    assert_eq!(
        run("backup", folder, &[name(file), "--plain"]).await,
        (true, String::new())
    );
    assert_eq!(
        fs::metadata(file).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert!(
        fails(command("backup", folder, &[name(file)]))
            .await
            .contains("exists")
    );
    assert!(
        fails(command("restore", folder, &[name(file)]))
            .await
            .contains("not empty")
    );

    let whole = fs::read(file).unwrap();
    let changed = |at: usize| {
        let mut bytes = whole.clone();
        bytes[at] ^= 2;
        bytes
    };
    for (bytes, cause) in [
        (changed(0), "no backup"),
        (changed(19), "later release"),
        (changed(whole.len() - 100), "damaged"),
        ([&whole[..], b"\n"].concat(), "damaged"),
        // All but the record that ends it.
        (whole[..whole.len() - 41].to_vec(), "cut short"),
    ] {
        fs::write(file, bytes).unwrap();
        let error = fails(restore(copy, name(file), folder)).await;
        assert!(error.contains(cause), "{error}");
        assert_eq!(fs::read_dir(copy).map_or(0, Iterator::count), 0);
    }
    fs::write(file, whole).unwrap();
    assert_eq!(
        run("restore", copy, &[name(file), "--without-journal"]).await,
        run("check", folder, &[]).await
    );
}

#[tokio::test]
async fn a_check_finds_what_is_lost_or_changed() {
    let folder = used_folder().await;
    let folder = folder.path();
    let store = || Disk::open(&folder.join("store"), Options::default()).unwrap();
    let rows = store().scan(&KeyRange::default(), Order::Ascending, usize::MAX);
    let rows = rows.unwrap();
    let set = |key: &[u8], value: Option<Vec<u8>>| {
        let mut batch = Batch::new();
        match value {
            Some(value) => batch.put(key, value),
            None => batch.delete(key),
        }
        store().write(batch).unwrap();
    };
    // A key's first byte is its table.
    for (table, lose, problem) in [
        (1, true, "its account is missing"),
        (5, true, "a device is missing"),
        (11, true, "its head is missing"),
        (13, true, "entry 1: it is missing"),
        (13, false, "entry 1: it does not match the log's hash"),
        (16, false, "entry 1: its"),
        (19, false, "a public key is not the one in its state"),
    ] {
        let (key, value) = rows.iter().find(|(key, _)| key[0] == table).unwrap();
        let mut changed = value.clone();
        changed[12] ^= 1;
        set(key, (!lose).then_some(changed));
        let (sound, report) = run("check", folder, &[]).await;
        assert!(!sound && report.contains(problem), "{table}: {report}");
        set(key, Some(value.clone()));
    }
    assert!(run("check", folder, &[]).await.0);

    let blob: PathBuf = fs::read_dir(folder.join("blobs"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    fs::write(blob, "short").unwrap();
    let (sound, report) = run("check", folder, &[]).await;
    assert!(!sound && report.contains("5 of 1000 bytes"), "{report}");
}

#[tokio::test]
async fn what_retention_deletes_is_no_damage() {
    let folder = used_folder().await;
    let folder = folder.path();
    let file: toml::Table =
        toml::from_slice(&fs::read(folder.join("realm.toml")).unwrap()).unwrap();
    let [name, suite] = ["name", "suite"].map(|key| file[key].as_str().unwrap());
    let store = Arc::new(Disk::open(&folder.join("store"), Options::default()).unwrap());
    let (realm, clock) = (
        Realm::new(name, suite).unwrap(),
        Arc::new(|| now() + 400 * DAY),
    );
    let relay = Relay::in_process(realm, store, Limits::default(), clock, 0);
    relay.await.unwrap().expire().await;

    let report = "accounts: 2, groups: 1, entries: 4, blobs: 0, problems: 0\n";
    assert_eq!(run("check", folder, &[]).await, (true, report.into()));
}
