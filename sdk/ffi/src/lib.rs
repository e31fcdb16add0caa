//! Sheaf inside an app's own process, for the languages that UniFFI has bindings for.
//!
//! A [`Device`] serves one home. Like `sheaf-api` under it, it takes a method's name in
//! `daemon.proto` and encoded requests, and gives encoded responses. So it names no call but
//! [`catch_up`], and a binding needs only the generated message types. `docs/phones.md` is the manual.

mod call;
mod device;
mod failure;
mod order;
mod push;
mod runtime;
mod settings;

pub use call::{Call, Requests, Step};
pub use device::Device;
pub use failure::Failure;
pub use push::catch_up;
pub use settings::Settings;

uniffi::setup_scaffolding!();
