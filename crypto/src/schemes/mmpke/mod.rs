//! Multi-message, multi-recipient public-key encryption.
//!
//! A sender encrypts [`Block`]s into one batch. Anybody can cut one recipient's individual
//! ciphertext out of it with [`Layout::extract`], and that is what the recipient decrypts.
//!
//! Every block has lattice randomness of its own. Sharing it would save bytes, but a recipient
//! recomputes the randomness of its block and could then read the others.

mod generic;
mod interface;
mod layout;
mod optimized;

pub use self::generic::Generic;
pub use self::interface::{Block, Mmpke};
pub use self::layout::{BlockShape, Layout};
pub use self::optimized::Optimized;
pub use crate::base::limits::MAX_BATCH_LEN;
