//! What a row holds once it is unsealed.

use minicbor::{Decode, Encode};
use sheaf_crypto::{Secret, SecretBytes};

use crate::Error;

/// The first byte of every record. See [`crate::records`] for when it must rise.
const VERSION: u8 = 2;

/// The content of a row. Secrets stay apart, so that no serialiser leaves copies of them.
#[derive(Clone, Default)]
pub struct Record {
    /// Keys and seeds.
    pub secrets: Vec<Secret>,
    /// Everything else.
    pub data: Vec<u8>,
}

impl Record {
    pub(crate) fn plain(data: Vec<u8>) -> Self {
        Self {
            secrets: Vec::new(),
            data,
        }
    }

    pub(crate) fn secrets(secrets: Vec<Secret>) -> Self {
        Self {
            secrets,
            data: Vec::new(),
        }
    }

    pub(crate) fn of(value: &impl Encode<()>) -> Self {
        Self::with_secrets(Vec::new(), value)
    }

    pub(crate) fn with_secrets(secrets: Vec<Secret>, value: &impl Encode<()>) -> Self {
        let data = minicbor::to_vec(value).expect("writing to a vector cannot fail");
        Self { secrets, data }
    }

    pub(crate) fn parse<T: for<'a> Decode<'a, ()>>(&self) -> Result<T, Error> {
        minicbor::decode(&self.data).map_err(|_| Error::damaged("a record"))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.secrets.is_empty() && self.data.is_empty()
    }

    /// The version, the number of secrets in two bytes, the secrets and the data.
    pub(super) fn encode(&self) -> SecretBytes {
        let count =
            u16::try_from(self.secrets.len()).expect("a row has at most a few hundred secrets");
        let head = [&[VERSION][..], &count.to_be_bytes()].concat();
        let secrets = self.secrets.iter().map(|secret| secret.expose().as_slice());
        let parts = [&head[..]].into_iter().chain(secrets).chain([&*self.data]);
        SecretBytes::concat(&Vec::from_iter(parts))
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Error> {
        match *bytes {
            [VERSION, high, low, ref rest @ ..] => {
                Self::split(u16::from_be_bytes([high, low]).into(), rest)
            }
            [version, ..] if version > VERSION => Err(Error::Incompatible(format!(
                "the home has a record of version {version}, and this release reads version {VERSION}; upgrade Sheaf"
            ))),
            _ => Err(Error::damaged("a row")),
        }
    }

    /// Takes the first `count` times 32 bytes as secrets, and the rest as data.
    pub(crate) fn split(count: usize, bytes: &[u8]) -> Result<Self, Error> {
        let damaged = || Error::damaged("a row");
        let (secrets, data) = bytes
            .split_at_checked(count.saturating_mul(32))
            .ok_or_else(damaged)?;
        let secrets = secrets
            .chunks(32)
            .map(|it| Secret::from_slice(it).map_err(|_| damaged()));
        Ok(Self {
            secrets: secrets.collect::<Result<_, _>>()?,
            data: data.to_vec(),
        })
    }
}
