//! The links that open the web chat, and the credentials that a page gets for them.

use sheaf_daemon::{Tcp, Web};

use super::*;
use crate::web::{BEARER, STATUS, TOKEN, ask, port_of};

/// A daemon's web chat.
struct Page {
    daemon: Daemon,
    port: u16,
}

impl Page {
    /// Every start has the same URL, and a port of its own.
    async fn start(home: &std::path::Path, host: &str, token: &str) -> Self {
        let mut config = Config::new(home);
        // The daemon does not tell this port, and another test may take it in between.
        loop {
            let free = std::net::TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr());
            let (free, url) = (free.unwrap(), format!("http://{host}").parse().ok());
            config.web = Some(Web::new(Tcp::new(free, token, false).unwrap(), url));
            match Daemon::start(config.clone()).await {
                Err(error) if error.to_string().starts_with("cannot listen on 127") => {}
                started => {
                    let (daemon, port) = (started.unwrap(), free.port());
                    return Self { daemon, port };
                }
            }
        }
    }

    async fn ask(&self, target: &str, headers: &[&str]) -> String {
        let url = self.daemon.web_url().unwrap().to_string();
        let host = url.replace("http://", "host: ");
        ask(self.port, target, &[&[&*host], headers].concat()).await
    }

    /// The header with the credential that the page gives for this one.
    async fn exchange(&self, header: &str) -> Option<String> {
        body(&self.ask("POST /credential", &[header]).await).map(bearer)
    }

    async fn admits(&self, header: &str) -> bool {
        self.ask(STATUS, &[header]).await.contains("grpc-status:0")
    }

    fn ticket(&self) -> String {
        ticket_in(&self.daemon.web_link().unwrap())
    }
}

fn body(response: &str) -> Option<&str> {
    assert!(!response.to_lowercase().contains("set-cookie"));
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    head.starts_with("HTTP/1.1 200").then_some(body)
}

fn bearer(secret: &str) -> String {
    format!("authorization: Bearer {secret}")
}

fn ticket_in(link: &str) -> String {
    bearer(link.split_once("/#ticket=").unwrap().1)
}

#[tokio::test]
async fn a_link_is_worthless_once_it_has_been_opened() {
    let home = tempfile::tempdir().unwrap();
    let mut command = sheafd(home.path());
    let (_child, mut lines) = start(command.args(["--web", "localhost:0"]), home.path()).await;
    let port = port_of(&soon(lines.next_line()).await.unwrap().unwrap());
    let host = format!("host: localhost:{port}");
    let mut api = connect(home.path()).await;
    let ticket = ticket_in(&ok!(api.create_web_link(CreateWebLinkRequest {})).url);
    let call = async |target, header: &str| ask(port, target, &[&host, header]).await;

    assert!(call(STATUS, &ticket).await.contains("grpc-status: 16"));
    let exchange = || call("POST /credential", &ticket);
    let answers = futures_util::future::join_all([exchange(), exchange(), exchange()]).await;
    let [credential] = Vec::from_iter(answers.iter().filter_map(|it| body(it)))[..] else {
        panic!("{answers:?}");
    };
    assert!(call(STATUS, &bearer(credential)).await.contains("back end"));
    assert!(exchange().await.contains("has been used or has expired"));
    assert!(call(STATUS, &ticket).await.contains("grpc-status: 16"));
}

#[tokio::test]
async fn a_credential_lasts_as_long_as_the_token_and_no_ticket_outlasts_a_restart() {
    let home = tempfile::tempdir().unwrap();
    let page = Page::start(home.path(), "localhost:1", TOKEN).await;
    let ticket = page.ticket();
    let credential = page.exchange(&ticket).await.unwrap();
    let fresh = page.ticket();
    let altered = format!(
        "{}{}",
        &fresh[..fresh.len() - 1],
        u8::from(fresh.ends_with('0'))
    );
    for wrong in [&*altered, &fresh[..60], &credential, &bearer("é"), "a: b"] {
        assert_eq!(page.exchange(wrong).await, None, "{wrong}");
    }
    assert!(page.admits(&page.exchange(BEARER).await.unwrap()).await);
    stop(page.daemon).await;
    // Tickets tell the time in milliseconds.
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;

    let page = Page::start(home.path(), "localhost:1", TOKEN).await;
    assert!(page.admits(&credential).await);
    assert_eq!(page.exchange(&ticket).await, None);
    stop(page.daemon).await;

    let page = Page::start(home.path(), "localhost:1", "another-token-than-that").await;
    assert!(!page.admits(&credential).await);
    stop(page.daemon).await;
}

#[tokio::test]
async fn a_peers_link_opens_that_peer_alone() {
    let homes = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let alice = Page::start(homes[0].path(), "localhost:1", TOKEN).await;
    let bob = Page::start(homes[1].path(), "127.0.0.1:2", TOKEN).await;
    let peers = vec!["bob=http://localhost:2".parse().unwrap()];
    alice.daemon.set_web_peers(peers);
    let credential = alice.exchange(&alice.ticket()).await.unwrap();
    assert!(!bob.admits(&credential).await);

    let to_bob = "sheaf-peer: http://localhost:2";
    for refused in [
        [to_bob, "a: b"],
        [&credential, "sheaf-peer: http://localhost:3"],
    ] {
        assert_eq!(body(&alice.ask("POST /ticket", &refused).await), None);
    }
    let answer = alice.ask("POST /ticket", &[&credential, to_bob]).await;
    let ticket = ticket_in(body(&answer).unwrap());
    assert_eq!(alice.exchange(&ticket).await, None);
    assert!(bob.admits(&bob.exchange(&ticket).await.unwrap()).await);
    assert_eq!(bob.exchange(&ticket).await, None);
}
