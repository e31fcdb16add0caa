//! Log entries that ask other members to act.

use sheaf_crypto::suite::Signer;

use crate::{
    identity::{Certificate, Deletion, Revocation},
    ids::AccountId,
    key_history::KeyHistory,
    knock::Knock,
    realm::ACCOUNT_KEYS,
    state::PublicState,
    tree::Leaf,
    violation::{Violation, required},
    wire::{self, operation, request::Kind},
};

/// A request that is valid in some state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// This device asks for its account to be removed.
    Leave(Certificate, wire::Notice),
    /// A device is to be listed as revoked, and removed.
    Revocation(Revocation),
    /// This device has read entries that the relay has since lost, for example because it was
    /// restored from a backup.
    Stranded(Certificate, wire::Notice),
    /// Several groups were founded to succeed one that was rolled back, and this device has moved
    /// from this one to another.
    Moved(Certificate, wire::Notice),
    /// This device waits to be added to its account's groups. No commit has to carry it out.
    Arrival(Certificate),
    /// The relay says that it has deleted this account. Nobody has signed that, so it authorises
    /// nothing: only an admin can carry it out.
    Deleted(AccountId),
    /// This account has deleted itself, and any member can remove it.
    Deletion(Deletion),
    /// This account has a new key. If that does not follow from the group's, it is an objection.
    Replacement(KeyHistory),
    /// This device holds an invite link, which may have closed since. No commit has to admit it.
    Knock(Knock),
}

impl Request {
    /// Checks a request from the wire.
    pub fn verify(state: &PublicState, wire: &wire::Request) -> Result<Self, Violation> {
        Ok(match required(&wire.kind, "request")? {
            Kind::Leave(notice) => Self::Leave(
                NoticeKind::Leave.verify(state, notice)?.clone(),
                notice.clone(),
            ),
            Kind::Moved(notice) => Self::Moved(
                NoticeKind::Moved.verify(state, notice)?.clone(),
                notice.clone(),
            ),
            Kind::Stranded(notice) => Self::Stranded(
                NoticeKind::Stranded.verify(state, notice)?.clone(),
                notice.clone(),
            ),
            Kind::Revocation(wire) => Self::Revocation(Revocation::verify(state.realm(), wire)?),
            Kind::Arrival(wire) => Self::Arrival(Certificate::verify(state.realm(), wire)?),
            Kind::Deleted(account) => Self::Deleted(AccountId::from_slice(account)?),
            Kind::Deletion(wire) => Self::Deletion(Deletion::verify(state.realm(), wire)?),
            Kind::Replacement(it) => Self::Replacement(KeyHistory::verify(state.realm(), it)?),
            Kind::Knock(it) => Self::Knock(Knock::verify(state.realm(), state.group(), it)?),
        })
    }

    /// The request as a protobuf message.
    pub fn to_wire(&self) -> wire::Request {
        let kind = match self {
            Self::Leave(_, notice) => Kind::Leave(notice.clone()),
            Self::Moved(_, notice) => Kind::Moved(notice.clone()),
            Self::Stranded(_, notice) => Kind::Stranded(notice.clone()),
            Self::Revocation(revocation) => Kind::Revocation(revocation.as_wire().clone()),
            Self::Arrival(device) => Kind::Arrival(device.as_wire().clone()),
            Self::Deleted(account) => Kind::Deleted(account.to_vec()),
            Self::Deletion(deletion) => Kind::Deletion(deletion.as_wire().clone()),
            Self::Replacement(history) => Kind::Replacement(history.as_wire().clone()),
            Self::Knock(knock) => Kind::Knock(knock.to_wire().into()),
        };
        wire::Request { kind: Some(kind) }
    }

