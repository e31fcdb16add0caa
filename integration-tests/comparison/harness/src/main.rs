//! Gives each library's program turns at each workload, and holds Sheaf to its targets.

mod contender;
mod table;

use std::{env, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use harness::Workload;

use contender::Contender;

const ROUNDS: usize = 11;

fn main() -> Result<ExitCode> {
    let target = env::args_os().nth(1).map(PathBuf::from);
    let target = target.context("usage: harness TARGET_DIRECTORY")?;
    let (mls_rs, openmls) = ("peers/time-mls-rs", "peers/time-openmls");
    let mut contenders = [
        Contender::start("Sheaf", &target.join("sheaf/time-sheaf"), &[])?,
        Contender::start("mls-rs", &target.join(mls_rs), &[])?,
        Contender::start("mls-rs*", &target.join(mls_rs), &["--tree-in-welcome"])?,
        Contender::start("OpenMLS", &target.join(openmls), &[])?,
    ];
    for round in 1..=ROUNDS {
        eprintln!("round {round} of {ROUNDS}");
        for workload in 0..Workload::ALL.len() {
            for contender in &mut contenders {
                contender.turn(workload)?;
            }
        }
    }
    let met = table::print(&contenders)?;
    Ok(ExitCode::from(u8::from(!met)))
}
