//! Proxies that pass TLS through: one in front of the relay, and one that `HTTPS_PROXY` names.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    path::Path,
    process::Command,
    sync::mpsc,
    thread,
};

use sheaf_load::{
    processes::{binary, complaint, succeeded},
    steps::readdress,
};
use sheaf_proto::{Invite, PINNED_SERVER_NAME};
use sheaf_sdk::Error;

use crate::{
    certificates::certify,
    operated::{Operated, sign_up},
    push::go_away,
    push_service::PushService,
    websockets::{Running, free_address},
};

const STREAM_MODULE: &str = "/usr/lib/nginx/modules/ngx_stream_module.so";

/// Runs nginx with a `stream` block that listens at `front`. `None` if it cannot.
fn nginx(folder: &Path, front: SocketAddr, stream: &str) -> Option<Running> {
    if !Path::new(STREAM_MODULE).exists() {
        assert!(env::var_os("CI").is_none(), "CI needs libnginx-mod-stream");
        // Unlike `eprintln`, this is not captured.
        let _ = writeln!(io::stderr(), "SKIPPED: a test needs libnginx-mod-stream");
        return None;
    }
    let file = folder.join(format!("{}.conf", front.port()));
    let head = format!("load_module {STREAM_MODULE}; daemon off; master_process off; pid pid;");
    fs::write(&file, format!("{head} events {{}}\n{stream}")).unwrap();
    let mut command = Command::new("/usr/sbin/nginx");
    command.arg("-p").arg(folder).arg("-c").arg(file);
    Some(Running::listening(command.args(["-e", "stderr"]), front))
}

/// The manual's configuration, with a route to `relay` for `name` alone.
fn router(folder: &Path, front: SocketAddr, name: &str, relay: &str) -> Option<Running> {
    let manual = include_str!("../../../docs/operations.md");
    let block = &manual[manual.find("stream {").unwrap()..];
    let stream = block[..block.find("```").unwrap()]
        .replace("listen 443", &format!("listen {front}"))
        .replace(&format!("{PINNED_SERVER_NAME} "), "unused.invalid ")
        .replace("chat.example.org", name)
        .replace("127.0.0.1:7443", relay);
    nginx(folder, front, &stream)
}

#[tokio::test]
async fn a_proxy_routes_pinned_devices_by_the_advertised_name() {
    let (mut relay, front) = (Operated::start(""), free_address());
    let (folder, name) = (relay.path(""), format!("localhost:{}", front.port()));
    let invite = relay.run(&["invite", "--uses", "9"]);
    let invite = readdress(&invite, std::slice::from_ref(&name));
    // A certificate for that very name must not be what a pinned device gets.
    certify(&folder, "localhost");
    relay.variables.extend([
        ("SHEAF_RELAY_ADVERTISE", name.clone()),
        ("SHEAF_RELAY_BALANCERS", "127.0.0.1".into()),
        (
            "SHEAF_RELAY_TLS_CERTIFICATE",
            relay.text_path("localhost.pem"),
        ),
        ("SHEAF_RELAY_TLS_KEY", relay.text_path("localhost.key")),
    ]);
    let address = relay.stop();
    relay.serve(&address);
    let Some(by_name) = router(&folder, front, "localhost", &address) else {
        return;
    };
    sign_up("alice", &invite).await.unwrap();

    let token = invite.parse::<Invite>().unwrap().token().to_vec();
    let other = Invite::new(vec![name], token, Some([7; 32])).unwrap();
    let refusal = sign_up("eve", &other.to_string()).await.map(drop);
    let is_refused = matches!(&refusal, Err(Error::Offline(why)) if why.contains("does not fit"));
    assert!(is_refused, "{refusal:?}");

    drop(by_name);
    let _as_for_version_1 = router(&folder, front, PINNED_SERVER_NAME, &address);
    sign_up("bob", &invite).await.unwrap();
}

/// Starts a proxy that wants the user `me` and the password `p@ss`, and joins every tunnel to
/// `target`. It gives its address, and what each tunnel was asked for.
fn tunnels(target: String) -> (SocketAddr, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (note, asked)) = (listener.local_addr().unwrap(), mpsc::channel());
    let pass = |mut from: TcpStream, mut to: TcpStream| {
        thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write)))
    };
    thread::spawn(move || {
        for mut near in listener.incoming().map_while(Result::ok) {
            let lines = BufReader::new(&near).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|it| !it.is_empty()));
            if !head.iter().any(|it| it.ends_with(": Basic bWU6cEBzcw==")) {
                near.write_all(b"HTTP/1.1 407 No\r\n\r\n").unwrap();
                continue;
            }
            note.send(head[0].clone()).unwrap();
            let far = TcpStream::connect(&target).unwrap();
            near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            pass(near.try_clone().unwrap(), far.try_clone().unwrap());
            pass(far, near);
        }
    });
    (address, asked)
}

#[test]
fn a_device_goes_through_the_proxy_except_to_loopback() {
    let relay = Operated::start("");
    let direct = relay.run(&["invite", "--uses", "9"]);
    let far = readdress(&direct, &["chat.invalid:7443".into()]);
    let (proxy, asked) = tunnels(direct.parse::<Invite>().unwrap().addresses()[0].clone());
    let init = |name: &str, invite: &str, password: &str| {
        let mut command = binary("sheaf");
        command.arg("--home").arg(relay.path(name));
        command
            .args(["init", name, invite])
            .env_remove("HTTPS_PROXY");
        command.env("https_proxy", format!("http://me:{password}@{proxy}"));
        command.env("NO_PROXY", "example.org");
        command
    };
    succeeded(&mut init("alice", &direct, "p%40ss"));
    assert!(asked.try_recv().is_err());
    succeeded(&mut init("bob", &far, "p%40ss"));
    assert_eq!(
        asked.try_recv().unwrap(),
        "CONNECT chat.invalid:7443 HTTP/1.1"
    );
    let said = complaint(&mut init("carol", &far, "hunter2"));
    let is_named = said.contains("HTTPS_PROXY") && said.contains("authorization required");
    assert!(is_named && !said.contains("hunter2"), "{said}");
}

#[tokio::test]
async fn a_push_goes_through_the_proxy() {
    let (service, front) = (PushService::start().await, free_address());
    let (proxy, asked) = tunnels(front.to_string());
    let mut relay = Operated::start(&service.settings(60));
    certify(&relay.path(""), "push.invalid");
    let stream = format!(
        "stream {{ server {{ listen {front} ssl; proxy_pass {};
         ssl_certificate push.invalid.pem; ssl_certificate_key push.invalid.key; }} }}",
        service.address()
    );
    let Some(_tls) = nginx(&relay.path(""), front, &stream) else {
        return;
    };
    relay.variables.extend([
        ("SHEAF_RELAY_PUSH_URL", "https://push.invalid/wake".into()),
        ("SSL_CERT_FILE", relay.text_path("authority.pem")),
        ("HTTPS_PROXY", format!("me:p%40ss@{proxy}")),
        ("NO_PROXY", "example.org".into()),
    ]);
    let address = relay.stop();
    relay.serve(&address);
    let [alice, bob] = relay.people(["alice", "bob"]).await;
    go_away(&relay, &bob, "bob", 1).await;
    alice.create_group("Team", &["bob"]).await.unwrap();
    service.expect("bob").await;
    assert_eq!(
        asked.try_recv().unwrap(),
        "CONNECT push.invalid:443 HTTP/1.1"
    );
}
