//! The store under a log.
