//! Experimental: KEMTLS-IBE beside TLS, on the same port.

use std::{fs, io, path::Path, sync::Arc};

use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use sheaf_kemtls::{Server, ServerKey, Stream};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::either::Either;
use zeroize::Zeroizing;

use crate::{error::Error, support::small_file};

pub(crate) const CHAIN: &str = "certificate.pem";
pub(crate) const KEY: &str = "key.pem";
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
    /// Serves KEMTLS too if there is a folder of keys.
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

/// Reads the keys. The parser's errors are left out, since they can quote a key.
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
    let path = keys.join(IDENTITY_KEY);
    let bytes = Zeroizing::new(fs::read(&path).map_err(|cause| Error::file(&path, cause))?);
    let identity_key =
        ServerKey::from_bytes(&bytes).map_err(|why| bad(IDENTITY_KEY, &why.to_string()))?;
    Server::new(chain, &key, identity_key).map_err(|why| Error::Config(format!("{keys:?}: {why}")))
}
