//! `sheaf-relay certify`.

use std::{fs, io, path::Path};

use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256};
use zeroize::Zeroizing;

use crate::{
    cli::{common::Outcome, settings::Settings},
    error::Error,
    net::{
        kemtls::{CHAIN, KEY},
        tls::pem,
    },
    realm::folder,
};

pub(super) fn run(settings: &Settings) -> Outcome {
    let keys = settings.config.kemtls.as_deref();
    let keys = keys.ok_or("give --kemtls-folder DIR, for the certificate and its key")?;
    Ok(certify(settings.config.folder()?, keys)?)
}

/// Has the realm's authority certify a key that lasts, as an identity needs. The key that TLS uses
/// is new at each start.
fn certify(data: &Path, keys: &Path) -> Result<(), Error> {
    let authority = super::authority::in_folder(data)?;
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).map(Zeroizing::new);
    let key = key.map_err(|why| Error::Tls(why.to_string()))?;
    let chain = (authority.issue(&key)).map_err(|why| Error::Tls(why.to_string()))?;
    let key = Zeroizing::new(key.serialize_der());
    sheaf_disk::create_private_dir(keys)?;
    let mut files = [CHAIN, KEY].map(|name| keys.join(name)).into_iter();
    if let Some(taken) = files.find(|path| fs::symlink_metadata(path).is_ok()) {
        return Err(Error::file(&taken, io::ErrorKind::AlreadyExists.into()));
    }
    let chain: String = (chain.iter())
        .map(|certificate| pem("CERTIFICATE", certificate).to_string())
        .collect();
    folder::write(keys, KEY, pem("PRIVATE KEY", &key).as_bytes())?;
    folder::write(keys, CHAIN, chain.as_bytes())
}
