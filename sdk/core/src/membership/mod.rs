//! This device's place in one group of the protocol.

mod eviction;
mod gaps;
mod place;
mod repair;
mod rollback;

pub(crate) use place::Membership;
pub(crate) use repair::AfterForeignCommit;
