//! What all drivers agree on, beside the words of a call.

/// The messages that `list-messages` reads, and the events that `read-events` does.
pub(super) const PAGE: usize = 50;
/// The size of the file in `send-attachment`.
pub(super) const FILE_BYTES: usize = 1 << 20;
/// The name of the reader, and the label of the secret.
pub(super) const LABEL: &str = "bench";
