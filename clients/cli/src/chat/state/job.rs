//! What the state asks of the daemon, and what comes back.

use std::path::PathBuf;

use sheaf_proto::daemon as api;

use crate::failure::Failure;

pub(crate) enum Job {
    Read(Read),
    /// Gathers the notices in a group's history that come after a place in it.
    Scan(String, Place),
    /// Carries out an action. The number identifies it in the outcome.
    Act(u64, Action),
}

/// A query to the daemon. They run one at a time and in order, so an older answer never replaces a
/// newer one.
#[derive(Clone, PartialEq)]
pub(crate) enum Read {
    Groups,
    Members(String),
    Page(api::ListMessagesRequest),
    Message(api::GetMessageRequest),
}

pub(crate) enum Action {
    Send(api::SendMessageRequest),
    Attach(api::SendMessageRequest, PathBuf),
    Save(Box<api::Message>, PathBuf),
    Edit(api::EditMessageRequest),
    Delete(api::DeleteMessageRequest),
    React(api::ReactRequest),
    MarkRead(api::MarkReadRequest),
    Typing(api::SetTypingRequest),
    Find(String),
    Direct(api::OpenDirectRequest),
    Create(api::CreateGroupRequest),
    Update(api::UpdateGroupRequest),
    Add(api::AddMembersRequest),
    Remove(api::RemoveMembersRequest),
    SetAdmin(api::SetAdminRequest),
    Leave(api::LeaveGroupRequest),
    Accept(api::AcceptGroupRequest),
    Decline(api::DeclineGroupRequest),
    Block(api::SetBlockedRequest),
    /// Lists a name's keys. For `/trust`, the second field has the digits that choose among them,
    /// which may be empty.
    Contacts(String, Option<String>),
    Trust(api::TrustContactRequest),
}

pub(crate) enum Update {
    Event(Box<api::Event>),
    /// No daemon answers, and why if that is known.
    Lost(Option<Failure>),
    Read(Result<Answer, Failure>),
    Scanned(String, Result<(Place, Vec<Notice>), Failure>),
    Acted(u64, Result<Outcome, Failure>),
}

pub(crate) enum Answer {
    Groups(Vec<api::Group>),
    Members(String, Vec<api::Member>),
    Page(api::ListMessagesRequest, api::ListMessagesResponse),
    Message(Box<api::Message>),
    Gone(String),
}

pub(crate) enum Outcome {
    /// Nothing on the screen depends on it.
    Quiet,
    Sent(String),
    Said(String),
    Contacts(Vec<api::Contact>, Option<api::Contact>),
    Done {
        open: Option<String>,
        skipped: Vec<api::Skipped>,
        queued: Option<api::Queued>,
    },
}

/// A place in a group's history.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub(crate) cursor: u64,
    /// The position of the last message up to there.
    pub(crate) position: u64,
}

/// An event that is shown between the messages.
pub(crate) struct Notice {
    pub(crate) place: Place,
    pub(crate) event: api::Event,
}
