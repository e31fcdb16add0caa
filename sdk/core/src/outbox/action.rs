//! What an intent asks for.

use std::collections::BTreeSet;

use sheaf_proto::wire::{self, content::Kind};

use crate::{
    AccountId, MessageId,
    records::{
        conversation::Carried,
        outbox::{Action, Addition, Intent, Role},
        wire::Wire,
    },
};

impl Intent {
    /// Whether it has certainly never reached the relay, so that it can still be changed or dropped.
    pub(crate) fn is_unsent(&self) -> bool {
        self.attempt.is_none()
    }
}

impl Addition {
    pub(crate) fn of_accounts(names: Vec<String>) -> Self {
        Self {
            names,
            ..Self::default()
        }
    }

    /// Adds only the missing devices of accounts that are members.
    pub(crate) fn of_devices(names: Vec<String>) -> Self {
        Self {
            members_only: true,
            ..Self::of_accounts(names)
        }
    }

    /// Brings members of a predecessor, which had these features, into its successor.
    pub(crate) fn carrying(members: Vec<Carried>, features: u64) -> Self {
        let names = BTreeSet::from_iter(members.iter().map(|it| it.name.clone()));
        Self {
            carried: Some(Default::default()),
            members,
            features,
            ..Self::of_accounts(Vec::from_iter(names))
        }
    }
}

impl Action {
    pub(crate) fn send(now: u64, kind: Kind) -> Self {
        Self::Send {
            content: Box::new(Wire(wire::Content::new(now, kind))),
            uploaded: None,
            copy_of: None,
        }
    }

    /// Whether it encrypts something to the members, and so must wait until all are trusted.
    pub(crate) fn is_message(&self) -> bool {
        matches!(
            self,
            Self::Send { .. }
                | Self::SendProfile
                | Self::AskProfile
                | Self::AskAgain(_)
                | Self::Resend(_)
                | Self::Brief(_)
        )
    }

    /// Whether nobody waits for it, or is told if it fails.
    pub(crate) fn is_quiet(&self) -> bool {
        match self {
            Self::SendProfile
            | Self::AskProfile
            | Self::AskAgain(_)
            | Self::Resend(_)
            | Self::PinProfile
            | Self::Brief(_)
            | Self::Upload { .. } => true,
            Self::NameHeir { quiet, .. } => *quiet,
            Self::Add(addition) => addition.members_only || addition.again,
            _ => {
                self.is_receipt()
                    || self.is_acceptance()
                    || self.is_card()
                    || matches!(self.kind(), Some(Kind::PrivateState(_) | Kind::Erasure(_)))
            }
        }
    }

    pub(crate) fn is_leave(&self) -> bool {
        matches!(self, Self::Leave)
    }

    pub(crate) fn is_update(&self) -> bool {
        matches!(self.kind(), Some(Kind::Update(_)))
    }

    pub(crate) fn is_acceptance(&self) -> bool {
        matches!(self.kind(), Some(Kind::Accepted(_)))
    }

    pub(crate) fn is_card(&self) -> bool {
        matches!(self.kind(), Some(Kind::Card(_)))
    }

    pub(crate) fn is_receipt(&self) -> bool {
        matches!(self.kind(), Some(Kind::Read(_) | Kind::Mark(_)))
    }

    /// Whether it brings a predecessor's members into a successor.
    pub(crate) fn carries_over(&self) -> bool {
        self.addition().is_some_and(|it| it.carried.is_some())
    }

    /// Whether it is an edit of this post, or a reaction to it.
    pub(crate) fn amends(&self, id: MessageId) -> bool {
        match self.kind() {
            Some(
                Kind::Edit(wire::Edit { post, .. }) | Kind::Reaction(wire::Reaction { post, .. }),
            ) => post == id.as_bytes(),
            _ => false,
        }
    }

    pub(crate) fn edits(&self, id: MessageId) -> bool {
        self.amends(id) && matches!(self.kind(), Some(Kind::Edit(_)))
    }

    /// Whether it gives the relay the blob of this post again.
    pub(crate) fn uploads(&self, id: MessageId) -> bool {
        matches!(self, Self::Upload { message, .. } if *message == id)
    }

    /// The post whose blob the relay must get before the conversation's outbox can go on.
    pub(crate) fn upload(&self) -> Option<&wire::Post> {
        match self {
            Self::Upload { post, .. } => Some(&post.0),
            Self::Send { uploaded: None, .. } => self.post().filter(|it| it.attachment.is_some()),
            _ => None,
        }
    }

    pub(crate) fn addition(&self) -> Option<&Addition> {
        match self {
            Self::Add(addition) => Some(addition),
            _ => None,
        }
    }

    /// The accounts, if it is a removal.
    pub(crate) fn removes(&self) -> Option<&BTreeSet<AccountId>> {
        match self {
            Self::SetRole {
                accounts,
                role: Role::Removed,
            } => Some(accounts),
            _ => None,
        }
    }

    pub(crate) fn content(&self) -> Option<&wire::Content> {
        match self {
            Self::Send { content, .. } => Some(&content.0),
            _ => None,
        }
    }

    pub(crate) fn kind(&self) -> Option<&Kind> {
        self.content()?.kind.as_ref()
    }

    pub(crate) fn post(&self) -> Option<&wire::Post> {
        match self.kind()? {
            Kind::Post(post) => Some(post),
            _ => None,
        }
    }

    /// The words with which a `Failed` event names it.
    pub(crate) fn describe(&self) -> &'static str {
        match self {
            Self::Found => "create the group",
            Self::Send { .. } | Self::SendProfile | Self::AskProfile => match self.kind() {
                Some(Kind::Edit(_)) => "edit a message",
                Some(Kind::Deletion(_)) => "delete a message",
                Some(Kind::Reaction(_)) => "react to a message",
                Some(Kind::Update(_)) => "update the group",
                Some(Kind::Refusal(_)) => "turn down a request to join",
                _ => "send a message",
            },
            Self::AskAgain(_) => "ask for missed messages",
            Self::Resend(_) | Self::Upload { .. } => "send messages again",
            Self::Add(_) => "add members",
            Self::SetRole {
                role: Role::Removed,
                ..
            } => "remove members",
            Self::SetRole { .. } => "change roles",
            Self::SetPolicy { .. } => "change the policy",
            Self::PinProfile => "update the group",
            Self::NameHeir { .. } => "name an heir",
            Self::Brief(_) => "brief new members",
            Self::OpenLink { .. } => "make an invite link",
            Self::CloseLink(_) => "revoke an invite link",
            Self::Rotate => "rotate keys",
            Self::Leave => "leave",
        }
    }
}
