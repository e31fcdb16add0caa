//! `sheaf-relay`: runs a relay, and invites people to it.

use std::{
    io::{self, IsTerminal, Write},
    net::SocketAddr,
    path::PathBuf,
    process::ExitCode,
    sync::LazyLock,
};

use clap::{Args, Parser};
use sheaf_crypto::Backend;
use sheaf_relay::{Config, Limits, Server};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

/// Orders and delivers the messages of Sheaf's groups, without being able to read them.
#[derive(Parser)]
#[command(name = "sheaf-relay", version = VERSION.as_str())]
enum Command {
    /// Run the relay. The first start makes the realm.
    Serve(Serve),
    /// Print an invite. The relay may be running or not.
    Invite {
        /// The relay's folder.
        #[arg(long, value_name = "DIR")]
        data: PathBuf,
        /// How many accounts it is good for.
        #[arg(long, value_name = "N", default_value_t = 1)]
        uses: u32,
    },
}

#[derive(Args)]
struct Serve {
    /// The relay's folder, which is made if need be.
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// The IP address and port to listen on [default: 127.0.0.1:7443].
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// An address for invites to name, in place of the one that is bound. May be repeated.
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    advertise: Vec<String>,
    /// A TOML file of limits.
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The realm's name, which is fixed at the first start.
    #[arg(long, value_name = "NAME")]
    realm: Option<String>,
}

static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{} ({})", env!("CARGO_PKG_VERSION"), Backend::current()));

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // There is nowhere else to report a closed stderr.
            let _ = writeln!(io::stderr(), "error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Outcome {
    Backend::check_env()?;
    match Command::parse() {
        Command::Serve(options) => tokio::runtime::Runtime::new()?.block_on(serve(options)),
        Command::Invite { data, uses } => Ok(writeln!(
            io::stdout(),
            "{}",
            sheaf_relay::invite(&data, uses)?
        )?),
    }
}

async fn serve(options: Serve) -> Outcome {
    let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into());
    tracing_subscriber::fmt()
        .with_env_filter(filter.from_env_lossy())
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        // Reporting that stderr is closed or full would panic.
        .log_internal_errors(false)
        .init();

    let mut config = Config::new(options.data);
    config.listen = options.listen.unwrap_or(config.listen);
    config.advertise = options.advertise;
    config.realm = options.realm;
    if let Some(path) = options.config {
        config.limits = Limits::load(&path)?;
    }
    fit_open_files(&mut config.limits);

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let server = Server::start(config).await?;
    if let Err(error) = writeln!(io::stdout(), "listening on {}", server.local_addr()) {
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
