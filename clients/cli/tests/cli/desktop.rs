//! A desktop session of a test's own: GNOME's keyring on a private session bus.

use std::{
    env, fs,
    io::{self, Write},
    process::{Command, Stdio},
};

use tempfile::TempDir;

use crate::world::{Ran, Running, User, eventually};

/// It starts no service by itself.
const BUS: &str = r#"<busconfig>
  <type>session</type>
  <listen>ADDRESS</listen>
  <policy context="default">
    <allow send_destination="*"/> <allow receive_sender="*"/> <allow own="*"/>
  </policy>
</busconfig>"#;
const SERVICE: &str = "org.freedesktop.secrets";
const ROOT: &str = "/org/freedesktop/secrets";

pub(crate) struct Desktop {
    keyring: Option<Running>,
    pub(crate) bus: Running,
    folder: TempDir,
}

impl Desktop {
    /// With its keyring unlocked.
    pub(crate) fn start() -> Option<Self> {
        let has = |tool| Command::new(tool).arg("--help").output().is_ok();
        let tools = ["dbus-daemon", "dbus-send", "gnome-keyring-daemon"];
        if !cfg!(target_os = "linux") || !tools.into_iter().all(has) {
            assert!(env::var_os("CI").is_none(), "CI needs {tools:?}");
            // Unlike `eprintln`, this is not captured.
            let _ = writeln!(
                io::stderr(),
                "SKIPPED: a test of the keyring needs Linux and {tools:?}"
            );
            return None;
        }
        let folder = tempfile::tempdir().unwrap();
        let config = folder.path().join("bus.conf");
        fs::write(&config, BUS.replace("ADDRESS", &address(&folder))).unwrap();
        let mut bus = Command::new("dbus-daemon");
        bus.args(["--nofork", "--print-address", "--config-file"]);
        let bus = Running::start(bus.arg(config).stdout(Stdio::piped()));
        bus.line_with("unix:");
        let mut desktop = Self {
            keyring: None,
            bus,
            folder,
        };
        desktop.log_in();
        Some(desktop)
    }

    /// Starts the keyring anew, from its files, and unlocks it.
    pub(crate) fn log_in(&mut self) {
        self.stop_keyring();
        let mut command = self.tool("gnome-keyring-daemon");
        command.args(["--foreground", "--components=secrets", "--unlock"]);
        let mut keyring = Running::start(&mut command);
        keyring.answer("the login password");
        drop(keyring.child.stdin.take());
        self.keyring = Some(keyring);
        let locked = ["string:org.freedesktop.Secret.Collection", "string:Locked"];
        let get = || self.call("/aliases/default", "DBus.Properties.Get", &locked);
        eventually(|| get().stdout.contains("boolean false").then_some(()));
    }

    pub(crate) fn stop_keyring(&mut self) {
        self.keyring = None;
        let ping = || self.call("", "DBus.Peer.Ping", &[]);
        eventually(|| ping().stderr.contains("ServiceUnknown").then_some(()));
    }

    pub(crate) fn lock(&self) {
        let login = format!("array:objpath:{ROOT}/collection/login");
        self.call("", "Secret.Service.Lock", &[&login]).exits(0, "");
    }

    /// How many entries Sheaf has in the keyring.
    pub(crate) fn entries(&self) -> usize {
        let ours = "dict:string:string:application,sheaf";
        let found = self.call("", "Secret.Service.SearchItems", &[ours]);
        found.exits(0, "").stdout.matches("object path").count()
    }

    /// `sheaf` as a user of this desktop runs it, with no setting about the keyring.
    pub(crate) fn command(&self, user: &User, args: &[&str]) -> Command {
        let mut command = user.command(args);
        command.env_remove("SHEAF_KEYRING");
        self.admit(&mut command);
        command
    }

    /// Has a program use this desktop's bus.
    pub(crate) fn admit(&self, command: &mut Command) {
        command.env("DBUS_SESSION_BUS_ADDRESS", address(&self.folder));
    }

    /// The size of the keyring's file, which grows as an entry is stored.
    pub(crate) fn stored_bytes(&self) -> u64 {
        let file = self
            .folder
            .path()
            .join(".local/share/keyrings/login.keyring");
        fs::metadata(file).map_or(0, |it| it.len())
    }

    pub(crate) fn run(&self, user: &User, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(user, args), b"")
    }

    #[track_caller]
    pub(crate) fn ok(&self, user: &User, args: &[&str]) -> String {
        self.run(user, args).exits(0, "").stdout
    }

    fn call(&self, path: &str, method: &str, args: &[&str]) -> Ran {
        let mut command = self.tool("dbus-send");
        command.args(["--session", "--print-reply", &format!("--dest={SERVICE}")]);
        command.args([format!("{ROOT}{path}"), format!("org.freedesktop.{method}")]);
        Ran::of(command.args(args), b"")
    }

    /// A program that knows nothing of the developer's own session.
    fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap());
        command.envs(["HOME", "XDG_RUNTIME_DIR"].map(|it| (it, self.folder.path())));
        self.admit(&mut command);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }
}

fn address(folder: &TempDir) -> String {
    format!("unix:path={}/bus", folder.path().display())
}
