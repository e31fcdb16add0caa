//! One function for each call of `daemon.proto`, named after it. Each checks its input, asks the SDK
//! and converts the answer.
//!
//! A handler's first parameter says what it needs: the whole [`Home`](crate::home::Home), or a
//! [`Lease`](crate::home::Lease) on the SDK's client. A call that changes a group takes a lease,
//! and must not await anything before the SDK's call, or a later call could overtake it.

mod account;
mod archives;
mod attachments;
mod contacts;
mod events;
mod groups;
mod history;
mod invite_links;
mod linking;
mod list;
mod members;
mod messages;
mod people;
mod readers;

pub(crate) use self::{
    account::*, archives::*, attachments::*, contacts::*, events::*, groups::*, history::*,
    invite_links::*, linking::*, list::*, members::*, messages::*, people::*, readers::*,
};
