//! What only `Disk` has: a folder, a queue and a writer thread.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, mpsc};

use sheaf_disk::{Batch, Error, MAX_KEY_BYTES, MAX_VALUE_BYTES, Store, create_private_dir};
use tempfile::tempdir;

use crate::support::{all_rows, noise, open, put, scattered, try_open, whole_scattered};

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o7777
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn blob_count(folder: &Path) -> usize {
    fs::read_dir(folder.join("blobs")).unwrap().count()
}

#[test]
fn folders_are_private() {
    let root = tempdir().unwrap();
    let folder = root.path().join("parent/store");
    set_mode(root.path(), 0o755);
    drop(open(&folder));
    assert_eq!(
        [mode(root.path()), mode(folder.parent().unwrap())],
        [0o755, 0o700]
    );
    assert_eq!(mode(&folder), 0o700);

    set_mode(&folder, 0o755);
    drop(open(&folder));
    assert_eq!(mode(&folder), 0o700);
}

#[test]
fn a_shared_folder_or_a_file_is_refused_by_name() {
    let root = tempdir().unwrap();
    let (shared, file) = (root.path().join("shared"), root.path().join("file"));
    fs::create_dir(&shared).unwrap();
    set_mode(&shared, 0o1777);
    fs::write(&file, "").unwrap();
    for path in [&shared, &file] {
        let message = create_private_dir(path).unwrap_err().to_string();
        assert!(message.contains(path.to_str().unwrap()), "{message}");
    }
    assert_eq!(mode(&shared), 0o1777);
}

#[test]
fn a_newer_format_is_refused_and_left_untouched() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("format"), "2\n").unwrap();
    set_mode(folder.path(), 0o750);
    let error = try_open(folder.path()).unwrap_err();
    assert!(
        matches!(
            error,
            Error::NewerFormat {
                found: 2,
                supported: 1,
                ..
            }
        ),
        "{error}"
    );
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_eq!(fs::read(folder.path().join("format")).unwrap(), b"2\n");
    assert_eq!(mode(folder.path()), 0o750);
}

#[test]
fn dropping_finishes_queued_writes_and_releases_the_folder() {
    let folder = tempdir().unwrap();
    for round in 0..15u8 {
        let disk = open(folder.path());
        assert_eq!(all_rows(&disk).len(), usize::from(round) * 20);
        let (sender, outcomes) = mpsc::channel();
        for index in 0..20 {
            let sender = sender.clone();
            disk.submit(
                put([round, index], ""),
                Box::new(move |done| sender.send(done).unwrap()),
            );
        }
        drop(disk);
        assert_eq!(outcomes.try_iter().filter(Result::is_ok).count(), 20);
        for name in ["lock", "db"] {
            let file = fs::File::open(folder.path().join(name)).unwrap();
            rustix::fs::flock(file, rustix::fs::FlockOperation::NonBlockingLockExclusive).unwrap();
        }
    }
}

#[test]
fn callbacks_may_panic_read_and_drop_the_store() {
    let folder = tempdir().unwrap();
    let disk = Arc::new(open(folder.path()));
    disk.submit(put("first", ""), Box::new(|_| panic!("a caller's bug")));

    let (release, released) = mpsc::channel();
    let (sender, read) = mpsc::channel();
    let last_owner = disk.clone();
    let done = move |_| {
        released.recv().unwrap();
        let value = last_owner.get(b"second");
        drop(last_owner);
        sender.send(value).unwrap();
    };
    disk.submit(put("second", "2"), Box::new(done));
    drop(disk);
    release.send(()).unwrap();
    assert_eq!(read.recv().unwrap().unwrap().unwrap(), b"2");
}

#[test]
fn a_full_queue_refuses_until_it_drains() {
    let folder = tempdir().unwrap();
    let disk = open(folder.path());
    let (release, released) = mpsc::channel();
    let (stall, stalled) = mpsc::channel();
    let hold_writer = move |_| {
        stall.send(()).unwrap();
        released.recv().unwrap()
    };
    disk.submit(Batch::new(), Box::new(hold_writer));
    stalled.recv().unwrap();

    // An expectation takes room in the queue and none on the disk.
    let heavy = || {
        let mut batch = Batch::new();
        batch.expect("absent", Some(vec![0; MAX_VALUE_BYTES]));
        batch
    };
    for _ in 0..7 {
        disk.submit(heavy(), Box::new(drop));
    }
    assert!(matches!(disk.write(heavy()), Err(Error::Busy)));
    release.send(()).unwrap();
    disk.write(Batch::new()).unwrap();
    assert!(matches!(disk.write(heavy()), Err(Error::Conflict)));
}

#[test]
fn overwriting_a_large_value_stays_bounded_on_disk() {
    let folder = tempdir().unwrap();
    let disk = open(folder.path());
    for round in 0..400 {
        disk.write(put("key", noise(round, 200_000))).unwrap();
        assert_eq!(blob_count(folder.path()), 0);
    }
    let bytes = fs::metadata(folder.path().join("db")).unwrap().len();
    assert!(bytes < 16_000_000, "80 MB of overwrites left {bytes} bytes");
}

#[test]
fn the_largest_pages_stay_out_of_blob_files() {
    let folder = tempdir().unwrap();
    let disk = open(folder.path());
    // Neighbours differ only in their last byte, so sled cannot shorten its index keys.
    let key = |number: u64| [noise(number / 64, MAX_KEY_BYTES - 1), vec![number as u8]].concat();
    let (mut fill, mut thin) = (Batch::new(), Batch::new());
    for number in 0..4000 {
        fill.put(key(number), vec![1; 4096]);
        if number % 5 > 0 {
            thin.delete(key(number));
        }
    }
    for batch in [fill, thin] {
        disk.write(batch).unwrap();
        assert_eq!(blob_count(folder.path()), 0);
    }
    assert_eq!(all_rows(&disk).len(), 800);
}

#[test]
fn scattered_writes_take_a_bounded_multiple_of_their_size() {
    let folder = tempdir().unwrap();
    let disk = open(folder.path());
    for number in 0..500 {
        disk.write(scattered(number)).unwrap();
    }
    drop(disk);
    // The values have 9.6 MB.
    let bytes = fs::metadata(folder.path().join("db")).unwrap().len();
    assert!(bytes < 28 << 20, "{bytes}");
    assert_eq!(whole_scattered(&open(folder.path())), 500);
}

/// As a relay's log does: large rows expire, and each leaves a small one behind.
#[test]
fn rows_that_expire_give_their_space_back_for_good() {
    let folder = tempdir().unwrap();
    let disk = open(folder.path());
    let key = |table: u8, number: u32| [&[table][..], &number.to_be_bytes()].concat();
    let mut sizes = Vec::new();
    for step in 0..2_000 {
        let mut batch = Batch::new();
        batch.put(key(1, step), vec![7; 16_000]);
        batch.put(key(2, step), vec![7; 32]);
        batch.delete(key(1, step.wrapping_sub(50)));
        disk.write(batch).unwrap();
        if step % 400 == 399 {
            sizes.push(folder.path().join("db").metadata().unwrap().len() >> 20);
        }
    }
    assert!(sizes.iter().all(|&mebibytes| mebibytes <= 10), "{sizes:?}");
}
