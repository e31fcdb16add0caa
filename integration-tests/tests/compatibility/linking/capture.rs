//! Makes the fixtures from the programs of a release, with this test as the new device.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::SystemTime,
};

use prost::Message;
use serde_json::{Value, json};
use sheaf_crypto::Secret;
use sheaf_load::{
    processes::{Service, succeeded},
    raw::Raw,
};
use sheaf_proto::{
    Invite,
    wire::link_message::{DeviceKey, Kind, Step},
};
use sheaf_sdk::{Client, Options};

use super::pipe::{Pipe, Transcript, decode, encode};

/// The programs of a release, and the folder with their homes.
struct Release {
    programs: PathBuf,
    folder: PathBuf,
}

/// `SHEAF_RELEASE` names the folder with the release's `sheaf` and `sheaf-relay`, and `SHEAF_RECORD`
/// the folder for the fixtures.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "run once for each version of the frames"]
async fn from_a_release() {
    let variable = |name| PathBuf::from(std::env::var_os(name).expect(name));
    let (fixtures, scratch) = (variable("SHEAF_RECORD"), tempfile::tempdir().unwrap());
    let release = Release {
        programs: variable("SHEAF_RELEASE"),
        folder: scratch.path().to_owned(),
    };
    let serve = "serve --listen 127.0.0.1:0 --operations-listen off";
    let relay = Service::start(&mut release.relay(serve));
    let invite = succeeded(&mut release.relay("invite --uses 7"));
    for name in ["alice", "bob", "carol", "dave", "erin", "mallory"] {
        release.run(name, &["init", name, &invite]);
    }
    release.chat();
    let frames = release.link_bob(&invite).await;
    relay.stop();

    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let facts = json!({ "time": time, "invite": invite });
    fs::write(release.folder.join("facts.json"), facts.to_string()).unwrap();
    let transcript = Transcript { frames }.encode_to_vec();
    fs::write(fixtures.join("link.binpb"), transcript).unwrap();
    let mut tar = Command::new("tar");
    tar.args(["--numeric-owner", "-czf"]);
    tar.arg(fixtures.join("link.tar.gz")).arg("-C");
    succeeded(
        tar.arg(&release.folder)
            .args(["facts.json", "bob", "relay"]),
    );
}

impl Release {
    /// Gives Bob a row of every kind that travels to a new device.
    fn chat(&self) {
        let id = |printed: String| text_of(&printed, "id");
        let create = ["group", "create", "Climbing", "bob", "carol", "dave"];
        let group = &id(self.run("alice", &create));
        let send = |name, words: &[&str]| id(self.run(name, &[&["send", group], words].concat()));
        for name in ["bob", "carol", "dave"] {
            self.run(name, &["group", "accept", group]);
        }
        self.run("alice", &["group", "set", group, "--description", "Ropes"]);
        let question = &send("alice", &["Saturday at nine?"]);
        let reply = ["Zehn wäre besser 🧗", "--reply-to", question];
        let poll = ["--type", "example.org/poll", "--data", "10"];
        let answer = &send("bob", &[&reply[..], &poll].concat());
        let regretted = &send("dave", &["regretted"]);
        self.run("alice", &["edit", group, question, "Saturday at ten?"]);
        self.run("dave", &["delete", group, regretted]);
        for name in ["bob", "carol"] {
            self.run(name, &["react", group, question, "👍"]);
        }
        self.run("alice", &["react", group, answer, "❤"]);
        self.run("alice", &["mark-read", group]);
        fs::write(self.folder.join("route.txt"), "Left at the oak").unwrap();
        send("bob", &["The way up", "--file", "route.txt"]);
        for (change, name) in [
            ("promote", "carol"),
            ("demote", "carol"),
            ("remove", "dave"),
        ] {
            self.run("alice", &["group", change, group, name]);
        }
        self.run("bob", &["mark-read", group]);
        send("carol", &["Not read yet"]);

        self.run("bob", &["send", "@alice", "For good"]);
        self.run("bob", &["group", "set", "@alice", "--disappear", "24h"]);
        self.run("alice", &["send", "@bob", "For a day"]);
        let request = id(self.run("erin", &["group", "create", "Chess", "bob"]));
        self.run("erin", &["send", &request, "Do you play?"]);
        self.run("bob", &["contact", "block", "mallory"]);
        self.run("bob", &["sync"]);
    }

    /// Takes the link that Bob's program offers, and gives the frames that it sends.
    async fn link_bob(&self, invite: &str) -> Vec<Vec<u8>> {
        let mut offer = self.sheaf("bob", &["device", "link"]);
        let offer = offer.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut offer = offer.spawn().unwrap();
        let mut lines = BufReader::new(offer.stdout.take().unwrap()).lines();
        let link = text_of(&lines.next().unwrap().unwrap(), "link");
        let link: Invite = link.replacen("sheaf-link", "sheaf", 1).parse().unwrap();
        writeln!(offer.stdin.as_mut().unwrap(), "yes").unwrap();

        // Joining a pipe needs no account. This one only provides the connection.
        let guest = Client::register(Options::in_memory(), "guest", invite).await;
        let raw = Raw::of(&guest.unwrap()).await;
        let mut tunnel = Pipe::join(&raw, link.token()).await.call().await;
        let signatures = raw.identity.realm.suite().signatures();
        let signer = signatures.signer(&Secret::random(&mut rand::rng()));
        tunnel.send(&encode(Kind::DeviceKey(DeviceKey {
            key: signer.public_key().to_vec(),
            signature: signer.sign(&tunnel.challenge()),
        })));
        let mut frames = Vec::new();
        loop {
            frames.push(tunnel.receive().await);
            let step = match decode(frames.last().unwrap()) {
                Kind::Certificate(_) => Step::Ready,
                Kind::Step(step) if step == i32::from(Step::End) => Step::Stored,
                Kind::Step(step) if step == i32::from(Step::Kept) => Step::Done,
                _ => continue,
            };
            tunnel.send(&encode(Kind::Step(step.into())));
            if step == Step::Done {
                break;
            }
        }
        assert!(offer.wait().unwrap().success());
        frames
    }

    fn run(&self, home: &str, arguments: &[&str]) -> String {
        succeeded(&mut self.sheaf(home, arguments))
    }

    fn sheaf(&self, home: &str, arguments: &[&str]) -> Command {
        let mut command = self.program("sheaf");
        command.args(["--json", "--home", home]).args(arguments);
        command
    }

    fn relay(&self, arguments: &str) -> Command {
        let mut command = self.program("sheaf-relay");
        command.args(arguments.split(' ')).args(["--data", "relay"]);
        command
    }

    fn program(&self, name: impl AsRef<Path>) -> Command {
        let mut command = Command::new(self.programs.join(name));
        command
            .env_clear()
            .env("SHEAF_KEYRING", "off")
            .current_dir(&self.folder);
        command
    }
}

/// A string in the JSON object that a command has printed.
fn text_of(printed: &str, key: &str) -> String {
    let object: Value = serde_json::from_str(printed).unwrap();
    object[key].as_str().unwrap().to_owned()
}
