//! Signed statements that an account has accepted a conversation.
//!
//! Suppose Bob accepts a group, loses his only phone and recovers on a new one. Alice, who adds the
//! new phone, passes on the statement that the old one signed. So the group is no request there, and
//! no stranger can make the same claim.

use prost::Message as _;
use sheaf_proto::{Certificate, PublicState, wire};

use crate::{
    AccountId, Error, GroupId,
    group::Identity,
    membership::Membership,
    store::{Key, Record, Table, Vault},
};

/// The bytes of acceptances and extras that fit in a welcome beside the longest title and description.
const WELCOME_BYTES: usize = 18 << 10;

pub(crate) fn sign(me: &Identity, public: &PublicState) -> Vec<u8> {
    me.signer.sign(&statement(public, &me.certificate))
}

/// Keeps a member's signature if it is valid, and is the first of its account.
pub(crate) fn keep(
    vault: &mut Vault,
    membership: &Membership,
    by: &Certificate,
    signature: Vec<u8>,
) -> Result<(), Error> {
    let key = key(membership, by.account());
    if !vault.contains(&key)? && is_valid(membership.public(), by, &signature) {
        let acceptance = wire::Acceptance {
            device: Some(by.as_wire().clone()),
            signature,
        };
        vault.put(key, Record::plain(acceptance.encode_to_vec()));
    }
    Ok(())
}

/// An account that has gone must accept again if it is invited again.
pub(crate) fn forget(vault: &mut Vault, membership: &Membership, account: AccountId) {
    vault.delete(key(membership, account));
}

/// A device that was out of a conversation cannot know who has gone and been invited again meanwhile.
pub(crate) fn forget_all(vault: &mut Vault, id: GroupId) -> Result<(), Error> {
    vault.delete_all(&Table::Acceptances.key(&[id.as_bytes()]))
}

/// The acceptances to put in the welcome for devices of these accounts. `inviter` adds its own,
/// since a founder may never send a message that could carry it.
pub(crate) fn for_welcome(
    vault: &Vault,
    membership: &Membership,
    accounts: &[AccountId],
    inviter: Option<&Identity>,
    extras: Option<&wire::Extras>,
) -> Result<Vec<wire::Acceptance>, Error> {
    let mut all = Vec::new();
    for &account in accounts {
        if let Some(record) = vault.get(&key(membership, account))? {
            let acceptance = wire::Acceptance::decode(record.data.as_slice());
            all.push(acceptance.map_err(|_| Error::damaged("an acceptance"))?);
        }
    }
    all.extend(inviter.map(|me| wire::Acceptance {
        device: Some(me.certificate.as_wire().clone()),
        signature: sign(me, membership.public()),
    }));
    let mut bytes = extras.map_or(0, |it| it.encoded_len());
    all.retain(|it| {
        bytes += it.encoded_len();
        bytes <= WELCOME_BYTES
    });
    Ok(all)
}

/// Keeps the inviter's acceptance from a welcome, and says whether there is one of `own`'s account.
pub(crate) fn take_from_welcome(
    vault: &mut Vault,
    membership: &Membership,
    [own, inviter]: [&Certificate; 2],
    acceptances: &[wire::Acceptance],
) -> Result<bool, Error> {
    let signed_by = |by: &Certificate| {
        let is_own = |it: &wire::Certificate| it.account_key == by.as_wire().account_key;
        acceptances
            .iter()
            .find(|it| it.device.as_ref().is_some_and(is_own))
    };
    if let Some(acceptance) = signed_by(inviter) {
        keep(vault, membership, inviter, acceptance.signature.clone())?;
    }
    let public = membership.public();
    Ok(signed_by(own).is_some_and(|it| {
        let device = it
            .device
            .as_ref()
            .and_then(|it| Certificate::verify(public.realm(), it).ok());
        device.is_some_and(|device| is_valid(public, &device, &it.signature))
    }))
}

fn is_valid(public: &PublicState, by: &Certificate, signature: &[u8]) -> bool {
    by.signed(public.realm(), &statement(public, by), signature)
}

/// It names the group and not the conversation, since any founder can claim to continue one.
fn statement(public: &PublicState, by: &Certificate) -> Vec<u8> {
    let encoder = public.realm().encode("acceptance").array(by.hash());
    encoder.array(public.group().as_bytes()).finish()
}

fn key(membership: &Membership, account: AccountId) -> Key {
    row_key(membership.conversation(), account, membership.id())
}

/// The key of an account's acceptance in one group of the conversation `id`.
pub(crate) fn row_key(id: GroupId, account: AccountId, group: GroupId) -> Key {
    Table::Acceptances.key(&[id.as_bytes(), account.as_bytes(), group.as_bytes()])
}
