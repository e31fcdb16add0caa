//! A device of version 1 links a new device of this release.
//!
//! `link.binpb` has the frames that Bob's device sent, and `link.tar.gz` has his home and the relay's
//! folder from the same moment.

mod capture;
mod pipe;
mod replay;
