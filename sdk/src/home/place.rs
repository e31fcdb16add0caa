//! Opening a home, and migrating one that version 1 has made.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use sheaf_core::{Backing, Environment, Error, Passphrase, Store, Vault};
use sheaf_proto::path::expand_home;

use super::{
    error::{convert, failed},
    keyfile::KeyFile,
    sled::{self, Sled},
    sqlite::Sqlite,
};

const DATABASE: &str = "home.db";
/// The folder in which version 1 kept its rows.
const OLD_STORE: &str = "store";

#[derive(Clone)]
pub(crate) enum Home {
    Folder(PathBuf),
    /// The vault key is kept beside the rows.
    Store(Arc<dyn Store>),
}

impl Home {
    /// Leaves no files behind in a folder that was never a home, unless `create` is set.
    pub(crate) fn open(
        &self,
        create: bool,
        passphrase: Option<&Passphrase>,
        env: impl Fn() -> Environment,
    ) -> Result<Vault, Error> {
        let home = match self {
            Self::Folder(home) => home,
            Self::Store(rows) => {
                let backing = Backing::in_one(rows.clone());
                return Vault::open(backing, passphrase, &mut env().rng);
            }
        };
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
            rows: Arc::new(Sqlite::open(&database, Some(lock))?),
            slots: Arc::new(KeyFile::open(home)?),
        };
        let has_old = exists(&old)?;
        if has_old && !backing.is_set_up()? {
            sheaf_core::migrate(&Sled::open(&old)?, backing.clone(), passphrase, env())?;
        }
        let vault = Vault::open(backing, passphrase, &mut env().rng)?;
        if has_old && let Err(error) = sled::destroy(&old) {
            tracing::warn!("{old:?} is no longer needed, and could not be deleted: {error}");
        }
        Ok(vault)
    }
}
