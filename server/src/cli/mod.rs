//! The `sheaf-relay` program. It is no part of the library's API.

mod client;
mod commands;
mod common;
mod logs;
mod settings;

use std::{env, io, io::Write, process::ExitCode};

use clap::{CommandFactory, FromArgMatches};
pub use client::running_admin;
use commands::Command;
use common::Outcome;
use settings::{LogFormat, Settings};
use sheaf_crypto::Backend;

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    let (format, outcome) = match parse() {
        Ok((command, settings)) => (settings.log_format, run(command, settings)),
        Err(error) => (LogFormat::Text, Err(error)),
    };
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    match format {
        LogFormat::Json => tracing::error!(%error, "the command failed"),
        // There is nowhere else to report a closed stderr.
        LogFormat::Text => drop(writeln!(io::stderr(), "error: {error}")),
    }
    ExitCode::FAILURE
}

fn parse() -> Outcome<(Command, Settings)> {
    Backend::check_env()?;
    let matches = Command::command()
        .mut_subcommands(|command| {
            let shows_all = command.get_name() == "serve";
            command.args(settings::flags(shows_all))
        })
        .get_matches();
    let flags = matches.subcommand().map_or(&matches, |(_, flags)| flags);
    let settings = Settings::load(flags, &env::vars_os().collect())?;
    Ok((Command::from_arg_matches(&matches)?, settings))
}

fn run(command: Command, settings: Settings) -> Outcome {
    logs::init(settings.log_format, settings.log_level);
    for variable in &settings.unknown_variables {
        // It is no error, since Kubernetes makes up such names for a service called sheaf-relay.
        tracing::warn!(variable, "this variable names no setting, and is ignored");
    }
    let outcome = tokio::runtime::Runtime::new()?.block_on(command.run(settings));
    outcome.map_err(client::in_words)
}
