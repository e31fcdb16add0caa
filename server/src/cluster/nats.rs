//! The connection to NATS. Whatever cannot be sent or heard at once is dropped.

use std::time::Duration;

use async_nats::{Client, ConnectOptions, Event, ServerAddr, Subject, connection::State};
use futures_util::StreamExt;
use nkeys::{KeyPair, KeyPairType};
use percent_encoding::percent_decode_str;
use tokio::{sync::mpsc, time::sleep};
use zeroize::Zeroizing;

use super::notification::{Notification, NotificationKey};
use crate::{config::ClusterConfig, core::metrics::Metrics, error::Error, support::client_tls};

/// The servers of one NATS cluster, and how to be let in.
pub(crate) struct Nats {
    /// The addresses without their credentials, which the client would log.
    servers: Vec<ServerAddr>,
    login: Option<Login>,
    /// Present if the operator has named an authority or a client certificate.
    tls: Option<rustls::ClientConfig>,
}

enum Login {
    Password(Zeroizing<String>, Zeroizing<String>),
    Token(Zeroizing<String>),
    /// The seed of a user's nkey.
    Nkey(Zeroizing<String>),
    /// A user's JWT and seed, as `nsc` writes them.
    Credentials(Zeroizing<String>),
}

const RETRY_AFTER: Duration = Duration::from_secs(2);
const PING_INTERVAL: Duration = Duration::from_secs(5);

impl Nats {
    /// `None` if there are no URLs. The first credentials among them count for all.
    pub(super) fn parse(config: &ClusterConfig) -> Result<Option<Self>, Error> {
        let urls = config
            .nats
            .iter()
            .flat_map(|it| it.split(',').map(str::trim));
        let (mut servers, mut login) = (Vec::new(), None);
        // Without the URL, which may hold a password.
        let malformed = || {
            let forms = "nats://[USER:PASSWORD@]HOST[:PORT], or the same with tls://";
            Error::Config(format!(
                "each URL in cluster.nats must be of the form {forms}"
            ))
        };
        let decode =
            |text: &str| Zeroizing::new(percent_decode_str(text).decode_utf8_lossy().into());
        for url in urls {
            let server: ServerAddr = url.parse().map_err(|_| malformed())?;
            if server.is_websocket() || server.host().is_empty() {
                return Err(malformed());
            }
            login = login.or(server.username().map(|user| match server.password() {
                Some(password) => Login::Password(decode(user), decode(password)),
                None => Login::Token(decode(user)),
            }));
            let mut url = server.into_inner();
            url.set_password(None)
                .and(url.set_username(""))
                .map_err(|()| malformed())?;
            servers.push(ServerAddr::from_url(url).map_err(|_| malformed())?);
        }
        if let Some(text) = &config.nats_credentials
            && login.replace(Login::parse(text)?).is_some()
        {
            let problem = "cluster.nats has a user or a token, and cluster.nats_credentials is set too; keep one";
            return Err(Error::Config(problem.into()));
        }
        let mut tls = config
            .nats_ca
            .as_deref()
            .map(client_tls::trusting)
            .transpose()?;
        if let Some(own) = &config.nats_certificate {
            let problem = "the system has no certificate authorities; set cluster.nats_ca";
            let trust = tls.map_or_else(|| client_tls::system(true, problem), Ok)?;
            tls = Some(client_tls::presenting(trust, &own.chain, &own.key)?);
        }
        Ok((!servers.is_empty()).then_some(Self {
            servers,
            login,
            tls,
        }))
    }

