//! macOS's keyring: the user's default keychain.
//!
//! Storing a key shows no prompt. Reading one may, since macOS asks before it gives an entry to another
//! program than the one that made it, and both `sheaf` and `sheafd` must be able to get it.
//!
//! An error is the end of a sentence for the user, with the cause and the way out.

use security_framework::{base::Error, os::macos::keychain::SecKeychain, passwords};
use zeroize::Zeroizing;

const SERVICE: &str = "Sheaf home";
/// `errSecItemNotFound`.
const NOT_FOUND: i32 = -25_300;

/// Fails unless there is a keychain.
pub(super) fn check() -> Result<(), String> {
    SecKeychain::default().map(drop).map_err(refused)
}

pub(super) fn read(name: &str) -> Result<Option<Zeroizing<Vec<u8>>>, String> {
    match passwords::get_generic_password(SERVICE, name) {
        Ok(text) => Ok(Some(Zeroizing::new(text))),
        Err(error) if error.code() == NOT_FOUND => Ok(None),
        Err(error) => Err(refused(error)),
    }
}

pub(super) fn write(name: &str, text: Zeroizing<Vec<u8>>) -> Result<(), String> {
    let _silent = SecKeychain::disable_user_interaction().map_err(refused)?;
    passwords::set_generic_password(SERVICE, name, &text).map_err(refused)
}

pub(super) fn delete(name: &str) -> Result<(), String> {
    match passwords::delete_generic_password(SERVICE, name) {
        Err(error) if error.code() != NOT_FOUND => Err(refused(error)),
        _ => Ok(()),
    }
}

fn refused(error: Error) -> String {
    format!("the keychain refuses ({error}); unlock it or allow the access, and try again")
}
