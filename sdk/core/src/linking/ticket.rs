//! The text that a user carries from the existing device to the new one.

use std::str::FromStr;

use sheaf_crypto::{Secret, kdf, rand_core::CryptoRng};
use sheaf_proto::{Invite, InviteError, text};

use crate::Error;

const SCHEME: &str = "sheaf-link://";
const INVITE_SCHEME: &str = "sheaf://";
const MAX_BYTES: usize = 4_096;

/// `sheaf-link://[v2/]ADDRESS[,ADDRESS...]/SECRET[/FINGERPRINT]`: an invite with another scheme, and
/// with a secret in place of the token.
pub struct Ticket {
    /// Locates the relay. Its token is no secret, and registers no account.
    pub relay: Invite,
    pub(super) secret: Secret,
}

impl Ticket {
    pub fn new(invite: &Invite, rng: &mut dyn CryptoRng) -> Result<Self, Error> {
        Self::with_secret(invite, Secret::random(rng))
    }

    /// All that the relay learns of the secret.
    pub fn pipe(&self) -> Vec<u8> {
        let id = kdf(self.secret.expose(), "link-pipe", &[]);
        id.expose().to_vec()
    }

    pub fn text(&self) -> Result<String, Error> {
        let invite = with_token(&self.relay, self.secret.expose())?;
        Ok(invite.to_string().replacen(INVITE_SCHEME, SCHEME, 1))
    }

    fn with_secret(invite: &Invite, secret: Secret) -> Result<Self, Error> {
        let relay = with_token(invite, b"linked")?;
        Ok(Self { relay, secret })
    }
}

/// Ignores what pasting adds, as an invite does.
impl FromStr for Ticket {
    type Err = Error;

    fn from_str(pasted: &str) -> Result<Self, Error> {
        if pasted.len() > MAX_BYTES {
            return Err(Error::Invalid(format!(
                "a link has at most {MAX_BYTES} bytes"
            )));
        }
        let Some(rest) = text::after_scheme(pasted, SCHEME) else {
            return Err(Error::Invalid(format!(
                "a link starts with {SCHEME}; a device that has the account makes one"
            )));
        };
        let invite: Invite = format!("{INVITE_SCHEME}{rest}").parse().map_err(damaged)?;
        let secret = Secret::from_slice(invite.token());
        let secret = secret.map_err(|_| damaged(InviteError::Damaged("secret")))?;
        Self::with_secret(&invite, secret)
    }
}

fn with_token(invite: &Invite, token: &[u8]) -> Result<Invite, Error> {
    let (addresses, authority) = (invite.addresses().to_vec(), invite.authority().copied());
    Invite::new(addresses, token.to_vec(), authority).map_err(damaged)
}

fn damaged(error: InviteError) -> Error {
    match error {
        InviteError::Version(_) => error.into(),
        InviteError::Address(_) | InviteError::Unencrypted(_) => {
            Error::Invalid(format!("the link is damaged: {error}"))
        }
        _ => Error::Invalid("the link is cut short or mistyped; copy the whole link again".into()),
    }
}
