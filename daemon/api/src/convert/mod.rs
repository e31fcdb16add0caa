//! Converts the SDK's types to the API's.
//!
//! The SDK's enums are `non_exhaustive`, so every match on one needs a last arm with `_`. The lint
//! below fails as soon as that arm would catch a real variant. A new kind of event therefore cannot
//! reach apps without a kind.

#![deny(clippy::wildcard_enum_match_arm)]

mod events;
mod groups;
mod messages;

pub(crate) use events::{event, notice};
pub(crate) use groups::{
    additions, contact, device, group, invite_link, join_request, member, profile, queued, reader,
};
pub(crate) use messages::{conversation, message, notification, progress, row, sent};
