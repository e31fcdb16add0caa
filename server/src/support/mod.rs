//! Tools that know nothing of groups or accounts.

pub(crate) mod cache;
pub(crate) mod client_tls;
pub(crate) mod identity;
pub(crate) mod keepalive;
pub(crate) mod locks;
mod short_jobs;
pub(crate) mod small_file;
pub(crate) mod tasks;
pub(crate) mod throttle;
