//! The `sheaf://` URL that lets somebody register with a relay.

use std::{fmt, str::FromStr};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};

use crate::{
    address::{Address, AddressError, websocket_url},
    ids::Hash,
    text,
};

/// The server name in a relay's certificate when the realm has its own certificate authority. That
/// authority certifies nobody else, so a fixed name is safe, and the relay can change its address
/// without a new certificate.
pub const PINNED_SERVER_NAME: &str = "relay.sheaf.invalid";

const SCHEME: &str = "sheaf://";
/// The latest version that is read.
const VERSION: u32 = 2;
const MAX_BYTES: usize = 4_096;

/// The fingerprint of a realm's authority, from its certificate in DER.
pub fn authority_fingerprint(certificate: &[u8]) -> Hash {
    sheaf_crypto::hash("realm-authority", &[certificate])
}

/// An invite, written `sheaf://[v2/]ADDRESS[,ADDRESS...]/TOKEN[/FINGERPRINT]`. The token and the
/// fingerprint are in unpadded base64url. Version 2 adds WebSocket [addresses](Address). An invite
/// without one is written as version 1, which has no marker, so that earlier releases read it.
///
/// An invite has no character that a shell would act on. Parsing ignores what pasting tends to add,
/// such as quotes and line breaks.
#[derive(Clone, PartialEq, Eq)]
pub struct Invite {
    addresses: Vec<String>,
    token: Vec<u8>,
    authority: Option<Hash>,
}

impl Invite {
    /// What a device that pins the authority offers in ALPN beside `h2`, so that it gets the
    /// authority's certificate whatever server name it sends. It is never the protocol chosen.
    pub const PIN_PROTOCOL: &'static [u8] = b"sheaf-pin";

    /// Makes an invite. `authority` is `None` if a public certificate authority certifies the
    /// relay.
    pub fn new(
        addresses: Vec<String>,
        token: Vec<u8>,
        authority: Option<Hash>,
    ) -> Result<Self, InviteError> {
        if addresses.is_empty() {
            return Err(InviteError::Address(String::new()));
        }
        for address in &addresses {
            Address::parse(address).map_err(|why| match why {
                AddressError::Malformed => InviteError::Address(address.clone()),
                AddressError::Unencrypted => InviteError::Unencrypted(address.clone()),
            })?;
        }
        if token.is_empty() {
            return Err(InviteError::Damaged("token"));
        }
        Ok(Self {
            addresses,
            token,
            authority,
        })
    }

    /// The relay's addresses, each `HOST:PORT`, `wss:HOST:PORT` or `ws:HOST:PORT`.
    pub fn addresses(&self) -> &[String] {
        &self.addresses
    }

    /// The token that a new account must show to the relay.
    pub fn token(&self) -> &[u8] {
        &self.token
    }

    /// The fingerprint of the realm's own authority, which certifies the direct addresses.
    pub fn authority(&self) -> Option<&Hash> {
        self.authority.as_ref()
    }
}

impl FromStr for Invite {
    type Err = InviteError;

    fn from_str(pasted: &str) -> Result<Self, InviteError> {
        if pasted.len() > MAX_BYTES {
            return Err(InviteError::TooLong);
        }
        let rest = text::after_scheme(pasted, SCHEME).ok_or(InviteError::Scheme)?;
        let marked = rest.split_once('/').and_then(|(marker, rest)| {
            Some((marker.strip_prefix(['v', 'V'])?.parse().ok()?, rest))
        });
        let rest = match marked.unwrap_or((1, &rest)) {
            (1..=VERSION, rest) => rest,
            (other, _) => return Err(InviteError::Version(other)),
        };
        let mut parts = rest.splitn(3, '/');
        let addresses = parts
            .next()
            .unwrap_or_default()
            .split(',')
            .map(str::to_owned)
            .collect();
        let token = BASE64
            .decode(parts.next().ok_or(InviteError::Damaged("token"))?)
            .map_err(|_| InviteError::Damaged("token"))?;
        let authority = parts.next().map(|text| {
            let bytes = BASE64.decode(text).ok();
            bytes
                .and_then(|bytes| bytes.try_into().ok())
                .ok_or(InviteError::Damaged("fingerprint"))
        });
        Self::new(addresses, token, authority.transpose()?)
    }
}

