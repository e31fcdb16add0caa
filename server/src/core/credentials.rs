//! Challenges, login tokens and invite tokens. Each is some fields and a MAC, so issuing one
//! stores nothing.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicU64, Ordering},
};

use parking_lot::Mutex;
use sheaf_crypto::{Secret, kdf};
use sheaf_proto::{DeviceId, Reason};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::failure::{Failure, Outcome, refuse};
use crate::storage::InviteId;

/// Issues and checks challenges and login tokens, under a key that ends with the process, unless
/// a cluster shares it.
pub(crate) struct Logins {
    key: Secret,
    challenges: AtomicU64,
    /// The answered challenges that have yet to expire, by expiry.
    answered: Mutex<BTreeSet<(u64, [u8; 16])>>,
}

const CHALLENGE_SECONDS: u64 = 120;
const TOKEN_SECONDS: u64 = 24 * 60 * 60;
const MAC_BYTES: usize = 16;

impl Logins {
    pub(crate) fn new(key: Secret, first_challenge: u64) -> Self {
        Self {
            key,
            challenges: AtomicU64::new(first_challenge),
            answered: Mutex::default(),
        }
    }

    pub(crate) fn challenge(&self, now: u64) -> Vec<u8> {
        let count = self.challenges.fetch_add(1, Ordering::Relaxed);
        let nonce = kdf(self.key.expose(), "relay-nonce", &count.to_be_bytes());
        self.issue(
            "relay-challenge",
            now.saturating_add(CHALLENGE_SECONDS),
            &nonce.expose()[..16],
        )
    }

    /// Uses up a challenge.
    pub(crate) fn redeem(&self, challenge: &[u8], now: u64) -> Outcome<()> {
        let mut answered = self.answered.lock();
        while answered.first().is_some_and(|&(expires, _)| expires <= now) {
            answered.pop_first();
        }
        match self.check("relay-challenge", challenge, now) {
            Some(fresh) if answered.insert(fresh) => Ok(()),
            _ => Err(bad_challenge()),
        }
    }

    pub(crate) fn token(&self, device: DeviceId, now: u64) -> Vec<u8> {
        self.issue(
            "relay-token",
            now.saturating_add(TOKEN_SECONDS),
            device.as_bytes(),
        )
    }

    /// The device that a token was issued to.
    pub(crate) fn holder(&self, token: &[u8], now: u64) -> Outcome<DeviceId> {
        match self.check::<32>("relay-token", token, now) {
            Some((_, device)) => Ok(device.into()),
            None => Err(refuse(
                Reason::Login,
                "the token is missing, wrong or old; log in",
            )),
        }
    }

    fn issue(&self, label: &str, expires: u64, subject: &[u8]) -> Vec<u8> {
        seal(
            &self.key,
            label,
            &[&expires.to_be_bytes(), subject].concat(),
        )
    }

    fn check<const N: usize>(
        &self,
        label: &str,
        sealed: &[u8],
        now: u64,
    ) -> Option<(u64, [u8; N])> {
        let (expires, subject) = open(&self.key, label, sealed)?.split_first_chunk()?;
        let expires = u64::from_be_bytes(*expires);
        (now < expires).then_some((expires, subject.try_into().ok()?))
    }
}

pub(crate) fn bad_challenge() -> Failure {
    refuse(
        Reason::Login,
        "the challenge is wrong, old or used; get another",
    )
}

/// Issues and checks invite tokens. Whoever has the key can invite, with or without the store.
#[derive(Clone)]
pub(crate) struct InviteKey(pub(crate) Secret);

/// What an invite token says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Terms {
    pub(crate) id: InviteId,
    /// How many accounts it is good for.
    pub(crate) uses: u32,
    /// From when it makes none.
    pub(crate) expires: Option<u64>,
    /// The name that its account must have, or empty. It is in the token, and not only in the store,
    /// so that no restore can lift it.
    pub(crate) name: String,
}

impl InviteKey {
    pub(crate) fn token_for(&self, terms: &Terms) -> Vec<u8> {
        let mut fields = [&terms.id[..], &terms.uses.to_be_bytes()].concat();
        // A name can only follow a time.
        let never = (!terms.name.is_empty()).then_some(u64::MAX);
        fields.extend(
            terms
                .expires
                .or(never)
                .into_iter()
                .flat_map(u64::to_be_bytes),
        );
        fields.extend(terms.name.as_bytes());
        seal(&self.0, "relay-invite", &fields)
    }

