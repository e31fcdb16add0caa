//! Many homes in one daemon.

use std::{fs, os::unix::fs::symlink, process::Stdio, time::Instant};

use futures_util::{StreamExt, future::join_all, stream};
use rustix::{
    fs::{FlockOperation, flock},
    process::{Pid, Signal, kill_process},
};
use sheaf_daemon::{Tcp, Web};
use tokio::process::{Child, Command};
use tonic::{
    Request,
    service::{Interceptor, interceptor::InterceptedService},
};

use super::{
    web::{BEARER, STATUS, TOKEN, ask, port_of},
    *,
};

type Chosen = DaemonServiceClient<InterceptedService<Channel, Metadata>>;

#[derive(Clone)]
struct Metadata(Vec<(&'static str, String)>);

impl Interceptor for Metadata {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        for (key, value) in &self.0 {
            request.metadata_mut().append(*key, value.parse().unwrap());
        }
        Ok(request)
    }
}

fn with(channel: &Channel, metadata: &[(&'static str, &str)]) -> Chosen {
    let metadata = metadata.iter().map(|&(key, value)| (key, value.into()));
    DaemonServiceClient::with_interceptor(channel.clone(), Metadata(metadata.collect()))
}

fn choose(channel: &Channel, name: &str) -> Chosen {
    with(channel, &[("sheaf-home", name)])
}

impl World {
    fn many(&self) -> Config {
        let mut config = Config::new(self.home("own"));
        config.homes = Some(self.home("homes"));
        config
    }

    async fn serve_many(&self) -> (Daemon, Channel) {
        let daemon = Daemon::start(self.many()).await.unwrap();
        let channel = channel(&daemon).await;
        (daemon, channel)
    }

    /// A `sheafd` whose soft and hard limits on open files are as `ulimit` sets them.
    async fn run_many(&self, ulimit: &str) -> (Child, Channel) {
        let (own, mut shell) = (self.home("own"), Command::new("sh"));
        shell.args(["-ec", &format!("{ulimit}; exec \"$@\""), "sh"]);
        shell
            .arg(env!("CARGO_BIN_EXE_sheafd"))
            .arg("--home")
            .arg(&own);
        shell.arg("--homes").arg(self.home("homes"));
        shell
            .env("SHEAF_KEYRING", "off")
            .env_remove("SHEAF_PASSPHRASE");
        shell.stdout(Stdio::piped()).kill_on_drop(true);
        let (child, _) = start(&mut shell, &own).await;
        let socket = format!("unix://{}/sheafd.sock", own.display());
        let endpoint = Endpoint::from_shared(socket).unwrap();
        // Events that are not read yet take up this window, and must leave room for responses.
        let endpoint = endpoint.initial_connection_window_size(1 << 30);
        (child, endpoint.connect().await.unwrap())
    }

    async fn register(&self, channel: &Channel, name: &str) -> Chosen {
        let mut home = choose(channel, name);
        soon(home.init(self.init(name))).await.unwrap();
        home
    }

    fn folders(&self) -> Vec<String> {
        let entries = fs::read_dir(self.home("homes")).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }
}

async fn name_of(home: &mut Chosen) -> Option<String> {
    let profile = ok!(home.get_status(GetStatusRequest {})).profile;
    profile.map(|it| it.name)
}

async fn until(holds: impl AsyncFn() -> bool) {
    soon(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

async fn terminate(mut child: Child) {
    let id = Pid::from_raw(child.id().unwrap() as i32).unwrap();
    kill_process(id, Signal::TERM).unwrap();
    assert!(soon(child.wait()).await.unwrap().success());
}

#[tokio::test]
async fn each_name_is_an_account_of_its_own_on_one_connection() {
    let world = World::new().await;
    let (daemon, channel) = world.serve_many().await;
    let (mut alice, mut bob) = tokio::join!(
        world.register(&channel, "alice"),
        world.register(&channel, "bob")
    );
    let mut own = with(&channel, &[]);
    assert_eq!(name_of(&mut own).await, None);
    own.init(world.init("desk")).await.unwrap();
    assert_eq!(name_of(&mut own).await.unwrap(), "desk");
    assert_eq!(name_of(&mut bob).await.unwrap(), "bob");
    assert_eq!(world.folders(), ["alice", "bob"]);

    // More streams than a connection to a single home carries.
    let mut streams = Vec::new();
    for _ in 0..300 {
        streams.push(ok!(bob.read_events(ReadEventsRequest { follow: true })));
    }
    let group = ok!(alice.open_direct(OpenDirectRequest { name: "bob" })).group;
    let send = async |home, order| {
        let mut api = with(&channel, &[("sheaf-home", home), ("sheaf-order", order)]);
        call!(api.send_message(SendMessageRequest {
            group: &group,
            text: order
        }))
    };
    send("alice", "q 1 0").await.unwrap();
    let mut events = streams.pop().unwrap();
    assert_eq!(wait_for(&mut events, pick!(Message)).await.text, "q 1 0");
    // A queue belongs to its home.
    assert_eq!(reason(send("bob", "q 2 1").await), Reason::OutOfOrder);
    send("alice", "q 2 1").await.unwrap();
    assert_eq!(
        no!(own.list_messages(ListMessagesRequest { group: &group })),
        Reason::UnknownGroup
    );

    stop(daemon).await;
    assert_eq!(reason(all(events).await), Reason::Stopping);
    let (_daemon, mut alone) = serve(&world.home("homes/bob")).await;
    assert_eq!(texts(&mut alone, &group, 0).await[0], "q 1 0");
}

#[tokio::test]
async fn no_name_leaves_the_folder_and_no_refused_call_leaves_a_file() {
    let world = World::new().await;
    let (daemon, _) = world.user("outside").await;
    assert_eq!(
        reason(
            choose(&channel(&daemon).await, "a")
                .init(world.init("a"))
                .await
        ),
        Reason::Invalid
    );
    stop(daemon).await;

    let (_daemon, channel) = world.serve_many().await;
    symlink(world.home("outside"), world.home("homes/link")).unwrap();
    let (long, absolute) = ("a".repeat(65), world.home("outside").display().to_string());
    for name in [
        "",
        ".",
        "..",
        "../outside",
        "a/b",
        ".a",
        "-a",
        "Alice",
        "a b",
        "link",
        &long,
        &absolute,
    ] {
        let mut home = choose(&channel, name);
        assert_eq!(
            no!(home.get_status(GetStatusRequest {})),
            Reason::Invalid,
            "{name}"
        );
        assert_eq!(
            reason(home.init(world.init("mallory")).await),
            Reason::Invalid,
            "{name}"
        );
    }
    let mut twice = with(&channel, &[("sheaf-home", "a"), ("sheaf-home", "b")]);
    assert_eq!(no!(twice.get_status(GetStatusRequest {})), Reason::Invalid);

    let mut new = choose(&channel, "new");
    assert_eq!(name_of(&mut new).await, None);
    assert_eq!(no!(new.sync(SyncRequest {})), Reason::NotRegistered);
    assert_eq!(
        no!(new.init(InitRequest {
            name: "new",
            invite: "nonsense"
        })),
        Reason::Invalid
    );
    assert_eq!(
        reason(new.init(world.init("outside")).await),
        Reason::NameTaken
    );
    let spent = world.relay.invite(1).unwrap();
    let mut first = choose(&channel, "first");
    ok!(first.init(InitRequest {
        name: "first",
        invite: &spent
    }));
    assert_eq!(
        no!(new.init(InitRequest {
            name: "new",
            invite: &spent
        })),
        Reason::BadInvite
    );
    assert!(
        all(ok!(new.join_link(JoinLinkRequest { link: "nonsense" })))
            .await
            .is_err()
    );
    assert_eq!(world.folders(), ["first", "link"]);
    world.register(&channel, "new").await;

    let mut inside = world.many();
    inside.home = world.home("homes/own");
    let error = Daemon::start(inside).await.err().unwrap();
    assert!(error.to_string().contains("must lie outside"), "{error}");
}

#[tokio::test]
async fn a_further_home_can_be_linked() {
    let world = World::new().await;
    let (_daemon, channel) = world.serve_many().await;
    let (mut old, mut new) = (
        world.register(&channel, "alice").await,
        choose(&channel, "second"),
    );
    let mut offer = ok!(old.offer_link(OfferLinkRequest {}));
    let Some(offer_link_response::Step::Link(link)) = offer.message().await.unwrap().unwrap().step
    else {
        panic!("the link comes first");
    };
    let mut join = ok!(new.join_link(JoinLinkRequest { link: link }));
    let Some(join_link_response::Step::Code(code)) = join.message().await.unwrap().unwrap().step
    else {
        panic!("the code comes first");
    };
    soon(offer.message()).await.unwrap();
    for side in [&mut old, &mut new] {
        ok!(side.confirm_link(ConfirmLinkRequest {
            code: &code,
            matches: true
        }));
    }
    all(join).await.unwrap();
    assert_eq!(name_of(&mut new).await.unwrap(), "alice");
}

#[tokio::test]
async fn homes_come_online_unasked_whatever_ails_the_others() {
    let world = World::new().await;
    let (_friend, mut friend) = world.user("friend").await;
    let (daemon, channel) = world.serve_many().await;
    join_all(["well", "busy", "damaged"].map(|name| world.register(&channel, name))).await;
    let mut unlock = world.init("locked");
    unlock.passphrase = Some("its own".into());
    choose(&channel, "locked")
        .init(unlock.clone())
        .await
        .unwrap();
    let group = create(&mut friend, "team", &["well", "busy"]).await;
    for name in ["well", "busy"] {
        let mut home = choose(&channel, name);
        ok!(home.sync(SyncRequest {}));
    }
    stop(daemon).await;

    // Each queues a message while the relay is away, which only a home that is online sends.
    let mut relay = sheaf_relay::Config::new(world.home("relay"));
    relay.listen = world.relay.local_addr();
    let World {
        relay: running,
        invite,
        folder,
    } = world;
    running.shutdown().await;
    for name in ["well", "busy"] {
        let (daemon, mut api) = serve(&folder.path().join("homes").join(name)).await;
        assert!(send(&mut api, &group, name).await.queued.is_some());
        stop(daemon).await;
    }
    let held = fs::File::open(folder.path().join("homes/busy/lock")).unwrap();
    flock(&held, FlockOperation::LockExclusive).unwrap();
    let world = World {
        relay: Server::start(relay).await.unwrap(),
        invite,
        folder,
    };
    fs::write(world.home("homes/damaged/home.db"), [7; 8_192]).unwrap();

    let (_daemon, channel) = world.serve_many().await;
    sync(&mut friend).await;
    let mut events = read(&mut friend, &group, 0, true).await;
    assert_eq!(wait_for(&mut events, pick!(Message)).await.text, "well");
    for (name, cause) in [
        ("busy", Reason::InUse),
        ("damaged", Reason::Storage),
        ("locked", Reason::Passphrase),
    ] {
        let mut home = choose(&channel, name);
        assert_eq!(no!(home.get_status(GetStatusRequest {})), cause);
        assert_eq!(reason(home.init(world.init(name)).await), cause);
    }
    flock(&held, FlockOperation::Unlock).unwrap();
    assert_eq!(wait_for(&mut events, pick!(Message)).await.text, "busy");

    let mut locked = choose(&channel, "locked");
    locked.init(unlock).await.unwrap();
    assert_eq!(name_of(&mut locked).await.unwrap(), "locked");
    assert_eq!(world.folders(), ["busy", "damaged", "locked", "well"]);
}

#[tokio::test]
async fn the_daemons_passphrase_locks_new_homes_and_its_web_chat_reaches_none() {
    let world = World::new().await;
    let mut config = world.many();
    config.passphrase = Some(sheaf_sdk::Passphrase::new("for all").unwrap());
    let tcp = Tcp::new(([127, 0, 0, 1], 0).into(), TOKEN, false).unwrap();
    (config.tcp, config.web) = (Some(tcp.clone()), Some(Web::new(tcp, None)));
    let daemon = Daemon::start(config).await.unwrap();
    let address = Endpoint::from_shared(format!("http://{}", daemon.tcp_address().unwrap()));
    let channel = address.unwrap().connect().await.unwrap();
    let init = world.init("alice");
    assert_eq!(
        reason(choose(&channel, "alice").init(init.clone()).await),
        Reason::Unauthenticated
    );
    let mut alice = with(
        &channel,
        &[
            ("sheaf-home", "alice"),
            ("authorization", &format!("Bearer {TOKEN}")),
        ],
    );
    alice.init(init).await.unwrap();
    let status = ok!(alice.get_status(GetStatusRequest {}));
    assert_eq!(status.protection(), Protection::Passphrase);
    // Its link would open the daemon's own home.
    assert_eq!(
        no!(alice.create_web_link(CreateWebLinkRequest {})),
        Reason::Invalid
    );

    let port = port_of(&daemon.web_url().unwrap().to_string());
    let host = format!("host: localhost:{port}");
    assert!(
        ask(port, STATUS, &[&host, BEARER])
            .await
            .contains("grpc-status:0")
    );
    let refused = ask(port, STATUS, &[&host, BEARER, "sheaf-home: alice"]).await;
    assert!(
        refused.contains("grpc-status: 3") && !refused.contains("alice"),
        "{refused}"
    );
}

#[tokio::test]
async fn a_home_past_the_limit_on_open_files_is_refused() {
    let world = World::new().await;
    // Half of the 48 are for homes, at 6 each.
    let (child, channel) = world.run_many("ulimit -Sn 24; ulimit -Hn 48").await;
    for name in ["a", "b", "c", "d"] {
        world.register(&channel, name).await;
    }
    let refused = choose(&channel, "e").init(world.init("e")).await;
    assert!(
        refused
            .as_ref()
            .unwrap_err()
            .message()
            .contains("room for 4 homes")
    );
    assert_eq!(reason(refused), Reason::Limit);
    assert_eq!(name_of(&mut choose(&channel, "d")).await.unwrap(), "d");
    assert_eq!(world.folders().len(), 4);
    terminate(child).await;
}

/// Prints the figures of docs/daemon.md. `HOMES` changes the number of accounts.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes"]
async fn a_thousand_idle_accounts_take_under_a_gibibyte() {
    let count = std::env::var("HOMES").map_or(1_000, |it| it.parse().unwrap());
    let names = Vec::from_iter((0..count).map(|it| format!("user{it}")));
    let mut world = World::new().await;
    world.invite = world.relay.invite(count).unwrap();
    let report = |child: &Child, state: &str, since: Instant| {
        let process = format!("/proc/{}", child.id().unwrap());
        let status = fs::read_to_string(format!("{process}/status")).unwrap();
        let [now, peak, threads] = ["VmRSS:", "VmHWM:", "Threads:"].map(|key| {
            let line = status.lines().find_map(|it| it.strip_prefix(key)).unwrap();
            line.trim_end_matches("kB").trim().parse::<u64>().unwrap()
        });
        let files = fs::read_dir(format!("{process}/fd")).unwrap().count();
        let (mebibytes, most, time) = (now >> 10, peak >> 10, since.elapsed());
        println!(
            "{state}: {time:.1?}, {mebibytes} MiB, at most {most} MiB, {threads} threads, {files} files"
        );
        assert!(peak < 1 << 20 && threads < 100);
    };
    let all_online = async |channel: &Channel| {
        for name in &names {
            let mut home = choose(channel, name);
            assert!(ok!(home.get_status(GetStatusRequest {})).online, "{name}");
        }
    };

    let since = Instant::now();
    let (child, channel) = world.run_many("ulimit -Sn 1024").await;
    report(&child, "no account", since);
    let registering = stream::iter(&names).map(|name| world.register(&channel, name));
    registering.buffer_unordered(32).count().await;
    all_online(&channel).await;
    report(&child, "registered", since);
    let since = Instant::now();
    terminate(child).await;
    println!("stopped: {:.1?}", since.elapsed());

    let since = Instant::now();
    let (child, channel) = world.run_many("ulimit -Sn 1024").await;
    let files = format!("/proc/{}/fd", child.id().unwrap());
    // No call is made until each home has opened its files and its connection by itself.
    until(async || fs::read_dir(&files).unwrap().count() >= 5 * names.len()).await;
    let mut streams = Vec::new();
    for name in &names {
        let mut home = choose(&channel, name);
        let mut events = ok!(home.read_events(ReadEventsRequest { follow: true }));
        while !wait_for(&mut events, pick!(Connection)).await.online {}
        streams.push(events);
    }
    report(&child, "started again, each followed", since);
    // That is past the first of the erasures, which come every 30 seconds.
    tokio::time::sleep(Duration::from_secs(35)).await;
    all_online(&channel).await;
    report(&child, "idle", since);

    // Each of these gets enough to fill the cache that a home has by itself.
    let (since, busy) = (Instant::now(), names.len() / 10);
    let mut sender = choose(&channel, &names[0]);
    let group = ok!(sender.create_group(CreateGroupRequest {
        title: "busy",
        names: &names[1..busy]
    }))
    .group;
    for _ in 0..128 {
        ok!(sender.send_message(SendMessageRequest {
            group: &group,
            text: "x".repeat(64 << 10)
        }));
        let streams = streams[..busy].iter_mut();
        join_all(streams.map(|events| wait_for(events, pick!(Message)))).await;
    }
    report(&child, "a tenth have received 8 MiB each", since);
    terminate(child).await;
}
