//! The key of backups, and its file: 64 hexadecimal digits.

use std::{
    fs,
    fs::File,
    io,
    io::{ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use sheaf_crypto::{Secret, kdf};
use zeroize::Zeroizing;

use super::folder;
use crate::{error::Error, support::small_file};

pub(crate) struct BackupKey(Secret);

impl BackupKey {
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let read = || {
            let (text, mut bytes) = (small_file::read(path)?, Zeroizing::new([0; 32]));
            let key = hex::decode_to_slice(text.trim(), &mut *bytes).ok();
            let key = key.and_then(|()| Secret::from_slice(&*bytes).ok());
            let problem = "this is no backup key, which is 64 hexadecimal digits";
            key.ok_or_else(|| io::Error::other(problem))
        };
        read().map(Self).map_err(|cause| Error::file(path, cause))
    }

    /// Makes a key at `path` unless one is there, and says whether it did.
    pub(crate) fn make_if_missing(path: &Path) -> Result<bool, Error> {
        if path.symlink_metadata().is_ok() {
            return Ok(false);
        }
        let draft = path.with_added_extension(format!("{:08x}.new", rand::random::<u32>()));
        let make = || {
            let mut options = File::options();
            let mut file = options
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(&draft)?;
            file.write_all(&*Self(Secret::random(&mut rand::rng())).to_line())?;
            file.sync_all()?;
            // Unlike renaming, this never replaces the key of a backup that began at the same time.
            let made = match fs::hard_link(&draft, path) {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => false,
                linked => linked.map(|()| true)?,
            };
            folder::sync_name(path).map(|()| made)
        };
        let outcome = make();
        // The first error is the one to report.
        let _ = fs::remove_file(&draft);
        outcome.map_err(|cause| Error::file(path, cause))
    }

    /// What its file holds.
    fn to_line(&self) -> Zeroizing<[u8; 65]> {
        let mut line = Zeroizing::new([b'\n'; 65]);
        hex::encode_to_slice(self.0.expose(), &mut line[..64]).expect("a byte has two digits");
        line
    }

    pub(super) fn derive(&self, label: &str, salt: &[u8]) -> Secret {
        kdf(self.0.expose(), label, salt)
    }
}
