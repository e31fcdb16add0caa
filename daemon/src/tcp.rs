//! Serving on TCP: where, and with which token.

use std::{fmt, net::SocketAddr};

use hyper::{HeaderMap, header::AUTHORIZATION};
use sheaf_crypto::Secret;
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use crate::{error::Error, secret::Typed};

const TOKEN_LENGTHS: std::ops::RangeInclusive<usize> = 16..=1_024;

/// A TCP address to serve on, and the token that every call there must carry.
#[derive(Clone, Debug)]
pub struct Tcp {
    pub(crate) address: SocketAddr,
    pub(crate) token: Token,
}

impl Tcp {
    /// The token has 16 to 1,024 printable ASCII characters and no space. Calls are not encrypted,
    /// so an address beyond loopback needs `allow_plaintext`.
    pub fn new(address: SocketAddr, token: &str, allow_plaintext: bool) -> Result<Self, Error> {
        if !allow_plaintext && !address.ip().to_canonical().is_loopback() {
            return Err(Error::Exposed(address));
        }
        let token = Token::new(token.trim())?;
        Ok(Self { address, token })
    }
}

/// A token of 192 random bits.
pub fn random_token() -> Typed {
    let bytes = Zeroizing::new(rand::random::<[u8; 24]>());
    Typed(Zeroizing::new(hex::encode(bytes.as_slice())))
}

/// The token's hash. Comparing hashes shows neither where a guess differs nor the token's length.
#[derive(Clone)]
pub(crate) struct Token(Zeroizing<[u8; 32]>);

impl Token {
    fn new(text: &str) -> Result<Self, Error> {
        if !text
            .bytes()
            .fold(true, |all, it| all & it.is_ascii_graphic())
        {
            return Err(Error::Token(
                "can have only printable ASCII characters and no space",
            ));
        }
        if !TOKEN_LENGTHS.contains(&text.len()) {
            return Err(Error::Token("must have 16 to 1,024 characters"));
        }
        Ok(Self::hash(text.as_bytes()))
    }

    pub(crate) fn check(&self, headers: &HeaderMap) -> Result<(), Error> {
        let missing = "is missing: send the metadata \"authorization: Bearer TOKEN\"";
        let offered = bearer(headers).ok_or(Error::Token(missing))?;
        if Self::hash(offered).0.ct_eq(&*self.0).into() {
            Ok(())
        } else {
            Err(Error::Token("is wrong"))
        }
    }

    /// What only those who have the token can work out from `context`.
    pub(crate) fn derive(&self, label: &str, context: &[u8]) -> Secret {
        sheaf_crypto::kdf(&*self.0, label, context)
    }

    fn hash(token: &[u8]) -> Self {
        Self(Zeroizing::new(sheaf_crypto::hash("daemon-token", &[token])))
    }
}

/// What a request offers as its bearer token.
pub(crate) fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    let value = headers.get(AUTHORIZATION)?.as_bytes();
    let (scheme, offered) = value.split_at_checked("Bearer ".len())?;
    (scheme.eq_ignore_ascii_case(b"Bearer ")).then(|| offered.trim_ascii())
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}
