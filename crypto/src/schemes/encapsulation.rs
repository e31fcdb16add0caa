use crate::base::limits::MAX_RECIPIENTS;
use crate::base::{Error, Secret};

/// What an mKEM gives the sender: one key, and a ciphertext in parts.
///
/// A recipient needs the shared part and its own share.
#[derive(Debug)]
pub struct Encapsulation {
    pub(crate) key: Secret,
    pub(crate) shared: Vec<u8>,
    pub(crate) shares: Vec<u8>,
    pub(crate) share_len: usize,
}

impl Encapsulation {
    /// The key that every recipient will get.
    pub fn key(&self) -> &Secret {
        &self.key
    }

    /// The part of the ciphertext that all recipients need.
    pub fn shared(&self) -> &[u8] {
        &self.shared
    }

    /// Each recipient's share, in the order of their keys.
    pub fn shares(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.shares.chunks_exact(self.share_len)
    }
}

pub(crate) fn check_recipient_count(count: usize) -> Result<(), Error> {
    match count {
        0 => Err(Error::NoRecipients),
        1..=MAX_RECIPIENTS => Ok(()),
        _ => Err(Error::TooManyRecipients),
    }
}
