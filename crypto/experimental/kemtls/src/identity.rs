//! A server's identity is its name and its certificate's key. So revoking the certificate revokes
//! the identity, and a renewal with the same key needs no new extraction.

use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;
use sheaf_ibe::{IdentityKey, MasterPublicKey, MasterSecretKey};
use zeroize::Zeroizing;

use crate::Error;
use crate::dh::Point;

const MAGIC: &[u8] = b"SKSK";
const VERSION: u8 = 1;

/// The identity key that a key generator gives a server.
#[derive(Debug)]
pub struct ServerKey {
    pub(crate) name: String,
    pub(crate) key: IdentityKey,
}

impl ServerKey {
    /// Extracts the key for `name` and the P-256 key of `certificate`, in variable time.
    ///
    /// This checks only that the certificate has that name. Whoever gets the result is that server
    /// as far as a quantum attacker is concerned, so the caller must know who is asking.
    pub fn extract(
        master: &MasterSecretKey,
        name: &ServerName<'_>,
        certificate: &CertificateDer<'_>,
    ) -> Result<Self, Error> {
        let identity = Identity::new(name, certificate).map_err(Error::Config)?;
        check_name(name, certificate)?;
        Ok(Self {
            key: master.extract(&identity.to_bytes()),
            name: identity.name,
        })
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let (len, rest) = match bytes.strip_prefix(MAGIC) {
            Some([VERSION, len, rest @ ..]) => (usize::from(*len), rest),
            Some([version, _, ..]) => {
                return Err(Error::Config(format!(
                    "this is an identity key of version {version}, \
                     and only version {VERSION} is supported"
                )));
            }
            _ => return Err(Error::Config("this is not an identity key".into())),
        };
        let parse = || {
            let (name, key) = rest.split_at_checked(len)?;
            Some(Self {
                name: spelling(&ServerName::try_from(name).ok()?),
                key: IdentityKey::from_bytes(key).ok()?,
            })
        };
        parse().ok_or_else(|| Error::Config("this is an identity key, but it is damaged".into()))
    }

    /// The versioned encoding, which includes the name and the master public key.
    pub fn to_bytes(&self) -> Zeroizing<Vec<u8>> {
        let header = [VERSION, self.name.len() as u8];
        Zeroizing::new([MAGIC, &header, self.name.as_bytes(), &self.key.to_bytes()].concat())
    }

    /// The public key of the generator that extracted this key.
    pub fn master_public_key(&self) -> &MasterPublicKey {
        self.key.master_public_key()
    }
}

pub(crate) struct Identity {
    /// At most 253 bytes.
    pub(crate) name: String,
    pub(crate) point: Point,
}

impl Identity {
    pub(crate) fn new(
        name: &ServerName<'_>,
        certificate: &CertificateDer<'_>,
    ) -> Result<Self, String> {
        /// The DER of a P-256 SubjectPublicKeyInfo, up to its uncompressed point.
        const P256: &[u8] = b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\
                              \x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
        let info = parse(certificate)?.subject_public_key_info();
        let point = info.strip_prefix(P256).and_then(|it| it.try_into().ok());
        Ok(Self {
            name: spelling(name),
            point: point.ok_or("the certificate's key is not on P-256, which KEMTLS-IBE needs")?,
        })
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        [b"sheaf/1/kemtls", &self.point[..], self.name.as_bytes()].concat()
    }

    /// What the certificate's key signs in the -MPK form. Neither what TLS signs nor a certificate
    /// request can start like this.
    pub(crate) fn endorsement(&self, master: &MasterPublicKey) -> Vec<u8> {
        [&self.to_bytes()[..], master.as_bytes()].concat()
    }
}

pub(crate) fn check_name(
    name: &ServerName<'_>,
    certificate: &CertificateDer<'_>,
) -> Result<(), Error> {
    rustls::client::verify_server_name(&parse(certificate).map_err(Error::Config)?, name)
        .map_err(|why| Error::Config(reason(why)))
}

fn parse<'a>(certificate: &'a CertificateDer<'_>) -> Result<ParsedCertificate<'a>, String> {
    ParsedCertificate::try_from(certificate)
        .map_err(|why| format!("the certificate cannot be read: {}", reason(why)))
}

/// Words an error without rustls's mention of a peer, since the certificate may be our own.
fn reason(error: rustls::Error) -> String {
    match error {
        rustls::Error::InvalidCertificate(why) => why.to_string(),
        other => other.to_string(),
    }
}

/// Normalises a name, so that spellings which certificates treat as equal give one identity.
fn spelling(name: &ServerName<'_>) -> String {
    name.to_str().trim_end_matches('.').to_ascii_lowercase()
}
