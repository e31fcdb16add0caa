//! What the tests of Sheaf as a whole share. Everything here panics on failure.

pub mod processes;
pub mod stage;
