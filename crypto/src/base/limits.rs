//! The limits on a batch, which every scheme applies.

/// The most recipients that one batch or encapsulation may have.
pub const MAX_RECIPIENTS: usize = 65_536;

/// The most bytes that one batch may have: 1 GiB.
pub const MAX_BATCH_LEN: usize = 1 << 30;
