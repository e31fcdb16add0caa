//! `sheaf-relay serve`.

use std::{io, io::Write};

use tokio::signal::unix::{SignalKind, signal};

use crate::{
    cli::{common::Outcome, settings::Settings},
    core::limits::Limits,
    server::Server,
};

pub(super) async fn run(settings: Settings) -> Outcome {
    let mut config = settings.config;
    config.operator_socket = true;
    fit_open_files(&mut config.limits);

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let server = Server::start(config).await?;
    let mut lines = format!("listening on {}\n", server.local_addr());
    if let Some(address) = server.web_addr() {
        lines += &format!("serving the web on {address}\n");
    }
    if let Err(error) = io::stdout().write_all(lines.as_bytes()) {
        tracing::warn!(%error, "cannot write to standard output");
    }
    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    tracing::info!("shutting down");
    server.shutdown().await;
    Ok(())
}

/// Raises the limit on open files, and keeps connections from taking those that the store needs.
fn fit_open_files(limits: &mut Limits) {
    const RESERVED: u64 = 128;
    let wanted = (limits.connections as u64).saturating_add(RESERVED);
    match rlimit::increase_nofile_limit(wanted) {
        Ok(files) if files >= wanted => {}
        Ok(files) => {
            limits.connections = files.saturating_sub(RESERVED).max(1) as usize;
            tracing::warn!(
                "the system allows {files} open files, so the relay takes {} connections; \
                 raise the hard limit (ulimit -Hn) for more",
                limits.connections
            );
        }
        Err(error) => tracing::warn!(%error, "cannot raise the limit on open files"),
    }
}
