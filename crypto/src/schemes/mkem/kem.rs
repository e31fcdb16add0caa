//! Encapsulation and decapsulation.

use std::fmt;

use rand_core::CryptoRng;
use subtle::{Choice, ConditionallySelectable, ConstantTimeEq};

use super::encrypt::Randomness;
use super::keys::{Recipient, SecretKey};
use super::parameters::Mkem;
use crate::backend::{Unverified, dispatch_secret};
use crate::base::wipe::wipe;
use crate::base::{Error, Secret, SecretBytes, threads};
use crate::schemes::encapsulation::{Encapsulation, check_recipient_count};
use crate::symmetric::hash::shake256;

impl Mkem {
    /// Draws a key and encapsulates it to all `recipients`: the monolithic API.
    pub fn encapsulate(
        &self,
        recipients: &[Recipient<'_>],
        rng: &mut dyn CryptoRng,
    ) -> Result<Encapsulation, Error> {
        self.encapsulate_with(recipients, Secret::random(rng).expose())
    }

    /// Draws a key and does the work that needs no recipient: the split API.
    pub fn begin(&self, rng: &mut dyn CryptoRng) -> Encapsulator<'_> {
        self.begin_with(Secret::random(rng).expose())
    }

    /// Recovers the key from the shared part and the share made for `key`.
    pub fn decapsulate(
        &self,
        key: &SecretKey,
        shared: &[u8],
        share: &[u8],
    ) -> Result<Secret, Error> {
        self.decapsulate_unverified(key, shared, share)?.verify()
    }

    /// Encapsulates with all randomness derived from `message`. It must never be used again,
    /// because every recipient learns it.
    pub(crate) fn encapsulate_with(
        &self,
        recipients: &[Recipient<'_>],
        message: &[u8; 32],
    ) -> Result<Encapsulation, Error> {
        let mut encapsulator = self.begin_with(message);
        let shares = encapsulator.add_recipients(recipients)?;
        let Encapsulator { key, shared, .. } = encapsulator;
        Ok(Encapsulation {
            key,
            shared,
            shares,
            share_len: self.level().share_len(),
        })
    }

    fn begin_with(&self, message: &[u8; 32]) -> Encapsulator<'_> {
        let mut shared = vec![0; self.level().shared_len()];
        let randomness = dispatch_secret!(self.engine, |kernels| {
            Randomness::encrypt_shared(kernels, &self.pke, message, &mut shared)
        });
        let key = Secret::copy_of(&shake256(None, 32, &[message]).seeds()[0]);
        Encapsulator {
            mkem: self,
            key,
            shared,
            randomness,
            recipients: 0,
        }
    }

    /// Returns an error only for a public fault: a wrong length, or a key of another level. Any
    /// other fault is reported in the [`Unverified`] result.
    pub(crate) fn decapsulate_unverified(
        &self,
        key: &SecretKey,
        shared: &[u8],
        share: &[u8],
    ) -> Result<Unverified<Secret>, Error> {
        let level = self.level();
        let expected = (level, level.shared_len(), level.share_len());
        if (key.public_key().level, shared.len(), share.len()) != expected {
            return Err(Error::Decryption);
        }

        let (both_v, swap) = share.split_at(2 * level.v_len());
        let run = key.side() ^ Choice::from(swap[0] & 1);
        let (u, v) = (select_half(shared, run), select_half(both_v, run));
        let message = dispatch_secret!(self.engine, |kernels| {
            self.pke
                .decrypt(kernels, key.vector(), u.expose(), v.expose())
        });

        // Encrypt again and compare. If the ciphertext is forged, the new one would reveal what it
        // decrypted to, so it is wiped like a secret.
        let mut again = self.encapsulate_with(&[key.public_key().into()], message.expose())?;
        let difference = difference(&again.shared, shared) | difference(&again.shares, share);
        wipe(&mut again.shared);
        wipe(&mut again.shares);
        Ok(Unverified {
            value: again.key,
            valid: difference.ct_eq(&0),
        })
    }
}

/// An encapsulation whose key and shared part are known, and to which recipients can be added.
pub struct Encapsulator<'a> {
    mkem: &'a Mkem,
    key: Secret,
    shared: Vec<u8>,
    randomness: Randomness,
    recipients: usize,
}

impl Encapsulator<'_> {
    /// The key that every recipient will get.
    pub fn key(&self) -> &Secret {
        &self.key
    }

    /// The part of the ciphertext that all recipients need.
    pub fn shared(&self) -> &[u8] {
        &self.shared
    }

    /// Returns the shares of further recipients in a row,
    /// [`Level::share_len`](crate::Level::share_len) bytes each.
    ///
    /// The limit of [`MAX_RECIPIENTS`](crate::MAX_RECIPIENTS) counts all calls together.
    pub fn add_recipients(&mut self, recipients: &[Recipient<'_>]) -> Result<Vec<u8>, Error> {
        let mkem = self.mkem;
        check_recipient_count(recipients.len())?;
        check_recipient_count(self.recipients + recipients.len())?;
        recipients
            .iter()
            .try_for_each(|recipient| mkem.check_level(recipient.public.level))?;
        self.recipients += recipients.len();

        const JOB: usize = 512;
        let share_len = mkem.level().share_len();
        let mut shares = vec![0; recipients.len() * share_len];
        let jobs = recipients
            .chunks(JOB)
            .zip(shares.chunks_mut(JOB * share_len));
        threads::for_each(jobs, |(recipients, shares)| {
            dispatch_secret!(mkem.engine, |kernels| {
                self.randomness
                    .encrypt_shares(kernels, &mkem.pke, recipients, shares);
            });
        });
        Ok(shares)
    }
}

impl fmt::Debug for Encapsulator<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Encapsulator").finish_non_exhaustive()
    }
}

/// Picks the first or the second half of `both`. It reads both halves, so the choice may be secret.
fn select_half(both: &[u8], second: Choice) -> SecretBytes {
    let (first_half, second_half) = both.split_at(both.len() / 2);
    let pairs = first_half.iter().zip(second_half);
    pairs
        .map(|(a, b)| u8::conditional_select(a, b, second))
        .collect::<Vec<_>>()
        .into()
}

/// Zero exactly if the slices are equal. `ct_eq` on slices would cost a call for each byte.
fn difference(a: &[u8], b: &[u8]) -> u8 {
    a.iter()
        .zip(b)
        .fold(0, |difference, (a, b)| difference | (a ^ b))
}
