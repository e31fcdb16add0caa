//! The key agreement of a link, and the sealing of all that follows it. There is no I/O here.
//!
//! The code depends on the existing device's ciphertext and on a value that the new device commits
//! to before it sees that, and reveals after. So whoever sits between them has fixed its part on
//! each side before it learns the other's, and makes the codes agree by luck alone: once in 10^8.

use prost::Message;
use sheaf_crypto::{Secret, SecretBytes, aead, hash, kdf, rand_core::CryptoRng, xwing};
use sheaf_proto::{
    Realm, VERSION,
    wire::{self, link_message::Kind},
};

use super::ticket::Ticket;
use crate::Error;

const FROM_NEW: &str = "link-from-new";
const FROM_EXISTING: &str = "link-from-existing";

/// The new device, once it has made the first frame.
pub struct Caller {
    key: xwing::SecretKey,
    reveal: Secret,
    extensions: u32,
    hello: Vec<u8>,
}

impl Caller {
    pub fn new(extensions: u32, rng: &mut dyn CryptoRng) -> Self {
        let key = xwing::SecretKey::from_seed(&Secret::random(rng));
        let reveal = Secret::random(rng);
        let hello = wire::LinkHello {
            version: VERSION,
            key: key.public_key().to_bytes(),
            commitment: commitment(reveal.expose()),
            extensions,
        };
        let hello = hello.encode_to_vec();
        Self {
            key,
            reveal,
            extensions,
            hello,
        }
    }

    pub fn hello(&self) -> Vec<u8> {
        self.hello.clone()
    }

    /// Takes the second frame. Gives the cipher, the code and the third frame.
    pub fn finish(
        self,
        (realm, ticket): (&Realm, &Ticket),
        answer: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Cipher, String, Vec<u8>), Error> {
        let decoded = wire::LinkAnswer::decode(answer).map_err(|_| unexpected())?;
        if decoded.extensions & !self.extensions != 0 {
            return Err(unexpected());
        }
        let shared =
            xwing::decapsulate(&self.key, &decoded.ciphertext).map_err(|_| unexpected())?;
        let root = root(realm, ticket, &shared, [&self.hello, answer]);
        let mut cipher = Cipher::new(&root, FROM_NEW, FROM_EXISTING, decoded.extensions);
        let frame = cipher.seal(Kind::Reveal(self.reveal.expose().to_vec()), rng);
        Ok((cipher, code(&root, self.reveal.expose()), frame))
    }
}

/// The existing device, once it has made the second frame.
pub struct Answerer {
    root: Secret,
    commitment: Vec<u8>,
    extensions: u32,
}

impl Answerer {
    /// Takes the first frame, and gives the second.
    pub fn new(
        (realm, ticket): (&Realm, &Ticket),
        own_extensions: u32,
        hello: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Self, Vec<u8>), Error> {
        let wire::LinkHello {
            version,
            key,
            commitment,
            extensions,
        } = wire::LinkHello::decode(hello).map_err(|_| unexpected())?;
        if version != VERSION {
            return Err(Error::Link(format!(
                "the new device speaks version {version} of the protocol, and this one version {VERSION}"
            )));
        }
        let key = xwing::PublicKey::parse(&key).map_err(|_| unexpected())?;
        let (shared, ciphertext) = xwing::encapsulate(&key, rng);
        let extensions = extensions & own_extensions;
        let answer = wire::LinkAnswer {
            ciphertext,
            extensions,
        }
        .encode_to_vec();
        let root = root(realm, ticket, &shared, [hello, &answer]);
        Ok((
            Self {
                root,
                commitment,
                extensions,
            },
            answer,
        ))
    }

    /// Takes the third frame. Gives the cipher and the code.
    pub fn finish(self, frame: &[u8]) -> Result<(Cipher, String), Error> {
        let mut cipher = Cipher::new(&self.root, FROM_EXISTING, FROM_NEW, self.extensions);
        match cipher.open(frame)? {
            Kind::Reveal(reveal) if commitment(&reveal) == self.commitment => {
                Ok((cipher, code(&self.root, &reveal)))
            }
            _ => Err(unexpected()),
        }
    }
}

/// A key and a count of frames for each direction, so none can be dropped, repeated or reflected.
pub struct Cipher {
    pub(super) sending: (Secret, u64),
    pub(super) receiving: (Secret, u64),
    /// Names this link, and is no secret.
    pub(super) binding: [u8; 32],
    /// Those that both sides have. The keys depend on both offers, so nobody can hide one.
    pub extensions: u32,
}

impl Cipher {
    fn new(root: &Secret, sending: &str, receiving: &str, extensions: u32) -> Self {
        Self {
            sending: (kdf(root.expose(), sending, &[]), 0),
            receiving: (kdf(root.expose(), receiving, &[]), 0),
            binding: *kdf(root.expose(), "link-binding", &[]).expose(),
            extensions,
        }
    }

    /// What the new device signs to show that it has its key.
    pub fn challenge(&self, realm: &Realm) -> Vec<u8> {
        realm.encode("link-device").array(&self.binding).finish()
    }

    pub fn seal(&mut self, kind: Kind, rng: &mut dyn CryptoRng) -> Vec<u8> {
        let message = SecretBytes::from(wire::LinkMessage { kind: Some(kind) }.encode_to_vec());
        let (key, count) = &mut self.sending;
        *count += 1;
        aead::seal(key, &count.to_be_bytes(), message.expose(), rng)
    }

    pub fn open(&mut self, frame: &[u8]) -> Result<Kind, Error> {
        let (key, count) = &mut self.receiving;
        *count += 1;
        let message = aead::open(key, &count.to_be_bytes(), frame).map_err(|_| {
            Error::Link("what the other device sent has been altered on the way".into())
        })?;
        let message = wire::LinkMessage::decode(message.expose()).ok();
        message.and_then(|it| it.kind).ok_or_else(unexpected)
    }
}

pub fn unexpected() -> Error {
    Error::Link("the other device does not keep to the protocol".into())
}

fn commitment(reveal: &[u8]) -> Vec<u8> {
    hash("link-commitment", &[reveal]).to_vec()
}

/// With the link's secret in it, a relay that has not seen the link cannot even try its luck.
fn root(realm: &Realm, ticket: &Ticket, shared: &Secret, [hello, answer]: [&[u8]; 2]) -> Secret {
    let key = SecretBytes::concat(&[shared.expose(), ticket.secret.expose()]);
    let transcript = realm.encode("link").bytes(hello).bytes(answer).finish();
    kdf(key.expose(), "link-root", &transcript)
}

fn code(root: &Secret, reveal: &[u8]) -> String {
    let bytes = kdf(root.expose(), "link-code", reveal);
    let number = u64::from_be_bytes(std::array::from_fn(|at| bytes.expose()[at]));
    format!("{:04} {:04}", number / 10_000 % 10_000, number % 10_000)
}
