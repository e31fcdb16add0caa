//! A NATS server of a test's own.

use std::{
    net::TcpStream,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::process::geteuid;
use sheaf_relay::TestPostgres;

use crate::stage::DEADLINE;

/// It listens on the loopback address, and is killed when it is dropped.
pub struct Nats {
    program: PathBuf,
    port: u16,
    server: Option<Child>,
}

impl Nats {
    /// Chooses a port, and starts nothing. A missing program is dealt with as in [`TestPostgres::new`].
    pub fn new() -> Option<Self> {
        Some(Self {
            program: TestPostgres::find("nats-server", Some("/usr/sbin".into()))?,
            port: TestPostgres::free_port(),
            server: None,
        })
    }

    /// Where a relay finds it. The password has a character that must be escaped.
    pub fn url(&self) -> String {
        format!("nats://relay:p%40ss@127.0.0.1:{}", self.port)
    }

    /// Starts it, and waits until it takes connections.
    pub fn start(&mut self) {
        let deadline = Instant::now() + DEADLINE;
        while TcpStream::connect(("127.0.0.1", self.port)).is_err() || self.server.is_none() {
            if self
                .server
                .as_mut()
                .is_none_or(|it| it.try_wait().unwrap().is_some())
            {
                let mut command = Command::new(&self.program);
                command.args(["-a", "127.0.0.1", "-p", &self.port.to_string()]);
                command.args(["--user", "relay", "--pass", "p@ss"]);
                if geteuid().is_root() {
                    command.uid(65_534).gid(65_534);
                }
                self.server = Some(
                    command
                        .current_dir("/")
                        .stderr(Stdio::null())
                        .spawn()
                        .unwrap(),
                );
            }
            assert!(Instant::now() < deadline, "NATS does not start");
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Ends it with SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = server.kill();
            let _ = server.wait();
        }
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        self.kill();
    }
}
