//! DHKEM on P-256, the classical half of both key exchanges.

use aws_lc_rs::agreement::{ECDH_P256, PrivateKey, UnparsedPublicKey, agree};
use sheaf_crypto::{Secret, kdf};

use crate::Error;

pub(crate) const POINT_LEN: usize = 65;

/// An uncompressed point. It is checked when it is multiplied.
pub(crate) type Point = [u8; POINT_LEN];

/// A key pair of DHKEM (Algorithms 3 and 4).
pub(crate) struct DhKey {
    secret: PrivateKey,
    pub(crate) point: Point,
}

impl DhKey {
    pub(crate) fn generate() -> Self {
        (PrivateKey::generate(&ECDH_P256).ok())
            .and_then(Self::new)
            .expect("only a broken random generator fails")
    }

    /// From PKCS #8 or SEC 1.
    pub(crate) fn from_der(der: &[u8]) -> Option<Self> {
        Self::new(PrivateKey::from_private_key_der(&ECDH_P256, der).ok()?)
    }

    fn new(secret: PrivateKey) -> Option<Self> {
        let point = secret.compute_public_key().ok()?.as_ref().try_into().ok()?;
        Some(Self { secret, point })
    }

    pub(crate) fn encapsulate(recipient: &Point) -> Result<(Secret, Point), Error> {
        let key = Self::generate();
        Ok((key.derive(recipient, [key.point, *recipient])?, key.point))
    }

    pub(crate) fn decapsulate(&self, ciphertext: &Point) -> Result<Secret, Error> {
        self.derive(ciphertext, [*ciphertext, self.point])
    }

    fn derive(&self, peer: &Point, context: [Point; 2]) -> Result<Secret, Error> {
        agree(
            &self.secret,
            UnparsedPublicKey::new(&ECDH_P256, peer),
            Error::Malformed("a point is not on P-256"),
            |shared| Ok(kdf(shared, "kemtls-dhkem", context.as_flattened())),
        )
    }
}
