//! The file in which a home keeps its format and its vault key.

use std::{fs::File, os::unix::fs::FileExt, path::Path};

use sheaf_core::{Error, SLOT_BYTES, Slot, Slots};

use super::{
    error::convert,
    slot::{KEY_FILE, SPACING, check_format, offset},
};

/// The file `key` in a home folder.
pub(super) struct KeyFile(File);

impl KeyFile {
    /// Refuses a home of a later release, before anything in it is touched.
    pub(super) fn check_format(home: &Path) -> Result<(), Error> {
        // Opening reports any other trouble with the file.
        let Ok(file) = File::open(home.join(KEY_FILE)) else {
            return Ok(());
        };
        for generation in [0, 1] {
            let mut format = [0];
            if file.read_exact_at(&mut format, offset(generation)).is_ok() {
                check_format(format[0])?;
            }
        }
        Ok(())
    }

    pub(super) fn open(home: &Path) -> Result<Self, Error> {
        let file = sheaf_disk::open_private(&home.join(KEY_FILE)).map_err(convert)?;
        let make_room = || {
            if file.metadata()?.len() < 2 * SPACING {
                file.set_len(2 * SPACING)?;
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
            .read_exact_at(&mut *slot, offset(generation))
            .map_err(io_error)?;
        Ok(slot)
    }

    fn write(&self, generation: u64, slot: &Slot) -> Result<(), Error> {
        self.0
            .write_all_at(&**slot, offset(generation))
            .map_err(io_error)?;
        self.0.sync_data().map_err(io_error)
    }
}

fn io_error(error: std::io::Error) -> Error {
    Error::Storage(format!("cannot use the home's key file: {error}"))
}
