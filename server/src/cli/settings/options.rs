//! Declares every setting but the limits, which [`Limits`](crate::Limits) lists.

use std::{
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    path::PathBuf,
};

use http::HeaderValue;
use sheaf_proto::Address;
use tracing::Level;

use crate::{
    config::{Config, Listen, OwnCertificate, PushFormat},
    core::credentials::SharedSecret,
    error::Error,
    net::{
        proxies::Proxies,
        web::origins::{check_origins, websocket_address},
    },
    realm::{
        folder::{check_realm_name, check_suite},
        invites::check_direct,
    },
    service::push::parse_url,
};

/// The settings that are no secret. The field `log_level` is the key `log.level`. Wherever a value
/// comes from, clap parses it as if it were the flag.
#[derive(clap::Parser)]
#[command(no_binary_name = true)]
pub(super) struct Options {
    /// The relay's folder.
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The address and port for devices.
    #[arg(long, value_name = "ADDR", value_parser = address, default_value_t = Config::new("").listen)]
    listen: SocketAddr,
    /// An address for invites to name, in place of the one that is bound. May be repeated.
    #[arg(long, value_name = "HOST:PORT", value_parser = addresses)]
    advertise: Option<List<String>>,
    /// A load balancer that begins each connection with a PROXY header. May be repeated.
    #[arg(long, value_name = "IP[/BITS]", value_parser = networks)]
    balancers: Option<List<String>>,
    /// The realm's name, which is fixed at the first start.
    #[arg(long, value_name = "NAME", value_parser = |it: &str| checked(it, check_realm_name))]
    realm: Option<String>,
    /// The realm's suite, which is fixed at the first start: mm768, mm1024 or xwing.
    #[arg(long, value_name = "NAME", value_parser = suite)]
    suite: Option<String>,
    /// A certificate chain of your own, in PEM. Changes to it need no restart.
    #[arg(long, value_name = "FILE")]
    tls_certificate: Option<PathBuf>,
    /// That certificate's private key, in PEM.
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// The key of backups, which the first backup makes.
    #[arg(long, value_name = "FILE")]
    backup_key_file: Option<PathBuf>,
    /// The journal of suspensions, deletions and revoked invites [default: journal in the folder].
    #[arg(long, value_name = "FILE")]
    journal_file: Option<PathBuf>,
    /// Experimental: serve KEMTLS-IBE beside TLS, with the keys in this folder.
    #[cfg(feature = "kemtls")]
    #[arg(long, value_name = "DIR")]
    kemtls_folder: Option<PathBuf>,
    /// Where to serve WebSockets and files over plain HTTP [default: nowhere].
    #[arg(long, value_name = "ADDR", value_parser = address)]
    web_listen: Option<SocketAddr>,
    /// Where devices find that, such as https://chat.example.org. May be repeated [default: on
    /// loopback, ws:localhost:PORT].
    #[arg(long, value_name = "URL", value_parser = websocket_addresses)]
    web_advertise: Option<List<String>>,
    /// on or off: whether invites name only WebSockets [default: on behind a proxy, if the only
    /// direct address is on loopback].
    #[arg(long, value_name = "MODE", value_parser = on_or_off)]
    web_only: Option<bool>,
    /// Another site whose pages may connect, or * for all. May be repeated.
    #[arg(long, value_name = "URL", value_parser = origins)]
    web_origins: Option<List<String>>,
    /// A folder of static files to serve at /.
    #[arg(long, value_name = "DIR")]
    web_files: Option<PathBuf>,
    /// A proxy whose X-Forwarded-For header is believed. May be repeated.
    #[arg(long, value_name = "IP[/BITS]", value_parser = networks)]
    web_proxies: Option<List<String>>,
    /// As --balancers, for the web listener. May be repeated.
    #[arg(long, value_name = "IP[/BITS]", value_parser = networks)]
    web_balancers: Option<List<String>>,
    /// text or json.
    #[arg(long, value_name = "FORMAT", value_parser = log_format, default_value = "text")]
    pub(super) log_format: LogFormat,
    /// error, warn, info or debug.
    #[arg(long, value_name = "LEVEL", value_parser = log_level, default_value = "info")]
    pub(super) log_level: Level,
    /// Where to serve /metrics, /healthz and /readyz, or off [default: 127.0.0.1:9743].
    #[arg(long, value_name = "ADDR", value_parser = address_or_off)]
    operations_listen: Option<Listen>,
    /// Where to serve the admin API [default: nowhere].
    #[arg(long, value_name = "ADDR", value_parser = address)]
    admin_listen: Option<SocketAddr>,
    /// on or off [default: off on a loopback address, else on].
    #[arg(long, value_name = "MODE", value_parser = on_or_off)]
    admin_tls: Option<bool>,
    /// What the push service speaks: sheaf, or matrix for a gateway such as Sygnal.
    #[arg(long, value_name = "FORMAT", value_parser = push_format, default_value = "sheaf")]
    push_format: PushFormat,
    /// The least time between pushes for a device that stays offline.
    #[arg(long, value_name = "N", value_parser = up_to::<86_400>, default_value = "60")]
    push_interval_seconds: u32,
    /// The authorities for PostgreSQL's certificate, in PEM [default: the system's].
    #[arg(long, value_name = "FILE")]
    cluster_postgres_ca: Option<PathBuf>,
    /// Connections to PostgreSQL for calls.
    #[arg(long, value_name = "N", value_parser = up_to::<1_000>, default_value_t = crate::config::CLUSTER_CONNECTIONS)]
    cluster_connections: u32,
    /// The authorities for NATS's certificate, in PEM [default: the system's].
    #[arg(long, value_name = "FILE")]
    cluster_nats_ca: Option<PathBuf>,
    /// A client certificate for NATS, in PEM. Changes to it need no restart.
    #[arg(long, value_name = "FILE")]
    cluster_nats_certificate: Option<PathBuf>,
    /// That certificate's private key, in PEM.
    #[arg(long, value_name = "FILE")]
    cluster_nats_key: Option<PathBuf>,
}

