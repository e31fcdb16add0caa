//! `sheaf`: post-quantum group messaging from the command line. `docs/cli.md` is its manual.

mod args;
mod chat;
mod commands;
mod demo;
mod failure;
mod files;
mod input;
mod output;
mod progress;
mod session;
mod show;
mod terminal;

use std::{process::ExitCode, thread, time::Duration};

use clap::CommandFactory;
use sheaf_crypto::Backend;
use sheaf_daemon::Signals;
use tokio::{runtime, sync::oneshot, time::timeout};

use args::{Args, Command};
use failure::{Exit, Failure};
use output::Output;
use session::{Host, Session};

/// How long a command gets to tidy up after a signal. One that is blocked on a pipe uses all of it.
const TIDY_UP: Duration = Duration::from_millis(300);
/// The demo has a relay to stop and its folder to remove, and the chat a terminal to restore.
const TIDY_UP_LONG: Duration = Duration::from_secs(30);
/// Other commands may be using the daemon in this process. This is how long it keeps running for
/// their requests after this command ends, and then how long after a signal.
const GUESTS: Duration = Duration::from_secs(45);
const GUESTS_IN_A_HURRY: Duration = Duration::from_secs(2);

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ExitCode::from(run().unwrap_or_else(|failure| failure.report()))
}

fn run() -> Result<u8, Failure> {
    Backend::check_env().map_err(Failure::new)?;
    let args = args::parse();
    let mut builder = runtime::Builder::new_multi_thread();
    if matches!(&args.command, Command::Demo(demo) if demo.is_story()) {
        builder.max_blocking_threads(demo::compute_threads());
    }
    let runtime = builder.enable_all().build().map_err(Failure::new)?;
    let code = match &args.command {
        Command::Demo(demo) if !demo.is_story() => {
            runtime.block_on(demo::serve(demo, &args.home, &Output::new(args.json)))
        }
        _ => runtime.block_on(supervise(args)),
    };
    // A read from stdin cannot be cancelled, and must not be waited for.
    runtime.shutdown_background();
    code
}

/// Runs the command and then closes the home, however the command ends.
///
/// The command has a thread of its own, so that a signal is heard even while it is blocked on a
/// full pipe or has panicked.
async fn supervise(args: Args) -> Result<u8, Failure> {
    let mut signals = Signals::catch().map_err(Failure::new)?;
    let host = Host::default();
    let (cancel, cancelled) = oneshot::channel::<()>();
    let (finish, mut finished) = oneshot::channel();
    let (runtime, lent) = (runtime::Handle::current(), host.clone());
    let tidy_up = if matches!(args.command, Command::Demo(_) | Command::Chat { .. }) {
        TIDY_UP_LONG
    } else {
        TIDY_UP
    };
    thread::spawn(move || {
        let result = runtime.block_on(async {
            tokio::select! {
                biased;
                _ = cancelled => Ok(Exit::Success),
                result = execute(args, lent) => result,
            }
        });
        finish.send(result)
    });

    let (code, patience) = tokio::select! {
        biased;
        code = signals.next() => {
            drop(cancel);
            let _ = timeout(tidy_up, finished).await;
            (code, GUESTS_IN_A_HURRY)
        }
        result = &mut finished => match result {
            Ok(Ok(exit)) => (exit as u8, GUESTS),
            Ok(Err(failure)) => (failure.report(), GUESTS),
            // The panic has been printed.
            Err(_) => (101, GUESTS),
        },
    };
    match host
        .close(async { drop(timeout(patience, signals.next()).await) })
        .await
    {
        // Keep the command's exit code. A script that missed "queued" would make its request again.
        Err(failure) if code != 0 => {
            failure.report();
            Ok(code)
        }
        closed => closed.map(|()| code),
    }
}

async fn execute(args: Args, host: Host) -> Result<Exit, Failure> {
    let output = Output::new(args.json);
    match args.command {
        Command::Demo(demo) => {
            demo::run(demo.members.map_or(32, usize::from), &demo.suite, &output).await
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "sheaf", &mut script);
            output.bytes(&script).map(|()| Exit::Success)
        }
        Command::Chat { group } => {
            chat::run(&mut Session::new(&args.home, host)?, group).await?;
            Ok(Exit::Success)
        }
        Command::Web => {
            commands::web::print_link(&args.home.config()?.home, &output).await?;
            Ok(Exit::Success)
        }
        Command::Folder(command) => {
            commands::home::run(command, args.home.config()?, &output).await?;
            Ok(Exit::Success)
        }
        Command::Home(command) => {
            commands::run(command, &mut Session::new(&args.home, host)?, &output).await
        }
    }
}
