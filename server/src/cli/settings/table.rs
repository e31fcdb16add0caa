//! Every setting but the limits, which [`Limits`](crate::Limits) lists.

use std::{net::SocketAddr, path::PathBuf};

use tracing::Level;

use super::{LogFormat, Settings};
use crate::{
    admin::operations::Listen,
    core::credentials::SharedSecret,
    home::folder::{check_realm_name, check_suite},
    host::check_addresses,
    service::push,
};

#[derive(Clone, Copy)]
pub(super) struct Setting {
    /// `section.name`, from which the variable and the flag get their names.
    pub(super) key: &'static str,
    /// What `--help` calls the value.
    pub(super) value: &'static str,
    /// A secret is never shown and has no flag. The key `KEY_file` names a file that holds it.
    pub(super) secret: bool,
    pub(super) help: &'static str,
    pub(super) set: Set,
}

/// Takes a value, or says what it must be, in words that follow the key.
#[derive(Clone, Copy)]
pub(super) enum Set {
    Text(fn(&mut Settings, &str) -> Result<(), String>),
    /// The items are joined by commas.
    List(fn(&mut Settings, &str) -> Result<(), String>),
    Path(fn(&mut Settings, PathBuf)),
}

pub(super) const TABLE: &[Setting] = &[
    Setting {
        key: "data",
        value: "DIR",
        secret: false,
        help: "The relay's folder",
        set: Set::Path(|it, path| it.config.data = path),
    },
    Setting {
        key: "listen",
        value: "ADDR",
        secret: false,
        help: "The IP address and port for devices [default: 127.0.0.1:7443]",
        set: Set::Text(|it, text| {
            it.config.listen = address(text)?;
            Ok(())
        }),
    },
    Setting {
        key: "advertise",
        value: "HOST:PORT",
        secret: false,
        help: "An address for invites to name, in place of the one that is bound. May be repeated",
        set: Set::List(|it, text| {
            it.config.advertise = text.split(',').map(|item| item.trim().into()).collect();
            check_addresses(&it.config.advertise).map_err(not_valid)
        }),
    },
    Setting {
        key: "realm",
        value: "NAME",
        secret: false,
        help: "The realm's name, which is fixed at the first start",
        set: Set::Text(|it, text| {
            it.config.realm = Some(text.into());
            check_realm_name(text).map_err(not_valid)
        }),
    },
    Setting {
        key: "suite",
        value: "NAME",
        secret: false,
        help: "The realm's suite, which is fixed at the first start: mm768, mm1024 or xwing",
        set: Set::Text(|it, text| {
            it.config.suite = Some(text.into());
            check_suite(text).map_err(not_valid)
        }),
    },
    Setting {
        key: "tls.certificate",
        value: "FILE",
        secret: false,
        help: "A certificate chain of your own, in PEM. Changes to it need no restart",
        set: Set::Path(|it, path| it.config.certificate.get_or_insert_default().chain = path),
    },
    Setting {
        key: "tls.key",
        value: "FILE",
        secret: false,
        help: "That certificate's private key, in PEM",
        set: Set::Path(|it, path| it.config.certificate.get_or_insert_default().key = path),
    },
    #[cfg(feature = "kemtls")]
    Setting {
        key: "kemtls.folder",
        value: "DIR",
        secret: false,
        help: "Experimental: serve KEMTLS-IBE beside TLS, with the keys in this folder",
        set: Set::Path(|it, path| it.config.kemtls = Some(path)),
    },
    Setting {
        key: "log.format",
        value: "FORMAT",
        secret: false,
        help: "text or json [default: text]",
        set: Set::Text(|it, text| {
            it.log_format = match &*text.to_ascii_lowercase() {
                "text" => LogFormat::Text,
                "json" => LogFormat::Json,
                _ => return Err("must be text or json".into()),
            };
            Ok(())
        }),
    },
    Setting {
        key: "log.level",
        value: "LEVEL",
        secret: false,
        help: "error, warn, info or debug [default: info]",
        set: Set::Text(|it, text| {
            let level = text.parse::<Level>();
            it.log_level = level.map_err(|_| "must be error, warn, info or debug")?;
            Ok(())
        }),
    },
    Setting {
        key: "operations.listen",
        value: "ADDR",
        secret: false,
        help: "Where to serve /metrics, /healthz and /readyz, or off [default: 127.0.0.1:9743]",
        set: Set::Text(|it, text| {
            it.config.operations = match text {
                "off" => Listen::Off,
                _ => Listen::At(address(text).map_err(|problem| problem + ", or off")?),
            };
            Ok(())
        }),
    },
    Setting {
        key: "admin.listen",
        value: "ADDR",
        secret: false,
        help: "Where to serve the admin API [default: nowhere]",
        set: Set::Text(|it, text| {
            it.config.admin.listen = Some(address(text)?);
            Ok(())
        }),
    },
    Setting {
        key: "admin.token",
        value: "TOKEN",
        secret: true,
        help: "The token that callers of the admin API must give",
        set: Set::Text(|it, text| {
            it.config.admin.token = Some(SharedSecret::parse(text)?);
            Ok(())
        }),
    },
    Setting {
        key: "admin.tls",
        value: "MODE",
        secret: false,
        help: "on or off [default: off on a loopback address, else on]",
        set: Set::Text(|it, text| {
            it.config.admin.tls = Some(match &*text.to_ascii_lowercase() {
                "on" | "true" => true,
                "off" | "false" => false,
                _ => return Err("must be on or off".into()),
            });
            Ok(())
        }),
    },
    Setting {
        key: "push.url",
        value: "URL",
        secret: true,
        help: "The URL of the webhook that is told when an offline device has mail",
        set: Set::Text(|it, text| {
            it.config.push.url = Some(push::parse_url(text)?);
            Ok(())
        }),
    },
    Setting {
        key: "push.secret",
        value: "SECRET",
        secret: true,
        help: "The key that signs the webhook's requests",
        set: Set::Text(|it, text| {
            it.config.push.secret = Some(SharedSecret::parse(text)?);
            Ok(())
        }),
    },
    Setting {
        key: "push.interval_seconds",
        value: "N",
        secret: false,
        help: "The least time between pushes for a device that stays offline [default: 60]",
        set: Set::Text(|it, text| {
            let seconds = text.parse().ok().filter(|it| (1..=86_400).contains(it));
            it.config.push.interval_seconds = Some(seconds.ok_or("must be from 1 to 86400")?);
            Ok(())
        }),
    },
    #[cfg(feature = "cluster")]
    Setting {
        key: "cluster.postgres",
        value: "URL",
        secret: true,
        help: "The PostgreSQL that a cluster shares, in place of a folder",
        set: Set::Text(|it, text| {
            it.config.cluster.postgres = Some(text.to_owned().into());
            Ok(())
        }),
    },
    // Known all the same, or a relay that was meant for a cluster would start a realm of its own.
    #[cfg(not(feature = "cluster"))]
    Setting {
        key: "cluster.postgres",
        value: "URL",
        secret: true,
        help: "Not in this build",
        set: Set::Text(|_, _| Err("needs a sheaf-relay built with `--features cluster`".into())),
    },
    #[cfg(feature = "cluster")]
    Setting {
        key: "cluster.postgres_ca",
        value: "FILE",
        secret: false,
        help: "The authorities for PostgreSQL's certificate, in PEM [default: the system's]",
        set: Set::Path(|it, path| it.config.cluster.postgres_ca = Some(path)),
    },
    #[cfg(feature = "cluster")]
    Setting {
        key: "cluster.connections",
        value: "N",
        secret: false,
        help: "Connections to PostgreSQL for calls [default: 16]",
        set: Set::Text(|it, text| {
            let number = text.parse().ok().filter(|it| (1..=1_000).contains(it));
            it.config.cluster.connections =
                number.ok_or("must be a whole number from 1 to 1000")?;
            Ok(())
        }),
    },
    #[cfg(feature = "cluster")]
    Setting {
        key: "cluster.nats",
        value: "URL",
        secret: true,
        help: "The NATS servers through which a cluster's relays wake each other",
        set: Set::List(|it, text| {
            it.config.cluster.nats = Some(text.to_owned().into());
            Ok(())
        }),
    },
    #[cfg(feature = "cluster")]
    Setting {
        key: "cluster.nats_ca",
        value: "FILE",
        secret: false,
        help: "The authorities for NATS's certificate, in PEM [default: the system's]",
        set: Set::Path(|it, path| it.config.cluster.nats_ca = Some(path)),
    },
];

/// Keys that make sense only with another.
pub(super) const NEEDS: &[(&str, &str)] = &[
    ("tls.certificate", "tls.key"),
    ("tls.key", "tls.certificate"),
    ("cluster.postgres_ca", "cluster.postgres"),
    ("cluster.connections", "cluster.postgres"),
    ("cluster.nats", "cluster.postgres"),
    ("cluster.nats_ca", "cluster.nats"),
    ("admin.listen", "admin.token"),
    ("admin.token", "admin.listen"),
    ("push.url", "push.secret"),
    ("push.secret", "push.url"),
];

fn address(text: &str) -> Result<SocketAddr, String> {
    let problem = "must be an IP address and a port, such as 127.0.0.1:7443 or [::]:7443";
    text.parse().map_err(|_| problem.into())
}

fn not_valid(why: crate::Error) -> String {
    format!("is not valid: {why}")
}
