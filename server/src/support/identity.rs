//! Reads a certificate chain and its key, as a server or a client presents them.

use std::path::Path;

use rustls::{
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};

use super::small_file;

/// Reads two PEM files, and has `check` judge the first certificate. The parser's errors are left
/// out, since they can quote a key.
pub(crate) fn load(
    path: &Path,
    key: &Path,
    check: impl FnOnce(&CertificateDer<'_>) -> Result<(), String>,
) -> Result<CertifiedKey, String> {
    let read = |path: &Path| small_file::read(path).map_err(|cause| format!("{path:?}: {cause}"));
    let chain = CertificateDer::pem_slice_iter(read(path)?.as_bytes())
        .collect::<Result<Vec<_>, _>>()
        .ok()
        .filter(|chain| !chain.is_empty())
        .ok_or_else(|| format!("{path:?} holds no certificate in PEM, or a broken one"))?;
    check(&chain[0]).map_err(|problem| format!("{path:?} {problem}"))?;
    let private = PrivateKeyDer::from_pem_slice(read(key)?.as_bytes())
        .map_err(|_| format!("{key:?} holds no unencrypted private key in PEM"))?;
    CertifiedKey::from_der(chain, private, &aws_lc_rs::default_provider()).map_err(
        |why| match why {
            rustls::Error::InconsistentKeys(_) => format!("{key:?} is not the key of {path:?}"),
            other => format!("{key:?} cannot be used: {other}"),
        },
    )
}
