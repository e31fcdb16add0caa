//! The seeds that run with every `cargo test`.

use sheaf_simulation::{Fault, Report, Tally, run};

const QUICK_SEEDS: u64 = 120;

/// Each of these found a bug. They reach it only while the simulation draws its numbers as it does.
const REGRESSIONS: [(u64, &str); 8] = [
    (17, "a second stay in a replaced group went unread"),
    (314, "a successor's founder never got the title"),
    (1884, "the member who owed the title left"),
    (6634, "an admin that got the title late did not pass it on"),
    (2733, "a message of an earlier stay was reported as a gap"),
    (7493, "two such messages were reported as a gap"),
    (4891, "a later restore lost the notice of an earlier one"),
    (6480, "only the last of several lost groups was warned"),
];

#[test]
fn quick_seeds_pass_and_meet_every_fault() {
    let mut tally = Tally::default();
    for seed in 0..QUICK_SEEDS {
        tally += passing(seed, "a quick seed").tally;
    }
    for fault in Fault::ALL {
        assert!(tally.faults.contains_key(&fault), "no {fault:?}:\n{tally}");
    }
    for outcome in [
        "event: CannotOpen",
        "event: Continued",
        "event: Failed",
        "event: Gap, Closed",
        "event: Gap, Expired",
        "event: Restored",
        "failed write that landed",
        "failed write that was lost",
        "groups compared",
        "log: arrival",
        "log: change of roles",
        "log: leave request",
        "log: removal",
        "log: repair",
        "log: revocation",
        "messages delivered",
        "refusal: Stale",
        "seeds with no restore and no expiry",
        "send: queued, sent",
    ] {
        assert!(
            tally.outcomes.contains_key(outcome),
            "no {outcome}:\n{tally}"
        );
    }
}

#[test]
fn seeds_that_found_bugs_pass() {
    for (seed, bug) in REGRESSIONS {
        passing(seed, bug);
    }
}

#[test]
fn a_seed_gives_the_same_trace_twice() {
    let mut last = None;
    for seed in 14..20 {
        let report = run(seed);
        // Another thread has other hash keys, and another generator inside tokio.
        let again = std::thread::spawn(move || run(seed)).join().unwrap();
        assert!(report == again, "seed {seed} ran in two ways");
        let report = Some(report.tally);
        assert_ne!(report, last, "two seeds ran in one way");
        last = report;
    }
}

fn passing(seed: u64, what: &str) -> Report {
    let report = run(seed);
    let (trace, violations) = (report.trace.join("\n"), report.violations.join("\n"));
    assert!(
        violations.is_empty(),
        "{trace}\nseed {seed} ({what}):\n{violations}"
    );
    report
}
