//! The real binaries, built on first use.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    sync::LazyLock,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

static BINARIES: LazyLock<BTreeMap<String, PathBuf>> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    // With the examples, dependencies get the features that they have in tests, and are not built again.
    cargo.args(["build", "--workspace", "--bins", "--examples"]);
    cargo.arg("--message-format=json");
    cargo.args(cfg!(feature = "all-features").then_some("--all-features"));
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    // Build scripts watch the variables that cargo gives a test, and would all run again.
    for (name, _) in std::env::vars_os() {
        let watched = ["CARGO_PKG_", "CARGO_MANIFEST_"];
        if watched
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            cargo.env_remove(name);
        }
    }
    let output = cargo
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let built = |line: Value| {
        Some((
            line["target"]["name"].as_str()?.to_owned(),
            line["executable"].as_str()?.into(),
        ))
    };
    json_lines(&output.stdout)
        .into_iter()
        .filter_map(built)
        .collect()
});

/// A command for one of the workspace's binaries. If `SHEAF_BIN` names a folder, the binary is taken
/// from there and nothing is built, as in the clients' tests.
pub fn binary(name: &str) -> Command {
    let mut command = match std::env::var_os("SHEAF_BIN") {
        Some(folder) => Command::new(Path::new(&folder).join(name)),
        None => Command::new(&BINARIES[name]),
    };
    command.env("SHEAF_KEYRING", "off");
    command
}

/// A server process. Dropping it kills it with SIGKILL.
pub struct Service {
    child: Child,
    /// What it says that it listens on.
    pub address: String,
}

impl Service {
    /// Starts `sheaf-relay serve` and waits until it listens.
    pub fn relay(data: &Path, listen: &str) -> Self {
        Self::start(
            binary("sheaf-relay")
                .args(["serve", "--listen", listen, "--data"])
                .arg(data),
        )
    }

    /// Starts `sheafd` and waits until it listens.
    pub fn daemon(home: &Path) -> Self {
        Self::start(binary("sheafd").arg("--home").arg(home))
    }

    /// Sends SIGTERM, and expects a clean exit.
    pub fn stop(mut self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        assert!(self.child.wait().unwrap().success());
    }

    /// Starts a server, and waits until it says that it listens.
    pub fn start(command: &mut Command) -> Self {
        let child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut this, mut line) = (
            Self {
                child,
                address: String::new(),
            },
            String::new(),
        );
        BufReader::new(this.child.stdout.as_mut().unwrap())
            .read_line(&mut line)
            .unwrap();
        let address = line.trim_end().strip_prefix("listening on ");
        this.address = address
            .unwrap_or_else(|| panic!("{command:?} did not start"))
            .to_owned();
        this
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        // It may have exited already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Runs `sheaf-relay invite`.
pub fn invite(data: &Path, uses: u32) -> String {
    let mut command = binary("sheaf-relay");
    command
        .args(["invite", "--uses", &uses.to_string(), "--data"])
        .arg(data);
    succeeded(&mut command)
}

/// Runs `sheaf --json` on a home.
pub fn try_sheaf(home: &Path, args: &[&str]) -> Output {
    binary("sheaf")
        .arg("--home")
        .arg(home)
        .arg("--json")
        .args(args)
        .output()
        .unwrap()
}

/// Runs `sheaf --json` on a home, expects it to succeed, and gives the objects that it prints.
pub fn sheaf(home: &Path, args: &[&str]) -> Vec<Value> {
    json_lines(&printed(try_sheaf(home, args)))
}

/// Runs a command that must succeed, and gives its standard output.
#[track_caller]
pub fn succeeded(command: &mut Command) -> String {
    let text = String::from_utf8(printed(command.output().unwrap()));
    text.unwrap().trim_end().into()
}

/// Runs a command that must exit with 1, and gives its standard error.
#[track_caller]
pub fn complaint(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{command:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
fn printed(output: Output) -> Vec<u8> {
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

fn json_lines(bytes: &[u8]) -> Vec<Value> {
    serde_json::Deserializer::from_slice(bytes)
        .into_iter()
        .map(Result::unwrap)
        .collect()
}
