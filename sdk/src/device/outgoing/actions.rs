//! What can be asked of a group, and what is refused before it is stored.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message as _;
use serde::{Deserialize, Serialize};
use sheaf_proto::wire::{self, content::Kind};

use crate::{
    AccountId, DeviceId, Error, GroupId, MessageId, Skipped,
    device::{
        Device, Wire,
        seat::{Seat, Standing},
        succession::{Backlog, Carried},
    },
    error::check_limit,
};

/// Requests that may wait in one group's outbox, and the bytes of their content.
const QUEUED_REQUESTS: usize = 10_000;
const QUEUED_BYTES: usize = 64 << 20;

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Action {
    /// Stands for the founding commit, which the seat keeps.
    Found,
    Send {
        content: Box<Wire<wire::Content>>,
        /// When the relay got its attachment, if it has one. Until then it holds up the outbox.
        uploaded: Option<u64>,
    },
    /// Sends the profile, as it is by then, to devices that may lack it.
    SendProfile,
    /// Asks for the profile although this device has one, since it may have missed an update.
    AskProfile,
    /// Sends messages again that the relay may have lost.
    Resend(Backlog),
    /// Gives the relay the blob of a post that is to be sent again.
    Upload {
        message: MessageId,
        post: Box<Wire<wire::Post>>,
    },
    Add(Addition),
    SetRole {
        accounts: BTreeSet<AccountId>,
        role: Role,
    },
    SetPolicy {
        anyone_may_add: bool,
    },
    Rotate,
    Leave,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    Removed,
    Member,
    Admin,
}

/// At most [`sheaf_proto::limits::CLAIM_NAMES`] accounts to add, in one commit if their devices fit.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Addition {
    pub(in crate::device) names: Vec<String>,
    /// Those that did not fit in the commit for `names`, and come in the next.
    #[serde(default)]
    pub(in crate::device) later: Vec<String>,
    /// Present for a successor. Version 1 stored here the devices to add, and whether their
    /// accounts are admins.
    pub(in crate::device) carried: Option<BTreeMap<DeviceId, bool>>,
    /// For a successor, the only accounts to add.
    #[serde(default)]
    pub(in crate::device) members: Vec<Carried>,
    /// For a successor, the features that its predecessor had.
    #[serde(default)]
    pub(in crate::device) features: u64,
    /// The user has been told that these accounts could not be added before.
    #[serde(default)]
    pub(in crate::device) again: bool,
    /// Nobody asked for it, so it adds only further devices of members.
    pub(in crate::device) members_only: bool,
    /// That of the profile in the first attempt's welcomes.
    pub(in crate::device) revision: Option<u64>,
    /// Those whom the last attempt left out.
    pub(in crate::device) skipped: Vec<Skipped>,
}

impl Addition {
    pub(in crate::device) fn of_accounts(names: Vec<String>) -> Self {
        Self {
            names,
            ..Self::default()
        }
    }

    pub(in crate::device) fn carrying(members: Vec<Carried>, features: u64) -> Self {
        let names = BTreeSet::from_iter(members.iter().map(|it| it.name.clone()));
        Self {
            carried: Some(BTreeMap::new()),
            members,
            features,
            ..Self::of_accounts(Vec::from_iter(names))
        }
    }

    pub(in crate::device) fn of_devices(names: Vec<String>) -> Self {
        Self {
            members_only: true,
            ..Self::of_accounts(names)
        }
    }
}

impl Action {
    /// Whether it encrypts something to the members, and so must wait until all are trusted.
    pub(super) fn is_message(&self) -> bool {
        matches!(
            self,
            Self::Send { .. } | Self::SendProfile | Self::AskProfile | Self::Resend(_)
        )
    }

    /// The post whose blob the relay must get before the outbox can go on.
    pub(super) fn upload(&self) -> Option<&wire::Post> {
        match self {
            Self::Upload { post, .. } => Some(&post.0),
            Self::Send { uploaded: None, .. } => self.post().filter(|it| it.attachment.is_some()),
            _ => None,
        }
    }

    /// Whether it gives the relay the blob of this post again.
    pub(in crate::device) fn uploads(&self, id: MessageId) -> bool {
        matches!(self, Self::Upload { message, .. } if *message == id)
    }

    pub(in crate::device) fn is_leave(&self) -> bool {
        matches!(self, Self::Leave)
    }

    pub(in crate::device) fn is_acceptance(&self) -> bool {
        matches!(self.kind(), Some(Kind::Accepted(_)))
    }

    /// Whether it is an edit of this post.
    pub(super) fn edits(&self, id: MessageId) -> bool {
        self.amends(id) && matches!(self.kind(), Some(Kind::Edit(_)))
    }

    pub(super) fn is_receipt(&self) -> bool {
        matches!(self.kind(), Some(Kind::Read(_)))
    }

    /// Whether it is an edit of this post, or a reaction to it.
    pub(super) fn amends(&self, id: MessageId) -> bool {
        match self.kind() {
            Some(Kind::Edit(wire::Edit { post, .. }))
            | Some(Kind::Reaction(wire::Reaction { post, .. })) => post == id.as_bytes(),
            _ => false,
        }
    }

