//! `sheaf-load`: real SDK clients against a real relay, with bytes counted at the socket.
//! `docs/load.md` is its page.

mod load;

use std::process::ExitCode;

fn main() -> ExitCode {
    match load::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            load::tell(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
