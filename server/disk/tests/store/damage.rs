//! Files that were damaged, or left half written, while the store was closed.

use std::fs;
use std::path::Path;

use sheaf_disk::{Error, Store};
use tempfile::{TempDir, tempdir};

use crate::support::{all_rows, noise, open, put, try_open};

/// A closed store with one commit for each of `count` rows.
fn filled(count: u64, value_bytes: usize) -> TempDir {
    let folder = tempdir().unwrap();
    let disk = open(folder.path());
    for number in 0..count {
        disk.write(put(number.to_be_bytes(), noise(number, value_bytes)))
            .unwrap();
    }
    folder
}

fn copy_of(original: &Path) -> TempDir {
    let copy = tempdir().unwrap();
    for entry in fs::read_dir(original).unwrap().map(Result::unwrap) {
        if entry.path().is_file() {
            fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
        }
    }
    copy
}

/// Flips two bytes in each copy that the log holds of row `number`'s value.
fn damage_row(folder: &Path, number: u64) {
    let (needle, mut log) = (noise(number, 16), fs::read(folder.join("db")).unwrap());
    let places: Vec<_> = (0..log.len() - 16)
        .filter(|&at| log[at] == needle[0] && log[at..].starts_with(&needle))
        .collect();
    assert!(!places.is_empty());
    for at in places {
        log[at] ^= 0xff;
        log[at + 1] ^= 0xff;
    }
    fs::write(folder.join("db"), log).unwrap();
}

#[test]
fn lost_commits_are_refused_until_the_mark_is_deleted() {
    let folder = filled(100, 100);
    damage_row(folder.path(), 9);
    for _ in 0..2 {
        let error = try_open(folder.path()).unwrap_err();
        assert!(
            matches!(
                error,
                Error::Behind {
                    acknowledged: 100,
                    found: 9,
                    ..
                }
            ),
            "{error}"
        );
        assert!(error.to_string().contains("delete the file `mark`"));
    }

    fs::remove_file(folder.path().join("mark")).unwrap();
    open(folder.path()).write(put("after", "")).unwrap();
    assert_eq!(all_rows(&open(folder.path())).len(), 10);
}

/// Depending on the place, sled drops the log's tail, drops part of one segment, or panics.
#[test]
fn damage_anywhere_in_a_long_log_is_refused_or_harmless() {
    let original = filled(60, 30_000);
    let rows = all_rows(&open(copy_of(original.path()).path()));
    let log = fs::read(original.path().join("db")).unwrap();
    let (mut behind, mut damaged) = (0, 0);
    for at in (0..log.len()).step_by(log.len() / 100) {
        let (folder, mut log) = (copy_of(original.path()), log.clone());
        log[at] ^= 0xff;
        fs::write(folder.path().join("db"), log).unwrap();
        match try_open(folder.path()) {
            Ok(disk) => assert!(all_rows(&disk) == rows, "damage at {at} went unnoticed"),
            Err(Error::Behind { .. }) => behind += 1,
            Err(Error::Damaged { .. }) => damaged += 1,
            Err(error) => panic!("damage at {at}: {error}"),
        }
    }
    assert!(
        behind > 0 && damaged > 0,
        "{behind} behind, {damaged} damaged"
    );
}

#[test]
fn a_changed_row_is_refused_until_the_mark_is_deleted() {
    let folder = filled(3, 10);
    // sled itself stands in for a recovery that silently drops one row.
    {
        let config = sled::Config::new()
            .path(folder.path())
            .segment_size(1 << 20);
        let db = config.flush_every_ms(None).open().unwrap();
        db.pop_max().unwrap().unwrap();
    }
    let error = try_open(folder.path()).unwrap_err();
    assert!(
        error.to_string().contains("do not match their checksum"),
        "{error}"
    );

    fs::remove_file(folder.path().join("mark")).unwrap();
    drop(open(folder.path()));
    assert_eq!(all_rows(&open(folder.path())).len(), 2);
}

#[test]
fn a_missing_log_is_refused() {
    let folder = filled(3, 10);
    fs::remove_file(folder.path().join("db")).unwrap();
    let error = try_open(folder.path()).unwrap_err();
    assert!(
        matches!(
            error,
            Error::Behind {
                acknowledged: 3,
                found: 0,
                ..
            }
        ),
        "{error}"
    );
}

/// These are the states in which a power cut can leave the unsynced mark.
#[test]
fn a_stale_or_torn_mark_is_no_alarm() {
    let folder = filled(3, 10);
    let mark = folder.path().join("mark");
    let stale = fs::read(&mark).unwrap();
    open(folder.path()).write(put("later", "")).unwrap();
    for contents in [stale, Vec::new(), vec![0; 12], vec![0x7f; 12]] {
        fs::write(&mark, contents).unwrap();
        assert_eq!(all_rows(&open(folder.path())).len(), 4);
    }
}

#[test]
fn the_remains_of_an_interrupted_opening_are_cleared() {
    let folder = filled(3, 10);
    fs::write(
        folder.path().join("snap.00000000000FFFFF.generating"),
        "half",
    )
    .unwrap();
    assert_eq!(all_rows(&open(folder.path())).len(), 3);

    let new = tempdir().unwrap();
    fs::write(new.path().join("conf"), "segment_size: 10").unwrap();
    assert_eq!(all_rows(&open(new.path())), []);
}
