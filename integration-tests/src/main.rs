//! `sheaf-load` runs real SDK clients against a real relay, and measures both. `docs/load.md`
//! describes its workloads.

mod load;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match load::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            load::tell(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
