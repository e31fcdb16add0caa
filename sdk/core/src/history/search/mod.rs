//! Finding messages by their words.
//!
//! Each segment has an index of its own, which lies among its messages and so is sealed and erased with
//! them. An index that is stored is never out of date: a change to the segment deletes it.

mod index;
mod segments;
mod words;

pub(super) use segments::Indexes;
pub(crate) use words::Query;
