//! The bodies of the handshake's messages.

use rustls::pki_types::CertificateDer;

use super::state::EPHEMERAL;
use crate::Error;
use crate::dh::Point;
use crate::hybrid::CIPHERTEXT_LEN;
use crate::version::VERSION;

/// With the master key, this leaves the credentials within one record.
pub(super) const MAX_CHAIN_BYTES: usize = 12_000;
pub(super) const MAX_CERTIFICATES: usize = 8;

pub(super) struct ClientHello<'a> {
    pub(super) lattice_key: &'a [u8],
    pub(super) point: &'a Point,
    pub(super) request: Request<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Request<'a> {
    Plain,
    Mpk,
    Pdk(&'a [u8; CIPHERTEXT_LEN]),
}

impl<'a> ClientHello<'a> {
    pub(super) fn encode(&self) -> Vec<u8> {
        let (form, ciphertext): (u8, &[u8]) = match self.request {
            Request::Plain => (0, &[]),
            Request::Mpk => (1, &[]),
            Request::Pdk(ciphertext) => (2, ciphertext),
        };
        [&[VERSION, form], self.lattice_key, self.point, ciphertext].concat()
    }

    pub(super) fn parse(body: &'a [u8]) -> Result<Self, Error> {
        Reader::all(body, |reader| {
            let &[version] = reader.array()?;
            if version != VERSION {
                return Err(Error::Version(version));
            }
            let &[form] = reader.array()?;
            Ok(Self {
                lattice_key: reader.bytes(EPHEMERAL.public_key_len())?,
                point: reader.array()?,
                request: match form {
                    0 => Request::Plain,
                    1 => Request::Mpk,
                    2 => Request::Pdk(reader.array()?),
                    _ => return Err(Error::Malformed("the form is unknown")),
                },
            })
        })
    }
}

pub(super) struct ServerHello<'a> {
    pub(super) lattice_ciphertext: &'a [u8],
    pub(super) point: &'a Point,
}

impl<'a> ServerHello<'a> {
    pub(super) fn encode(&self) -> Vec<u8> {
        [self.lattice_ciphertext, self.point].concat()
    }

    pub(super) fn parse(body: &'a [u8]) -> Result<Self, Error> {
        Reader::all(body, |reader| {
            Ok(Self {
                lattice_ciphertext: reader.bytes(EPHEMERAL.ciphertext_len())?,
                point: reader.array()?,
            })
        })
    }
}

/// The number of certificates, then every field after its 16-bit length.
pub(super) struct Credentials<'a> {
    /// Never empty. The server's own comes first.
    pub(super) chain: Vec<CertificateDer<'a>>,
    /// The name that the identity key is for. It serves only to tell a client what is wrong.
    pub(super) name: &'a [u8],
    /// The master public key in the -MPK form, and otherwise its fingerprint.
    pub(super) master: &'a [u8],
    /// Empty but in the -MPK form.
    pub(super) signature: &'a [u8],
}

impl<'a> Credentials<'a> {
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut body = vec![self.chain.len() as u8];
        let certificates = self.chain.iter().map(|certificate| &certificate[..]);
        for field in certificates.chain([self.name, self.master, self.signature]) {
            body.extend_from_slice(&(field.len() as u16).to_be_bytes());
            body.extend_from_slice(field);
        }
        body
    }

    pub(super) fn parse(body: &'a [u8]) -> Result<Self, Error> {
        Reader::all(body, |reader| {
            let &[count] = reader.array()?;
            if !(1..=MAX_CERTIFICATES).contains(&count.into()) {
                return Err(Error::Malformed("the chain is empty or too long"));
            }
            let chain = (0..count).map(|_| reader.field().map(CertificateDer::from));
            Ok(Self {
                chain: chain.collect::<Result<_, _>>()?,
                name: reader.field()?,
                master: reader.field()?,
                signature: reader.field()?,
            })
        })
    }
}

pub(super) fn parse_key_exchange(body: &[u8]) -> Result<&[u8; CIPHERTEXT_LEN], Error> {
    Reader::all(body, Reader::array)
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn all<T>(
        body: &'a [u8],
        read: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut reader = Self(body);
        let value = read(&mut reader)?;
        (reader.0.is_empty().then_some(value)).ok_or(Error::Malformed("a message is too long"))
    }

    fn bytes(&mut self, len: usize) -> Result<&'a [u8], Error> {
        (self.0.split_off(..len)).ok_or(Error::Malformed("a message is too short"))
    }

    fn array<const LEN: usize>(&mut self) -> Result<&'a [u8; LEN], Error> {
        Ok(self.bytes(LEN)?.try_into().expect("that many were taken"))
    }

    fn field(&mut self) -> Result<&'a [u8], Error> {
        let len = u16::from_be_bytes(*self.array()?);
        self.bytes(len.into())
    }
}
