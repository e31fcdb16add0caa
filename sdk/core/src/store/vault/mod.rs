//! The open store: `rows` reads and writes it, and `keys` opens it and erases what is due.

mod keys;
mod rows;
#[cfg(test)]
mod tests;

pub(crate) use rows::SEGMENT;
pub use rows::{Backing, Vault};
