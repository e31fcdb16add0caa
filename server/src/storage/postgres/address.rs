//! Where PostgreSQL is, and finding the host that takes writes.

use std::{
    net::IpAddr,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use deadpool::managed::{Manager, Metrics, RecycleError, RecycleResult};
use deadpool_postgres::ClientWrapper;
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{net::lookup_host, sync::watch, time::timeout};
use tokio_postgres::{
    SimpleQueryMessage,
    config::{Config, Host},
    error::SqlState,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    database::failed,
    options::{self, malformed},
    session::Session,
    tls,
};
use crate::{
    error::Error,
    storage::{StorageError, Stored},
};

/// A parsed connection string. It holds the password. Its clones share what they learn of the hosts.
#[derive(Clone)]
pub(crate) struct Address(Arc<Hosts>);

struct Hosts {
    /// What all have in common.
    config: Config,
    tls: MakeRustlsConnect,
    hosts: Vec<Place>,
    /// The host that answered last, which is tried first.
    preferred: AtomicUsize,
    /// When the server of the latest connection started, which tells it from any other.
    primary: watch::Sender<String>,
}

struct Place {
    host: Host,
    ip: Option<IpAddr>,
    port: u16,
    /// Whether it is known to be a pooler.
    is_pooler: AtomicBool,
}

/// How long a host has for all of connecting, unless the URL has `connect_timeout`.
const HOST_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a host has before the next is tried beside it.
const HEAD_START: Duration = Duration::from_secs(1);
const SILENCE: Duration = Duration::from_secs(15);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(3);

/// A start-up option. A pooler refuses or drops it, since its server's session has begun already.
const MARK: &str = "-c sheaf.direct=on";
const PROBE: &str = "SELECT current_setting('sheaf.direct', true), \
    current_setting('transaction_read_only'), extract(epoch FROM pg_postmaster_start_time())";

impl Address {
    /// `authority` is the file of those that certify the server, unless the URL names one.
    pub(crate) fn parse(url: &str, authority: Option<&Path>) -> Result<Self, Error> {
        let (given, own) = options::parse(url)?;
        let is_pooler = match own.get("pgbouncer").map(String::as_str) {
            None | Some("false") => false,
            Some("true") => true,
            Some(_) => return Err(malformed("invalid value for option `pgbouncer`")),
        };
        let hosts = places(&given, is_pooler)?;
        let (mode, tls) = tls::choose(&own, authority, hosts.iter().all(Place::is_local))?;
        let mut config = Config::new();
        config
            .ssl_mode(mode)
            .ssl_negotiation(given.get_ssl_negotiation())
            .channel_binding(given.get_channel_binding())
            .application_name(given.get_application_name().unwrap_or("sheaf-relay"))
            .connect_timeout(*given.get_connect_timeout().unwrap_or(&HOST_TIMEOUT))
            .keepalives(given.get_keepalives())
            .keepalives_idle(SILENCE)
            .keepalives_interval(KEEPALIVE_INTERVAL)
            .tcp_user_timeout(SILENCE);
        given.get_user().map(|it| config.user(it));
        given.get_password().map(|it| config.password(it));
        given.get_dbname().map(|it| config.dbname(it));
        given.get_options().map(|it| config.options(it));
        Ok(Self(Arc::new(Hosts {
            config,
            tls: MakeRustlsConnect::new(tls),
            hosts,
            preferred: AtomicUsize::new(0),
            primary: watch::Sender::default(),
        })))
    }
}

impl Manager for Address {
    type Type = Session;
    type Error = StorageError;

    async fn create(&self) -> Stored<Session> {
        let this = &*self.0;
        let (first, count) = (this.preferred.load(Relaxed), this.hosts.len());
        let limit = *this.config.get_connect_timeout().unwrap_or(&HOST_TIMEOUT);
        let mut attempts = Vec::new();
        for index in (first..count).chain(0..first) {
            attempts.push(async move {
                let place = &this.hosts[index];
                let outcome = timeout(limit, this.reach(place)).await;
                let outcome =
                    outcome.unwrap_or_else(|_| Err(format!("no answer within {limit:?}")));
                // The host's name is left out, since in a malformed URL it is part of the password.
                let label = |why| match count {
                    1 => why,
                    _ => format!("host {}: {why}", index + 1),
                };
                Ok((index, outcome.map_err(label)?))
            });
        }
        let (index, (session, started)) = first_of(attempts).await.map_err(failed)?;
        this.preferred.store(index, Relaxed);
        (this.primary).send_if_modified(|it| std::mem::replace(it, started) != *it);
        Ok(session)
    }

    async fn recycle(&self, session: &mut Session, _: &Metrics) -> RecycleResult<StorageError> {
        match session.client.is_closed() {
            true => Err(RecycleError::message("the connection is closed")),
            false => Ok(()),
        }
    }
}

impl Hosts {
    /// Connects to any of a host's addresses. Also gives when its server started.
    async fn reach(&self, place: &Place) -> Result<(Session, String), String> {
        let ips = match (&place.host, place.ip) {
            (Host::Tcp(name), None) => {
                let found = lookup_host((&**name, place.port)).await;
                let found = found.map_err(|why| why.to_string())?;
                found.map(|it| Some(it.ip())).collect()
            }
            (_, ip) => vec![ip],
        };
        let mut attempts = Vec::new();
        for ip in ips {
            attempts.push(self.connect(place, ip));
        }
        first_of(attempts).await
    }

    async fn connect(
        &self,
        place: &Place,
        ip: Option<IpAddr>,
    ) -> Result<(Session, String), String> {
        let mut config = self.config.clone();
        match &place.host {
            Host::Tcp(name) => config.host(name),
            Host::Unix(path) => config.host_path(path),
        };
        ip.map(|it| config.hostaddr(it));
        config.port(place.port);
        let (client, connection) = loop {
            let (mut config, is_marked) = (config.clone(), !place.is_pooler.load(Relaxed));
            if is_marked {
                let options = format!("{} {MARK}", config.get_options().unwrap_or_default());
                config.options(options.trim_start());
            }
            let refusals = [
                SqlState::PROTOCOL_VIOLATION,
                SqlState::FEATURE_NOT_SUPPORTED,
            ];
            match config.connect(self.tls.clone()).await {
                Err(why) if is_marked && why.code().is_some_and(|it| refusals.contains(it)) => {
                    place.is_pooler.store(true, Relaxed);
                }
                outcome => break outcome.map_err(in_words)?,
            }
        };
        let (tell, told) = tokio::sync::oneshot::channel::<String>();
        let mut primary = self.primary.subscribe();
        // Statements that wait for a server which hangs fail as soon as another has taken over.
        let replaced = async move {
            let Ok(own) = told.await else { return };
            while primary.changed().await.is_ok() {
                if *primary.borrow_and_update() != own {
                    return;
                }
            }
            std::future::pending().await
        };
        let task = tokio::spawn(async move {
            tokio::select! {
                _ = connection => {}
                () = replaced => {}
            }
        });
        let client = ClientWrapper::new(client, task);
        let answer = client.simple_query(PROBE).await.map_err(in_words)?;
        let row = answer.iter().find_map(|it| match it {
            SimpleQueryMessage::Row(row) => Some(row),
            _ => None,
        });
        let column = |index: usize| row.and_then(|it| it.try_get(index).ok().flatten());
        // A standby lags, and would show a log that is shorter than devices know it to be.
        if column(1) != Some("off") {
            return Err("it takes no writes".into());
        }
        let started = column(2).unwrap_or_default().to_owned();
        let _ = tell.send(started.clone());
        let session = Session::begin(client, column(0) != Some("on")).await;
        Ok((session.map_err(in_words)?, started))
    }
}

/// The first attempt that succeeds, or why each has failed. The next begins when one fails or has had
/// its head start.
async fn first_of<T>(attempts: Vec<impl Future<Output = Result<T, String>>>) -> Result<T, String> {
    let (mut waiting, mut running) = (attempts.into_iter(), FuturesUnordered::new());
    let mut failures = Vec::new();
    loop {
        running.extend(waiting.next());
        match timeout(HEAD_START, running.next()).await {
            Ok(Some(Ok(value))) => return Ok(value),
            Ok(Some(Err(why))) => failures.push(why),
            Ok(None) => return Err(failures.join("; ")),
            Err(_) => {}
        }
    }
}

pub(super) fn in_words(error: tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(&error)) {
        // The error's detail is left out, since it quotes rows.
        (Some(server), _) => server.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn places(config: &Config, is_pooler: bool) -> Result<Vec<Place>, Error> {
    let (ips, ports) = (config.get_hostaddrs(), config.get_ports());
    let hosts = match config.get_hosts() {
        [] => ips.iter().map(|it| Host::Tcp(it.to_string())).collect(),
        hosts => hosts.to_vec(),
    };
    if hosts.is_empty() {
        return Err(malformed("it names no host"));
    }
    if ![0, hosts.len()].contains(&ips.len()) || ![0, 1, hosts.len()].contains(&ports.len()) {
        return Err(malformed("its hosts, ports and addresses differ in number"));
    }
    let place = |(index, host)| Place {
        host,
        ip: ips.get(index).copied(),
        port: *ports.get(index).or(ports.first()).unwrap_or(&5432),
        is_pooler: is_pooler.into(),
    };
    Ok(hosts.into_iter().enumerate().map(place).collect())
}

impl Place {
    fn is_local(&self) -> bool {
        let is_loopback = |ip: IpAddr| ip.is_loopback();
        self.ip.is_none_or(is_loopback)
            && match &self.host {
                Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(is_loopback),
                Host::Unix(_) => true,
            }
    }
}