    /// Whether a commit on `state` has yet to carry this out.
    pub fn is_open(&self, state: &PublicState) -> bool {
        match self {
            Self::Leave(_, notice) => notice_leaf(state, notice).is_some(),
            Self::Revocation(it) => {
                state.find_device(it.account(), it.device()).is_some() && it.applies_to(state)
            }
            Self::Deletion(it) => state.is_member(it.account()) && it.applies_to(state),
            Self::Replacement(it) => state.has(ACCOUNT_KEYS) && state.can_replace(it),
            Self::Deleted(account) => state.is_member(*account),
            Self::Stranded(..) | Self::Moved(..) | Self::Arrival(_) | Self::Knock(_) => false,
        }
    }

    /// The account that this asks to be removed, if any.
    pub fn leaver(&self) -> Option<AccountId> {
        match self {
            Self::Leave(by, _) => Some(by.account()),
            Self::Deleted(account) => Some(*account),
            Self::Deletion(deletion) => Some(deletion.account()),
            _ => None,
        }
    }

    /// The operation that carries this out on `state`, if a commit can.
    pub fn operation(&self, state: &PublicState) -> Option<wire::Operation> {
        let kind = match self {
            Self::Leave(_, notice) => operation::Kind::Leave(notice.clone()),
            Self::Revocation(revocation) => revocation.operation(state),
            Self::Deletion(deletion) => deletion.operation(state),
            Self::Replacement(history) => operation::Kind::Keys(history.as_wire().clone()),
            Self::Deleted(account) => operation::Kind::Remove(account.to_vec()),
            Self::Stranded(..) | Self::Moved(..) | Self::Arrival(_) | Self::Knock(_) => {
                return None;
            }
        };
        Some(wire::Operation { kind: Some(kind) })
    }
}

/// What a member's notice says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoticeKind {
    /// See [`Request::Leave`].
    Leave,
    /// See [`Request::Stranded`].
    Stranded,
    /// See [`Request::Moved`].
    Moved,
}

impl NoticeKind {
    /// Signs a notice with the key of the device at `leaf`.
    pub fn sign(self, state: &PublicState, leaf: &Leaf, device: &dyn Signer) -> wire::Request {
        let stay = wire::Stay {
            leaf: leaf.index(),
            joined: leaf.joined(),
        };
        self.sign_for(state, (leaf.certificate(), stay), device)
    }

    /// As [`Self::sign`], for a stay that `state` need not have.
    pub fn sign_for(
        self,
        state: &PublicState,
        (own, wire::Stay { leaf, joined }): (&Certificate, wire::Stay),
        device: &dyn Signer,
    ) -> wire::Request {
        let notice = wire::Notice {
            leaf,
            joined,
            signature: device.sign(&self.message(state, own, joined)),
        };
        let kind = match self {
            Self::Leave => Kind::Leave(notice),
            Self::Stranded => Kind::Stranded(notice),
            Self::Moved => Kind::Moved(notice),
        };
        wire::Request { kind: Some(kind) }
    }

    pub(crate) fn verify<'a>(
        self,
        state: &'a PublicState,
        notice: &wire::Notice,
    ) -> Result<&'a Certificate, Violation> {
        let signed = |leaf: &&Leaf| {
            let message = self.message(state, leaf.certificate(), leaf.joined());
            (leaf.certificate()).signed(state.realm(), &message, &notice.signature)
        };
        let leaf = notice_leaf(state, notice).filter(signed);
        leaf.map(Leaf::certificate)
            .ok_or(Violation::NoticeSignature)
    }

    /// What a notice's signature covers. It includes the group and the epoch of joining, so the
    /// notice cannot be replayed in another group, or after the device has left and joined again.
    fn message(self, state: &PublicState, by: &Certificate, joined: u64) -> Vec<u8> {
        let label = match self {
            Self::Leave => "leave",
            Self::Stranded => "stranded",
            Self::Moved => "moved",
        };
        let encoder = state.realm().encode(label).array(state.group().as_bytes());
        encoder.array(by.hash()).number(joined).finish()
    }
}

fn notice_leaf<'a>(state: &'a PublicState, notice: &wire::Notice) -> Option<&'a Leaf> {
    state
        .tree()
        .leaf(notice.leaf)
        .filter(|leaf| leaf.joined() == notice.joined)
}
