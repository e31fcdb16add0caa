//! Who may make which call to the relay, and who may read what.

mod cast;
mod follow;
mod matrix;
