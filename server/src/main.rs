//! `sheaf-relay`: runs a relay, and looks after it.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    sheaf_relay::cli::main()
}
