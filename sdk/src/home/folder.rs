//! Opening and deleting a home in a folder, and migrating one that version 1 has made.

use std::{fs, io::ErrorKind, path::Path, sync::Arc};

use sheaf_core::{Backing, Environment, Error, ProtectedBy, Vault};
use sheaf_proto::path::expand_home;

use super::{
    error::{convert, failed},
    keyfile::KeyFile,
    keyring,
    sled::{self, Sled},
    slot::KEY_FILE,
    sqlite::{RECORDS, Sqlite},
    unlock::Unlock,
};

const DATABASE: &str = "home.db";
/// The folder in which version 1 kept its rows.
const OLD_STORE: &str = "store";
/// All that a home's folder holds. The key goes first, and the database, which marks a home, last.
const FILES: [&str; 7] = [
    KEY_FILE,
    OLD_STORE,
    "files",
    "home.db-wal",
    "home.db-journal",
    DATABASE,
    "lock",
];

/// Leaves no files behind in a folder that was never a home, unless `create` is set.
pub(super) fn open(
    home: &Path,
    create: bool,
    unlock: Unlock<'_>,
    env: impl Fn() -> Environment,
) -> Result<Vault, Error> {
    let (backing, old) = (take(home, create)?, home.join(OLD_STORE));
    let has_old = exists(&old)?;
    if has_old && !backing.is_set_up()? {
        sheaf_core::migrate(&Sled::open(&old)?, backing.clone(), unlock.given, env())?;
    }
    let rng = &mut env().rng;
    let mut vault = unlock.open(backing.clone(), rng)?;
    if !has_old {
        return Ok(vault);
    }
    // The old store goes afterwards, so that after a crash this is tried again.
    if vault.protected_by() == ProtectedBy::Nothing
        && let Some(lock) = unlock.new_lock(&backing, rng)?
    {
        vault.relock(Some(&lock), rng)?;
        if vault.protected_by() == ProtectedBy::Keyring {
            tracing::warn!(
                "{home:?} is now locked with a key in this session's keyring; to use it without that, set a passphrase"
            );
        }
    }
    if let Err(error) = sled::destroy(&old) {
        tracing::warn!("{old:?} is no longer needed, and could not be deleted: {error}");
    }
    Ok(vault)
}

/// Deletes the home's files, and its folder if that holds nothing else. It needs no passphrase.
pub(super) fn delete(home: &Path, with_copies: bool) -> Result<(), Error> {
    // Other programs have a `store` too, and a relay has one of the same kind.
    let has = |name| exists(&home.join(name));
    if !(has(DATABASE)? || has(KEY_FILE)? && has("store/format")?) {
        return Err(Error::NotRegistered);
    }
    let backing = take(home, false)?;
    // This may be a copy, and the home that is in use has the same entry.
    if with_copies {
        keyring::forget(&backing)?;
    }
    for generation in [0, 1] {
        backing.slots.wipe(generation)?;
    }
    for path in FILES.map(|name| home.join(name)) {
        let removed = match path.is_dir() {
            true => fs::remove_dir_all(&path),
            false => fs::remove_file(&path),
        };
        match removed {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(failed(&path, error)),
            _ => {}
        }
    }
    // It stays if it has other files, or is a mount point.
    let _ = fs::remove_dir(home);
    Ok(())
}

/// Takes the home's lock, and opens its files.
fn take(home: &Path, create: bool) -> Result<Backing, Error> {
    expand_home(home)
        .map_err(|error| Error::Invalid(format!("cannot use the home {home:?}: {error}")))?;
    let (database, old) = (home.join(DATABASE), home.join(OLD_STORE));
    KeyFile::check_format(home)?;
    sheaf_disk::check_format(&old).map_err(convert)?;
    if !create && !exists(&database)? && !exists(&old)? {
        return Err(Error::NotRegistered);
    }
    sheaf_disk::create_private_dir(home).map_err(convert)?;
    let mut lock = sheaf_disk::Lock::take(home).map_err(convert)?;
    // That serves only an error's text, so a full disk need not take it.
    let _ = lock.note_holder();
    Ok(Backing {
        rows: Arc::new(open_database(&database, Some(lock))?),
        slots: Arc::new(KeyFile::open(home)?),
    })
}

fn exists(path: &Path) -> Result<bool, Error> {
    path.try_exists().map_err(|error| failed(path, error))
}

pub(crate) fn open_database(path: &Path, lock: Option<sheaf_disk::Lock>) -> Result<Sqlite, Error> {
    // SQLite gives its log the mode that the database has.
    sheaf_disk::open_private(path).map_err(convert)?;
    // A relative path that begins with `file:` would be taken for a URI.
    let path = std::path::absolute(path).map_err(|error| failed(path, error))?;
    Sqlite::open(path, RECORDS, lock)
}
