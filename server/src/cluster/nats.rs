//! The connection to NATS. Whatever cannot be sent or heard at once is dropped.

use std::{path::PathBuf, time::Duration};

use async_nats::{Client, ConnectOptions, Event, ServerAddr, Subject, connection::State};
use futures_util::StreamExt;
use percent_encoding::percent_decode_str;
use tokio::{sync::mpsc, time::sleep};
use zeroize::Zeroizing;

use super::notification::{Notification, NotificationKey};
use crate::{core::metrics::Metrics, error::Error, support::client_tls::trusting};

/// The servers of one NATS cluster, and how to be let in.
pub(crate) struct Nats {
    /// The addresses without their credentials, which the client would log.
    servers: Vec<ServerAddr>,
    /// A user and a password, or a token alone.
    login: Option<(Zeroizing<String>, Option<Zeroizing<String>>)>,
    /// Present if the operator has named an authority.
    tls: Option<rustls::ClientConfig>,
}

const RETRY_AFTER: Duration = Duration::from_secs(2);
const PING_INTERVAL: Duration = Duration::from_secs(5);

impl Nats {
    /// `None` if there are no `urls`. The first credentials among them count for all.
    pub(super) fn parse<'a>(
        urls: impl Iterator<Item = &'a str>,
        authority: Option<PathBuf>,
    ) -> Result<Option<Self>, Error> {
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
            login = login.or(server
                .username()
                .map(|user| (decode(user), server.password().map(decode))));
            let mut url = server.into_inner();
            url.set_password(None)
                .and(url.set_username(""))
                .map_err(|()| malformed())?;
            servers.push(ServerAddr::from_url(url).map_err(|_| malformed())?);
        }
        let tls = authority.as_deref().map(trusting).transpose()?;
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
        let mut reported = false;
        loop {
            match self.options().connect(&self.servers[..]).await {
                Ok(client) => {
                    reported = false;
                    tokio::select! {
                        () = listen(&client, &key, metrics, &hear) => {}
                        () = publish(&client, &key, metrics, &mut outbox) => {}
                    }
                }
                Err(error) if !std::mem::replace(&mut reported, true) => {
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
        let options = match &self.login {
            Some((user, Some(password))) => {
                ConnectOptions::with_user_and_password(user.to_string(), password.to_string())
            }
            Some((token, None)) => ConnectOptions::with_token(token.to_string()),
            None => ConnectOptions::new(),
        };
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
