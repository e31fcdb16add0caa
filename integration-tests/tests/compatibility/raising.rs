//! A relay's folder goes from format 1 to format 2, so that earlier releases keep out of it.

use std::{fs, path::Path};

use sheaf_disk::{Disk, Options, Store};
use sheaf_load::processes::{Service, succeeded};

use crate::{
    fixture,
    stored::{relay, serve, unpack},
};

/// The format that the realm's file names, and the one in the store's first row.
fn formats(data: &Path) -> [u32; 2] {
    let file = fs::read_to_string(data.join("realm.toml")).unwrap();
    let disk = Disk::open(&data.join("store"), Options::default()).unwrap();
    let row = String::from_utf8(disk.get(&[0]).unwrap().unwrap()).unwrap();
    let line = file.lines().find(|it| it.starts_with("format")).unwrap();
    [line, &row].map(|it| it.rsplit(' ').next().unwrap().parse().unwrap())
}

/// Backs a folder up and restores it, and gives the formats of the copy.
fn formats_of_backup(data: &Path) -> [u32; 2] {
    let scratch = tempfile::tempdir().unwrap();
    let [backup, copy] = ["backup", "copy"].map(|it| scratch.path().join(it));
    succeeded(
        relay(&["backup", "--plain", "--data"])
            .arg(data)
            .arg(&backup),
    );
    let mut restore = relay(&["restore", "--without-journal", "--data"]);
    succeeded(restore.arg(&copy).arg(&backup));
    formats(&copy)
}

#[test]
fn reading_leaves_the_format_and_serving_raises_it() {
    let folder = unpack();
    let data = folder.path().join("relay");
    let report = succeeded(relay(&["check", "--data"]).arg(&data));
    assert_eq!([formats_of_backup(&data), formats(&data)], [[1; 2]; 2]);

    Service::start(serve().arg("--data").arg(&data)).stop();
    assert_eq!([formats_of_backup(&data), formats(&data)], [[2; 2]; 2]);
    assert_eq!(succeeded(relay(&["check", "--data"]).arg(&data)), report);
}

/// A kill leaves either a draft of the realm's file, or the new file beside the old row.
#[test]
fn a_start_that_was_killed_while_raising_is_finished_by_the_next() {
    for name in ["realm.toml.new", "realm.toml"] {
        let folder = unpack();
        let data = folder.path().join("relay");
        let old = fs::read_to_string(data.join("realm.toml")).unwrap();
        fs::write(data.join(name), old.replace("format = 1", "format = 2")).unwrap();
        succeeded(relay(&["check", "--data"]).arg(&data));

        Service::start(serve().arg("--data").arg(&data)).stop();
        assert_eq!(formats(&data), [2; 2], "{name}");
    }
}

#[test]
fn a_backup_of_version_1_takes_the_journal_of_the_upgraded_relay() {
    let folder = unpack();
    let [data, copy] = ["relay", "copy"].map(|it| folder.path().join(it));
    succeeded(relay(&["account", "suspend", "bob", "--data"]).arg(&data));
    let mut restore = relay(&["restore", "--journal"]);
    restore.arg(data.join("journal")).arg("--data").arg(&copy);
    succeeded(restore.arg(fixture("relay.backup")));
    let shown = succeeded(relay(&["account", "show", "bob", "--data"]).arg(&copy));
    assert!(shown.contains("suspended"), "{shown}");
}
