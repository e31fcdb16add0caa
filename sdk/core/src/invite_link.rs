//! The URL of an invite link: `sheaf-join://`, and then its fields and a checksum in base64url.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use sheaf_crypto::{Secret, hash, suite::Signer};
use sheaf_proto::{LinkId, Realm, text};
use zeroize::Zeroizing;

use crate::{AccountId, Error, GroupId, check_limit, history::shorten, records::handover::take};

const SCHEME: &str = "sheaf-join://";
const VERSION: u8 = 1;
/// The version, the realm's tag, the group, the admin, the seed, the voucher's hash and the checksum.
const BYTES: usize = 1 + 4 + 16 + 32 + 32 + 16 + 4;
const PASTED_BYTES: usize = 4_096;

pub(crate) struct LinkUrl {
    pub(crate) group: GroupId,
    /// Who made it. An account's id is the hash of its first key.
    pub(crate) admin: AccountId,
    /// Of the key that signs knocks. The relay never gets it.
    pub(crate) seed: Secret,
    /// See [`voucher_hash`].
    pub(crate) voucher: [u8; 16],
}

impl LinkUrl {
    pub(crate) fn signer(&self, realm: &Realm) -> Box<dyn Signer> {
        realm.suite().signatures().signer(&self.seed)
    }

    pub(crate) fn id(&self, realm: &Realm) -> LinkId {
        LinkId::of_key(realm, self.signer(realm).public_key())
    }

    pub(crate) fn text(&self, realm: &Realm) -> String {
        let (group, admin) = (self.group.as_bytes(), self.admin.as_bytes());
        let fields: [&[u8]; 6] = [
            &[VERSION],
            &tag(realm),
            group,
            admin,
            self.seed.expose(),
            &self.voucher,
        ];
        let fields = Zeroizing::new(fields.concat());
        let bytes = Zeroizing::new([&fields[..], &checksum(&fields)].concat());
        format!("{SCHEME}{}", BASE64.encode(bytes))
    }

    /// Ignores what pasting adds, and the text around it.
    pub(crate) fn parse(realm: &Realm, pasted: &str) -> Result<Self, Error> {
        check_limit(pasted.len(), PASTED_BYTES, "bytes of link")?;
        let other = || {
            Error::Invalid(format!(
                "a link to a group starts with {SCHEME}; one of its admins makes it"
            ))
        };
        let rest = Zeroizing::new(text::after_scheme(pasted, SCHEME).ok_or_else(other)?);
        let bytes = rest
            .get(..BYTES / 3 * 4)
            .and_then(|it| BASE64.decode(it).ok());
        let bytes = Zeroizing::new(bytes.unwrap_or_default());
        let damaged = || {
            Error::Invalid("the link is cut short or mistyped; copy the whole link again".into())
        };
        let (fields, sum) = bytes.split_last_chunk().ok_or_else(damaged)?;
        let (head, mut fields) = match fields.split_first_chunk::<5>() {
            Some(split) if *sum == checksum(fields) => split,
            _ => return Err(damaged()),
        };
        if head[0] != VERSION {
            return Err(Error::Incompatible(
                "the link is from a later release; upgrade Sheaf".into(),
            ));
        } else if head[1..] != tag(realm) {
            return Err(Error::BadInvite(
                "the link is for a group at another relay than this account's".into(),
            ));
        }
        let mut read = || {
            let (group, admin) = (take(&mut fields)?, take(&mut fields)?);
            let (seed, voucher) = fields.split_last_chunk()?;
            Some(Self {
                group,
                admin,
                seed: Secret::from_slice(seed).ok()?,
                voucher: *voucher,
            })
        };
        read().ok_or_else(damaged)
    }
}

/// What a link has of the secret by which a welcome shows that it is from the link's group.
pub(crate) fn voucher_hash(secret: &[u8]) -> [u8; 16] {
    shorten(hash("link-voucher", &[secret]))
}

fn tag(realm: &Realm) -> [u8; 4] {
    let hash = realm.encode("link-realm").hash();
    std::array::from_fn(|at| hash[at])
}

fn checksum(fields: &[u8]) -> [u8; 4] {
    let hash = hash("link-checksum", &[fields]);
    std::array::from_fn(|at| hash[at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_survives_pasting_and_no_typo_passes() {
        let [realm, other] = ["here", "there"].map(|it| Realm::new(it, "mm768").unwrap());
        let seed = Secret::from_slice(&[3; 32]).unwrap();
        let link = LinkUrl {
            group: [1; 16].into(),
            admin: [2; 32].into(),
            seed,
            voucher: [4; 16],
        };
        let url = link.text(&realm);
        let (start, end) = url.split_at(70);
        for pasted in [
            format!("Join us: <{url}>, see you!"),
            format!("\u{feff}> {start}\r\n> {end}.\r\n"),
        ] {
            assert_eq!(LinkUrl::parse(&realm, &pasted).unwrap().text(&realm), url);
        }
        assert!(matches!(
            LinkUrl::parse(&other, &url),
            Err(Error::BadInvite(_))
        ));
        for at in SCHEME.len()..url.len() {
            let typo = if &url[at..=at] == "x" { "y" } else { "x" };
            for wrong in [
                [&url[..at], typo, &url[at + 1..]].concat(),
                url[..at].to_owned(),
            ] {
                assert!(matches!(
                    LinkUrl::parse(&realm, &wrong),
                    Err(Error::Invalid(_))
                ));
            }
        }
    }
}
