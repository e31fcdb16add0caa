//! A home's key in the system's keyring.
//!
//! The entry has a random name, which the home keeps, so the folder can move. It lasts until the home
//! is deleted with its copies, even if a passphrase takes its place, so that earlier backups still open.

#[cfg_attr(
    all(feature = "keyring", target_os = "linux"),
    path = "secret_service.rs"
)]
#[cfg_attr(all(feature = "keyring", target_os = "macos"), path = "keychain.rs")]
mod system;

use rand::Rng as _;
use sheaf_core::{Backing, Error, HomeKey, Rng};
use zeroize::Zeroizing;

/// The key of a home that the keyring locks.
pub(super) fn fetch(backing: &Backing) -> Result<HomeKey, Error> {
    let name = backing.keyring_entry()?;
    let name = name.ok_or_else(|| Error::damaged("the name of its keyring entry"))?;
    let lost = || {
        "this keyring has no such entry; use the home as the user and on the machine that made it, \
         and set a passphrase there to take it elsewhere"
            .to_owned()
    };
    let key = read(&hex::encode(name)).and_then(|it| it.ok_or_else(lost));
    key.map_err(Error::Keyring)
}

/// A key that the keyring is known to hold, or `None` if it takes none without a prompt.
pub(super) fn provide(backing: &Backing, rng: &mut Rng) -> Result<Option<HomeKey>, Error> {
    let decline = |cause: String| tracing::info!("no keyring takes the home's key: {cause}");
    if system::check().map_err(decline).is_err() {
        return Ok(None);
    }
    // The name is stored first, so that after a crash the entry is found and used again.
    let name = match backing.keyring_entry()? {
        Some(name) => name,
        None => {
            let mut name = [0; 16];
            rng.fill_bytes(&mut name);
            backing.set_keyring_entry(name)?;
            name
        }
    };
    let key = read_or_make(&hex::encode(name), rng);
    Ok(key.map_err(decline).ok().flatten())
}

/// Deletes the home's entry, if it has one.
#[cfg(not(target_family = "wasm"))]
pub(super) fn forget(backing: &Backing) -> Result<(), Error> {
    match backing.keyring_entry()? {
        Some(name) => system::delete(&hex::encode(name)).map_err(Error::Keyring),
        None => Ok(()),
    }
}

fn read_or_make(name: &str, rng: &mut Rng) -> Result<Option<HomeKey>, String> {
    if let Some(key) = read(name)? {
        return Ok(Some(key));
    }
    let mut key = Zeroizing::new([0; 32]);
    rng.fill_bytes(&mut *key);
    // Some keyrings keep only text whole.
    let mut text = Zeroizing::new(vec![0; 2 * key.len()]);
    hex::encode_to_slice(key.as_slice(), &mut text).map_err(|it| it.to_string())?;
    system::write(name, text)?;
    // The home is locked only with what the keyring gives back.
    read(name)
}

fn read(name: &str) -> Result<Option<HomeKey>, String> {
    let parse = |text: Zeroizing<Vec<u8>>| {
        let mut key = Zeroizing::new([0; 32]);
        let decoded = hex::decode_to_slice(&*text, &mut *key).ok();
        let key = decoded.and_then(|()| HomeKey::from_slice(&*key).ok());
        key.ok_or_else(|| "the entry there is no key; restore the keyring from a backup".into())
    };
    system::read(name)?.map(parse).transpose()
}
