//! A relay, homes, and ways to run `sheaf` on them.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::SocketAddr,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sheaf_relay::{Config, Server};
use tempfile::TempDir;
use tokio::runtime::Runtime;

const DEADLINE: Duration = Duration::from_secs(120);

pub(crate) struct World {
    relay: Option<Server>,
    adjust: fn(&mut Config),
    pub(crate) address: SocketAddr,
    pub(crate) invite: String,
    pub(crate) runtime: Runtime,
    pub(crate) folder: TempDir,
}

pub(crate) struct User {
    pub(crate) home: PathBuf,
}

/// A command that has ended.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// A command that is still running. Dropping it kills it.
pub(crate) struct Running {
    pub(crate) child: Child,
    lines: Receiver<String>,
}

impl World {
    pub(crate) fn new() -> Self {
        Self::with(|_| {})
    }

    /// `adjust` changes the settings of the relay's every start.
    pub(crate) fn with(adjust: fn(&mut Config)) -> Self {
        let (runtime, folder) = (Runtime::new().unwrap(), tempfile::tempdir().unwrap());
        let address = "127.0.0.1:0".parse().unwrap();
        let mut world = Self {
            relay: None,
            adjust,
            address,
            invite: String::new(),
            runtime,
            folder,
        };
        world.start_relay();
        world
    }

    pub(crate) fn start_relay(&mut self) {
        let mut config = Config::new(self.folder.path().join("relay"));
        config.listen = self.address;
        (self.adjust)(&mut config);
        // Another test's connection may have the port for a moment.
        let relay = eventually(|| self.runtime.block_on(Server::start(config.clone())).ok());
        (self.address, self.invite) = (relay.local_addr(), relay.invite(100).unwrap());
        self.relay = Some(relay);
    }

    pub(crate) fn stop_relay(&mut self) {
        self.runtime.block_on(self.relay.take().unwrap().shutdown());
    }

    pub(crate) fn home(&self, folder: &str) -> User {
        User {
            home: self.folder.path().join(folder),
        }
    }

    /// Writes a file, and returns its path.
    pub(crate) fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    pub(crate) fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().into()
    }

    /// A further device of an account, made with its recovery phrase.
    pub(crate) fn recovered(&self, user: &User, folder: &str) -> User {
        let (new, name) = (self.home(folder), string(&user.json(&["whoami"])["name"]));
        let phrase = user.ok(&["account", "phrase"]);
        new.feed(&["device", "recover", &name, &self.invite], phrase)
            .exits(0, "");
        new
    }

    /// A further device of an account, linked to one that it has.
    pub(crate) fn linked(&self, user: &User, folder: &str) -> User {
        let new = self.home(folder);
        let mut offer = Running::start(&mut user.command(&["device", "link", "--json"]));
        let link = string(&offer.object("step", "link")["link"]);
        offer.answer("yes\n");
        new.feed(&["device", "link", &link], "yes\n").exits(0, "");
        assert_eq!(offer.code(), Some(0));
        new
    }

    pub(crate) fn users<const N: usize>(&self, names: [&str; N]) -> [User; N] {
        names.map(|name| {
            let user = self.home(name);
            user.ok(&["init", name, &self.invite]);
            user
        })
    }
}

impl User {
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = sheaf();
        command.arg("--home").arg(&self.home).args(args);
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        self.feed(args, "")
    }

    pub(crate) fn feed(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> Ran {
        Ran::of(&mut self.command(args), stdin.as_ref())
    }

    #[track_caller]
    pub(crate) fn ok(&self, args: &[&str]) -> String {
        self.run(args).exits(0, "").stdout
    }

    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[args, &["--json"]].concat())).unwrap()
    }

    #[track_caller]
    pub(crate) fn json_lines(&self, args: &[&str]) -> Vec<Value> {
        let stdout = self.ok(&[&["--json"], args].concat());
        stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Runs `send`, and returns the message's id.
    #[track_caller]
    pub(crate) fn send(&self, args: &[&str]) -> String {
        string(&self.json(&[&["send"], args].concat())["id"])
    }

    /// One field of each object that a command prints.
    #[track_caller]
    pub(crate) fn column(&self, args: &[&str], field: &str) -> Vec<Value> {
        let objects = self.json_lines(args).into_iter();
        objects.map(|it| it[field].clone()).collect()
    }

    #[track_caller]
    pub(crate) fn texts(&self, group: &str) -> Vec<String> {
        let events = self.json_lines(&["read", group]);
        let messages = events.iter().filter(|event| event["type"] == "message");
        messages
            .map(|event| event["text"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Ran {
    pub(crate) fn of(command: &mut Command, stdin: &[u8]) -> Self {
        let mut child = command.spawn().unwrap();
        // A command that has seen enough stops reading.
        let _ = child.stdin.take().unwrap().write_all(stdin);
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Self {
            code: output.status.code(),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32, stderr: &str) -> Self {
        assert!(
            self.code == Some(code) && self.stderr.contains(stderr),
            "{self:#?}"
        );
        self
    }
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::inherit()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        thread::spawn(move || {
            stdout
                .lines()
                .map_while(Result::ok)
                .try_for_each(|it| sender.send(it))
        });
        Self { child, lines }
    }

    #[track_caller]
    fn line(&self) -> String {
        self.lines.recv_timeout(DEADLINE).unwrap()
    }

    /// The next line that holds `part`.
    #[track_caller]
    pub(crate) fn line_with(&self, part: &str) -> String {
        loop {
            let line = self.line();
            if line.contains(part) {
                return line;
            }
        }
    }

    /// The next JSON object in which `field` has this value.
    #[track_caller]
    pub(crate) fn object(&self, field: &str, value: &str) -> Value {
        loop {
            let object: Value = serde_json::from_str(&self.line()).unwrap();
            if object[field] == value {
                return object;
            }
        }
    }

    /// The text of the next message in `read --json`.
    #[track_caller]
    pub(crate) fn text(&self) -> String {
        string(&self.object("type", "message")["text"])
    }

    pub(crate) fn answer(&mut self, text: &str) {
        let stdin = self.child.stdin.as_mut().unwrap();
        stdin.write_all(text.as_bytes()).unwrap();
    }

    pub(crate) fn code(&mut self) -> Option<i32> {
        eventually(|| self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
pub(crate) fn string(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

#[track_caller]
pub(crate) fn assert_shows(output: &str, parts: &[&str]) {
    for part in parts {
        assert!(output.contains(part), "no {part:?} in:\n{output}");
    }
}

pub(crate) fn sheaf() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sheaf"));
    command
        .env("SHEAF_KEYRING", "off")
        .env_remove("SHEAF_HOME")
        .env_remove("SHEAF_PASSPHRASE");
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// Sends SIGINT, and returns the exit code.
pub(crate) fn interrupt(child: &mut Child) -> Option<i32> {
    kill_process(Pid::from_child(child), Signal::INT).unwrap();
    eventually(|| child.try_wait().unwrap()).code()
}

#[track_caller]
pub(crate) fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + DEADLINE;
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "it never happened");
        thread::sleep(Duration::from_millis(20));
    }
}
