//! The seeds that run with every `cargo test`.

use sheaf_simulation::{Fault, Report, Tally, run};

const QUICK_SEEDS: u64 = 120;

#[test]
fn quick_seeds_pass_and_meet_every_fault() {
    let mut tally = Tally::default();
    for seed in 0..QUICK_SEEDS {
        tally += passing(seed).tally;
    }
    for fault in Fault::ALL {
        assert!(tally.faults.contains_key(&fault), "no {fault:?}:\n{tally}");
    }
    for outcome in [
        "call: Delete done",
        "call: Edit done",
        "call: Join done",
        "call: Leave done",
        "call: Open done",
        "call: Recover done",
        "call: Remove failed for a cause",
        "call: ReplaceKey done",
        "call: Revoke done",
        "call: Send queued, then done",
        "call: Send queued, then failed for a cause",
        "call: SendFile done",
        "call: Title done",
        "changes to the outbox",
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
        "log: backlog",
        "log: change of roles",
        "log: commit of a title",
        "log: eviction",
        "log: leave request",
        "log: new account key",
        "log: removal",
        "log: renewal",
        "log: repair",
        "log: revocation",
        "lost phones",
        "messages delivered",
        "refusal: Stale",
        "seeds with no restore and no expiry",
    ] {
        assert!(
            tally.outcomes.contains_key(outcome),
            "no {outcome}:\n{tally}"
        );
    }
}

/// Each meets a case that about one seed in 10,000 does.
#[test]
fn rare_seeds_pass() {
    // A successor whose welcome vouches for an acceptance; a rival that comes before its founder has
    // been carried over; a profile from an earlier stay; an update that accepts; a deleted post that a
    // restore sends again; a title that is made again by a device that is then removed; a key package
    // that arrives late; a challenge that a restart forgets.
    for seed in [1_840, 1_299, 4_905, 9_307, 3_475, 3_633, 6_177, 8_254] {
        passing(seed);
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

fn passing(seed: u64) -> Report {
    let report = run(seed);
    let (trace, violations) = (report.trace.join("\n"), report.violations.join("\n"));
    assert!(violations.is_empty(), "{trace}\nseed {seed}:\n{violations}");
    report
}