/// An alias, so that clap takes the whole list as one value.
type List<T> = Vec<T>;

#[derive(Clone, Copy)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

impl Options {
    pub(super) fn apply(self, config: &mut Config) {
        config.data = self.data.unwrap_or_default();
        config.listen = self.listen;
        config.advertise = self.advertise.unwrap_or_default();
        (config.realm, config.suite) = (self.realm, self.suite);
        config.balancers = self.balancers.unwrap_or_default();
        let own = |(chain, key)| OwnCertificate { chain, key };
        config.certificate = self.tls_certificate.zip(self.tls_key).map(own);
        (config.backup_key_file, config.journal_file) = (self.backup_key_file, self.journal_file);
        #[cfg(feature = "kemtls")]
        {
            config.kemtls = self.kemtls_folder;
        }
        (config.web.listen, config.web.only) = (self.web_listen, self.web_only);
        config.web.advertise = self.web_advertise.unwrap_or_default();
        config.web.origins = self.web_origins.unwrap_or_default();
        config.web.files = self.web_files;
        config.web.proxies = self.web_proxies.unwrap_or_default();
        config.web.balancers = self.web_balancers.unwrap_or_default();
        config.operations = self.operations_listen.unwrap_or(Listen::Default);
        (config.admin.listen, config.admin.tls) = (self.admin_listen, self.admin_tls);
        config.push.format = self.push_format;
        config.push.interval_seconds = self.push_interval_seconds;
        config.cluster.postgres_ca = self.cluster_postgres_ca;
        config.cluster.connections = self.cluster_connections as usize;
        config.cluster.nats_ca = self.cluster_nats_ca;
        config.cluster.nats_certificate = self
            .cluster_nats_certificate
            .zip(self.cluster_nats_key)
            .map(own);
    }
}

/// The secret settings, each with what it is. They are kept from clap, which would not wipe them.
pub(super) const SECRETS: [(&str, &str); 7] = [
    ("admin.token", "The token for the admin API's callers"),
    ("push.url", "The URL of the push webhook"),
    ("push.secret", "The key that signs the webhook's requests"),
    ("push.authorization", "The webhook's Authorization header"),
    ("cluster.postgres", "The URL of a cluster's PostgreSQL"),
    ("cluster.nats", "The URLs of a cluster's NATS servers"),
    (
        "cluster.nats_credentials",
        "A NATS user's credentials or nkey",
    ),
];

pub(super) fn set_secret(config: &mut Config, key: &str, text: &str) -> Result<(), &'static str> {
    match key {
        "admin.token" => config.admin.token = Some(SharedSecret::parse(text)?),
        "push.url" => config.push.url = Some(parse_url(text)?),
        "push.secret" => config.push.secret = Some(SharedSecret::parse(text)?),
        "push.authorization"
            if text.is_empty() || !text.is_ascii() || HeaderValue::from_str(text).is_err() =>
        {
            return Err("must be one line of ASCII, such as Bearer TOKEN");
        }
        "push.authorization" => config.push.authorization = Some(text.to_owned().into()),
        // Not ignored, or a relay that was meant for a cluster would start a realm of its own.
        _ if cfg!(not(feature = "cluster")) => {
            return Err("needs a sheaf-relay built with `--features cluster`");
        }
        "cluster.postgres" => config.cluster.postgres = Some(text.to_owned().into()),
        "cluster.nats" => config.cluster.nats = Some(text.to_owned().into()),
        "cluster.nats_credentials" => {
            config.cluster.nats_credentials = Some(text.to_owned().into())
        }
        _ => return Err("is no secret setting"),
    }
    Ok(())
}

