//! How the relay knows that it has reached its PostgreSQL, and shows who it is.

use std::{path::Path, sync::Arc};

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};
use tokio_postgres::config::SslMode;

use super::options::{Own, malformed};
use crate::{
    error::Error,
    support::{client_tls, small_file},
};

const NO_AUTHORITIES: &str = "this system has no certificate authorities to check PostgreSQL \
                              against; set cluster.postgres_ca, or put sslmode=disable in the URL";

/// TLS is always verified, against the URL's authority, else `authority`, else the system's. Only a
/// server on this machine, or `sslmode=disable`, goes without.
pub(super) fn choose(
    own: &Own,
    authority: Option<&Path>,
    is_local: bool,
) -> Result<(SslMode, ClientConfig), Error> {
    let option = |name| {
        own.get(name)
            .map(String::as_str)
            .filter(|it| !it.is_empty())
    };
    let is_plain = is_local && option("sslrootcert").or(option("sslcert")).is_none();
    let mode = match option("sslmode").unwrap_or("prefer") {
        "disable" => SslMode::Disable,
        "allow" | "prefer" if is_plain && authority.is_none() => SslMode::Disable,
        "allow" | "prefer" | "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => return Err(malformed("invalid value for option `sslmode`")),
    };
    let authority = match option("sslrootcert") {
        Some("system") => None,
        named => named.map(Path::new).or(authority),
    };
    let mut config = match authority {
        Some(path) => client_tls::trusting(path)?,
        None => client_tls::system(mode != SslMode::Disable, NO_AUTHORITIES)?,
    };
    let provider = config.crypto_provider().clone();
    // Anybody can get a certificate from the system's authorities, so with those the name counts.
    if let (Some(path), Some("verify-ca")) = (authority, option("sslmode")) {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates(path)?);
        let verifier = AnyName(roots, provider.signature_verification_algorithms);
        (config.dangerous()).set_certificate_verifier(Arc::new(verifier));
    }
    match ["sslcert", "sslkey"].map(|it| option(it).map(Path::new)) {
        [None, None] => {}
        [None, Some(_)] => return Err(malformed("it has sslkey without sslcert")),
        [Some(chain), key] => {
            let path = key.unwrap_or(chain);
            let text = small_file::read(path).map_err(|cause| Error::file(path, cause))?;
            let key = PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|_| {
                Error::Config(format!(
                    "{path:?} holds no unencrypted key in PEM for sslkey"
                ))
            })?;
            // A provider's certificate may be of X.509 version 1, which only the server can parse.
            let key = provider.key_provider.load_private_key(key);
            let key = key.map_err(|why| Error::Tls(format!("{path:?}: {why}")))?;
            let identity = CertifiedKey::new(certificates(chain)?, key);
            config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
        }
    }
    Ok((mode, config))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let text = small_file::read(path).map_err(|cause| Error::file(path, cause))?;
    let all = CertificateDer::pem_slice_iter(text.as_bytes()).map_while(Result::ok);
    let all = Some(Vec::from_iter(all)).filter(|it| !it.is_empty());
    all.ok_or_else(|| Error::Config(format!("{path:?} holds no certificate in PEM")))
}

/// Takes a certificate of these authorities, whatever name it has.
#[derive(Debug)]
struct AnyName(RootCertStore, WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        verify_server_cert_signed_by_trust_anchor(&parsed, &self.0, intermediates, now, self.1.all)
            .map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.1)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.1)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.1.supported_schemes()
    }
}
