//! The relay under load. It runs in this process, in a child process, or wherever `--invite` points.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use sheaf_relay::{Config, Server};

use super::{
    args::{Args, Place},
    child::{self, Child},
    usage::Usage,
};

pub(super) struct Relay {
    invite: String,
    host: Host,
}

enum Host {
    InProcess(Server),
    Process(Child),
    /// The `sheaf-relay` of another build.
    Baseline(Child),
    Elsewhere,
}

impl Relay {
    pub(super) async fn start(args: &Args, data: &Path) -> Result<Self> {
        let (host, invite) = match args.relay() {
            None => (Host::Elsewhere, args.invite.clone().unwrap_or_default()),
            Some(Place::InProcess) => {
                let (server, invite) = listen(data, &args.suite, |_| {}).await?;
                (Host::InProcess(server), invite)
            }
            Some(Place::Process) => {
                let suite = format!("--suite={}", args.suite);
                let arguments = [suite.as_ref(), "--serve-relay".as_ref(), data.as_os_str()];
                let (child, invite) = Child::of_this_program(&arguments, "").await?;
                (Host::Process(child), invite)
            }
        };
        Ok(Self { invite, host })
    }

    /// Starts a relay in this process that does not limit a device's calls. At the default limit of
    /// 1,000 a second, filling a large home would take minutes however fast the device is.
    pub(super) async fn unthrottled(args: &Args, data: &Path) -> Result<Self> {
        let unthrottle = |it: &mut Config| it.limits.requests_per_second = 1_000_000;
        Self::in_process(data, &args.suite, unthrottle).await
    }

    /// Starts a relay in this process that goes by another clock. Rates go by the real one, and would
    /// refuse a day's logins if that day takes a second.
    pub(super) async fn with_clock(
        suite: &str,
        data: &Path,
        clock: impl Fn() -> u64 + Send + Sync + 'static,
    ) -> Result<Self> {
        let change = |config: &mut Config| {
            config.limits.open_requests_per_second = 1_000_000;
            config.limits.requests_per_second = 1_000_000;
            config.set_clock(clock);
        };
        Self::in_process(data, suite, change).await
    }

    async fn in_process(
        data: &Path,
        suite: &str,
        change: impl FnOnce(&mut Config),
    ) -> Result<Self> {
        let (server, invite) = listen(data, suite, change).await?;
        let host = Host::InProcess(server);
        Ok(Self { invite, host })
    }

    /// Starts a relay in this process that takes WebSockets from any page. Like
    /// [`Self::unthrottled`], it lets a large home be filled quickly.
    pub(super) async fn for_calls(args: &Args, data: &Path) -> Result<Self> {
        let change = |config: &mut Config| {
            config.limits.open_requests_per_second = 1_000_000;
            config.limits.requests_per_second = 1_000_000;
            config.web.listen = Some(config.listen);
            config.web.origins = vec!["*".into()];
        };
        Self::in_process(data, &args.suite, change).await
    }

    /// The relay of `--baseline`, and the path of that build's daemon.
    pub(super) async fn of_baseline(args: &Args, data: &Path) -> Result<Option<(Self, PathBuf)>> {
        let Some(programs) = &args.baseline else {
            return Ok(None);
        };
        let relay = Self::baseline(args, programs, data).await;
        let relay = relay.context("cannot use the --baseline")?;
        Ok(Some((relay, programs.join("sheafd"))))
    }

    /// Starts the `sheaf-relay` in the folder `programs`, with its default limits.
    async fn baseline(args: &Args, programs: &Path, data: &Path) -> Result<Self> {
        let command = |arguments: &str| {
            let mut command = child::command(&programs.join("sheaf-relay"));
            command.args(arguments.split(' ')).arg("--data").arg(data);
            command
        };
        let mut serve = command("serve --listen 127.0.0.1:0 --operations-listen off");
        serve.args(["--log-level", "error", "--suite", &args.suite]);
        let host = Host::Baseline(Child::start(&mut serve, "").await?.0);
        let printed = command("invite --uses 100").output().await?;
        ensure!(
            printed.status.success(),
            "the baseline's relay gave no invite: {}",
            String::from_utf8_lossy(&printed.stderr).trim_end()
        );
        let invite = String::from_utf8(printed.stdout)?.trim_end().to_owned();
        Ok(Self { invite, host })
    }

    /// A relay that somebody else starts and stops.
    pub(super) fn elsewhere(invite: String) -> Self {
        let host = Host::Elsewhere;
        Self { invite, host }
    }

    pub(super) fn invite(&self) -> &str {
        &self.invite
    }

    /// What the relay uses of the machine, if this run started it as a process of its own.
    pub(super) fn usage(&self) -> Result<Option<Usage>> {
        match &self.host {
            Host::Process(child) | Host::Baseline(child) => child.usage().map(Some),
            Host::InProcess(_) | Host::Elsewhere => Ok(None),
        }
    }

    pub(super) async fn stop(self) -> Result<()> {
        match self.host {
            Host::InProcess(server) => server.shutdown().await,
            Host::Process(child) => child.stop().await?,
            Host::Baseline(child) => child.kill().await?,
            Host::Elsewhere => {}
        }
        Ok(())
    }
}

/// Runs in the child process.
pub(super) async fn serve(data: &Path, suite: &str) -> Result<()> {
    let (server, invite) = listen(data, suite, |_| {}).await?;
    serve_until_closed(server, &invite).await
}

/// Prints the invite, and serves until the process's input closes.
pub(super) async fn serve_until_closed(server: Server, invite: &str) -> Result<()> {
    writeln!(io::stdout(), "{invite}")?;
    child::input_closed().await?;
    server.shutdown().await;
    Ok(())
}

/// Starts a relay on a free port of the loopback interface, and gives an invite to it.
async fn listen(
    data: &Path,
    suite: &str,
    change: impl FnOnce(&mut Config),
) -> Result<(Server, String)> {
    let mut config = Config::new(data);
    config.listen.set_port(0);
    config.suite = Some(suite.into());
    change(&mut config);
    let server = Server::start(config).await?;
    let invite = server.invite(u32::MAX)?;
    Ok((server, invite))
}
