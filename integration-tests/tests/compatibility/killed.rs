//! A process that is killed while it migrates a home of version 1.

use std::{
    env,
    path::Path,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use sheaf_load::stage::copy_folder;

use crate::stored::{facts, includes, shown, unpack};

const HOME: &str = "bob";
const IN_CHILD: &str = "SHEAF_TEST_MIGRATE";
const KILLS: u32 = 24;

/// Returns once a child has begun to migrate the home in `folder`.
fn begin(folder: &Path) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    command.arg("a_kill_at_any_moment").env(IN_CHILD, folder);
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    while !folder.join(HOME).join("home.db").exists() && child.try_wait().unwrap().is_none() {
        sleep(Duration::from_micros(200));
    }
    child
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kill_at_any_moment_leaves_the_home_whole() {
    let original = unpack();
    let facts = facts(original.path());
    let time = facts["time"].as_u64().unwrap();
    if let Some(folder) = env::var_os(IN_CHILD) {
        shown(Path::new(&folder), HOME, time).await;
        return;
    }
    let copy = || {
        let folder = tempfile::tempdir().unwrap();
        copy_folder(&original.path().join(HOME), &folder.path().join(HOME));
        folder
    };
    let is_migrated = |folder: &Path| !folder.join(HOME).join("store").exists();

    let unhurt = copy();
    let witness = unhurt.path().join("old log");
    std::fs::hard_link(unhurt.path().join(HOME).join("store/db"), &witness).unwrap();
    let (mut child, began) = (begin(unhurt.path()), Instant::now());
    while !is_migrated(unhurt.path()) && child.try_wait().unwrap().is_none() {
        sleep(Duration::from_micros(200));
    }
    let whole = began.elapsed();
    assert!(child.wait().unwrap().success());
    let old_log = std::fs::read(witness).unwrap();
    assert!(!old_log.is_empty() && old_log.iter().all(|it| *it == 0));

    let mut cut_short = 0;
    for kill in 0..KILLS {
        let folder = copy();
        let mut child = begin(folder.path());
        sleep(whole * kill / (KILLS - 2));
        child.kill().unwrap();
        child.wait().unwrap();
        cut_short += u32::from(!is_migrated(folder.path()));
        let now = shown(folder.path(), HOME, time).await;
        assert!(
            includes(&now, &facts["shown"][HOME]),
            "kill {kill}: {now:#}"
        );
        assert!(is_migrated(folder.path()));
    }
    println!("{cut_short} of {KILLS} migrations were cut short");
    assert!(cut_short > 0);
}
