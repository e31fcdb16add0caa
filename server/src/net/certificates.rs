//! Which certificate a client gets, and reloading the operator's own.

use std::{fmt, sync::Arc, time::Duration};

use parking_lot::{Mutex, RwLock};
use rustls::{
    CertificateError, RootCertStore,
    client::{verify_server_cert_signed_by_trust_anchor, verify_server_name},
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::{ClientHello, ParsedCertificate, ResolvesServerCert},
    sign::CertifiedKey,
};
use sheaf_proto::{Invite, PINNED_SERVER_NAME};

use crate::{
    config::OwnCertificate,
    error::Error,
    support::{identity, tasks::Pool},
};

/// The relay's certificates. Devices that pinned the realm's authority say so in ALPN, or ask for a
/// name that no other client uses. So they keep working when the operator adds a certificate.
pub(crate) struct Certificates {
    pinned: Arc<CertifiedKey>,
    own: Option<Own>,
}

struct Own {
    files: OwnCertificate,
    /// The `HOST:PORT` addresses that it must be good for.
    addresses: Vec<String>,
    current: RwLock<Arc<CertifiedKey>>,
    /// What was wrong at the last reload, which is logged only once.
    problem: Mutex<Option<String>>,
}

const RELOAD_INTERVAL: Duration = Duration::from_secs(2);

impl Certificates {
    pub(crate) fn new(
        pinned: CertifiedKey,
        files: Option<OwnCertificate>,
        addresses: &[String],
    ) -> Result<Self, Error> {
        let own = files.map(|files| {
            let current = load(&files, addresses).map_err(Error::Tls)?;
            Ok::<_, Error>(Own {
                files,
                addresses: addresses.to_vec(),
                current: RwLock::new(current.into()),
                problem: Mutex::default(),
            })
        });
        Ok(Self {
            pinned: pinned.into(),
            own: own.transpose()?,
        })
    }

    /// Reloads the operator's certificate when it changes. It polls, since renewals replace files,
    /// links and mounts in too many ways to watch for.
    pub(crate) async fn follow(self: Arc<Self>, pool: Pool) {
        while self.own.is_some() {
            tokio::time::sleep(RELOAD_INTERVAL).await;
            let this = self.clone();
            // It is only interrupted as the relay stops.
            let _ = pool.run(move || this.reload()).await;
        }
    }

    /// Takes up a new certificate if it is good, for new connections.
    fn reload(&self) {
        let Some(own) = &self.own else { return };
        let mut last = own.problem.lock();
        match load(&own.files, &own.addresses) {
            Ok(new) => {
                if last.take().is_some() || own.current.read().cert != new.cert {
                    *own.current.write() = new.into();
                    tracing::info!(file = ?own.files.chain, "the certificate was reloaded");
                }
            }
            Err(error) if last.as_ref() != Some(&error) => {
                tracing::error!(%error, "the certificate cannot be reloaded, so the old one stays");
                *last = Some(error);
            }
            Err(_) => {}
        }
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let mut protocols = hello.alpn().into_iter().flatten();
        let pinned = hello.server_name() == Some(PINNED_SERVER_NAME)
            || protocols.any(|it| it == Invite::PIN_PROTOCOL);
        Some(match &self.own {
            Some(own) if !pinned => own.current.read().clone(),
            _ => self.pinned.clone(),
        })
    }
}

impl fmt::Debug for Certificates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificates").finish_non_exhaustive()
    }
}

fn load(files: &OwnCertificate, addresses: &[String]) -> Result<CertifiedKey, String> {
    let OwnCertificate { chain, key } = files;
    identity::load(chain, key, |leaf| check(leaf, addresses))
}

/// Checks all that a device will check except the issuer, since only the device knows its roots.
fn check(leaf: &CertificateDer<'_>, addresses: &[String]) -> Result<(), String> {
    let refused = |why: rustls::Error| format!("would be refused by devices: {why}");
    let leaf = ParsedCertificate::try_from(leaf).map_err(refused)?;
    let algorithms = aws_lc_rs::default_provider().signature_verification_algorithms;
    let (nobody, now) = (RootCertStore::empty(), UnixTime::now());
    match verify_server_cert_signed_by_trust_anchor(&leaf, &nobody, &[], now, algorithms.all) {
        Ok(()) | Err(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {}
        Err(why) => return Err(refused(why)),
    }
    for address in addresses {
        let host = address
            .rsplit_once(':')
            .map_or(&**address, |(host, _)| host);
        let name = ServerName::try_from(host.trim_matches(['[', ']']));
        if !name.is_ok_and(|name| verify_server_name(&leaf, &name).is_ok()) {
            return Err(format!(
                "is not for {host}, which invites name; set `advertise` to a name that it is for"
            ));
        }
    }
    Ok(())
}
