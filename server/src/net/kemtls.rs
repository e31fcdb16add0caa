//! Experimental: KEMTLS-IBE beside TLS, on the same port.

use std::{fs, io, path::Path, sync::Arc};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use sheaf_kemtls::{Server, ServerKey, Stream};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::either::Either;
use zeroize::Zeroizing;

use crate::{Error, home::folder, support::small_file};

const CHAIN: &str = "certificate.pem";
const KEY: &str = "key.pem";
const IDENTITY_KEY: &str = "identity.key";

/// Stands in for [`TlsAcceptor`], and chooses the protocol by a connection's first byte.
#[derive(Clone)]
pub(crate) struct Acceptor {
    tls: TlsAcceptor,
    kemtls: Option<Arc<Server>>,
}

impl From<Arc<ServerConfig>> for Acceptor {
    fn from(tls: Arc<ServerConfig>) -> Self {
        Self {
            tls: tls.into(),
            kemtls: None,
        }
    }
}

impl Acceptor {
    /// Without a folder of keys, there is only TLS.
    pub(crate) fn with_keys(self, keys: Option<&Path>) -> Result<Self, Error> {
        let kemtls = keys.map(load).transpose()?.map(Arc::new);
        Ok(Self { kemtls, ..self })
    }

    pub(crate) async fn accept(
        &self,
        socket: TcpStream,
    ) -> io::Result<Either<TlsStream<TcpStream>, Stream<TcpStream>>> {
        if let Some(server) = &self.kemtls {
            let mut first = [0];
            socket.peek(&mut first).await?;
            if first == [sheaf_kemtls::FIRST_BYTE] {
                return Ok(Either::Right(server.accept(socket).await?));
            }
        }
        self.tls.accept(socket).await.map(Either::Left)
    }
}

/// The parser's own errors are left out, since they can quote a key's file.
fn load(keys: &Path) -> Result<Server, Error> {
    let text = |name| {
        let path = keys.join(name);
        small_file::read(&path).map_err(|cause| Error::file(&path, cause))
    };
    let bad = |name, problem: &str| Error::Config(format!("{:?}: {problem}", keys.join(name)));
    let chain = CertificateDer::pem_slice_iter(text(CHAIN)?.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|_| bad(CHAIN, "a certificate in it is broken"))?;
    let key = PrivateKeyDer::from_pem_slice(text(KEY)?.as_bytes())
        .map(Zeroizing::new)
        .map_err(|_| bad(KEY, "it holds no unencrypted private key in PEM"))?;
    let identity_key = ServerKey::from_bytes(&folder::read(keys, IDENTITY_KEY)?)
        .map_err(|why| bad(IDENTITY_KEY, &why.to_string()))?;
    Server::new(chain, &key, identity_key).map_err(|why| Error::Config(format!("{keys:?}: {why}")))
}

/// Has the realm's authority certify a key that lasts, as an identity needs. The key that TLS uses
/// is new at each start.
pub(crate) fn certify(data: &Path, keys: &Path) -> Result<(), Error> {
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
