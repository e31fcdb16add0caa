//! Servers that a run starts as processes of their own.

use std::{ffi::OsStr, path::Path, process::Stdio};

use anyhow::{Context, Result, ensure};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{self, ChildStdout, Command},
};

use super::usage::Usage;

/// A server's process. Dropping it kills the process.
pub(super) struct Child(process::Child, Lines<BufReader<ChildStdout>>);

impl Child {
    /// Starts this program again as a server. Such a server stops when its input closes, so it
    /// cannot outlive the run.
    pub(super) async fn of_this_program(
        arguments: &[&OsStr],
        input: &str,
    ) -> Result<(Self, String)> {
        Self::start(command(&std::env::current_exe()?).args(arguments), input).await
    }

    /// Starts a server, gives it `input`, and returns with the first line that it prints.
    pub(super) async fn start(command: &mut Command, input: &str) -> Result<(Self, String)> {
        let program = command.as_std().get_program().to_owned();
        let child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // Ctrl-C is for the run, which then stops its servers.
            .process_group(0)
            .kill_on_drop(true)
            .spawn();
        let mut child = child.with_context(|| format!("cannot start {program:?}"))?;
        let pipes = child.stdin.as_mut().zip(child.stdout.take());
        let (stdin, stdout) = pipes.context("its process has no pipes")?;
        stdin.write_all(input.as_bytes()).await?;
        let mut lines = BufReader::new(stdout).lines();
        let line = lines.next_line().await?;
        let line = line.with_context(|| format!("{program:?} ended before it served"))?;
        Ok((Self(child, lines), line))
    }

    /// Gives the server a line, and returns the next that it prints.
    pub(super) async fn ask(&mut self, line: &str) -> Result<String> {
        let stdin = self.0.stdin.as_mut().context("its process has no pipes")?;
        stdin.write_all(format!("{line}\n").as_bytes()).await?;
        self.1.next_line().await?.context("its process has ended")
    }

    pub(super) fn usage(&self) -> Result<Usage> {
        Usage::of(self.0.id().context("a server's process has ended")?)
    }

    /// Closes the server's input, and waits until it has stopped.
    pub(super) async fn stop(mut self) -> Result<()> {
        let status = self.0.wait().await?;
        ensure!(status.success(), "a server's process failed: {status}");
        Ok(())
    }

    /// Ends a server that does not watch its input.
    pub(super) async fn kill(mut self) -> Result<()> {
        Ok(self.0.kill().await?)
    }
}

/// A command for one of Sheaf's programs. It does not get the user's settings, which could lock a
/// home or point a relay at a real database. Only the back end and the log level are passed on.
pub(super) fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let is_setting = name.as_encoded_bytes().starts_with(b"SHEAF_");
        if is_setting && name != "SHEAF_BACKEND" && name != "SHEAF_LOG" {
            command.env_remove(name);
        }
    }
    command.env("SHEAF_KEYRING", "off");
    command
}

/// Runs in the child process, and returns once the run has closed its input.
pub(super) async fn input_closed() -> Result<()> {
    tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await?;
    Ok(())
}
