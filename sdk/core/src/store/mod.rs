//! A device's encrypted store.
//!
//! Deleting a row from a database does not reliably erase it: copies stay in logs, in half-empty
//! pages and in the disk's own blocks. So rows are erased by erasing the keys that seal them.
//!
//! ```text
//! vault key (in a slot outside the database, replaced at every erasure)
//! ├─ rows with secrets, and the outbox
//! ├─ data key (never replaced) ── all other rows
//! └─ history key (replaced after an edit or a deletion)
//!    └─ a key for each segment of 128 messages (replaced after one in that segment) ── messages
//! ```

mod backend;
mod key;
mod record;
mod slots;
mod vault;

pub use backend::{Changes, MemoryStore, Order, Row, Store};
pub(crate) use key::{Key, Table, number, split_number};
pub use record::Record;
pub use slots::{FORMAT as HOME_FORMAT, SLOT_BYTES, Slot, Slots};
pub(crate) use slots::{Lock, stretch};
pub(crate) use vault::SEGMENT;
pub use vault::{Backing, Vault};
