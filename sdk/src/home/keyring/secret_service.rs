//! Linux's keyring: the Secret Service on the session bus. Nothing here shows a prompt.
//!
//! An error is the end of a sentence for the user, with the cause and the way out.

use std::{collections::HashMap, env, path::Path, sync::mpsc, thread, time::Duration};

use dbus_secret_service::{Collection, EncryptionType, Error, Item, SecretService};
use zeroize::Zeroizing;

/// How long one use of the keyring may take.
const PATIENCE: Duration = Duration::from_secs(5);

/// Fails unless there is a keyring that takes a new entry.
pub(super) fn check() -> Result<(), String> {
    with_service(|service| lasting_collection(service).map(drop))
}

pub(super) fn read(name: &str) -> Result<Option<Zeroizing<Vec<u8>>>, String> {
    let name = name.to_owned();
    with_service(move |service| {
        let secret = |item: &Item| item.get_secret().map(Zeroizing::new);
        find(service, &name)?.first().map(secret).transpose()
    })
}

pub(super) fn write(name: &str, text: Zeroizing<Vec<u8>>) -> Result<(), String> {
    let name = name.to_owned();
    with_service(move |service| {
        let (collection, label) = (lasting_collection(service)?, format!("Sheaf home {name}"));
        let item = collection.create_item(&label, attributes(&name), &text, false, "text/plain");
        item.map(drop)
    })
}

pub(super) fn delete(name: &str) -> Result<(), String> {
    let name = name.to_owned();
    with_service(move |service| find(service, &name)?.iter().try_for_each(Item::delete))
}

fn attributes(name: &str) -> HashMap<&str, &str> {
    HashMap::from([("application", "sheaf"), ("home", name)])
}

fn find<'a>(service: &'a SecretService, name: &str) -> Result<Vec<Item<'a>>, Error> {
    let found = service.search_items(attributes(name))?;
    // Not every keyring searches what is locked.
    let hidden = || {
        service
            .get_default_collection()
            .and_then(|it| it.is_locked())
    };
    if found.unlocked.is_empty() && (!found.locked.is_empty() || hidden().unwrap_or(false)) {
        return Err(Error::Locked);
    }
    Ok(found.unlocked)
}

/// The default collection, unless it is locked or is the one that ends at logout.
fn lasting_collection(service: &SecretService) -> Result<Collection<'_>, Error> {
    let collection = service.get_default_collection()?;
    if collection.path.ends_with("/collection/session") {
        return Err(Error::NoResult);
    }
    match collection.is_locked()? {
        true => Err(Error::Locked),
        false => Ok(collection),
    }
}

fn with_service<T: Send + 'static>(
    work: impl FnOnce(&SecretService) -> Result<T, Error> + Send + 'static,
) -> Result<T, String> {
    // Without an address, libdbus would try to launch a bus.
    if !has_bus() {
        return Err(absent("there is no session bus"));
    }
    // libdbus waits for ever on a bus that accepts a connection and then says nothing.
    let (sender, answer) = mpsc::channel();
    let asking = thread::Builder::new().spawn(move || {
        // Encrypting on the bus would keep nobody out: whoever can listen there can ask the keyring.
        let service = SecretService::connect_with_max_prompt_timeout(EncryptionType::Plain, 0);
        // It fails if the caller has given up.
        let _ = sender.send(service.and_then(|it| work(&it)));
    });
    asking.map_err(absent)?;
    match answer.recv_timeout(PATIENCE) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(Error::Locked | Error::Prompt)) => {
            Err("the keyring is locked; unlock it, and try again".into())
        }
        Ok(Err(error)) => Err(absent(error)),
        Err(_) => Err(absent("the session bus is silent")),
    }
}

fn has_bus() -> bool {
    env::var_os("DBUS_SESSION_BUS_ADDRESS").is_some_and(|it| !it.is_empty())
        || env::var_os("XDG_RUNTIME_DIR").is_some_and(|it| Path::new(&it).join("bus").exists())
}

fn absent(cause: impl std::fmt::Display) -> String {
    format!(
        "no keyring answers ({cause}); use the home in the desktop session that made it, and set a \
         passphrase there to use it elsewhere"
    )
}
