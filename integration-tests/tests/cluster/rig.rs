//! Starting and killing the processes of a cluster.

use std::{
    fs,
    io::{self, Write},
    net::TcpStream,
    path::PathBuf,
    process::Command,
    thread,
};

use rustix::process::{Pid, Signal, kill_process};
use sheaf_load::{
    nats::Nats,
    processes::{Service, binary, succeeded},
    steps::readdress,
};
use sheaf_relay::TestPostgres;
use sheaf_sdk::{Client, Options};
use tempfile::TempDir;

pub(crate) const RELAYS: usize = 3;
pub(crate) const POSTGRES: &str = "SHEAF_RELAY_CLUSTER_POSTGRES";
pub(crate) const NATS: &str = "SHEAF_RELAY_CLUSTER_NATS";

pub(crate) struct Rig {
    relays: [Option<Service>; RELAYS],
    /// Each relay keeps its own across restarts.
    pub(crate) addresses: [String; RELAYS],
    operations: [String; RELAYS],
    /// Where each relay finds PostgreSQL.
    pub(crate) urls: [String; RELAYS],
    pub(crate) nats: Nats,
    pub(crate) postgres: TestPostgres,
    pub(crate) url: String,
    folder: TempDir,
}

impl Rig {
    /// With an empty database, and nothing else running. `None` if a program is missing.
    pub(crate) fn new() -> Option<Self> {
        let nats = Nats::new()?;
        let folder = tempfile::tempdir().unwrap();
        let mut postgres = TestPostgres::new(folder.path())?;
        postgres.start();
        let url = postgres.database("sheaf");
        Some(Self {
            relays: Default::default(),
            addresses: [(); RELAYS].map(|()| free_address()),
            operations: [(); RELAYS].map(|()| free_address()),
            urls: [(); RELAYS].map(|()| url.clone()),
            nats,
            postgres,
            url,
            folder,
        })
    }

    /// With everything running.
    pub(crate) fn start() -> Option<Self> {
        let mut rig = Self::new()?;
        rig.nats.start();
        rig.start_relays();
        Some(rig)
    }

    /// Starts those that are not running, all at once.
    pub(crate) fn start_relays(&mut self) {
        let commands: [_; RELAYS] = std::array::from_fn(|index| self.serve(index));
        thread::scope(|scope| {
            let slots = self.relays.iter_mut().zip(&mut self.addresses);
            for ((relay, address), mut command) in slots.zip(commands) {
                scope.spawn(move || {
                    let relay = relay.get_or_insert_with(|| Service::start(&mut command));
                    address.clone_from(&relay.address);
                });
            }
        });
    }

    pub(crate) fn serve(&self, index: usize) -> Command {
        let mut command = self.command(&["serve", "--listen", &self.addresses[index]]);
        command.args(["--operations-listen", &self.operations[index]]);
        command.env(POSTGRES, &self.urls[index]);
        command
    }

    /// `sheaf-relay` with the cluster's settings.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = relay(arguments);
        command.env(POSTGRES, &self.url).env(NATS, self.nats.url());
        command
    }

    pub(crate) fn kill_relay(&mut self, index: usize) {
        self.relays[index] = None;
    }

    /// Sends SIGTERM to every relay, and expects clean exits.
    pub(crate) fn stop_relays(&mut self) {
        self.relays
            .iter_mut()
            .filter_map(Option::take)
            .for_each(Service::stop);
    }

    /// SIGKILL for all of its processes.
    pub(crate) fn kill_postgres(&self) {
        self.signal_postgres(Signal::KILL);
    }

    pub(crate) fn signal_postgres(&self, signal: Signal) {
        let pid = |id: &str| Pid::from_raw(id.parse().unwrap()).unwrap();
        let first = self.postgres.process().to_string();
        // Stopped, it neither starts children nor frees their ids.
        kill_process(pid(&first), Signal::STOP).unwrap();
        let children = fs::read_to_string(format!("/proc/{first}/task/{first}/children"));
        for id in children
            .unwrap_or_default()
            .split_whitespace()
            .chain([&*first])
        {
            let _ = kill_process(pid(id), signal);
        }
    }

    /// The whole answer of a relay's operations listener.
    pub(crate) fn get(&self, index: usize, path: &str) -> String {
        let mut socket = TcpStream::connect(&self.operations[index]).unwrap();
        write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        io::read_to_string(socket).unwrap()
    }

    /// How many streams each relay has.
    pub(crate) fn streams(&self) -> [usize; RELAYS] {
        std::array::from_fn(|index| {
            let metrics = self.get(index, "/metrics");
            let count = metrics
                .lines()
                .find_map(|it| it.strip_prefix("sheaf_streams "));
            count.unwrap().parse().unwrap()
        })
    }

    pub(crate) fn sql(&self, sql: &str) -> String {
        self.postgres
            .sql("sheaf", &format!("SET search_path = sheaf; {sql}"))
    }

    /// Runs a command of the operator's on the database, and gives what it prints.
    pub(crate) fn operate(&self, arguments: &[&str]) -> String {
        succeeded(&mut self.command(arguments))
    }

    /// An invite that names all relays.
    pub(crate) fn invite(&self, uses: u32) -> String {
        let invite = self.operate(&["invite", "--uses", &uses.to_string()]);
        readdress(&invite, &self.addresses)
    }

    /// Registers an account for each relay, which knows of no other relay.
    pub(crate) async fn one_at_each(&self) -> [Client; RELAYS] {
        let invite = self.invite(RELAYS as u32);
        let invites = self.addresses.clone().map(|it| readdress(&invite, &[it]));
        let register =
            |index: usize, name| Client::register(Options::in_memory(), name, &invites[index]);
        let all = tokio::try_join!(
            register(0, "alice"),
            register(1, "bob"),
            register(2, "carol")
        );
        all.unwrap().into()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

/// `sheaf-relay` without any of the user's settings.
pub(crate) fn relay(arguments: &[&str]) -> Command {
    let mut command = binary("sheaf-relay");
    command.env_clear().args(arguments);
    command
}

pub(crate) fn free_address() -> String {
    format!("127.0.0.1:{}", TestPostgres::free_port())
}
