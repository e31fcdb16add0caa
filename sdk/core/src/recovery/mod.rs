//! What a device needs after the relay was restored from a backup, and has lost the ends of logs.
//!
//! A log cannot be continued once members have read past its end. So an admin founds a *successor*
//! group with the same members, the conversation moves there, and senders send again what was lost.
//! They do the same for a member that has [`missed`] messages before a repair.

pub(crate) mod backlog;
mod deferral;
pub(crate) mod departures;
pub(crate) mod journal;
pub(crate) mod lineage;
pub(crate) mod missed;
pub(crate) mod orphans;

pub(crate) use deferral::Deferred;
