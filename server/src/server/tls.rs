//! The realm's own certificate authority, and TLS 1.3 with a post-quantum key exchange.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::{
    RootCertStore, ServerConfig,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime},
};
use sheaf_proto::PINNED_SERVER_NAME;
use zeroize::Zeroizing;

use crate::Error;

/// What invites pin. Both fields are in DER.
pub(super) struct Authority {
    pub(super) certificate: Vec<u8>,
    pub(super) key: Zeroizing<Vec<u8>>,
}

type Failed = Box<dyn std::error::Error>;

impl Authority {
    pub(super) fn generate() -> Result<Self, Error> {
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
    pub(super) fn server_config(&self) -> Result<Arc<ServerConfig>, Error> {
        self.try_server_config().map(Arc::new).map_err(|why| {
            Error::Tls(format!(
                "{why}; restore authority.der and authority.key from a backup"
            ))
        })
    }

    fn try_server_config(&self) -> Result<ServerConfig, Failed> {
        let authority_key = Zeroizing::new(KeyPair::try_from(&self.key[..])?);
        let key = Zeroizing::new(KeyPair::generate()?);
        let mut params = timeless("Sheaf relay");
        params.subject_alt_names = vec![rcgen::SanType::DnsName(PINNED_SERVER_NAME.try_into()?)];
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let leaf = params.signed_by(&*key, &Issuer::new(authority_params(), &*authority_key))?;
        let authority = CertificateDer::from(self.certificate.clone());

        let provider = Arc::new(CryptoProvider {
            kx_groups: vec![aws_lc_rs::kx_group::X25519MLKEM768],
            ..aws_lc_rs::default_provider()
        });
        // Files that do not belong together should stop the start, and not every device.
        let mut roots = RootCertStore::empty();
        roots.add(authority.clone())?;
        WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
            .build()?
            .verify_server_cert(
                leaf.der(),
                &[],
                &PINNED_SERVER_NAME.try_into()?,
                &[],
                UnixTime::now(),
            )?;

        let mut config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_no_client_auth()
            .with_single_cert(
                vec![leaf.der().clone(), authority],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            )?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(config)
    }
}

/// Leaves name their issuer by these, so they can never change.
fn authority_params() -> CertificateParams {
    let mut params = timeless("Sheaf realm authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

/// Trust rests on the pin. An expiry would add nothing but failures on devices with wrong clocks.
fn timeless(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = rcgen::date_time_ymd(1970, 1, 1);
    params.not_after = rcgen::date_time_ymd(9999, 12, 31);
    params
}
