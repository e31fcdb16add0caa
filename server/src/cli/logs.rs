//! Logs on standard error, as text or JSON.

use std::{io, io::IsTerminal};

use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::cli::settings::LogFormat;

pub(super) fn init(format: LogFormat, level: Level) {
    // At their finer levels, libraries print headers and the parameters of queries.
    let filter = Targets::new()
        .with_default(level.min(Level::WARN))
        .with_target("sheaf", level);
    let logs = tracing_subscriber::registry().with(filter);
    // Reporting that stderr is closed or full would panic.
    let lines = fmt::layer()
        .with_writer(io::stderr)
        .log_internal_errors(false);
    match format {
        LogFormat::Text => logs
            .with(lines.with_ansi(io::stderr().is_terminal()))
            .init(),
        LogFormat::Json => {
            logs.with(lines.json().flatten_event(true)).init();
            std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "a bug")));
        }
    }
}
