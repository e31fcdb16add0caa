//! `sheafd`: serves a home, or many, until it is told to stop.

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
    thread,
    time::Duration,
};

use clap::{CommandFactory, FromArgMatches, Parser};
use sheaf_crypto::Backend;
use sheaf_daemon::{Daemon, Error, HomeArgs, Signals, TcpArgs};
use sheaf_proto::daemon::Reason;
use tokio::{
    runtime,
    sync::oneshot,
    time::{self, Instant},
};
use tracing_subscriber::EnvFilter;

/// How long a `sheaf` command, or a daemon that is stopping, gets to release the home.
const START_PATIENCE: Duration = Duration::from_secs(2);
/// How long requests under way get to reach the relay. After that they stay queued.
const STOP_PATIENCE: Duration = Duration::from_secs(5);
/// The threads that compute and wait for the disk, however many homes have work for them.
const BLOCKING_THREADS: usize = 32;

/// Keeps one Sheaf device online, and serves it over gRPC on the socket sheafd.sock in its home.
#[derive(Parser)]
#[command(name = "sheafd", version = sheaf_daemon::version())]
struct Args {
    /// Stop when standard input ends, and never prompt: for a program that starts its own daemon
    #[arg(long)]
    until_stdin_closes: bool,

    /// Also serve each home in DIR, to calls with the metadata "sheaf-home: NAME"
    #[arg(long, value_name = "DIR")]
    homes: Option<PathBuf>,

    #[command(flatten)]
    home: HomeArgs,

    #[command(flatten)]
    tcp: TcpArgs,
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let runtime = runtime::Builder::new_multi_thread()
        .max_blocking_threads(BLOCKING_THREADS)
        .enable_all()
        .build();
    let outcome = runtime
        .map_err(Into::into)
        .and_then(|it| it.block_on(run()));
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    let mut stderr = io::stderr();
    let _ = writeln!(stderr, "error: {error}");
    let hint = match error.downcast_ref().map(Error::reason) {
        Some(Reason::InUse) => "stop that process first, or give another --home",
        Some(Reason::Passphrase) => "it comes from --passphrase-file, SHEAF_PASSPHRASE or a prompt",
        _ => return ExitCode::FAILURE,
    };
    let _ = writeln!(stderr, "hint: {hint}");
    ExitCode::FAILURE
}

async fn run() -> Result<(), Box<dyn std::error::Error>> {
    Backend::check_env()?;
    let args = Args::from_arg_matches(&HomeArgs::expand_paths(Args::command()).get_matches())?;
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_env("SHEAF_LOG").unwrap_or_else(|_| "warn".into()))
        .with_ansi(io::stderr().is_terminal())
        .with_writer(io::stderr)
        // Reporting a closed stderr on stderr would panic.
        .log_internal_errors(false)
        .init();
    let mut config = args.home.config()?;
    config.homes = args.homes;
    args.tcp.apply(&mut config)?;
    if let Some(typed) = args.home.passphrase()? {
        config.unlock_with(&typed)?;
    }

    let mut signals = Signals::catch()?;
    let deadline = Instant::now() + START_PATIENCE;
    let daemon = loop {
        match Daemon::start(config.clone()).await {
            Ok(daemon) => break daemon,
            Err(Error::Served { .. }) if Instant::now() < deadline => {
                time::sleep(Duration::from_millis(50)).await;
            }
            Err(error) if args.until_stdin_closes => return Err(error.into()),
            Err(error) => config.unlock_after(error)?,
        }
    };
    daemon.set_web_peers(args.tcp.web_peers);
    // It may be that nobody reads stdout, which is no reason to stop.
    let _ = writeln!(io::stdout(), "listening on {}", daemon.socket().display());
    if let Some(address) = daemon.tcp_address() {
        let _ = writeln!(io::stdout(), "listening on {address}");
    }
    if let Some(url) = daemon.web_url() {
        // Anything but a terminal may be a log, which gets no ticket.
        let link = daemon.web_link().filter(|_| io::stdout().is_terminal());
        let link = link.unwrap_or_else(|| format!("{url}/"));
        let _ = writeln!(io::stdout(), "web chat at {link}");
    }

    tokio::select! {
        _ = signals.next() => {}
        () = end_of_stdin(), if args.until_stdin_closes => {}
    }
    Ok(daemon
        .shutdown(async { drop(time::timeout(STOP_PATIENCE, signals.next()).await) })
        .await?)
}

/// Waits until standard input ends. An error counts as the end too.
async fn end_of_stdin() {
    let (sender, ended) = oneshot::channel();
    // This has a thread of its own. The runtime would wait for one of its threads to finish reading,
    // even after a signal.
    thread::spawn(|| sender.send(io::copy(&mut io::stdin(), &mut io::sink())));
    let _ = ended.await;
}
