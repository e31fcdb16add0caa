//! A deterministic simulation of Sheaf: the real SDK and the real relay, joined without a socket,
//! on one thread with simulated time. The workload, the faults, the delays and every key come from
//! one seed, so a seed that fails does so again, step for step.
//!
//! A run has three phases: users act while faults strike, the faults stop and everything settles,
//! and the [`oracle`] compares each device with what the relay wrote to its disk.

mod calls;
mod device;
mod disk;
mod incidents;
mod ledger;
mod mishaps;
mod network;
pub mod oracle;
mod panics;
mod phases;
mod plan;
mod relay;
mod setting;
mod settling;
mod simulation;
mod tally;
mod tap;
mod workload;
mod world;

pub use plan::Fault;
pub use tally::Tally;

use simulation::Simulation;
use world::World;

/// What one seed did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// The promises that were broken. Empty if the seed passes.
    pub violations: Vec<String>,
    /// Every action, fault and log entry in order, and then each device's history.
    pub trace: Vec<String>,
    /// How often each fault struck and each outcome came about.
    pub tally: Tally,
}

/// Runs one seed on the calling thread. A panic in any task counts as a violation.
pub fn run(seed: u64) -> Report {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .expect("a runtime without I/O needs nothing from the system");
    let world = runtime.block_on(async { World::new(seed) });
    let panics = panics::during(|| runtime.block_on(Simulation::run(world.clone())));
    for panic in panics {
        world.violation(panic);
    }
    world.report()
}