    pub(crate) fn check(&self, token: &[u8]) -> Option<Terms> {
        let (id, rest) = open(&self.0, "relay-invite", token)?.split_first_chunk()?;
        let (uses, rest) = rest.split_first_chunk()?;
        let (expires, name) = match rest {
            [] => (None, rest),
            _ => rest
                .split_first_chunk()
                .map(|(time, name)| (Some(*time), name))?,
        };
        Some(Terms {
            id: *id,
            uses: u32::from_be_bytes(*uses),
            expires: expires.map(u64::from_be_bytes),
            name: str::from_utf8(name).ok()?.into(),
        })
    }
}

/// Text that the operator shares with a service of their own.
#[derive(Clone)]
pub(crate) struct SharedSecret(Zeroizing<String>);

impl SharedSecret {
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        if !(32..=1_024).contains(&text.len()) || !text.bytes().all(|it| it.is_ascii_graphic()) {
            return Err(
                "must be 32 to 1,024 ASCII characters without a space; `openssl rand -hex 32` makes one",
            );
        }
        Ok(Self(Zeroizing::new(text.into())))
    }

    pub(crate) fn expose(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// Compares digests, so that the time tells nothing of the length either.
    pub(crate) fn is(&self, given: &[u8]) -> bool {
        let [ours, theirs] = [self.expose(), given].map(|it| kdf(it, "relay-shared-secret", &[]));
        ours.expose().ct_eq(theirs.expose()).into()
    }
}

impl std::fmt::Debug for SharedSecret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SharedSecret").finish_non_exhaustive()
    }
}

pub(crate) fn seal(key: &Secret, label: &str, fields: &[u8]) -> Vec<u8> {
    [
        fields,
        &kdf(key.expose(), label, fields).expose()[..MAC_BYTES],
    ]
    .concat()
}

pub(crate) fn open<'a>(key: &Secret, label: &str, sealed: &'a [u8]) -> Option<&'a [u8]> {
    let (fields, mac) = sealed.split_last_chunk::<MAC_BYTES>()?;
    let expected = kdf(key.expose(), label, fields);
    bool::from(expected.expose()[..MAC_BYTES].ct_eq(mac)).then_some(fields)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logins() -> Logins {
        Logins::new(Secret::random(&mut rand::rng()), 0)
    }

    #[test]
    fn a_challenge_works_once_and_briefly() {
        let (ours, theirs) = (logins(), logins());
        let [first, second] = [(); 2].map(|()| ours.challenge(1_000));
        assert!(theirs.redeem(&first, 1_000).is_err());
        assert!(ours.redeem(&first, 1_000).is_ok());
        assert!(ours.redeem(&first, 1_001).is_err());
        assert!(ours.redeem(&second, 1_000 + CHALLENGE_SECONDS).is_err());
        assert!(ours.answered.lock().is_empty());
    }

    #[test]
    fn a_token_expires_and_cannot_be_altered() {
        let (logins, device) = (logins(), DeviceId::from([7; 32]));
        let token = logins.token(device, 0);
        assert_eq!(logins.holder(&token, TOKEN_SECONDS - 1).unwrap(), device);
        assert!(logins.holder(&token, TOKEN_SECONDS).is_err());
        assert!(logins.holder(&logins.challenge(0), 0).is_err());
        for index in 0..token.len() {
            let mut altered = token.clone();
            altered[index] ^= 1;
            assert!(logins.holder(&altered, 0).is_err());
            assert!(logins.holder(&token[..index], 0).is_err());
        }
    }

    #[test]
    fn an_invite_cannot_be_given_more_uses_or_time_or_another_name() {
        let key = InviteKey(Secret::random(&mut rand::rng()));
        let terms = Terms {
            id: [1; 12],
            uses: 2,
            expires: Some(9),
            name: "alice".into(),
        };
        let mut token = key.token_for(&terms);
        assert_eq!(key.check(&token), Some(terms));
        assert_eq!(key.check(&[&token[..16], &token[24..]].concat()), None);
        assert_eq!(key.check(&[&token[..24], &token[29..]].concat()), None);
        token[15] += 1;
        assert_eq!(key.check(&token), None);
    }
}
