//! `sheafd` as a process.

use std::{path::Path, process::Stdio};

use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

use crate::soon;

pub(crate) fn sheafd(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sheafd"));
    command
        .arg("--home")
        .arg(home)
        .env("SHEAF_KEYRING", "off")
        .env_remove("SHEAF_PASSPHRASE")
        .env_remove("SHEAF_TOKEN");
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    command
}

/// Also returns the rest of its output.
pub(crate) async fn start(
    command: &mut Command,
    home: &Path,
) -> (Child, Lines<BufReader<ChildStdout>>) {
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let expected = format!("listening on {}", home.join("sheafd.sock").display());
    assert_eq!(soon(lines.next_line()).await.unwrap(), Some(expected));
    (child, lines)
}

pub(crate) async fn refused(command: &mut Command) -> String {
    let output = soon(command.output()).await.unwrap();
    assert_eq!((output.status.code(), output.stdout), (Some(1), Vec::new()));
    String::from_utf8(output.stderr).unwrap()
}
