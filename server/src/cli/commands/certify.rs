//! `sheaf-relay certify`.

use std::{fs, io, path::Path};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256};
use zeroize::Zeroizing;

use crate::{
    cli::{common::Outcome, settings::Settings},
    error::Error,
    net::kemtls::{CHAIN, KEY},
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
    if !data.join(folder::REALM).exists() {
        return Err(Error::NoRelay(data.to_owned()));
    }
    let authority = folder::authority(data)?;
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

fn pem(label: &str, der: &[u8]) -> Zeroizing<String> {
    let mut text = Zeroizing::new(String::with_capacity(2 * der.len() + 128));
    text.push_str(&format!("-----BEGIN {label}-----\n"));
    for line in der.chunks(48) {
        BASE64_STANDARD.encode_string(line, &mut text);
        text.push('\n');
    }
    text.push_str(&format!("-----END {label}-----\n"));
    text
}
