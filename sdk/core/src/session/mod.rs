//! What a device remembers of the present connection. None of it is stored: a new connection starts
//! from the store and the relay's logs alone.

mod account_lane;
mod agenda;
mod barriers;
mod calls;
mod renewals;
mod state;
mod typing;

pub(crate) use agenda::Circumstances;
pub use calls::{Call, Lane, Plan, RelayInfo, Reply};
pub(crate) use state::{Answer, Asked, Claims, Session, Task};
