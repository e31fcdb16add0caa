//! What the state asks of the daemon, and what comes back.

use std::path::PathBuf;

use sheaf_proto::daemon as api;

use super::search::Hits;
use crate::failure::Failure;

pub(crate) enum Job {
    Read(Read),
    /// Carries out an action. The number identifies it in the outcome.
    Act(u64, Action),
}

/// A query to the daemon. They run one at a time and in order, so an older answer never replaces a
/// newer one.
#[derive(Clone, PartialEq)]
pub(crate) enum Read {
    Groups,
    Members(String),
    Page(PageRequest),
    Message(api::GetMessageRequest),
}

#[derive(Clone, PartialEq)]
pub(crate) struct PageRequest {
    /// Which loading of a conversation it belongs to. The pages of an earlier one are out of date.
    pub(crate) loading: u64,
    pub(crate) timeline: api::GetTimelineRequest,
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
    Profile(api::UpdateProfileRequest),
    Prefer(api::SetPreferencesRequest),
    Search(api::SearchMessagesRequest),
}

pub(crate) enum Update {
    Event(Box<api::Event>),
    /// No daemon answers, and why if that is known.
    Lost(Option<Failure>),
    Read(Result<Answer, Failure>),
    Acted(u64, Result<Outcome, Failure>),
}

pub(crate) enum Answer {
    Groups(Vec<api::Group>),
    Members(String, Vec<api::Member>),
    Page(PageRequest, api::GetTimelineResponse),
    Message(Box<api::Message>),
    Gone(String),
}

pub(crate) enum Outcome {
    /// Nothing on the screen depends on it.
    Quiet,
    Sent(String),
    Said(String),
    Contacts(Vec<api::Contact>, Option<api::Contact>),
    Found(Hits),
    Done {
        open: Option<String>,
        skipped: Vec<api::Skipped>,
        queued: Option<api::Queued>,
    },
}
