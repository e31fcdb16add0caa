//! Where a home is.

use sheaf_core::{Backing, Environment, Error, Vault};

use super::unlock::Unlock;

#[derive(Clone)]
pub(crate) enum Home {
    /// It is opened and locked for as long as a client has it.
    #[cfg(not(target_family = "wasm"))]
    Folder(std::path::PathBuf),
    /// It is open already, in memory or in a browser.
    Open(Backing),
}

impl Home {
    /// The vault key is kept beside the rows.
    pub(crate) fn in_memory() -> Self {
        let rows = sheaf_core::MemoryStore::default();
        Self::Open(Backing::in_one(std::sync::Arc::new(rows)))
    }

    /// What was never a home becomes one, and gets its lock, only with `create`.
    pub(crate) fn open(
        &self,
        create: bool,
        unlock: Unlock<'_>,
        env: impl Fn() -> Environment,
    ) -> Result<Vault, Error> {
        match self {
            #[cfg(not(target_family = "wasm"))]
            Self::Folder(home) => super::folder::open(home, create, unlock, env),
            Self::Open(backing) if !create && !backing.is_set_up()? => Err(Error::NotRegistered),
            Self::Open(backing) => unlock.open(backing.clone(), &mut env().rng),
        }
    }

    /// Deletes a home in a folder. `with_copies`, its entry in the keyring goes too.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn delete(&self, with_copies: bool) -> Result<(), Error> {
        match self {
            Self::Folder(home) => super::folder::delete(home, with_copies),
            Self::Open(_) => Err(Error::Invalid(
                "only a home in a folder can be deleted".into(),
            )),
        }
    }
}
