//! Makes sled reuse the room of dead pages.
//!
//! sled logs each change as a fragment, and frees a segment of its log only once all live pages have
//! moved out. It moves one each time that it rewrites another, which it does after ten fragments. So
//! writes to scattered keys leave pages behind faster than they move them, and the file grows by
//! several times the data.
//!
//! sled's own remedy is a background thread. That can overwrite a segment before the pages that left
//! it are synced, and it writes to a full disk. So the writer causes the moves itself, by rewriting a
//! tree of tiny scratch rows. Nothing is freed while a batch is open, and each batch is synced.

use crate::layout::SEGMENT_BYTES;

/// Cleans in bursts, so that the moved pages fill segments of their own.
pub(crate) struct Cleaner {
    /// The length of the log's file after the last burst. It grows only if no segment is free.
    settled_bytes: u64,
    /// About how much commits have logged since the last burst began.
    logged_bytes: u64,
    /// How many more rounds the burst may have.
    rounds: u32,
    /// Whether the last round moved next to nothing. A second such round ends the burst.
    was_idle: bool,
}

const GROWTH_BYTES: u64 = 2 * SEGMENT_BYTES as u64;
const BURST_ROUNDS: u32 = 512;
const TREE: &str = "scratch";
/// A round rewrites them all, and so moves up to a tenth as many pages.
const ROWS: u16 = 1_280;
/// The scratch rows alone log about 18 bytes each.
const IDLE_ROUND_BYTES: usize = 32 * ROWS as usize;

impl Cleaner {
    pub(crate) fn new(file_bytes: u64) -> Self {
        Self {
            settled_bytes: file_bytes,
            logged_bytes: 0,
            rounds: 0,
            was_idle: false,
        }
    }

    pub(crate) fn note_logged(&mut self, bytes: usize) {
        self.logged_bytes += bytes as u64;
    }

    /// Whether to run a round, now that the log's file has this length.
    pub(crate) fn is_due(&mut self, file_bytes: u64) -> bool {
        // Waiting for growth alone would add to the file before every burst, without end.
        let has_turned_over = self.logged_bytes >= GROWTH_BYTES.max(file_bytes / 8);
        let has_grown = file_bytes >= self.settled_bytes + GROWTH_BYTES;
        if self.rounds == 0 && (has_grown || has_turned_over) {
            (self.rounds, self.was_idle, self.logged_bytes) = (BURST_ROUNDS, false, 0);
        }
        if self.rounds > 0 || file_bytes < self.settled_bytes {
            self.settled_bytes = file_bytes;
        }
        self.rounds > 0
    }

    /// Runs a round that is due. The caller must sync the log before it writes anything else.
    pub(crate) fn round(&mut self, db: &sled::Db) -> sled::Result<()> {
        let (tree, mut batch) = (db.open_tree(TREE)?, sled::Batch::default());
        // sled skips a write that changes nothing.
        let value: &[u8] = match tree.get([0, 0])? {
            Some(old) if old.is_empty() => &[0],
            _ => &[],
        };
        for row in 0..ROWS {
            batch.insert(&row.to_be_bytes(), value);
        }
        tree.apply_batch(batch)?;
        let is_idle = db.flush()? <= IDLE_ROUND_BYTES;
        let is_over = is_idle && self.was_idle;
        self.rounds = if is_over { 0 } else { self.rounds - 1 };
        self.was_idle = is_idle;
        Ok(())
    }
}
