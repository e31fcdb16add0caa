//! What keeps an idle connection open, and how soon each end finds that one is dead.
//!
//! The sockets are real, and tokio's clock is paused while the tests wait.

use std::time::Duration;

use sheaf_load::{
    stage::{DEADLINE, Stage, found, say, sync, texts},
    steps::runtime_clock,
};
use sheaf_sdk::{Client, GroupId, Options};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::{Instant, pause, resume, sleep, timeout},
};

use crate::support::proxy::{Mode, Proxy};

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Lets time pass at once. A paused clock skips to the next timer even if bytes are on their way, so
/// this keeps one near. It would outrun a write to the relay's disk.
async fn pass(count: u64) {
    pause();
    for _ in 0..10 * count {
        sleep(Duration::from_millis(100)).await;
    }
    resume();
}

/// Gives the connections that the proxy has had once `count` seconds have passed, and what `call` gave.
async fn meanwhile<T>(proxy: &Proxy, count: u64, call: impl Future<Output = T>) -> (usize, T) {
    let waiting = async {
        pass(count).await;
        proxy.connections()
    };
    tokio::join!(waiting, call)
}

/// Alice, and Bob behind the proxy. He is idle for two minutes, and his connection then goes silent.
async fn cut_off(stage: &Stage, bob: Options) -> (Client, Client, GroupId, Proxy) {
    let proxy = Proxy::start(stage).await;
    let [alice] = stage.in_memory(["alice"]).await;
    let bob = proxy.register(bob, "bob").await;
    let group = found(&alice, &[&bob]).await;
    // Being added is then too long ago to bring him a push.
    pass(2).await;
    bob.set_push_token(Some("bob")).await.unwrap();
    sync(&[&bob]).await;
    pass(120).await;
    sync(&[&bob]).await;
    proxy.set(Mode::Hold);
    (alice, bob, group, proxy)
}

#[tokio::test]
async fn a_device_notices_in_4_minutes_if_it_is_idle_and_in_50_seconds_if_it_waits() {
    let stage = Stage::start().await;
    let (alice, bob, group, proxy) = cut_off(&stage, Options::in_memory()).await;
    say(&alice, group, "swallowed").await;
    pass(200).await;
    assert!(texts(&bob, group).await.is_empty());
    pass(40).await;
    assert_eq!(texts(&bob, group).await, ["swallowed"]);
    // His new stream has the relay look at the old one.
    assert_eq!(stage.metric("sheaf_streams ").await, 3);
    pass(55).await;
    assert_eq!(stage.metric("sheaf_streams ").await, 2);

    // The first waits for a delivery, and the second for key packages, which may take 5 minutes.
    let before = proxy.connections();
    proxy.set(Mode::Swallow);
    assert_eq!(
        meanwhile(&proxy, 50, bob.sync()).await,
        (before + 1, Ok(()))
    );
    let own = found(&bob, &[]).await;
    proxy.set(Mode::Swallow);
    let (connections, added) = meanwhile(&proxy, 50, bob.add(own, &["nobody"])).await;
    assert_eq!(connections, before + 2);
    assert_eq!(added.unwrap().done().unwrap().len(), 1);
}

#[tokio::test]
async fn a_device_that_has_vanished_loses_its_stream_in_time_for_a_push() {
    let service = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", service.local_addr().unwrap());
    let stage = Stage::start_with(|config| {
        config.set_clock(runtime_clock());
        let url = url.parse().unwrap();
        config.set_push(url, &"s".repeat(32)).unwrap();
    });
    let stage = stage.await;
    let never_notices = Options::in_memory().timeout(seconds(3_600));
    let (alice, _bob, group, _proxy) = cut_off(&stage, never_notices).await;
    assert_eq!(stage.metric("sheaf_streams ").await, 2);

    say(&alice, group, "wake up").await;
    pass(55).await;
    // Alice has been pinged too, and has answered.
    assert_eq!(stage.metric("sheaf_streams ").await, 1);
    assert_eq!(stage.metric("sheaf_connections ").await, 1);
    let pushed = async { timeout(DEADLINE, service.accept()).await.unwrap() };
    let (pushed, ()) = tokio::join!(pushed, pass(35));
    let (mut pushed, mut request) = (pushed.unwrap().0, Vec::new());
    while !request.ends_with(b"}") {
        assert_ne!(pushed.read_buf(&mut request).await.unwrap(), 0);
    }
    let request = String::from_utf8(request).unwrap();
    assert!(request.contains(r#""bob""#), "{request}");
}

#[tokio::test]
async fn an_idle_hour_costs_under_a_kilobyte_and_a_websocket_is_never_silent_for_a_minute() {
    let free = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr();
    let web = free.unwrap();
    let stage = Stage::start_with(|config| config.web.listen = Some(web)).await;
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("ws:localhost:{}", proxy.local_addr().unwrap().port());
    let invite = sheaf_load::steps::readdress(stage.invite(), &[address]);
    let (longest, silence) = tokio::sync::watch::channel(Duration::ZERO);
    tokio::spawn(async move {
        while let Ok((device, _)) = proxy.accept().await {
            let sockets = [device, TcpStream::connect(web).await.unwrap()];
            let [(mut requests, mut to_device), (mut answers, mut to_relay)] = sockets.map(|it| {
                it.set_nodelay(true).unwrap();
                it.into_split()
            });
            tokio::spawn(async move { tokio::io::copy(&mut requests, &mut to_relay).await });
            let longest = longest.clone();
            tokio::spawn(async move {
                let (mut bytes, mut last) = ([0; 4_096], Instant::now());
                while let Ok(read @ 1..) = answers.read(&mut bytes).await {
                    longest.send_modify(|it| *it = last.elapsed().max(*it));
                    last = Instant::now();
                    let _ = to_device.write_all(&bytes[..read]).await;
                }
            });
        }
    });
    let behind = Client::register(Options::in_memory(), "behind", &invite);
    let (behind, [direct]) = (behind.await.unwrap(), stage.in_memory(["direct"]).await);
    let both = [&behind, &direct];
    sync(&both).await;
    let before = both.map(Client::traffic);
    pass(3_600).await;
    for (client, before) in both.into_iter().zip(before) {
        let idle = client.traffic().since(before);
        assert!((300..1_000).contains(&idle.received), "{idle:?}");
        assert!((300..1_000).contains(&idle.sent), "{idle:?}");
    }
    assert!((seconds(50)..seconds(60)).contains(&*silence.borrow()));
}
