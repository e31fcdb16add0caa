//! The realm's own certificate authority, and TLS 1.3 with a post-quantum key exchange.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::{
    RootCertStore, ServerConfig,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    crypto::{CryptoProvider, SupportedKxGroup, aws_lc_rs, aws_lc_rs::kx_group},
    pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime},
    sign::CertifiedKey,
};
use sheaf_proto::PINNED_SERVER_NAME;
use zeroize::Zeroizing;

use super::certificates::Certificates;
use crate::error::Error;

/// The realm's certificate authority, which invites pin. Both fields are in DER.
pub(crate) struct Authority {
    pub(crate) certificate: Vec<u8>,
    pub(crate) key: Zeroizing<Vec<u8>>,
}

type Failed = Box<dyn std::error::Error>;

impl Authority {
    pub(crate) fn generate() -> Result<Self, Error> {
        let generate = || {
            let key = Zeroizing::new(KeyPair::generate()?);
            let certificate = authority_params().self_signed(&*key)?.der().to_vec();
            Ok(Self {
                certificate,
                key: Zeroizing::new(key.serialize_der()),
            })
        };
        generate().map_err(|why: rcgen::Error| Error::Tls(why.to_string()))
    }

    /// Certifies a fresh key, which lives only in this process.
    pub(crate) fn certify(&self) -> Result<CertifiedKey, Error> {
        self.try_certify().map_err(|why| {
            Error::Tls(format!(
                "{why}; restore authority.der and authority.key from a backup"
            ))
        })
    }

    fn try_certify(&self) -> Result<CertifiedKey, Failed> {
        let key = Zeroizing::new(KeyPair::generate()?);
        let chain = self.issue(&key)?;
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        Ok(CertifiedKey::from_der(
            chain,
            key.into(),
            &aws_lc_rs::default_provider(),
        )?)
    }

    /// The relay's chain for `key`.
    pub(crate) fn issue(&self, key: &KeyPair) -> Result<Vec<CertificateDer<'static>>, Failed> {
        let authority_key = Zeroizing::new(KeyPair::try_from(&self.key[..])?);
        let mut params = timeless("Sheaf relay");
        params.subject_alt_names = vec![rcgen::SanType::DnsName(PINNED_SERVER_NAME.try_into()?)];
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let leaf = params.signed_by(key, &Issuer::new(authority_params(), &*authority_key))?;
        let authority = CertificateDer::from(self.certificate.clone());

        let provider = Arc::new(aws_lc_rs::default_provider());
        // If the certificate and the key do not match, the start should fail, and not each device.
        let mut roots = RootCertStore::empty();
        roots.add(authority.clone())?;
        WebPkiServerVerifier::builder_with_provider(roots.into(), provider)
            .build()?
            .verify_server_cert(
                leaf.der(),
                &[],
                &PINNED_SERVER_NAME.try_into()?,
                &[],
                UnixTime::now(),
            )?;

        Ok(vec![leaf.der().clone(), authority])
    }
}

/// TLS for devices, which must use the post-quantum key exchange.
pub(crate) fn for_devices(certificates: Arc<Certificates>) -> Result<Arc<ServerConfig>, Error> {
    server_config(certificates, vec![kx_group::X25519MLKEM768])
}

pub(crate) fn server_config(
    certificates: Arc<Certificates>,
    kx_groups: Vec<&'static dyn SupportedKxGroup>,
) -> Result<Arc<ServerConfig>, Error> {
    let provider = CryptoProvider {
        kx_groups,
        ..aws_lc_rs::default_provider()
    };
    let mut config = ServerConfig::builder_with_provider(provider.into())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .map_err(|why| Error::Tls(why.to_string()))?
        .with_no_client_auth()
        .with_cert_resolver(certificates);
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(config.into())
}

/// A certificate or a key as text.
pub(crate) fn pem(label: &str, der: &[u8]) -> Zeroizing<String> {
    let mut text = Zeroizing::new(String::with_capacity(2 * der.len() + 128));
    text.push_str(&format!("-----BEGIN {label}-----\n"));
    for line in der.chunks(48) {
        BASE64_STANDARD.encode_string(line, &mut text);
        text.push('\n');
    }
    text.push_str(&format!("-----END {label}-----\n"));
    text
}

/// The authority's parameters. Certificates name their issuer by them, so they can never change.
fn authority_params() -> CertificateParams {
    let mut params = timeless("Sheaf realm authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

/// A certificate that never expires. Trust rests on the pin, so an expiry would add nothing but
/// failures on devices with wrong clocks.
fn timeless(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = rcgen::date_time_ymd(1970, 1, 1);
    params.not_after = rcgen::date_time_ymd(9999, 12, 31);
    params
}
