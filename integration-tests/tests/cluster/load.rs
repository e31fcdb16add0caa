//! `sheaf-load cluster`, whose senders race for one log through three relays.

use std::{fs, process::Command};

use serde_json::Value;
use sheaf_load::nats::Nats;

/// The run reads every acknowledged message back. How fast the relays are decides nothing here.
#[test]
fn pipelined_senders_at_three_relays_lose_and_double_nothing() {
    if Nats::new().is_none() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_sheaf-load"));
    command.args(["cluster", "--senders=8", "--seconds=1", "--out"]);
    let output = command.arg(folder.path()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    let results = fs::read_to_string(folder.path().join("results.json")).unwrap();
    let results: Value = serde_json::from_str(&results).unwrap();
    // A workload gives its rows only once its checks have passed.
    let rows = results["results"].as_array().unwrap();
    assert_eq!(rows.len(), 2, "{said}");
    let met = rows
        .iter()
        .all(|it| it["share_of_one_target"]["met"] == true);
    assert_eq!(output.status.success(), met, "{said}");
}
