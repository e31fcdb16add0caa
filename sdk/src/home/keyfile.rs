//! The file in which a home keeps its format and its vault key.

use std::{fs::File, os::unix::fs::FileExt, path::Path};

use sheaf_core::{Error, HOME_FORMAT, SLOT_BYTES, Slot, Slots};

use super::error::convert;

const NAME: &str = "key";
/// Each slot has a block to itself, so a torn write cannot reach the other.
const SLOT_SPACING: u64 = 4_096;

/// The file `key` in a home folder.
pub(super) struct KeyFile(File);

impl KeyFile {
    /// Refuses a home of a later release, before anything in it is touched. Every release keeps its
    /// format in the first byte of a slot, whatever else changes.
    pub(super) fn check_format(home: &Path) -> Result<(), Error> {
        // Opening reports any other trouble with the file.
        let Ok(file) = File::open(home.join(NAME)) else {
            return Ok(());
        };
        for offset in [0, SLOT_SPACING] {
            let mut format = [0];
            if file.read_exact_at(&mut format, offset).is_ok() && format[0] > HOME_FORMAT {
                return Err(Error::Incompatible(format!(
                    "the home has format {}, and this release reads format {HOME_FORMAT}; upgrade Sheaf",
                    format[0]
                )));
            }
        }
        Ok(())
    }

    pub(super) fn open(home: &Path) -> Result<Self, Error> {
        let file = sheaf_disk::open_private(&home.join(NAME)).map_err(convert)?;
        let make_room = || {
            if file.metadata()?.len() < 2 * SLOT_SPACING {
                file.set_len(2 * SLOT_SPACING)?;
                file.sync_all()?;
                File::open(home)?.sync_all()?;
            }
            Ok(())
        };
        make_room().map_err(io_error).map(|()| Self(file))
    }
}

impl Slots for KeyFile {
    fn read(&self, generation: u64) -> Result<Slot, Error> {
        let mut slot = Slot::new([0; SLOT_BYTES]);
        self.0
            .read_exact_at(&mut *slot, generation % 2 * SLOT_SPACING)
            .map_err(io_error)?;
        Ok(slot)
    }

    fn write(&self, generation: u64, slot: &Slot) -> Result<(), Error> {
        self.0
            .write_all_at(&**slot, generation % 2 * SLOT_SPACING)
            .map_err(io_error)?;
        self.0.sync_data().map_err(io_error)
    }
}

fn io_error(error: std::io::Error) -> Error {
    Error::Storage(format!("cannot use the home's key file: {error}"))
}
