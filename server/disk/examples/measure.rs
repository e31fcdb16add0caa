//! Measures the figures in `docs/storage.md`, in a temporary folder (set `TMPDIR` to choose a disk).

use std::error::Error;
use std::fs;
use std::path::Path;
use std::sync::mpsc;
use std::time::Instant;

use sheaf_disk::{Batch, Disk, MAX_VALUE_BYTES, Options, Store};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let root = tempfile::tempdir()?;
    overwrites(&root.path().join("overwrites"))?;
    small_rows(&root.path().join("small"))?;
    largest_value(&root.path().join("large"))
}

fn overwrites(folder: &Path) -> Outcome {
    let disk = Disk::open(folder, Options::default())?;
    let mut peak = 0;
    for round in 0..2000 {
        disk.write(put(0, vec![round as u8; 200_000]))?;
        peak = peak.max(log_megabytes(folder)?);
    }
    let blobs = fs::read_dir(folder.join("blobs"))?.count();
    println!("2,000 overwrites of 200 kB: at most {peak} MB, {blobs} blob files");
    Ok(())
}

fn small_rows(folder: &Path) -> Outcome {
    const SINGLY: u32 = 1000;
    const QUEUED: u32 = 100_000;
    let disk = Disk::open(folder, Options::default())?;

    let start = Instant::now();
    for key in 0..SINGLY {
        disk.write(put(key, vec![1; 1000]))?;
    }
    let singly = f64::from(SINGLY) / start.elapsed().as_secs_f64();

    let start = Instant::now();
    let (sender, outcomes) = mpsc::channel();
    for key in SINGLY..SINGLY + QUEUED {
        let sender = sender.clone();
        disk.submit(
            put(key, vec![1; 1000]),
            Box::new(move |done| drop(sender.send(done))),
        );
    }
    drop(sender);
    outcomes.iter().collect::<Result<(), _>>()?;
    let queued = f64::from(QUEUED) / start.elapsed().as_secs_f64();
    println!(
        "1 kB batches: {singly:.0}/s singly, {queued:.0}/s queued ({:.0}x)",
        queued / singly
    );

    drop(disk);
    let start = Instant::now();
    let _disk = Disk::open(folder, Options::default())?;
    println!(
        "101 MB of rows: {} MB, opened in {:.2?}",
        log_megabytes(folder)?,
        start.elapsed()
    );
    Ok(())
}

fn largest_value(folder: &Path) -> Outcome {
    let disk = Disk::open(folder, Options::default())?;
    let start = Instant::now();
    disk.write(put(0, vec![1; MAX_VALUE_BYTES]))?;
    println!(
        "64 MiB value: {} MB, written in {:.2?}",
        log_megabytes(folder)?,
        start.elapsed()
    );
    Ok(())
}

fn put(key: u32, value: Vec<u8>) -> Batch {
    let mut batch = Batch::new();
    batch.put(key.to_be_bytes(), value);
    batch
}

fn log_megabytes(folder: &Path) -> Outcome<u64> {
    Ok(fs::metadata(folder.join("db"))?.len() / 1_000_000)
}
