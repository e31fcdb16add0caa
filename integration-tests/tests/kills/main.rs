//! SIGKILLs of the real relay and daemons, while their members send and commit.

mod load;
mod verdict;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use sheaf_load::{
    processes::{Service, invite},
    stage::DEADLINE,
};
use tokio::runtime::Runtime;

use load::Member;

const KILLS: usize = 200;
const SEED: u64 = 0x5eaf;
const NAMES: [&str; 4] = ["alice", "bob", "carol", "dave"];

/// What the load shares with the thread that kills.
#[derive(Default)]
struct Progress {
    /// Requests that the relay has acknowledged.
    acknowledged: AtomicUsize,
    stop: AtomicBool,
}

#[test]
fn two_hundred_kills_lose_and_double_nothing() {
    let (folder, runtime) = (tempfile::tempdir().unwrap(), Runtime::new().unwrap());
    let data = folder.path().join("relay");
    let homes = NAMES.map(|name| folder.path().join(name));
    let mut services = Vec::from_iter(homes.iter().map(|home| Service::daemon(home)));
    let relay = Service::relay(&data, "127.0.0.1:0");
    let (address, invite) = (relay.address.clone(), invite(&data, NAMES.len() as u32));
    services.push(relay);
    let members = runtime.block_on(load::gather(&services[..NAMES.len()], &invite));

    let (progress, mut rng) = (Arc::new(Progress::default()), StdRng::seed_from_u64(SEED));
    let start =
        |member: &Member| runtime.spawn(member.clone().work(rng.random(), progress.clone()));
    let workers: Vec<_> = members.iter().map(start).collect();
    for kill in 0..KILLS {
        await_progress(&progress, kill);
        std::thread::sleep(Duration::from_micros(rng.random_range(0..60_000)));
        // A third of the kills are the relay's.
        let victim = rng.random_range(0..NAMES.len() * 3 / 2).min(NAMES.len());
        drop(services.remove(victim));
        let restarted = match homes.get(victim) {
            Some(home) => Service::daemon(home),
            None => Service::relay(&data, &address),
        };
        services.insert(victim, restarted);
    }
    await_progress(&progress, KILLS);
    progress.stop.store(true, SeqCst);

    runtime.block_on(async {
        let mut ledgers = Vec::new();
        for worker in workers {
            let finished = tokio::time::timeout(DEADLINE, worker).await;
            ledgers.push(finished.expect("a call hangs").unwrap());
        }
        verdict::check(&members, &ledgers).await;
    });
    services.into_iter().for_each(Service::stop);
}

/// Each member has one request under way, so at least one of these began after the restart.
fn await_progress(progress: &Progress, kills: usize) {
    let wanted = progress.acknowledged.load(SeqCst) + NAMES.len() + 1;
    let deadline = Instant::now() + DEADLINE;
    while progress.acknowledged.load(SeqCst) < wanted {
        assert!(
            Instant::now() < deadline,
            "the load is stuck after {kills} kills"
        );
        std::thread::sleep(Duration::from_millis(2));
    }
}
