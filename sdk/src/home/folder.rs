//! Opening a home in a folder, and migrating one that version 1 has made.

use std::{path::Path, sync::Arc};

use sheaf_core::{Backing, Environment, Error, Protection, Vault};
use sheaf_proto::path::expand_home;

use super::{
    error::{convert, failed},
    keyfile::KeyFile,
    sled::{self, Sled},
    sqlite::{RECORDS, Sqlite},
};

const DATABASE: &str = "home.db";
/// The folder in which version 1 kept its rows.
const OLD_STORE: &str = "store";

/// Leaves no files behind in a folder that was never a home, unless `create` is set.
pub(super) fn open(
    home: &Path,
    create: bool,
    protection: Option<&Protection>,
    env: impl Fn() -> Environment,
) -> Result<Vault, Error> {
    expand_home(home)
        .map_err(|error| Error::Invalid(format!("cannot use the home {home:?}: {error}")))?;
    let (database, old) = (home.join(DATABASE), home.join(OLD_STORE));
    KeyFile::check_format(home)?;
    sheaf_disk::check_format(&old).map_err(convert)?;
    let exists = |path: &Path| path.try_exists().map_err(|error| failed(path, error));
    if !create && !exists(&database)? && !exists(&old)? {
        return Err(Error::NotRegistered);
    }
    sheaf_disk::create_private_dir(home).map_err(convert)?;
    let mut lock = sheaf_disk::Lock::take(home).map_err(convert)?;
    // That serves only an error's text, so a full disk need not take it.
    let _ = lock.note_holder();
    let backing = Backing {
        rows: Arc::new(open_database(&database, Some(lock))?),
        slots: Arc::new(KeyFile::open(home)?),
    };
    let has_old = exists(&old)?;
    if has_old && !backing.is_set_up()? {
        sheaf_core::migrate(&Sled::open(&old)?, backing.clone(), protection, env())?;
    }
    let vault = Vault::open(backing, protection, &mut env().rng)?;
    if has_old && let Err(error) = sled::destroy(&old) {
        tracing::warn!("{old:?} is no longer needed, and could not be deleted: {error}");
    }
    Ok(vault)
}

pub(crate) fn open_database(path: &Path, lock: Option<sheaf_disk::Lock>) -> Result<Sqlite, Error> {
    // SQLite gives its log the mode that the database has.
    sheaf_disk::open_private(path).map_err(convert)?;
    // A relative path that begins with `file:` would be taken for a URI.
    let path = std::path::absolute(path).map_err(|error| failed(path, error))?;
    Sqlite::open(path, RECORDS, lock)
}
