//! What `sheafd` and `sheaf` share as processes.

use std::{
    io::{self, IsTerminal},
    sync::LazyLock,
};

use sheaf_crypto::Backend;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The release, and the cryptographic back end that this process uses.
pub fn version() -> &'static str {
    static VERSION: LazyLock<String> = LazyLock::new(|| {
        format!(
            "{} ({} back end)",
            env!("CARGO_PKG_VERSION"),
            Backend::current()
        )
    });
    &VERSION
}

/// The requests to stop: SIGINT, SIGTERM and, on a terminal, SIGHUP. They no longer end the process
/// by themselves.
#[derive(Debug)]
pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Option<Signal>,
}

impl Signals {
    /// Starts to catch the signals.
    pub fn catch() -> io::Result<Self> {
        // SIGHUP is caught only on a terminal. Catching it under `nohup` would undo that command.
        let on_terminal = io::stdout().is_terminal() || io::stderr().is_terminal();
        Ok(Self {
            hangup: on_terminal
                .then(|| signal(SignalKind::hangup()))
                .transpose()?,
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    /// Waits for a signal, and returns the exit code that a shell would report for it.
    pub async fn next(&mut self) -> u8 {
        tokio::select! {
            _ = self.interrupt.recv() => 130,
            _ = self.terminate.recv() => 143,
            Some(()) = async { self.hangup.as_mut()?.recv().await } => 129,
        }
    }
}