impl fmt::Display for Invite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_websocket = self.addresses.iter().any(|it| websocket_url(it).is_some());
        let marker = if has_websocket { "v2/" } else { "" };
        write!(
            f,
            "{SCHEME}{marker}{}/{}",
            self.addresses.join(","),
            BASE64.encode(&self.token)
        )?;
        self.authority
            .iter()
            .try_for_each(|hash| write!(f, "/{}", BASE64.encode(hash)))
    }
}

/// Leaves out the token.
impl fmt::Debug for Invite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Invite")
            .field("addresses", &self.addresses)
            .finish_non_exhaustive()
    }
}

/// Why a text is not a valid invite.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message is its documentation")]
pub enum InviteError {
    #[error(
        "an invite starts with {SCHEME}, and comes from the relay's operator; a link to a group makes no account"
    )]
    Scheme,
    #[error("an invite has at most {MAX_BYTES} bytes")]
    TooLong,
    #[error(
        "this is an invite or link of version {0}, and this release reads up to version {VERSION}; upgrade Sheaf"
    )]
    Version(u32),
    #[error("the address {0:?} is not HOST:PORT or wss:HOST:PORT")]
    Address(String),
    #[error(
        "the address {0:?} would send tokens in the clear; ws: is only for localhost, so use wss:"
    )]
    Unencrypted(String),
    #[error(
        "the invite is cut short or mistyped: its {0} is missing or damaged; copy the whole invite again"
    )]
    Damaged(&'static str),
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Invite {
        let addresses = vec!["relay.example:7443".into(), "[::1]:1".into()];
        Invite::new(addresses, vec![0xfb; 20], Some([7; 32])).unwrap()
    }

    #[test]
    fn survives_being_pasted() {
        let url = sample().to_string();
        let wrapped = format!("\u{feff} <{}\r\n  {}/>\n", &url[..30], &url[30..]);
        for text in [
            url.clone(),
            wrapped,
            url.replace("sheaf", "Sheaf"),
            url.replace("//", "//v1/"),
            format!("Join us: “{url}”."),
            format!("[invite]({url}),"),
            format!("\u{200e}`{}\u{ad}\u{200b}{}`", &url[..50], &url[50..]),
            format!("> {}\n> {}", &url[..50], &url[50..]),
            url.replace('-', "\u{2011}").replace('_', "\\_"),
        ] {
            assert_eq!(text.parse(), Ok(sample()));
        }
    }

    #[test]
    fn only_an_invite_with_a_websocket_is_marked_as_version_2() {
        for url in [
            "sheaf://a:1,[::1]:2/AAAA",
            "sheaf://v2/a:1,ws:localhost:2/AAAA",
            "sheaf://v2/wss:a:443/AAAA",
        ] {
            assert_eq!(url.parse::<Invite>().unwrap().to_string(), url);
        }
    }

    #[test]
    fn names_what_is_wrong() {
        let url = sample().to_string();
        let cases = [
            ("https://a:1/AAAA", InviteError::Scheme),
            ("sheaf:/é", InviteError::Scheme),
            ("sheaf://a/AAAA", InviteError::Address("a".into())),
            ("sheaf://u@a:1/AAAA", InviteError::Address("u@a:1".into())),
            ("sheaf://v3/anything", InviteError::Version(3)),
            (
                "sheaf://v2/ws:a:1/AAAA",
                InviteError::Unencrypted("ws:a:1".into()),
            ),
            ("sheaf://a:1", InviteError::Damaged("token")),
            ("sheaf://relay.exa", InviteError::Damaged("token")),
            ("sheaf://a:1/AA!AA", InviteError::Damaged("token")),
            (&url[..url.len() - 4], InviteError::Damaged("fingerprint")),
            (&"x".repeat(5_000), InviteError::TooLong),
        ];
        for (text, error) in cases {
            assert_eq!(text.parse::<Invite>(), Err(error));
        }
    }
}
