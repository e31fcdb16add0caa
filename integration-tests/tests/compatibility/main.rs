//! What released versions stored and sent must work for good. `docs/compatibility.md` has the rules.
//!
//! The files in `v1/` were recorded once and never change. Their keys are for these tests alone.

mod killed;
mod linking;
mod mixed;
mod newer;
mod raising;
mod stored;
mod story;
mod wire;

use std::path::{Path, PathBuf};

fn fixture(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/compatibility/v1");
    folder.join(name)
}

/// Makes the fixtures of a new version, in the new folder that `SHEAF_RECORD` names.
#[test]
#[ignore = "run once for each version of a format"]
fn record() {
    let folder = PathBuf::from(std::env::var_os("SHEAF_RECORD").expect("SHEAF_RECORD is not set"));
    std::fs::create_dir(&folder).unwrap();
    stored::record(&folder);
    for suite in sheaf_crypto::suite::NAMES {
        wire::record(&folder, suite);
    }
}
