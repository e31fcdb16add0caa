//! Opening a TCP connection: to whichever of a name's addresses answers, or through `HTTPS_PROXY`.

use std::{
    env,
    error::Error,
    io,
    net::{SocketAddr, ToSocketAddrs},
    time::Duration,
    vec,
};

use http::Uri;
use hyper_util::client::{
    legacy::connect::{HttpConnector, dns::Name, proxy::Tunnel},
    proxy::matcher::{Intercept, Matcher},
};
use tokio::{net::TcpStream, sync::Semaphore};
use tower::{ServiceExt, service_fn};

use super::{Address, is_loopback};

impl Address<'_> {
    /// Connects through the proxy that the environment names for this host, or else directly.
    pub async fn connect(&self, patience: Duration) -> io::Result<TcpStream> {
        let variable = |name: &str| {
            let values = [name, &name.to_ascii_lowercase()].map(env::var);
            let mut values = values.into_iter().flatten();
            values.find(|it| !it.trim().is_empty()).unwrap_or_default()
        };
        let (proxy, exempt) = (variable("HTTPS_PROXY"), variable("NO_PROXY"));
        let target = self.target()?;
        let Some(proxy) = proxy_for(&target, proxy.trim(), &exempt)? else {
            return self.connect_directly(patience).await;
        };
        let direct = service_fn(move |proxy| Box::pin(open(proxy, patience, resolve)));
        let direct = direct.map_response(hyper_util::rt::TokioIo::new);
        let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        match tunnel.oneshot(target).await {
            Ok(socket) => Ok(socket.into_inner()),
            Err(error) => Err(io::Error::other(format!(
                "HTTPS_PROXY gives no way there: {}; NO_PROXY lists the hosts to reach without it",
                root_cause(&error)
            ))),
        }
    }

    /// Connects without a proxy. The second family of addresses, such as IPv4, is tried 300 ms after
    /// the first. The addresses of one family are tried in turn, and share `patience`.
    pub async fn connect_directly(&self, patience: Duration) -> io::Result<TcpStream> {
        open(self.target()?, patience, resolve).await
    }

    fn target(&self) -> io::Result<Uri> {
        let url = format!("https://{}:{}", self.host, self.port);
        url.parse().map_err(io::Error::other)
    }
}

/// A proxy that cannot be used is an error, since going round it would give away the user's address.
fn proxy_for(target: &Uri, proxy: &str, exempt: &str) -> io::Result<Option<Intercept>> {
    let through = |proxy: &str| {
        let matcher = Matcher::builder().https(proxy).no(exempt).build();
        matcher.intercept(target)
    };
    // The matcher lets `*` stand only for names.
    let is_exempt = exempt.trim() == "*" || through("any-proxy").is_none();
    if proxy.is_empty() || is_exempt || target.host().is_some_and(is_loopback) {
        return Ok(None);
    }
    // Without the value, which may hold a password.
    let problem = "HTTPS_PROXY must be of the form http://[USER:PASSWORD@]HOST:PORT; \
                   NO_PROXY lists the hosts to reach without it";
    // Part of a password that is not percent-encoded would be taken for the host, and looked up.
    let rest = proxy.split_once("://").map_or(proxy, |it| it.1);
    if rest
        .rsplit_once('@')
        .is_some_and(|it| it.0.contains(['@', '/', '?', '#']))
    {
        return Err(io::Error::other(
            "HTTPS_PROXY must have @, /, ? and # in a password percent-encoded",
        ));
    }
    let proxy = through(proxy).filter(|it| it.uri().scheme_str() == Some("http"));
    proxy.map(Some).ok_or_else(|| io::Error::other(problem))
}

