//! What a browser has in place of the token: a ticket in a link, and then its tab's credential.
//!
//! Both are a time, a nonce and a MAC of those and of the page's URL, under a key from the token. So a
//! daemon can make a ticket for a peer that has the same token, and a credential outlasts a restart.

use std::{
    collections::BTreeSet,
    sync::{Mutex, PoisonError},
    time::SystemTime,
};

use hyper::HeaderMap;
use sheaf_crypto::Secret;
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::url::WebUrl;
use crate::{
    error::Error,
    secret::Typed,
    tcp::{Token, bearer},
};

const TICKET: &str = "web-ticket";
const CREDENTIAL: &str = "web-credential";
/// How long a ticket works.
const LIFETIME_MS: u64 = 5 * 60_000;
/// How far a peer's clock may be ahead.
const SKEW_MS: u64 = 10_000;
/// How many used tickets are remembered. Forgetting one voids all that are as old.
const REMEMBERED: usize = 1_024;

/// When a ticket or a credential was made, and its nonce.
type Stamp = (u64, [u8; 16]);

/// Lets browsers into one page.
pub(super) struct Access {
    token: Token,
    page: WebUrl,
    used: Mutex<Used>,
}

struct Used {
    tickets: BTreeSet<Stamp>,
    /// Tickets from before this time may have been used, by an earlier run for one.
    known_since: u64,
}

impl Access {
    pub(super) fn new(token: Token, page: WebUrl, now: u64) -> Self {
        let used = Mutex::new(Used {
            tickets: BTreeSet::new(),
            known_since: now,
        });
        Self { token, page, used }
    }

    /// A ticket for this page or a peer's.
    pub(super) fn ticket(&self, page: &WebUrl, now: u64) -> Typed {
        let mut used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        // The clock has been set back, and no new ticket would work until it has caught up.
        if now + SKEW_MS < used.known_since {
            used.known_since = now;
        }
        self.issue(TICKET, page, now)
    }

    /// Gives a credential for the token, or for a ticket, which is then used up.
    pub(super) fn exchange(&self, headers: &HeaderMap, now: u64) -> Result<Typed, Error> {
        match self.verify(TICKET, headers) {
            Some(ticket) => self.spend(ticket, now)?,
            None => self.token.check(headers)?,
        }
        Ok(self.issue(CREDENTIAL, &self.page, now))
    }

    /// Passes a request that has a credential or the token.
    pub(super) fn check(&self, headers: &HeaderMap) -> Result<(), Error> {
        match self.verify(CREDENTIAL, headers) {
            Some(_) => Ok(()),
            None => self.token.check(headers),
        }
    }

    fn spend(&self, ticket: Stamp, now: u64) -> Result<(), Error> {
        let mut used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        let oldest = used.known_since.max(now.saturating_sub(LIFETIME_MS));
        if !(oldest..=now + SKEW_MS).contains(&ticket.0) || !used.tickets.insert(ticket) {
            return Err(Error::Token(
                "is a ticket that has been used or has expired",
            ));
        }
        if used.tickets.len() > REMEMBERED
            && let Some((made, _)) = used.tickets.pop_first()
        {
            used.known_since = used.known_since.max(made + 1);
        }
        Ok(())
    }

    fn issue(&self, kind: &str, page: &WebUrl, now: u64) -> Typed {
        let stamp = (now, rand::random());
        let mac = self.mac(kind, page, stamp);
        let bytes = Zeroizing::new([&now.to_be_bytes()[..], &stamp.1, mac.expose()].concat());
        Typed(Zeroizing::new(hex::encode(bytes.as_slice())))
    }

    fn verify(&self, kind: &str, headers: &HeaderMap) -> Option<Stamp> {
        let mut bytes = Zeroizing::new([0; 8 + 16 + 32]);
        hex::decode_to_slice(bearer(headers)?, &mut *bytes).ok()?;
        let (made, rest) = bytes.split_first_chunk()?;
        let (nonce, mac) = rest.split_first_chunk()?;
        let stamp = (u64::from_be_bytes(*made), *nonce);
        bool::from(mac.ct_eq(self.mac(kind, &self.page, stamp).expose())).then_some(stamp)
    }

    fn mac(&self, kind: &str, page: &WebUrl, (made, nonce): Stamp) -> Secret {
        let context = [&made.to_be_bytes()[..], &nonce, page.canonical().as_bytes()].concat();
        self.token.derive(kind, &context)
    }
}

/// Milliseconds since 1970.
pub(super) fn now() -> u64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed();
    elapsed.map_or(0, |it| it.as_millis() as u64)
}

#[cfg(test)]
mod tests {
    use hyper::header::AUTHORIZATION;

    use super::*;
    use crate::tcp::Tcp;

    const START: u64 = 1 << 40;

    fn access() -> Access {
        let tcp = Tcp::new(([127, 0, 0, 1], 1).into(), "0123456789abcdef", false).unwrap();
        Access::new(tcp.token, WebUrl::of(tcp.address), START)
    }

    fn ticket(access: &Access, made: u64) -> HeaderMap {
        let value = format!("Bearer {}", access.ticket(&access.page, made).expose());
        HeaderMap::from_iter([(AUTHORIZATION, value.parse().unwrap())])
    }

    #[test]
    fn a_ticket_works_for_five_minutes() {
        let access = access();
        let works = |made, now| access.exchange(&ticket(&access, made), now).is_ok();
        assert!(works(START, START + 300_000) && !works(START, START + 300_001));
        assert!(works(START + SKEW_MS, START) && !works(START + SKEW_MS + 1, START));
    }

    #[test]
    fn a_ticket_works_after_the_clock_has_been_set_back() {
        let (access, now) = (access(), START - 3_600_000);
        assert!(access.exchange(&ticket(&access, now), now).is_ok());
    }

    #[test]
    fn a_used_ticket_that_is_forgotten_stays_void() {
        let access = access();
        let times = START..=START + REMEMBERED as u64;
        let tickets = Vec::from_iter(times.map(|made| ticket(&access, made)));
        assert!(tickets.iter().all(|it| access.exchange(it, START).is_ok()));
        assert_eq!(access.used.lock().unwrap().tickets.len(), REMEMBERED);
        assert!(tickets.iter().all(|it| access.exchange(it, START).is_err()));
    }
}
