//! What a host gives access to a file through.

use crate::Error;

/// An open file, which stays readable when it is removed.
pub trait File: Send + Sync {
    /// Its length in bytes.
    fn size(&self) -> Result<u64, Error>;
    /// Reads exactly `len` bytes.
    fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>, Error>;
    /// Writes all of `bytes`, and makes the file longer if need be.
    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), Error>;
    /// Makes what has been written durable.
    fn sync(&self) -> Result<(), Error>;
}