async fn open<F>(target: Uri, patience: Duration, resolve: fn(Name) -> F) -> io::Result<TcpStream>
where
    F: Future<Output = io::Result<vec::IntoIter<SocketAddr>>> + Send + 'static,
{
    let mut connector = HttpConnector::new_with_resolver(service_fn(resolve));
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(patience));
    match connector.oneshot(target).await {
        Ok(socket) => Ok(socket.into_inner()),
        Err(error) => Err(io::Error::other(root_cause(&error))),
    }
}

/// A lookup holds a thread even after its caller has given up. Without a bound, many clients and a
/// silent name server would leave none for their stores.
async fn resolve(name: Name) -> io::Result<vec::IntoIter<SocketAddr>> {
    static LOOKUPS: Semaphore = Semaphore::const_new(8);
    let turn = LOOKUPS.acquire().await.map_err(io::Error::other)?;
    let found = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        (name.as_str(), 0).to_socket_addrs()
    });
    found.await?
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    match (error.source(), error.downcast_ref().map(io::Error::kind)) {
        (Some(source), _) => root_cause(source),
        (None, Some(io::ErrorKind::TimedOut)) => "no answer".into(),
        (None, _) => error.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use tokio::{
        net::{TcpListener, TcpSocket},
        time::timeout,
    };

    use super::*;

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_silent_first_address_does_not_hide_the_second() {
        let open_port = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let good = open_port.local_addr().unwrap();
        // Linux ignores those who call a listener whose queue is full.
        let silent = SocketAddr::from(([127, 0, 0, 2], good.port()));
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(silent).unwrap();
        let _full = (socket.listen(0).unwrap(), TcpStream::connect(silent).await);
        let moment = Duration::from_millis(200);
        assert!(timeout(moment, TcpStream::connect(silent)).await.is_err());

        let both = |_| {
            let addresses = [2, 1].map(|last| SocketAddr::from(([127, 0, 0, last], 0)));
            ready(Ok(Vec::from(addresses).into_iter()))
        };
        let target = format!("https://two.invalid:{}", good.port());
        let socket = open(target.parse().unwrap(), 10 * moment, both).await;
        assert_eq!(socket.unwrap().peer_addr().unwrap(), good);
    }

    #[test]
    fn the_proxy_is_for_all_but_loopback_and_the_exempt() {
        let chosen = |host: &str, proxy, exempt| {
            let target = format!("https://{host}:1").parse().unwrap();
            proxy_for(&target, proxy, exempt).map(|it| it.map(|it| it.uri().to_string()))
        };
        for proxy in ["http://p:3", "http://me:p%40ss@p:3/", "p:3"] {
            let found = chosen("a.example", proxy, "b.example, example.org").unwrap();
            assert_eq!(found.as_deref(), Some("http://p:3/"));
        }
        for (host, exempt) in [
            ("localhost", ""),
            ("127.0.0.2", ""),
            ("[::1]", ""),
            ("a.example", "x, .example"),
            ("A.Example", "example"),
            ("192.0.2.1", "192.0.2.0/24"),
            ("192.0.2.1", "*"),
        ] {
            assert_eq!(chosen(host, "socks5://p:3", exempt).unwrap(), None);
        }
        assert_eq!(chosen("a.example", "", "").unwrap(), None);
        for proxy in ["socks5://me:hunter2@p:3", "https://p:3", "me:hunter2 p"] {
            let said = chosen("a.example", proxy, "").unwrap_err().to_string();
            assert!(said.contains("must be of the form") && !said.contains("hunter2"));
        }
    }

    #[test]
    fn no_part_of_a_password_is_taken_for_the_proxy() {
        let target = "https://relay.example:443".parse().unwrap();
        for proxy in [
            "http://me:p@ss@proxy:3128",
            "http://me:hunter2/x@proxy:3128",
        ] {
            let error = proxy_for(&target, proxy, "").map(drop).unwrap_err();
            assert!(error.to_string().contains("percent-encoded"));
        }
        assert!(
            proxy_for(&target, "http://me:p%40ss@proxy:3128/", "")
                .unwrap()
                .is_some()
        );
    }
}
