//! The keyring of a build or a platform that has none.

use zeroize::Zeroizing;

pub(super) fn check() -> Result<(), String> {
    Err(
        "this build cannot use a keyring; give the home a passphrase with `sheaf passphrase set`"
            .into(),
    )
}

pub(super) fn read(_: &str) -> Result<Option<Zeroizing<Vec<u8>>>, String> {
    check().map(|()| None)
}

pub(super) fn write(_: &str, _: Zeroizing<Vec<u8>>) -> Result<(), String> {
    check()
}

#[cfg(not(target_family = "wasm"))]
pub(super) fn delete(_: &str) -> Result<(), String> {
    check()
}
