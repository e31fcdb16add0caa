//! Gives each library's program turns at each workload, and holds Sheaf to its targets.

mod contender;
mod table;

use std::{env, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use harness::Workload;

use contender::Contender;

fn main() -> Result<ExitCode> {
    let target = env::args_os().nth(1).map(PathBuf::from);
    let target = target.context("usage: harness TARGET_DIRECTORY [SCRIPT_FOR_THE_BROWSER]")?;
    let sheaf = target.join("sheaf/time-sheaf");
    let met = if let Some(script) = env::args().nth(2) {
        let mut contenders = [
            Contender::start("Sheaf", "node".as_ref(), &[&script, "sheaf"])?,
            Contender::start("ts-mls", "node".as_ref(), &[&script, "ts-mls"])?,
            Contender::start("Native", &sheaf, &[])?,
        ];
        let workloads = [
            Workload::UPDATE_WARM,
            Workload::UPDATE_FRESH,
            Workload::JOIN_FRESH,
        ];
        take_turns(&mut contenders, &workloads, 5)?;
        table::print_for_browser(&contenders)?
    } else {
        let mls_rs = target.join("peers/time-mls-rs");
        let mut contenders = [
            Contender::start("Sheaf", &sheaf, &[])?,
            Contender::start("mls-rs", &mls_rs, &[])?,
            Contender::start("mls-rs*", &mls_rs, &["--tree-in-welcome"])?,
            Contender::start("OpenMLS", &target.join("peers/time-openmls"), &[])?,
        ];
        take_turns(&mut contenders, &Workload::ALL, 11)?;
        table::print(&contenders)?
    };
    Ok(ExitCode::from(u8::from(!met)))
}

fn take_turns(contenders: &mut [Contender], workloads: &[Workload], rounds: usize) -> Result<()> {
    for round in 1..=rounds {
        eprintln!("round {round} of {rounds}");
        for workload in workloads {
            contenders
                .iter_mut()
                .try_for_each(|it| it.turn(*workload))?;
        }
    }
    for Contender { name, about, .. } in contenders {
        println!("{name:<9}{about}");
    }
    Ok(())
}
