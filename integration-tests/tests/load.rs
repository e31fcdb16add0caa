//! `sheaf-load` as a user runs it, at tiny sizes.

use std::{fs, path::Path, process::Output};

use serde_json::Value;
use sheaf_load::{processes::binary, stage::Stage};
use tempfile::TempDir;
use tokio::{net::TcpListener, process::Command};

/// A run that has ended.
struct Run {
    output: Output,
    folder: TempDir,
}

impl Run {
    async fn of(arguments: &str) -> Self {
        Self::with_paths(arguments, &[]).await
    }

    /// Measures a device, with the workspace's own programs as both the build and its baseline.
    async fn of_device(arguments: &str) -> Self {
        let daemon = binary("sheafd");
        let programs = Path::new(daemon.get_program()).parent().unwrap();
        let paths = [("--programs", programs), ("--baseline", programs)];
        let run = Self::with_paths(&format!("{arguments} --trials 1"), &paths).await;
        run.failed_only_on_its_targets();
        run
    }

    /// Also checks that the run leaves no temporary file behind.
    async fn with_paths(arguments: &str, paths: &[(&str, &Path)]) -> Self {
        let paths = paths.iter().flat_map(|it| [it.0.as_ref(), it.1]);
        let (folder, scratch) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let output = Command::new(env!("CARGO_BIN_EXE_sheaf-load"))
            .args(arguments.split(' '))
            .args(paths)
            .current_dir(&folder)
            .env("TMPDIR", scratch.path())
            .output();
        let output = output.await.unwrap();
        assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0);
        Self { output, folder }
    }

    #[track_caller]
    fn exits(&self, code: i32, saying: &str) {
        let stderr = String::from_utf8_lossy(&self.output.stderr);
        assert_eq!(self.output.status.code(), Some(code), "{stderr}");
        assert!(stderr.contains(saying), "{stderr}");
    }

    /// How fast the machine is decides which targets are met. Whichever they are, the exit code and
    /// the error must follow from them alone, so every check on the messages must have passed.
    #[track_caller]
    fn failed_only_on_its_targets(&self) {
        let missed = self.file("results.json").matches(r#""met": false"#).count();
        if missed == 0 {
            return self.exits(0, "Every check passed");
        }
        self.exits(1, "MISSED");
        let failure = self.json()["failure"].as_str().unwrap().to_owned();
        let is_miss = Vec::from_iter(failure.split("; ").map(|it| it.ends_with(": MISSED)")));
        assert_eq!(is_miss, vec![true; missed], "{failure}");
    }

    /// A workload's two rows, which are for the SDK and for the daemon.
    #[track_caller]
    fn both_ways(&self, workload: &str) -> [Value; 2] {
        let [sdk, daemon] = self.rows(workload).try_into().unwrap();
        assert_eq!([&sdk["through"], &daemon["through"]], ["sdk", "sheafd"]);
        [sdk, daemon]
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join("target/load").join(name)).unwrap()
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.file("results.json")).unwrap()
    }

    fn rows(&self, workload: &str) -> Vec<Value> {
        let mut rows = self.json()["results"].as_array().unwrap().clone();
        rows.retain(|it| it["workload"] == workload);
        rows
    }
}

fn number(row: &Value, key: &str) -> f64 {
    row[key].as_f64().unwrap()
}

/// Checks that a figure has an upper bound, and that the verdict follows from the figure.
#[track_caller]
fn has_bound(row: &Value, name: &str, unit: &str, bound: f64) {
    let (figure, target) = (
        number(row, &format!("{name}{unit}")),
        format!("{name}_target"),
    );
    assert_eq!(row[&target]["target"], format!("at most {bound}"));
    assert_eq!(row[&target]["met"], figure <= bound);
}

/// A member's share of a commit has 2,261 bytes, and all that it gets for an update at most 2,700.
#[track_caller]
fn is_one_update(bytes: f64) {
    assert!((2_261.0..=2_700.0).contains(&bytes), "{bytes}");
}

