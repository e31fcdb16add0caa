//! The types and services generated from `sheaf/v1/*.proto`.

#![allow(missing_docs, clippy::large_enum_variant)]

include!(concat!(env!("OUT_DIR"), "/sheaf.v1.rs"));

impl Content {
    /// Kinds that show nothing, and that version 1 does not know, are marked as ignorable.
    pub fn new(time: u64, kind: content::Kind) -> Self {
        Self {
            time,
            ignorable: matches!(
                kind,
                content::Kind::Accepted(_) | content::Kind::Resent(_) | content::Kind::Mark(_)
            ),
            kind: Some(kind),
            acceptance: Vec::new(),
        }
    }
}

/// Leaves out the key.
impl std::fmt::Debug for Attachment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Attachment").finish_non_exhaustive()
    }
}
