//! A PostgreSQL server of a test's own. Everything here panics on failure.

use std::{
    env, fs,
    io::Write,
    net::TcpListener,
    os::unix::{
        fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU16, Ordering},
    },
    thread::sleep,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

/// It listens on a free port of the loopback address, and stops when it is dropped.
pub struct TestPostgres {
    programs: PathBuf,
    data: PathBuf,
    port: u16,
    /// PostgreSQL refuses to run as root.
    user: Option<u32>,
    server: Option<Child>,
}

const NOBODY: u32 = 65_534;
const DEADLINE: Duration = Duration::from_secs(120);

impl TestPostgres {
    /// Sets one up in `folder`, without starting it. If PostgreSQL is not installed, this says that
    /// the test is skipped and gives `None`, or panics if the variable `CI` is set.
    pub fn new(folder: &Path) -> Option<Self> {
        let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
        let debian = debian.flatten().map(|version| version.path().join("bin"));
        let initdb = Self::find("initdb", debian.max())?;
        let this = Self::at(
            initdb.canonicalize().unwrap().parent().unwrap(),
            folder,
            "postgres",
        );
        let options = ["--no-sync", "--no-locale", "-Usheaf", "-Atrust", "-EUTF8"];
        succeed(this.program("initdb").args(options));
        Some(this)
    }

    fn at(programs: &Path, folder: &Path, name: &str) -> Self {
        let data = folder.join(name);
        fs::DirBuilder::new().mode(0o700).create(&data).unwrap();
        let user = (data.metadata().unwrap().uid() == 0).then_some(NOBODY);
        if user.is_some() {
            fs::set_permissions(folder, fs::Permissions::from_mode(0o711)).unwrap();
            chown(&data, user, user).unwrap();
        }
        Self {
            programs: programs.to_owned(),
            data,
            port: Self::free_port(),
            user,
            server: None,
        }
    }

    /// Starts a standby beside this running server, whose commits wait for it from then on.
    pub fn synchronous_standby(&self) -> Self {
        let mut standby = Self::at(&self.programs, self.data.parent().unwrap(), "standby");
        let mut copy = self.program("pg_basebackup");
        copy.args([
            "-h127.0.0.1",
            "-Usheaf",
            "--checkpoint=fast",
            "--no-sync",
            "-RD",
        ]);
        succeed(copy.arg(&standby.data));
        standby.start();
        self.sql(
            "postgres",
            "ALTER SYSTEM SET synchronous_standby_names = '*'",
        );
        self.sql("postgres", "SELECT pg_reload_conf()");
        let deadline = Instant::now() + DEADLINE;
        while self.sql("postgres", "SELECT sync_state FROM pg_stat_replication") != "sync" {
            assert!(Instant::now() < deadline, "the standby does not follow");
            sleep(Duration::from_millis(50));
        }
        standby
    }

    /// Makes a standby the primary, and waits until it is.
    pub fn promote(&self) {
        succeed(self.program("pg_ctl").arg("promote"));
    }

    /// A port below those that the system hands out, so that none of its connections can take the
    /// port while its server is down.
    pub fn free_port() -> u16 {
        static NEXT: LazyLock<AtomicU16> =
            LazyLock::new(|| AtomicU16::new(rand::random_range(10_000..30_000)));
        let mut ports = std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed));
        ports
            .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
            .unwrap()
    }

    /// A program on the `PATH` or in `also`. A missing one is dealt with as in [`Self::new`].
    pub fn find(program: &str, also: Option<PathBuf>) -> Option<PathBuf> {
        let path = env::var_os("PATH").unwrap_or_default();
        let mut candidates = env::split_paths(&path)
            .chain(also)
            .map(|it| it.join(program));
        let found = candidates.find(|it| it.is_file());
        if found.is_none() {
            assert!(env::var_os("CI").is_none(), "{program} is not installed");
            // Past the capture of a passing test's output.
            let _ = writeln!(std::io::stderr(), "SKIPPED: a test needs {program}");
        }
        found
    }

    /// Turns on TLS from the next start, with a certificate and its key in PEM.
    pub fn certify(&self, certificate: &str, key: &str) {
        let settings = ("postgresql.auto.conf", "ssl = on\n");
        for (name, contents) in [("server.crt", certificate), ("server.key", key), settings] {
            self.write(name, contents);
        }
    }

    /// Replaces a file in the server's folder, and gives its path.
    pub fn write(&self, name: &str, contents: &str) -> PathBuf {
        let path = self.data.join(name);
        fs::write(&path, contents).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        chown(&path, self.user, self.user).unwrap();
        path
    }

    /// Starts the server, or starts it again after it has been killed, and waits until it takes connections.
    pub fn start(&mut self) {
        if let Some(mut killed) = self.server.take() {
            killed.wait().unwrap();
        }
        let (deadline, log) = (Instant::now() + DEADLINE, self.data.with_extension("log"));
        loop {
            // It gives up while the last one's processes linger.
            if self
                .server
                .as_mut()
                .is_none_or(|it| it.try_wait().unwrap().is_some())
            {
                let mut command = self.program("postgres");
                command.args([
                    "-h127.0.0.1",
                    "--unix_socket_directories=",
                    "--shared_buffers=32MB",
                ]);
                // The relay must not rely on the server's default.
                command.args([
                    "--synchronous_commit=off",
                    "--dynamic_shared_memory_type=mmap",
                ]);
                self.server = Some(
                    command
                        .stderr(fs::File::create(&log).unwrap())
                        .spawn()
                        .unwrap(),
                );
            }
            sleep(Duration::from_millis(50));
            let said = fs::read_to_string(&log).unwrap();
            if said.contains("ready to accept") {
                return;
            }
            assert!(
                Instant::now() < deadline,
                "PostgreSQL does not start: {said}"
            );
        }
    }

    /// The id of the server's first process.
    pub fn process(&self) -> u32 {
        self.server.as_ref().expect("it has been started").id()
    }

    /// The port, which stays the same across restarts.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Makes an empty database, and gives its URL.
    pub fn database(&self, name: &str) -> String {
        self.sql("postgres", &format!("CREATE DATABASE {name}"));
        format!("postgres://sheaf@127.0.0.1:{}/{name}", self.port)
    }

    /// Runs statements in a database, and gives what they print.
    pub fn sql(&self, database: &str, sql: &str) -> String {
        let mut psql = self.program("psql");
        succeed(psql.args(["-XAtq", "-h127.0.0.1", "-Usheaf", "-d", database, "-c", sql]))
    }

    /// One of PostgreSQL's programs. No variable of the user's can point it at another server.
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(self.programs.join(name));
        command.env_clear().env("PGDATA", &self.data);
        command.env("PGPORT", self.port.to_string());
        command.current_dir("/").stdin(Stdio::null());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }
}

impl Drop for TestPostgres {
    fn drop(&mut self) {
        let Some(mut server) = self.server.take() else {
            return;
        };
        // Unlike SIGKILL, this frees its shared memory. It may be dead already.
        if matches!(server.try_wait(), Ok(None)) {
            let quit = ["kill", "QUIT", &server.id().to_string()];
            let _ = self.program("pg_ctl").args(quit).output();
            // A test may have stopped it.
            let _ = kill_process(Pid::from_child(&server), Signal::CONT);
            let _ = server.wait();
        }
    }
}

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {complaint}");
    String::from_utf8_lossy(&output.stdout).trim_end().into()
}
