//! What a running relay keeps in memory, gathered in [`Core`]. Each part owns its state and knows
//! nothing of the calls that use it, which are in `service`.

pub(crate) mod answers;
pub(crate) mod blobs;
pub(crate) mod credentials;
pub(crate) mod directory;
pub(crate) mod failure;
pub(crate) mod fairness;
pub(crate) mod groups;
pub(crate) mod hub;
pub(crate) mod key_log;
pub(crate) mod limits;
pub(crate) mod metrics;
pub(crate) mod pages;
pub(crate) mod peers;
pub(crate) mod pipe_end;
pub(crate) mod pipes;
pub(crate) mod push;
pub(crate) mod queues;
mod relay;

pub(crate) use relay::{Core, Environment};