    /// Whether nobody waits for it, or is told if it fails.
    pub(in crate::device) fn is_quiet(&self) -> bool {
        match self {
            Self::SendProfile | Self::AskProfile | Self::Resend(_) | Self::Upload { .. } => true,
            Self::Add(addition) => addition.members_only || addition.again,
            _ => self.is_receipt() || self.is_acceptance(),
        }
    }

    /// The accounts, if it is a removal.
    pub(in crate::device) fn removes(&self) -> Option<&BTreeSet<AccountId>> {
        match self {
            Self::SetRole {
                accounts,
                role: Role::Removed,
            } => Some(accounts),
            _ => None,
        }
    }

    pub(in crate::device) fn content(&self) -> Option<&wire::Content> {
        match self {
            Self::Send { content, .. } => Some(&content.0),
            _ => None,
        }
    }

    pub(in crate::device) fn post(&self) -> Option<&wire::Post> {
        match self.kind()? {
            Kind::Post(post) => Some(post),
            _ => None,
        }
    }

    pub(in crate::device) fn describe(&self) -> &'static str {
        match self {
            Self::Found => "create the group",
            Self::Send { .. } | Self::SendProfile | Self::AskProfile => match self.kind() {
                Some(Kind::Edit(_)) => "edit a message",
                Some(Kind::Deletion(_)) => "delete a message",
                Some(Kind::Reaction(_)) => "react to a message",
                Some(Kind::Update(_)) => "update the group",
                _ => "send a message",
            },
            Self::Resend(_) | Self::Upload { .. } => "send messages again",
            Self::Add(_) => "add members",
            Self::SetRole { .. } if self.removes().is_some() => "remove members",
            Self::SetRole { .. } => "change roles",
            Self::SetPolicy { .. } => "change the policy",
            Self::Rotate => "rotate keys",
            Self::Leave => "leave",
        }
    }

    fn kind(&self) -> Option<&Kind> {
        self.content()?.kind.as_ref()
    }
}

impl Device {
    pub(super) fn check_request(&self, id: GroupId, action: &Action) -> Result<(), Error> {
        let (conversation, seat) = (self.conversation(id)?, self.current_seat(id)?);
        if self.is_revoked() {
            return Err(Error::Revoked);
        }
        if seat.notes.standing != Standing::Member || conversation.declined {
            return Err(Error::Inactive(self.status(seat)));
        }
        let queued = conversation.outbox.values().map(|it| &it.action);
        check_limit(queued.len() + 1, QUEUED_REQUESTS, "queued requests")?;
        let contents = queued.chain([action]).filter_map(Action::content);
        let bytes = contents.map(|it| it.encoded_len()).sum();
        check_limit(bytes, QUEUED_BYTES, "queued bytes")?;
        if action.is_message() {
            seat.blocker().map_or(Ok(()), Err)?;
            return self.check_content(seat, u64::MAX, action);
        }
        self.check_direct(id, action)?;
        self.check_rights(seat, action)
    }

    /// What may change while a message is queued, and would make every member ignore it.
    pub(super) fn check_content(
        &self,
        seat: &Seat,
        place: u64,
        action: &Action,
    ) -> Result<(), Error> {
        match action.kind() {
            Some(Kind::Update(update)) => self.check_updater(seat, &self.me.certificate, update),
            Some(Kind::Post(_)) => self.check_peer(seat, place),
            _ => Ok(()),
        }
    }

    fn check_direct(&self, id: GroupId, action: &Action) -> Result<(), Error> {
        let Some(peer) = self.peer(id) else {
            return Ok(());
        };
        let is_side = |name: &String| name == peer || name == self.me.certificate.name();
        let problem = match action {
            Action::Add(it) if !it.names.iter().all(is_side) => "two members",
            Action::SetRole { .. } if action.removes().is_none() => "no roles",
            Action::SetPolicy { .. } => "no policy",
            _ => return Ok(()),
        };
        Err(Error::Invalid(format!(
            "a direct conversation has {problem}; create a group instead"
        )))
    }

    pub(super) fn check_rights(&self, seat: &Seat, action: &Action) -> Result<(), Error> {
        let (state, own) = (seat.state(), self.me.certificate.account());
        let members = || state.tree().leaves().map(|leaf| leaf.certificate());
        let needs_admin = match action {
            Action::Add(addition) if !state.is_admin(own) && !state.policy().anyone_may_add => {
                let names: BTreeSet<&str> = state.names().map(|(_, name)| name).collect();
                addition.names.iter().any(|it| !names.contains(it.as_str()))
            }
            Action::SetRole { .. } | Action::SetPolicy { .. } => true,
            _ => false,
        };
        if needs_admin && !state.is_admin(own) {
            return Err(Error::NotAdmin);
        }
        let Action::SetRole { accounts, role } = action else {
            return Ok(());
        };
        let stays_admin = |it: AccountId| state.is_admin(it) && !accounts.contains(&it);
        let problem = match role {
            Role::Removed if accounts.contains(&own) => {
                "an account cannot remove itself; leave instead"
            }
            Role::Member if !members().any(|it| stays_admin(it.account())) => {
                "a group needs an admin; promote another member first"
            }
            _ => return Ok(()),
        };
        Err(Error::Invalid(problem.into()))
    }
}