    /// Sends what comes from `outbox`, and passes on what other relays send. Never returns.
    pub(super) async fn run(
        self,
        key: NotificationKey,
        mut outbox: mpsc::Receiver<Notification>,
        metrics: &Metrics,
        hear: impl Fn(Notification),
    ) {
        let mut reported = None;
        loop {
            match self.options().connect(&self.servers[..]).await {
                Ok(client) => {
                    reported = None;
                    tokio::select! {
                        () = listen(&client, &key, metrics, &hear) => {}
                        () = publish(&client, &key, metrics, &mut outbox) => {}
                    }
                }
                Err(error) if reported.replace(error.kind()) != Some(error.kind()) => {
                    tracing::warn!(%error, "cannot reach NATS; {WITHOUT}");
                }
                Err(_) => {}
            }
            sleep(RETRY_AFTER).await;
            while outbox.try_recv().is_ok() {
                metrics.wake_ups.of("failed").inc();
            }
        }
    }

    fn options(&self) -> ConnectOptions {
        let options = self.login.as_ref().map(Login::options).unwrap_or_default();
        let options = match &self.tls {
            Some(tls) => options.tls_client_config(tls.clone()).require_tls(true),
            None => options,
        };
        options
            .name("sheaf-relay")
            .no_echo()
            .ping_interval(PING_INTERVAL)
            .event_callback(|event| async move {
                match event {
                    Event::Connected => tracing::info!("connected to NATS"),
                    Event::Disconnected => tracing::warn!("lost NATS; {WITHOUT}"),
                    Event::ServerError(error) => {
                        tracing::warn!(%error, "NATS has refused something")
                    }
                    _ => {}
                }
            })
    }
}

impl Login {
    /// Takes a credentials file, or an nkey's seed with or without lines around it.
    fn parse(text: &str) -> Result<Self, Error> {
        let is_seed = |line: &&str| {
            line.starts_with("SU")
                && KeyPair::from_seed(line).is_ok_and(|it| it.key_pair_type() == KeyPairType::User)
        };
        let lines = || text.lines().map(str::trim);
        // The client's parser wants no spaces around a line, and a line feed after the last.
        let tidy = Zeroizing::new(Vec::from_iter(lines().chain([""])).join("\n"));
        match lines().find(is_seed) {
            Some(seed) if !text.contains("JWT-") => Ok(Self::Nkey(seed.to_owned().into())),
            Some(_) if ConnectOptions::with_credentials(&tidy).is_ok() => {
                Ok(Self::Credentials(tidy))
            }
            _ => Err(Error::Config(
                "cluster.nats_credentials is neither a whole credentials file nor the seed of a \
                 user's nkey, which begins with SU"
                    .into(),
            )),
        }
    }

    fn options(&self) -> ConnectOptions {
        match self {
            Self::Password(user, password) => {
                ConnectOptions::with_user_and_password(user.to_string(), password.to_string())
            }
            Self::Token(token) => ConnectOptions::with_token(token.to_string()),
            Self::Nkey(seed) => ConnectOptions::with_nkey(seed.to_string()),
            Self::Credentials(text) => {
                ConnectOptions::with_credentials(text).expect("it has been parsed before")
            }
        }
    }
}

const WITHOUT: &str =
    "until it is back, other relays' messages come late and their signals not at all";

async fn listen(
    client: &Client,
    key: &NotificationKey,
    metrics: &Metrics,
    hear: &impl Fn(Notification),
) {
    let Ok(mut messages) = client.subscribe(key.subject()).await else {
        return;
    };
    while let Some(message) = messages.next().await {
        if let Some(notification) = key.open(&message.payload) {
            metrics.wake_ups.of("received").inc();
            hear(notification);
        }
    }
}

async fn publish(
    client: &Client,
    key: &NotificationKey,
    metrics: &Metrics,
    outbox: &mut mpsc::Receiver<Notification>,
) {
    let subject = Subject::from(key.subject());
    while let Some(notification) = outbox.recv().await {
        // The client would keep it for later, when a signal is no longer true.
        let sent = client.connection_state() == State::Connected
            && client
                .publish(subject.clone(), key.seal(notification).into())
                .await
                .is_ok();
        metrics
            .wake_ups
            .of(if sent { "sent" } else { "failed" })
            .inc();
    }
}
