//! The Fujisaki-Okamoto transform with implicit rejection, and the keys that it uses.

use std::fmt;

use rand_core::CryptoRng;
use subtle::{ConditionallySelectable, ConstantTimeEq};
use zeroize::Zeroizing;

use crate::encoding::{Error, HEADER_LEN, IDENTITY, MASTER_PUBLIC};
use crate::pke::{self, MESSAGE_LEN};
use crate::ring::{Ntt, POLY_LEN, Poly};
use crate::trapdoor::is_short;
use crate::xof::Xof;

/// Bytes in a ciphertext.
pub const CIPHERTEXT_LEN: usize = pke::LEN;
const SHARED_LEN: usize = 64;

/// A key generator's public key. With it, anybody can encapsulate to any identity.
#[derive(Clone)]
pub struct MasterPublicKey {
    h: Ntt,
    encoded: Vec<u8>,
    fingerprint: [u8; 32],
}

impl MasterPublicKey {
    /// Bytes in the encoding.
    pub const LEN: usize = HEADER_LEN + POLY_LEN;

    pub(crate) fn new(h: &Poly) -> Self {
        let encoded = MASTER_PUBLIC.encode(&[&h.encode()]);
        Self {
            h: h.ntt(),
            fingerprint: Xof::new("fingerprint", &[&encoded]).array(),
            encoded,
        }
    }

    /// Reads what [`as_bytes`](Self::as_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let body = MASTER_PUBLIC.body(bytes)?.try_into().ok();
        body.map(|body| Self::new(&Poly::decode(body)))
            .filter(|key| key.encoded == bytes)
            .ok_or(MASTER_PUBLIC.damaged())
    }

    /// The versioned encoding.
    pub fn as_bytes(&self) -> &[u8] {
        &self.encoded
    }

    /// A hash of the encoding.
    pub fn fingerprint(&self) -> &[u8; 32] {
        &self.fingerprint
    }

    /// Draws a shared key, and returns it with the ciphertext that gives it to `identity`.
    pub fn encapsulate(
        &self,
        identity: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> (SharedKey, [u8; CIPHERTEXT_LEN]) {
        let mut message = Zeroizing::new([0; MESSAGE_LEN]);
        rng.fill_bytes(&mut *message);
        let recipient = self.recipient(identity);
        let (key, ciphertext) = self.encrypt(&recipient, &recipient.target().ntt(), &*message);
        (key, ciphertext[..].try_into().expect("the length is fixed"))
    }

    pub(crate) fn recipient(&self, identity: &[u8]) -> Recipient {
        Recipient(Xof::new("recipient", &[&self.fingerprint, identity]).array())
    }

    /// The shared key and the coins both come from the message and the recipient.
    fn encrypt(
        &self,
        recipient: &Recipient,
        target: &Ntt,
        message: &[u8],
    ) -> (SharedKey, Zeroizing<Vec<u8>>) {
        let mut xof = Xof::new("encapsulate", &[&recipient.0, message]);
        let key = SharedKey(xof.secret(SHARED_LEN));
        (key, pke::encrypt(&self.h, target, message, &mut xof))
    }
}

/// A hash of a master public key and an identity, which stands for both.
#[derive(PartialEq, Eq)]
pub(crate) struct Recipient(pub(crate) [u8; 32]);

impl Recipient {
    /// The polynomial `t` that the recipient's key solves: `s1 + s2 h = t`, with short `s1` and
    /// `s2`.
    pub(crate) fn target(&self) -> Poly {
        Poly::uniform_vartime(&mut Xof::new("target", &[&self.0]))
    }
}

/// The secret key of one identity under one master key.
pub struct IdentityKey {
    master: MasterPublicKey,
    recipient: Recipient,
    target: Ntt,
    s2: Ntt,
    /// A forged ciphertext's key is derived from this.
    rejection: Zeroizing<Vec<u8>>,
}

impl IdentityKey {
    pub(crate) fn new(master: MasterPublicKey, recipient: Recipient, s2: &Poly) -> Self {
        Self {
            master,
            target: recipient.target().ntt(),
            recipient,
            s2: s2.ntt(),
            rejection: Xof::new("rejection seed", &[&s2.encode()]).secret(32),
        }
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave, and checks that the key is a valid one.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let body = IDENTITY.body(bytes)?;
        let parse = || {
            let (master, rest) = body.split_at_checked(MasterPublicKey::LEN)?;
            let master = MasterPublicKey::from_bytes(master).ok()?;
            let (recipient, s2) = rest.split_first_chunk()?;
            let (recipient, s2) = (Recipient(*recipient), Poly::decode(s2.try_into().ok()?));
            let s1 = recipient.target().sub(&s2.ntt().mul(&master.h).into_poly());
            is_short(&s1, &s2).then(|| Self::new(master, recipient, &s2))
        };
        parse().ok_or(IDENTITY.damaged())
    }

    /// The versioned encoding, which includes the master public key.
    pub fn to_bytes(&self) -> Zeroizing<Vec<u8>> {
        let s2 = self.s2.clone().into_poly().encode();
        Zeroizing::new(IDENTITY.encode(&[self.master.as_bytes(), &self.recipient.0, &s2]))
    }

    /// The public key of the generator that extracted this key.
    pub fn master_public_key(&self) -> &MasterPublicKey {
        &self.master
    }

    /// Whether this key was extracted for `identity`.
    pub fn is_for(&self, identity: &[u8]) -> bool {
        self.master.recipient(identity) == self.recipient
    }

    /// Recovers the shared key, in constant time. A forgery gives an unrelated key.
    pub fn decapsulate(&self, ciphertext: &[u8; CIPHERTEXT_LEN]) -> SharedKey {
        let message = pke::decrypt(&self.s2, ciphertext);
        let (accepted, expected) = self.master.encrypt(&self.recipient, &self.target, &message);
        let pairs = expected.iter().zip(ciphertext);
        let valid = pairs.fold(0, |bits, (a, b)| bits | (a ^ b)).ct_eq(&0);
        let mut key = Xof::new("reject", &[&self.rejection, ciphertext]).secret(SHARED_LEN);
        for (byte, accepted) in key.iter_mut().zip(accepted.expose()) {
            byte.conditional_assign(accepted, valid);
        }
        SharedKey(key)
    }
}

/// 64 secret bytes: wiped on drop, hidden from `Debug`, compared in constant time.
pub struct SharedKey(Zeroizing<Vec<u8>>);

impl SharedKey {
    /// The bytes themselves.
    pub fn expose(&self) -> &[u8; SHARED_LEN] {
        self.0[..].try_into().expect("the length is fixed")
    }
}

impl PartialEq for SharedKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl Eq for SharedKey {}

impl fmt::Debug for SharedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SharedKey(..)")
    }
}

impl fmt::Debug for IdentityKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("IdentityKey(..)")
    }
}

impl fmt::Debug for MasterPublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MasterPublicKey({:02x?})", self.fingerprint)
    }
}
