//! The encryption of backups, and their key.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use tempfile::TempDir;

use crate::{
    backups::{name, restore, run},
    binary::{command, fails, serve},
    blobs::Blob,
    connect::Served,
};

const HEADER: usize = 21 + 3 * 32;
const CHUNK: usize = 4 + (64 << 10) + 28;

/// A stopped relay whose backup has four chunks.
async fn used_folder() -> TempDir {
    let relay = Served::new().await;
    let alice = relay.api.user("alice.liddell").await;
    Blob::new(200_000).upload(&alice).await.unwrap();
    relay.stop().await
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|it| it == part)
}

fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).map_or(0, Iterator::count) == 0
}

#[tokio::test]
async fn a_backup_shows_no_key_and_no_name_unless_it_is_asked_to_be_plain() {
    let folder = used_folder().await;
    let (folder, key_file) = (folder.path(), folder.path().join("backup.key"));
    let [authority, invites] =
        ["authority.key", "invite.key"].map(|it| fs::read(folder.join(it)).unwrap());
    let secrets = [&authority[..], &invites, b"alice.liddell"];
    let back_up = async |rest| command("backup", folder, rest).output().await.unwrap();

    let stopped = back_up(&["-"]).await;
    let (_relay, _) = serve(folder, &[]).await;
    let running = back_up(&["-"]).await;
    for (output, is_first) in [(stopped, true), (running, false)] {
        assert!(output.status.success());
        assert!(!secrets.iter().any(|it| holds(&output.stdout, it)));
        assert!(output.stdout.starts_with(b"sheaf relay backup 2\n"));
        let said = String::from_utf8(output.stderr).unwrap();
        let is_told = said.contains(name(&key_file)) && said.contains("keep a copy");
        assert_eq!(is_told, is_first, "{said}");
    }
    let mut keyless = command("backup", folder, &["-"]);
    keyless.env_remove("SHEAF_RELAY_BACKUP_KEY_FILE");
    let error = fails(keyless).await;
    assert!(error.contains("--backup-key-file") && error.contains("--plain"));
    assert_eq!(
        key_file.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );

    let plain = back_up(&["-", "--plain"]).await.stdout;
    assert!(secrets.iter().all(|it| holds(&plain, it)));
    assert!(!holds(&plain, &fs::read(key_file).unwrap()[..64]));
}

#[tokio::test]
async fn a_restore_says_what_is_wrong_with_its_key() {
    let (folder, scratch) = (used_folder().await, tempfile::tempdir().unwrap());
    let [file, later, key, other, copy] =
        &["file", "later", "key", "other", "copy"].map(|it| scratch.path().join(it));
    let back_up = async |file| {
        let rest = [name(file), "--backup-key-file", name(key)];
        run("backup", folder.path(), &rest).await
    };
    assert!(back_up(file).await.1.contains("a new key"));
    assert_eq!(back_up(later).await, (true, String::new()));
    assert!(!folder.path().join("backup.key").exists());

    let restore = |key: Option<&Path>| {
        let mut command = command("restore", copy, &[name(file), "--without-journal"]);
        command.args(key.iter().flat_map(|it| ["--backup-key-file", name(it)]));
        command
    };
    let refused = async |key, cause| {
        let error = fails(restore(key)).await;
        assert!(error.contains(cause) && is_empty(copy), "{error}");
    };
    refused(None, "is encrypted; give its key").await;
    refused(Some(other), "cannot read the backup's key").await;
    fs::write(other, "hunter2").unwrap();
    refused(Some(other), "no backup key").await;
    fs::write(other, "ab".repeat(32)).unwrap();
    refused(Some(other), "made with another key").await;

    // As an editor on Windows would save it.
    let text = fs::read_to_string(key).unwrap();
    fs::write(other, format!("\u{feff}{}\r\n", text.trim())).unwrap();
    assert!(
        restore(Some(other))
            .output()
            .await
            .unwrap()
            .status
            .success()
    );
    assert_eq!(
        run("check", copy, &[]).await,
        run("check", folder.path(), &[]).await
    );
}

#[tokio::test]
async fn a_cut_reordered_or_altered_backup_leaves_nothing_behind() {
    let (folder, scratch) = (used_folder().await, tempfile::tempdir().unwrap());
    let (folder, [file, copy]) = (
        folder.path(),
        &["file", "copy"].map(|it| scratch.path().join(it)),
    );
    let back_up = async || {
        command("backup", folder, &["-"])
            .output()
            .await
            .unwrap()
            .stdout
    };
    let (whole, second) = (back_up().await, back_up().await);
    let (header, chunks) = (
        &whole[..HEADER],
        Vec::from_iter(whole[HEADER..].chunks(CHUNK)),
    );
    let [a, b, c, last] = chunks[..] else {
        panic!("{} chunks", chunks.len());
    };
    let changed = |at: usize, bits: u8| {
        let mut bytes = whole.clone();
        bytes[at] ^= bits;
        bytes
    };
    let foreign = &second[HEADER + CHUNK..][..CHUNK];
    for (bytes, cause) in [
        (Vec::new(), "cut short"),
        (whole[..HEADER - 1].to_vec(), "cut short"),
        (whole[..whole.len() - 1].to_vec(), "cut short"),
        ([header, a, b, c].concat(), "cut short"),
        (
            [header, a, c, b, last].concat(),
            "chunk 2 is altered or out of order",
        ),
        ([header, a, b, last].concat(), "chunk 3 is"),
        ([header, a, foreign, c, last].concat(), "chunk 2 is"),
        ([&whole[..], b"\n"].concat(), "damaged"),
        (changed(19, 1), "later release"),
        (changed(30, 1), "damaged"),
        (changed(HEADER, 0x40), "damaged"),
        // The mark of the last chunk, on the one before.
        (changed(HEADER + 2 * CHUNK, 0x80), "chunk 3 is"),
        (changed(whole.len() - 1, 1), "chunk 4 is"),
    ] {
        fs::write(file, bytes).unwrap();
        let error = fails(restore(copy, name(file), folder)).await;
        assert!(error.contains(cause) && is_empty(copy), "{cause}: {error}");
    }
}
