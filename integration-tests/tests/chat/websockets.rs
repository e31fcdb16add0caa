//! Native devices that reach the relay by WebSocket, on loopback and through nginx.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Write},
    iter,
    net::{SocketAddr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;
use sheaf_load::{
    processes::{Service, binary, complaint, invite, succeeded},
    stage::{DEADLINE, Stage, found, say, sync, texts},
    steps::readdress,
};
use sheaf_proto::Invite;
use sheaf_sdk::{Client, Error, Options};
use tempfile::TempDir;

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy");

/// Homes, and a relay that is reached only by WebSocket.
struct Site {
    folder: TempDir,
    web: SocketAddr,
}

/// Dropping it kills the process.
pub(crate) struct Running(Child);

impl Site {
    fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            web: free_address(),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn relay(&self, flags: &[&str]) -> Service {
        let mut command = binary("sheaf-relay");
        command.args(["serve", "--listen=127.0.0.1:0", "--data"]);
        command.arg(self.path("relay")).args(flags);
        Service::start(command.arg(format!("--web-listen={}", self.web)))
    }

    fn sheaf(&self, home: &str, args: &[&str]) -> Command {
        let mut command = binary("sheaf");
        command.current_dir(&self.folder).env_remove("SSL_CERT_DIR");
        command.env("SSL_CERT_FILE", self.path("nginx/authority.pem"));
        command.args(["--home", home, "--json"]).args(args);
        command
    }

    #[track_caller]
    fn run(&self, home: &str, args: &[&str]) -> String {
        succeeded(&mut self.sheaf(home, args))
    }

    /// A group, a file, a linked device, and a message that waits for the relay's restart.
    fn chat(&self, relay: Service, flags: &[&str], why_offline: &str) {
        let invite = invite(&self.path("relay"), 9);
        assert_eq!(invite.parse::<Invite>().unwrap().authority(), None);
        for name in ["alice", "bob"] {
            self.run(name, &["init", name, &invite]);
        }
        self.run("alice", &["group", "create", "Team", "bob"]);
        self.run("bob", &["group", "accept", "Team"]);
        let bytes = rand::random::<[u8; 251]>().repeat(5_000);
        fs::write(self.path("sent"), &bytes).unwrap();
        let sent = self.run("alice", &["send", "Team", "--file", "sent"]);
        self.run("bob", &["save", "Team", &field(&sent, "id"), "saved"]);
        assert!(fs::read(self.path("saved")).unwrap() == bytes);
        self.link("alice", "laptop");

        let mut follower = Running::start(&mut self.sheaf("bob", &["read", "Team", "--follow"]));
        let mut heard = follower.lines();
        self.run("laptop", &["send", "Team", "from the laptop"]);
        assert!(heard.any(|it| it.contains("from the laptop")));
        drop(relay);
        let refusal = complaint(&mut self.sheaf("carol", &["init", "carol", &invite]));
        assert!(refusal.contains(why_offline), "{refusal}");
        let queued = self.sheaf("alice", &["send", "Team", "meanwhile"]).output();
        assert_eq!(queued.unwrap().status.code(), Some(75));
        let relay = self.relay(flags);
        for home in ["alice", "laptop"] {
            assert!(self.run(home, &["read", "Team"]).contains("meanwhile"));
        }
        assert!(heard.any(|it| it.contains("meanwhile")));
        relay.stop();
    }

    fn link(&self, old: &str, new: &str) {
        let step =
            |lines: &mut dyn Iterator<Item = String>, name| field(&lines.next().unwrap(), name);
        let mut old = Running::start(&mut self.sheaf(old, &["device", "link"]));
        let mut offered = old.lines();
        let link = step(&mut offered, "link");
        assert!(link.starts_with("sheaf-link://v2/ws"), "{link}");
        let mut new = Running::start(&mut self.sheaf(new, &["device", "link", &link]));
        let mut joined = new.lines();
        let code = step(&mut joined, "code");
        for (side, answer) in [(&mut old, &*code), (&mut new, "yes")] {
            writeln!(side.0.stdin.as_mut().unwrap(), "{answer}").unwrap();
        }
        assert!(old.0.wait().unwrap().success() && new.0.wait().unwrap().success());
    }
}

impl Running {
    fn start(command: &mut Command) -> Self {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        Self(command.spawn().unwrap())
    }

    fn lines(&mut self) -> impl Iterator<Item = String> + use<> {
        let stdout = BufReader::new(self.0.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            stdout
                .lines()
                .map_while(Result::ok)
                .try_for_each(|it| sender.send(it))
        });
        iter::from_fn(move || lines.recv_timeout(DEADLINE).ok())
    }

    fn nginx(folder: &Path, address: SocketAddr, relay: SocketAddr) -> Self {
        let mut command = Command::new(Path::new(DEPLOY).join("try-nginx"));
        let args = [address.port().to_string(), relay.to_string()];
        Self::listening(command.arg(folder).args(args), address)
    }

    /// Starts a server, and waits until it takes connections.
    pub(crate) fn listening(command: &mut Command, address: SocketAddr) -> Self {
        let (mut server, start) = (Self::start(command), Instant::now());
        while TcpStream::connect(address).is_err() {
            assert!(server.0.try_wait().unwrap().is_none() && start.elapsed() < DEADLINE);
            thread::sleep(Duration::from_millis(20));
        }
        server
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // It may have exited already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) fn free_address() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap()
}

fn field(json: &str, name: &str) -> String {
    let value: Value = serde_json::from_str(json).unwrap();
    value[name].as_str().unwrap().into()
}

#[test]
fn devices_chat_over_a_websocket_on_loopback() {
    let (site, flags) = (Site::new(), ["--web-only=on"]);
    site.chat(site.relay(&flags), &flags, "refused");
}

#[test]
fn devices_chat_through_nginx_as_the_manual_sets_it_up() {
    let manual = include_str!("../../../docs/operations.md");
    assert!(manual.contains(include_str!("../../../deploy/nginx.conf")));
    let has = |program: &&str| Command::new(program).arg("-v").output().is_ok();
    if !["nginx", "/usr/sbin/nginx"].iter().any(has) {
        assert!(env::var_os("CI").is_none(), "CI needs nginx");
        // Unlike `eprintln`, this is not captured.
        let _ = writeln!(io::stderr(), "SKIPPED: a test of a proxy needs nginx");
        return;
    }
    let (site, front) = (Site::new(), free_address());
    let _nginx = Running::nginx(&site.path("nginx"), front, site.web);
    let advertise = format!("--web-advertise=https://localhost:{}", front.port());
    let flags = [&*advertise, "--web-proxies=127.0.0.1"];
    let relay = site.relay(&flags);

    // Another authority's certificate is not enough.
    drop(Running::nginx(
        &site.path("other"),
        free_address(),
        site.web,
    ));
    let mut init = site.sheaf("eve", &["init", "eve", &invite(&site.path("relay"), 1)]);
    let refusal = complaint(init.env("SSL_CERT_FILE", site.path("other/authority.pem")));
    assert!(refusal.contains("certificate"), "{refusal}");

    site.chat(relay, &flags, "its proxy cannot reach the relay");
}

#[tokio::test]
async fn a_websocket_is_used_only_without_a_direct_address_and_its_bytes_count() {
    let stage = Stage::start_with(|config| config.web.listen = Some(config.listen)).await;
    let addresses = stage
        .invite()
        .parse::<Invite>()
        .unwrap()
        .addresses()
        .to_vec();
    let register = async |name, addresses: &[String]| {
        let invite = readdress(stage.invite(), addresses);
        Client::register(Options::in_memory(), name, &invite).await
    };
    let blocked = [free_address().to_string(), addresses[1].clone()];
    let refusal = register("alice", &blocked).await.map(drop);
    assert!(matches!(refusal, Err(Error::Offline(_))), "{refusal:?}");

    let alice = register("alice", &addresses[1..]).await.unwrap();
    let bob = register("bob", &addresses).await.unwrap();
    let (group, before) = (found(&alice, &[&bob]).await, alice.traffic());
    let long = "x".repeat(100_000);
    for sender in [&alice, &bob] {
        say(sender, group, &long).await;
    }
    sync(&[&alice, &bob]).await;
    assert!(texts(&alice, group).await == [&*long; 2]);
    let after = alice.traffic();
    assert!(after.sent > before.sent + 100_000 && after.received > before.received + 100_000);
}

#[tokio::test]
async fn a_server_that_is_no_relay_is_named_as_such() {
    let (upgrade, long) = ("101 OK\r\nSec-WebSocket-Protocol: sheaf.v1", "A".repeat(99));
    for (answer, why) in [
        ("404 Not Found".into(), "it answers 404 Not Found"),
        (
            format!("{upgrade}\r\nSec-WebSocket-Accept: {long}"),
            "not a Sheaf relay's",
        ),
        (
            format!("{upgrade}\r\nCookie: {}", long.repeat(2_000)),
            "too large",
        ),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let invite = format!("sheaf://v2/ws:{}/AAAA", listener.local_addr().unwrap());
        thread::spawn(move || {
            let (mut socket, _) = listener.accept()?;
            BufReader::new(&socket)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            write!(socket, "HTTP/1.1 {answer}\r\n\r\n")?;
            io::copy(&mut socket, &mut io::sink())
        });
        let refusal = Client::register(Options::in_memory(), "alice", &invite).await;
        let refusal = refusal.map(drop).unwrap_err().to_string();
        assert!(refusal.contains(why), "{refusal}");
    }
}