#[tokio::test]
async fn every_workload_passes_and_is_reported_three_ways() {
    let sizes = "--members 4,2 --sample 3 --messages 6 --rate 200 --rounds 3 --missed 4";
    let run = Run::of(&format!("{sizes} --stores memory")).await;
    run.exits(0, "Every check passed");
    assert_eq!(run.json()["status"], "passed");
    assert_eq!(run.json()["setup"]["relay"], "in-process");
    let tables = String::from_utf8_lossy(&run.output.stdout);
    assert!(run.file("results.md").starts_with(&*tables));
    assert_eq!(tables.matches("\n## ").count(), 6);
    for workload in ["bytes", "chat", "updates", "churn", "join", "absence"] {
        let plot = run.file(&format!("{workload}-bytes.svg"));
        assert!(plot.contains("<circle") && !plot.contains("NaN"), "{plot}");
    }

    let row = |workload| run.rows(workload).pop().unwrap();
    let (chat, join) = (row("chat"), row("join"));
    assert_eq!([&chat["members"], &chat["sample"]], [4, 3]);
    assert!((100.0..1_000.0).contains(&number(&chat, "download_bytes")));
    assert!(number(&chat, "delivery_p50_ms") <= number(&chat, "delivery_p99_ms"));
    is_one_update(number(&row("updates"), "download_bytes"));
    assert!(number(&row("churn"), "download_bytes") > 2_261.0);
    assert!(number(&join, "total_bytes") > 3.0 * number(&join, "join_bytes"));
    assert!(number(&row("absence"), "download_bytes") > 4.0 * 2_261.0);
}

#[tokio::test]
async fn a_week_is_lived_through_and_set_beside_mls() {
    let run = Run::of("week --members 17 --sample 2").await;
    run.exits(0, "Every check passed");
    let [week] = run.rows("week").try_into().unwrap();
    let count = |name: &str| number(&week, name);
    assert!((16.0..=34.0).contains(&count("silent_updates")), "{week}");
    assert!((110.0..=133.0).contains(&count("active_updates")), "{week}");
    // A commit comes about every 12 hours, and the other updates are renewals.
    assert!((10.0..=28.0).contains(&count("active_commits")), "{week}");
    let renewals = count("active_updates") - count("active_commits");
    let least = 2_261.0 * (count("active_commits") - 7.0) + 128.0 * renewals;
    assert!(
        (least..2_261.0 * 119.0).contains(&count("active_bytes")),
        "{week}"
    );
    // MLS has a key of 1,216 bytes in each update.
    assert!(count("active_mls_bytes") > 1_216.0 * 100.0, "{week}");
    // The answers to a probe every 210 seconds have 39 bytes each.
    assert!((100e3..300e3).contains(&count("upkeep_bytes")), "{week}");
    let plot = run.file("beside-mls.svg");
    assert!(
        plot.contains("MLS, silent") && !plot.contains("NaN"),
        "{plot}"
    );
}

#[tokio::test]
async fn every_workload_passes_on_the_other_suites() {
    let sizes = "--members 5 --sample 3 --messages 3 --rate 200 --rounds 1 --missed 2";
    // A share of 3,221 bytes and two signatures of 3,373; a share of 1,168 and two of 64.
    for (suite, relay, least) in [
        ("mm1024", "process", 9_967.0),
        ("xwing", "in-process", 1_296.0),
    ] {
        let run = Run::of(&format!(
            "{sizes} --stores memory --relay {relay} --suite {suite}"
        ))
        .await;
        run.exits(0, "Every check passed");
        assert_eq!(run.json()["setup"]["suite"], suite);
        let update = number(&run.rows("updates")[0], "download_bytes");
        assert!(
            (least..least + 400.0).contains(&update),
            "{suite}: {update}"
        );
    }
}

