//! A real terminal to run `sheaf` in.

use std::{
    env,
    io::{self, Write},
    path::PathBuf,
    process::Command,
    thread,
};

use crate::world::{User, World, eventually};

/// A tmux server of this test's own, with one pane. Dropping it ends the server.
pub(crate) struct Tmux {
    folder: PathBuf,
}

impl Tmux {
    /// Runs `sheaf`, and then says how it ended, whether the terminal's modes are as before, and
    /// which line the shell gets next.
    pub(crate) fn start(world: &World, user: &User, args: &[&str]) -> Option<Self> {
        if Command::new("tmux").arg("-V").output().is_err() {
            assert!(env::var_os("CI").is_none(), "CI needs tmux");
            // Unlike `eprintln`, this is not captured.
            let _ = writeln!(io::stderr(), "SKIPPED: a test in a terminal needs tmux");
            return None;
        }
        let script = r#"modes=$(stty -g)
            sh -c 'echo $$ > pid; exec "$0" --home "$@"' "$0" "$@"
            echo "exit code $?"; [ "$modes" = "$(stty -g)" ] && echo modes restored
            read -r next; echo "the shell got [$next]"; exec cat"#;
        let (sheaf, home) = (env!("CARGO_BIN_EXE_sheaf"), user.home.to_str().unwrap());
        let folder = world.folder.path().to_owned();
        let tmux = Self { folder };
        let pane = [
            "new", "-d", "-x100", "-y40", "sh", "-c", script, sheaf, home,
        ];
        tmux.run(&[&pane, args].concat());
        Some(tmux)
    }

    pub(crate) fn paste(&self, text: &str) {
        self.run(&["set-buffer", "--", text]);
        self.run(&["paste-buffer"]);
    }

    fn command(&self) -> Command {
        let mut command = Command::new("tmux");
        command.args(["-u", "-f", "/dev/null", "-L", "chat"]);
        command
            .env("TMUX_TMPDIR", &self.folder)
            .env("SHEAF_KEYRING", "off");
        command.env_remove("TMUX").env_remove("SHEAF_PASSPHRASE");
        command.current_dir(&self.folder);
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> String {
        let output = self.command().args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn press(&self, keys: &[&str]) {
        self.run(&[&["send-keys"], keys].concat());
    }

    pub(crate) fn enter(&self, line: &str) {
        self.press(&["-l", line]);
        self.press(&["Enter"]);
    }

    pub(crate) fn screen(&self) -> String {
        self.run(&["capture-pane", "-p"])
    }

    #[track_caller]
    pub(crate) fn shows(&self, text: &str) {
        eventually(|| self.screen().contains(text).then_some(()));
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        if thread::panicking() {
            let _ = self.command().args(["capture-pane", "-p"]).status();
        }
        let _ = self.command().arg("kill-server").status();
    }
}
