//! Faults that take a process of their own. Each test starts itself again as the child.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use std::{env, thread};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sheaf_disk::{Error, Order, Store};
use tempfile::tempdir;

use crate::support::{generation, open, scattered, try_open, whole_generation, whole_scattered};

const FOLDER: &str = "SHEAF_DISK_TEST_FOLDER";
const REPORT: &str = "generation ";

fn folder_if_child() -> Option<PathBuf> {
    env::var_os(FOLDER).map(PathBuf::from)
}

/// The running test in another process, which is killed when this is dropped.
struct Twin(Child);

impl Twin {
    /// Also returns the generations that the child reports.
    fn start(test: &str, folder: &Path) -> (Self, impl Iterator<Item = u64> + use<>) {
        let mut child = Command::new(env::current_exe().unwrap())
            .args([&format!("crashes::{test}"), "--exact", "--nocapture"])
            .env(FOLDER, folder)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let reports = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .filter_map(|line| line.unwrap().split_once(REPORT)?.1.parse().ok());
        (Self(child), reports)
    }
}

impl Drop for Twin {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Reports the generation that it finds and each that it is told is durable.
fn write_until_killed(folder: &Path) {
    let disk = open(folder);
    for number in whole_generation(&disk, Order::Ascending).. {
        println!("{REPORT}{number}");
        disk.write(generation(number + 1)).unwrap();
    }
}

#[test]
fn sigkill_loses_no_acknowledged_write_and_tears_no_batch() {
    if let Some(folder) = folder_if_child() {
        return write_until_killed(&folder);
    }
    let folder = tempdir().unwrap();
    let mut found = 0;
    for round in 0..24 {
        let (child, mut reports) = Twin::start(
            "sigkill_loses_no_acknowledged_write_and_tears_no_batch",
            folder.path(),
        );
        // One round in four waits for no report, so that kills land during opening too.
        let awaited = (0..round % 4 * 4).map(|_| reports.next().unwrap()).last();
        thread::sleep(Duration::from_micros(round * 700));
        drop(child);

        let acknowledged = reports.last().or(awaited).unwrap_or(found);
        found = whole_generation(&open(folder.path()), Order::Ascending);
        assert!(
            (acknowledged..=acknowledged + 1).contains(&found),
            "{found} of {acknowledged}"
        );
    }
}

#[test]
fn sigkill_loses_nothing_while_pages_are_moved() {
    if let Some(folder) = folder_if_child() {
        let disk = open(&folder);
        for number in whole_scattered(&disk).. {
            println!("{REPORT}{number}");
            disk.write(scattered(number)).unwrap();
        }
    }
    let folder = tempdir().unwrap();
    for round in 0..3 {
        let test = "sigkill_loses_nothing_while_pages_are_moved";
        let (child, mut reports) = Twin::start(test, folder.path());
        // By then the file has grown enough to be cleaned.
        let awaited = reports.nth(120).unwrap();
        thread::sleep(Duration::from_micros(round * 1_700));
        drop(child);
        let acknowledged = reports.last().unwrap_or(awaited);
        let found = whole_scattered(&open(folder.path()));
        assert!((acknowledged..=acknowledged + 1).contains(&found));
    }
}

#[test]
fn a_second_opener_is_told_who_holds_the_folder() {
    if let Some(folder) = folder_if_child() {
        return write_until_killed(&folder);
    }
    let folder = tempdir().unwrap();
    let (child, mut reports) = Twin::start(
        "a_second_opener_is_told_who_holds_the_folder",
        folder.path(),
    );
    reports.next().unwrap();

    let error = try_open(folder.path()).unwrap_err();
    assert!(matches!(error, Error::Locked { .. }));
    let expected = format!(
        "{:?} is in use by process {}; stop it or choose another folder",
        folder.path(),
        child.0.id()
    );
    assert_eq!(error.to_string(), expected);
    drop(child);
    open(folder.path());
}

#[test]
fn a_failed_write_is_not_readable_and_the_store_recovers() {
    if let Some(folder) = folder_if_child() {
        return run_out_of_room(&folder);
    }
    let folder = tempdir().unwrap();
    let (mut child, reports) = Twin::start(
        "a_failed_write_is_not_readable_and_the_store_recovers",
        folder.path(),
    );
    let acknowledged = reports.last();
    assert!(child.0.wait().unwrap().success());
    assert_eq!(
        Some(whole_generation(&open(folder.path()), Order::Ascending)),
        acknowledged
    );
}

fn run_out_of_room(folder: &Path) {
    // With the signal handled, a write past the limit fails instead of ending the process.
    signal_hook::flag::register(
        signal_hook::consts::SIGXFSZ,
        Arc::new(AtomicBool::new(false)),
    )
    .unwrap();
    let unlimited = getrlimit(Resource::Fsize);
    let disk = open(folder);
    let mut durable = 0;

    for limit in [300_000, 1 << 20, 2_500_000, 0] {
        setrlimit(
            Resource::Fsize,
            Rlimit {
                current: Some(limit),
                ..unlimited
            },
        )
        .unwrap();
        let error = loop {
            match disk.write(generation(durable + 1)) {
                Ok(()) => durable += 1,
                Err(error) => break error,
            }
            assert!(
                durable < 5000,
                "the limit of {limit} bytes was never reached"
            );
        };
        assert!(matches!(error, Error::Io(_)), "{error}");

        // Reopening takes room too, so until there is some a read may fail. It may not lie.
        for _ in 0..3 {
            match disk.get(b"a") {
                Ok(number) => assert_eq!(number.unwrap(), durable.to_be_bytes()),
                Err(error) => assert!(matches!(error, Error::Io(_)), "{error}"),
            }
        }

        setrlimit(Resource::Fsize, unlimited).unwrap();
        assert_eq!(whole_generation(&disk, Order::Ascending), durable);
        durable += 1;
        disk.write(generation(durable)).unwrap();
        println!("{REPORT}{durable}");
    }
}