#[tokio::test]
async fn a_full_tree_spares_the_committer_and_the_total_counts_every_member() {
    let run = Run::of("bytes --members 20 --sample 2 --relay process --stores memory").await;
    run.exits(0, "This run registers 20 accounts");
    let [fresh, full] = run.rows("bytes").try_into().unwrap();
    assert_eq!([&fresh["tree"], &full["tree"]], ["fresh", "full"]);
    for row in [&fresh, &full] {
        let download = number(row, "download_bytes");
        is_one_update(download);
        let counted = number(row, "upload_bytes") + number(row, "fetched_bytes") + 19.0 * download;
        assert!((counted..counted + download).contains(&number(row, "total_bytes")));
    }
    // One node's key of 1,216 bytes stands in for those of four leaves.
    let spared = number(&fresh, "fetched_bytes") - number(&full, "fetched_bytes");
    assert_eq!((spared / 1_216.0).round(), 3.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_fails_at_a_given_relay_says_where_and_keeps_what_it_has() {
    let stage = Stage::start_with(|config| config.limits.devices_per_group = 2).await;
    let run = Run::of(&format!("join --members 2,3 --invite {}", stage.invite())).await;
    run.exits(1, "error: join, 3 members, adding: ");
    assert_eq!(run.json()["status"], "failed");
    assert_eq!(run.json()["setup"]["stores"], "disk");
    assert_eq!(run.rows("join").len(), 1);
    assert!(!run.file("results.json").contains("sheaf://"));
}

/// How fast the relay is decides nothing here: only that each verdict follows from its figure.
#[tokio::test]
async fn the_relay_is_measured_and_a_missed_target_fails_the_run() {
    let sizes = "--devices 11 --senders 8 --seconds 1 --members 18";
    // Enough for the relay to pause between wake-ups.
    let sizes = format!("{sizes} --followers 50 --messages 20");
    let workloads = "growth devices senders fan-out stored --sample 3";
    let run = Run::of(&format!("{workloads} {sizes} --memory-mib 1")).await;
    run.exits(1, "devices, relay peak, MiB: ");
    run.exits(1, "(under 1: MISSED)");
    assert_eq!(run.json()["status"], "failed");

    let [growth] = run.rows("growth").try_into().unwrap();
    assert!(number(&growth, "warm_update_ms") > 0.0);
    let [together, singly, apart, _] = run.rows("senders").try_into().unwrap();
    assert_eq!([&together["groups"], &apart["groups"]], [1, 8]);
    assert_eq!([&together["per_call"], &singly["per_call"]], [16, 1]);
    let [pipelined, single] = run.rows("stored").try_into().unwrap();
    assert_eq!([&pipelined["messages"], &single["messages"]], [128, 24]);
    has_bound(&single, "disk", "_bytes", 800.0);
    let [fan_out] = run.rows("fan-out").try_into().unwrap();
    for (row, baseline, ratio, target) in [
        (&together, "bare_per_second", "share_of_bare", 1.0),
        (&fan_out, "bare_per_second", "share_of_bare", 0.5),
    ] {
        let (measured, baseline) = (number(row, ratio), number(row, baseline));
        // The two rates are rounded.
        assert!((measured * baseline - number(row, "per_second")).abs() <= 1.0 + measured);
        assert_eq!(row[format!("{ratio}_target")]["met"], measured >= target);
    }

    let run = Run::of("devices --devices 2").await;
    run.exits(0, "Every check passed");
    assert!(String::from_utf8_lossy(&run.output.stdout).contains("(under 1024: met)"));
}

#[tokio::test]
async fn a_search_is_measured_against_a_page() {
    let run = Run::of_device("search --messages 40").await;
    let rows = run.rows("search");
    assert_eq!(rows.len(), 9);
    for row in rows {
        let ratio = number(&row, "all_us") / number(&row, "page_us");
        assert!((number(&row, "all_against_page") / ratio - 1.0).abs() < 0.05);
        has_bound(&row, "one_against_page", "", 5.0);
    }
}

#[tokio::test]
async fn a_home_is_measured_as_it_grows() {
    let run = Run::of_device("disk open offline --messages 20 --history 12,3 --queued 9").await;
    assert_eq!(run.json()["setup"]["stores"], "disk");
    let [disk] = run.rows("disk").try_into().unwrap();
    assert_eq!(disk["messages"], 20);
    has_bound(&disk, "sender", "_bytes", 600.0);
    has_bound(&disk, "reader", "_bytes", 600.0);

    let open = run.rows("open");
    assert_eq!(open.len(), 4);
    for (rows, interface) in open.chunks(2).zip(["sdk", "sheafd"]) {
        let (small, large) = (&rows[0], &rows[1]);
        assert_eq!([&small["through"], &large["through"]], [interface; 2]);
        assert_eq!([&small["messages"], &large["messages"]], [3, 12]);
        let ratio = number(large, "opening_ms") / number(small, "opening_ms");
        assert!((number(large, "against_the_smallest") / ratio - 1.0).abs() < 0.05);
        has_bound(large, "against_the_smallest", "", 1.2);
    }
    for row in run.both_ways("offline") {
        assert_eq!(row["queued"], 9);
        let ratio = number(&row, "last_us") / number(&row, "first_us");
        assert!((number(&row, "last_against_first") / ratio - 1.0).abs() < 1e-6);
        has_bound(&row, "last_against_first", "", 1.2);
    }
}

/// No machine can be faster than the proxy lets it be, so the lower bounds hold on any.
#[tokio::test]
async fn round_trips_are_counted_through_the_proxy() {
    let sizes = "--round-trip-ms 20 --burst 4 --file-mib 1";
    let run = Run::of_device(&format!("outbox connect transfer {sizes}")).await;
    let counts = |row: &Value, time: &str, name: &str, least: f64, bound: f64| {
        assert!(number(row, name) >= least, "{row}");
        assert!((number(row, name) - number(row, time) / 20.0).abs() <= 0.501);
        has_bound(row, name, "", bound);
    };
    for row in run.both_ways("outbox") {
        assert_eq!(row["messages"], 4);
        counts(&row, "burst_ms", "burst_round_trips", 1.0, 3.0);
        counts(&row, "other_group_ms", "other_group_round_trips", 1.0, 1.0);
    }
    for row in run.both_ways("connect") {
        // One each for the handshakes of TCP and TLS, and at least one call.
        counts(&row, "time_ms", "round_trips", 3.0, 3.0);
    }
    for row in run.both_ways("transfer") {
        assert_eq!(row["file_mib"], 1.0);
        for (way, goal) in [("up", 13.5), ("down", 21.0)] {
            let speed = number(&row, &format!("{way}_mb_per_second"));
            // The file crossed the proxy while it was timed, and was not fetched before.
            assert!(speed <= 1.048_576 / 0.02, "{row}");
            let near = number(&row, &format!("{way}_with_no_delay_mb_per_second"));
            let target = &row[format!("{way}_target")];
            let bound = target["target"].as_str().unwrap().strip_prefix("at least ");
            let bound: f64 = bound.unwrap().parse().unwrap();
            assert!(bound <= near.min(goal), "{row}");
            assert_eq!(target["met"], speed >= bound);
        }
    }
}

#[tokio::test]
async fn a_daemon_is_compared_with_the_baseline() {
    let run = Run::of_device("throughput --messages 40").await;
    let [one, many] = run.rows("throughput").try_into().unwrap();
    assert_eq!([&one["in_flight"], &many["in_flight"]], [1, 32]);
    assert!(one.get("times_the_baseline_target").is_none());
    let ratio = number(&many, "times_the_baseline");
    let expected = ratio * number(&many, "baseline_per_second");
    // The two rates are rounded.
    assert!((expected - number(&many, "per_second")).abs() <= 1.0 + ratio);
    assert_eq!(many["times_the_baseline_target"]["met"], ratio >= 10.0);
}

#[tokio::test]
async fn costs_and_calls_are_timed() {
    let sizes = "--messages 60 --conversations 3 --large-group 3 --file-mib 1";
    let run = Run::of_device(&format!("costs calls {sizes}")).await;
    let costs = run.rows("costs");
    assert_eq!(costs.len(), 5);
    for row in costs {
        let ratio = number(&row, "times_better");
        assert_eq!(row["times_better_target"]["met"], ratio >= 5.0);
    }
    let calls = run.rows("calls");
    assert!(calls.len() >= 60, "{calls:?}");
    assert!(calls.iter().all(|it| number(it, "rust_ms") > 0.0));
}

#[tokio::test]
async fn missing_programs_are_named() {
    let run = Run::of("connect --programs nowhere").await;
    run.exits(1, r#"there is no "nowhere/sheafd""#);
}

#[tokio::test]
async fn a_relay_that_never_answers_ends_the_run() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = silent.local_addr().unwrap();
    let invite = format!("sheaf://{address}/AAAA/{}", "A".repeat(43));
    let run = Run::of(&format!("bytes --timeout 1 --invite {invite}")).await;
    run.exits(1, "registering: stuck at 0 of 2");
}

#[tokio::test]
async fn bad_arguments_are_named() {
    for (arguments, problem) in [
        ("gossip", "possible values: bytes, chat"),
        ("--members 1", "1 is not in 2..=32768"),
        ("--members 10,many", "'many' for '--members"),
        ("--sample -3", "'-3' for '--sample"),
        ("--suite mm", "possible values: mm768, mm1024, xwing"),
        ("--rate 0", "'0' for '--rate"),
        ("--queued 10001", "10001 is not in 2..=10000"),
        (
            "disk --invite sheaf://127.0.0.1:1/AAAA",
            "need a relay on this",
        ),
        ("week --invite sheaf://127.0.0.1:1/AAAA", "with week"),
        ("--invite nonsense", "an invite starts with sheaf://"),
        ("--invite nonsense --relay process", "cannot be used with"),
    ] {
        Run::of(arguments).await.exits(2, problem);
    }
    let run = Run::of("--out /dev/null/results").await;
    run.exits(1, "cannot make the folder");
}
