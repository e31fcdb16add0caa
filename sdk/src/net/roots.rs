//! The authorities that may certify a relay or its web server, where no invite pins one.

use std::sync::Arc;

use rustls::{
    RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    crypto::aws_lc_rs::default_provider,
    pki_types::CertificateDer,
};

pub(crate) type Verifier = Arc<dyn ServerCertVerifier>;

#[derive(Clone)]
pub(crate) enum Roots {
    /// They are looked up for each connection, so a change takes no restart.
    Platform,
    Given(Arc<RootCertStore>),
}

impl Roots {
    /// Passes over certificates that it cannot read, since platforms have some.
    pub(crate) fn given(certificates: impl IntoIterator<Item = CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        Self::Given(roots.into())
    }

    pub(crate) fn verifier(&self) -> Result<Verifier, String> {
        let Self::Given(roots) = self else {
            return platform();
        };
        let provider = default_provider().into();
        match WebPkiServerVerifier::builder_with_provider(roots.clone(), provider).build() {
            Ok(verifier) => Ok(verifier),
            Err(_) => Err("none of the certificate roots that were given can be used".into()),
        }
    }
}

/// iOS does not list its roots, and judges a chain itself.
#[cfg(target_os = "ios")]
fn platform() -> Result<Verifier, String> {
    match rustls_platform_verifier::Verifier::new(default_provider().into()) {
        Ok(verifier) => Ok(Arc::new(verifier)),
        Err(error) => Err(format!("this system cannot verify certificates: {error}")),
    }
}

/// Android lists its roots only to Java, so there the app has to give them.
#[cfg(not(target_os = "ios"))]
fn platform() -> Result<Verifier, String> {
    let found = Roots::given(rustls_native_certs::load_native_certs().certs).verifier();
    found.map_err(|_| "this system trusts no certificate authority".into())
}
