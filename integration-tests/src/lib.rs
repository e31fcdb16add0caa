//! What the tests of Sheaf as a whole have in common. The helpers panic on failure, except for those
//! in [`delay`], which `sheaf-load` uses too.

pub mod delay;
pub mod eavesdropper;
pub mod mls;
pub mod nats;
pub mod processes;
pub mod raw;
pub mod stage;
pub mod steps;
