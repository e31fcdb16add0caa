//! TLS for the connections that the relay makes: to PostgreSQL, NATS and the push webhook.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use hyper_rustls::ConfigBuilderExt;
use rustls::{
    ClientConfig, ConfigBuilder, RootCertStore, SignatureScheme, WantsVerifier,
    client::ResolvesClientCert,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, pem::PemObject},
    sign::CertifiedKey,
};

use super::identity;
use crate::error::Error;

/// TLS that trusts the system's authorities. `problem` is the error if there are none. If it is not
/// `needed`, as for a connection in plain text, it trusts nobody and cannot fail so.
pub(crate) fn system(needed: bool, problem: &str) -> Result<ClientConfig, Error> {
    let builder = match needed {
        true => (builder()?.with_native_roots()).map_err(|_| Error::Config(problem.into()))?,
        false => builder()?.with_root_certificates(RootCertStore::empty()),
    };
    Ok(builder.with_no_client_auth())
}

/// TLS that trusts the certificates in a PEM file, of which there must be one at least.
#[cfg_attr(not(feature = "cluster"), allow(dead_code))]
pub(crate) fn trusting(path: &Path) -> Result<ClientConfig, Error> {
    let pem = std::fs::read(path).map_err(|cause| Error::file(path, cause))?;
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).map_while(Result::ok));
    if roots.is_empty() {
        return Err(Error::Config(format!(
            "{path:?} holds no certificate in PEM"
        )));
    }
    Ok(builder()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

/// Adds a client certificate. Its PEM files are read again for each connection, so a renewed one
/// takes no restart.
#[cfg_attr(not(feature = "cluster"), allow(dead_code))]
pub(crate) fn presenting(
    mut tls: ClientConfig,
    chain: &Path,
    key: &Path,
) -> Result<ClientConfig, Error> {
    let files = ClientCertificate(chain.into(), key.into());
    files.load().map_err(Error::Config)?;
    tls.client_auth_cert_resolver = Arc::new(files);
    Ok(tls)
}

#[derive(Debug)]
struct ClientCertificate(PathBuf, PathBuf);

impl ClientCertificate {
    fn load(&self) -> Result<CertifiedKey, String> {
        identity::load(&self.0, &self.1, |_| Ok(()))
    }
}

impl ResolvesClientCert for ClientCertificate {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        let report = |error| tracing::warn!(error, "cannot present the client certificate");
        self.load().map(Arc::new).map_err(report).ok()
    }

    fn has_certs(&self) -> bool {
        true
    }
}

fn builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, Error> {
    ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .map_err(|why| Error::Tls(why.to_string()))
}