/// Keys that make sense only with another.
pub(super) const NEEDS: &[(&str, &str)] = &[
    ("tls.certificate", "tls.key"),
    ("tls.key", "tls.certificate"),
    ("web.advertise", "web.listen"),
    ("web.only", "web.listen"),
    ("web.origins", "web.listen"),
    ("web.files", "web.listen"),
    ("web.proxies", "web.listen"),
    ("web.balancers", "web.listen"),
    ("cluster.postgres_ca", "cluster.postgres"),
    ("cluster.connections", "cluster.postgres"),
    ("cluster.nats", "cluster.postgres"),
    ("cluster.nats_ca", "cluster.nats"),
    ("cluster.nats_credentials", "cluster.nats"),
    ("cluster.nats_certificate", "cluster.nats"),
    ("cluster.nats_certificate", "cluster.nats_key"),
    ("cluster.nats_key", "cluster.nats_certificate"),
    ("admin.listen", "admin.token"),
    ("admin.token", "admin.listen"),
    ("push.secret", "push.url"),
    ("push.authorization", "push.url"),
    ("push.format", "push.url"),
];

// Each parser's error is worded to follow the key, as in "log.format must be text or json".

/// A name stands for its first IPv4 address, or else for its first.
fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(address) = text.parse() {
        return Ok(address);
    }
    let problem =
        "must be an address and a port, such as 127.0.0.1:7443, [::]:7443 or localhost:7443";
    let (host, port) = text.rsplit_once(':').ok_or(problem)?;
    let port = port.parse().or(Err(problem))?;
    // The system would take "0" for 0.0.0.0, and so open the port to all after a slip.
    let is_name =
        Address::parse(&format!("{host}:1")).is_ok() && host.contains(char::is_alphabetic);
    if !is_name || host.contains(':') {
        return Err(problem.into());
    }
    if host.eq_ignore_ascii_case("localhost") {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = (host, port).to_socket_addrs().into_iter().flatten();
    let first = found.min_by_key(SocketAddr::is_ipv6);
    first.ok_or_else(|| format!("names {host:?}, for which this system finds no address"))
}

fn address_or_off(text: &str) -> Result<Listen, String> {
    match text.eq_ignore_ascii_case("off") {
        true => Ok(Listen::Off),
        false => address(text).map(Listen::At).map_err(|it| it + ", or off"),
    }
}

/// As people write it too, such as `MM768` or `X-Wing`.
fn suite(text: &str) -> Result<String, String> {
    checked(&*text.to_ascii_lowercase().replace('-', ""), check_suite)
}

fn addresses(text: &str) -> Result<List<String>, String> {
    let list = Vec::from_iter(text.split(',').map(|item| item.trim().into()));
    checked(&list[..], check_direct)
}

fn websocket_addresses(text: &str) -> Result<List<String>, String> {
    let list = items(text).map(websocket_address);
    list.collect::<Result<_, _>>().map_err(not_valid)
}

fn origins(text: &str) -> Result<List<String>, String> {
    checked(
        &Vec::from_iter(items(text).map(Into::into))[..],
        check_origins,
    )
}

fn networks(text: &str) -> Result<List<String>, String> {
    let list = Vec::from_iter(items(text).map(Into::into));
    checked(&list[..], |list| Proxies::parse(list).map(drop))
}

/// A list's items. It may be empty, or end with a comma.
fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|it| !it.is_empty())
}

fn not_valid(why: Error) -> String {
    format!("is not valid: {why}")
}

fn checked<T: ToOwned + ?Sized>(
    value: &T,
    check: fn(&T) -> Result<(), Error>,
) -> Result<T::Owned, String> {
    check(value).map_err(not_valid)?;
    Ok(value.to_owned())
}

fn log_format(text: &str) -> Result<LogFormat, &'static str> {
    match &*text.to_ascii_lowercase() {
        "text" => Ok(LogFormat::Text),
        "json" => Ok(LogFormat::Json),
        _ => Err("must be text or json"),
    }
}

fn push_format(text: &str) -> Result<PushFormat, &'static str> {
    match &*text.to_ascii_lowercase() {
        "sheaf" => Ok(PushFormat::Sheaf),
        "matrix" => Ok(PushFormat::Matrix),
        _ => Err("must be sheaf or matrix"),
    }
}

fn log_level(text: &str) -> Result<Level, &'static str> {
    text.parse().or(Err("must be error, warn, info or debug"))
}

fn on_or_off(text: &str) -> Result<bool, &'static str> {
    match &*text.to_ascii_lowercase() {
        "on" | "true" => Ok(true),
        "off" | "false" => Ok(false),
        _ => Err("must be on or off"),
    }
}

fn up_to<const MOST: u32>(text: &str) -> Result<u32, String> {
    let number = text.parse().ok().filter(|it| (1..=MOST).contains(it));
    number.ok_or_else(|| format!("must be a whole number from 1 to {MOST}"))
}
