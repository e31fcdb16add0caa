//! The relay under load: in this process, in a child, or somebody else's.

use std::{
    io::{self, Write},
    path::Path,
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use sheaf_relay::{Config, Server};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::args::{Args, Place};

pub(super) struct Relay {
    invite: String,
    host: Host,
}

enum Host {
    InProcess(Server),
    /// It stops when its input closes, so it cannot outlive this process.
    Process(Child),
    Elsewhere,
}

impl Relay {
    pub(super) async fn start(args: &Args, data: &Path) -> Result<Self> {
        let (host, invite) = match args.relay() {
            None => (Host::Elsewhere, args.invite.clone().unwrap_or_default()),
            Some(Place::InProcess) => {
                let (server, invite) = listen(data).await?;
                (Host::InProcess(server), invite)
            }
            Some(Place::Process) => {
                let mut child = Command::new(std::env::current_exe()?)
                    .arg("--serve-relay")
                    .arg(data)
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    // Ctrl-C is for the run, which then stops the relay.
                    .process_group(0)
                    .spawn()?;
                let output = child.stdout.take().context("its process has no output")?;
                let invite = BufReader::new(output).lines().next_line().await?;
                let invite = invite.context("its process ended without giving an invite")?;
                (Host::Process(child), invite)
            }
        };
        Ok(Self { invite, host })
    }

    pub(super) fn invite(&self) -> &str {
        &self.invite
    }

    pub(super) async fn stop(self) -> Result<()> {
        match self.host {
            Host::InProcess(server) => server.shutdown().await,
            Host::Process(mut child) => {
                // Waiting closes its input.
                let status = child.wait().await?;
                ensure!(status.success(), "the relay's process failed: {status}");
            }
            Host::Elsewhere => {}
        }
        Ok(())
    }
}

/// The child's side: prints an invite, and serves until its input closes.
pub(super) async fn serve(data: &Path) -> Result<()> {
    let (server, invite) = listen(data).await?;
    writeln!(io::stdout(), "{invite}")?;
    tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await?;
    server.shutdown().await;
    Ok(())
}

/// A relay with the default limits, on a free port of the loopback interface.
async fn listen(data: &Path) -> Result<(Server, String)> {
    let mut config = Config::new(data);
    config.listen.set_port(0);
    let server = Server::start(config).await?;
    let invite = server.invite(u32::MAX)?.to_string();
    Ok((server, invite))
}
