//! A home in the private file system of a page's origin.
//!
//! The folder `sheaf/NAME` has the key file, and a pool of files in which SQLite keeps two
//! databases: the records, and the attachments. A browser lets only one worker open a file.

use std::{path::Path, sync::Arc};

use send_wrapper::SendWrapper;
use sheaf_core::{Backing, Error, SLOT_BYTES, Slot, Slots, Store};
use sqlite_wasm_rs::WasmOsCallback;
use sqlite_wasm_vfs::sahpool::{self, OpfsSAHError, OpfsSAHPoolCfgBuilder};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{
    DomException, FileSystemDirectoryHandle, FileSystemFileHandle, FileSystemGetDirectoryOptions,
    FileSystemGetFileOptions, FileSystemReadWriteOptions, FileSystemSyncAccessHandle,
    WorkerGlobalScope, js_sys,
};

use super::{
    error::failed,
    slot::{KEY_FILE, check_format, offset},
    sqlite::{RECORDS, Sqlite},
};

const FOLDER: &str = "sheaf";
const NAME_BYTES: usize = 200;
/// The pieces of attachments are large, so they lie apart from the tree of the keys.
const PIECES: &str = "CREATE TABLE rows (key BLOB PRIMARY KEY, value BLOB NOT NULL)";

/// Gives the home's records and its attachments. A worker can open only one home.
pub(crate) async fn open(name: &str) -> Result<(Backing, Arc<dyn Store>), Error> {
    if name.is_empty() || name.len() > NAME_BYTES {
        let problem = format!("a home's name has from 1 to {NAME_BYTES} bytes");
        return Err(Error::Invalid(problem));
    }
    // Any text may name a home, and not every text may name a folder.
    let folder = String::from(js_sys::encode_uri_component(name)).replace('.', "%2E");
    let keys = KeyFile::open(&folder).await.map_err(unusable)?;
    for generation in [0, 1] {
        check_format(keys.read(generation)?[0])?;
    }
    let pool = OpfsSAHPoolCfgBuilder::new().directory(&format!("{FOLDER}/{folder}/sqlite"));
    let installed = sahpool::install::<WasmOsCallback>(&pool.build(), true).await;
    installed.map_err(|error| match error {
        OpfsSAHError::Opfs { value, .. } => unusable(value),
        error => failed(Path::new(name), error),
    })?;
    let backing = Backing {
        rows: Arc::new(Sqlite::open("home.db".into(), RECORDS, ())?),
        slots: Arc::new(keys),
    };
    let files = Sqlite::open("files.db".into(), PIECES, ())?;
    Ok((backing, Arc::new(files)))
}

struct KeyFile(SendWrapper<FileSystemSyncAccessHandle>);

impl KeyFile {
    async fn open(home: &str) -> Result<Self, JsValue> {
        let worker: WorkerGlobalScope = js_sys::global().unchecked_into();
        let storage = worker.navigator().storage();
        if storage.is_undefined() {
            return Err("it has no private file system".into());
        }
        let mut folder: FileSystemDirectoryHandle = storage.get_directory().await?.unchecked_into();
        let create = FileSystemGetDirectoryOptions::new();
        create.set_create(true);
        for name in [FOLDER, home] {
            let inner = folder.get_directory_handle_with_options(name, &create);
            folder = inner.await?.unchecked_into();
        }
        let create = FileSystemGetFileOptions::new();
        create.set_create(true);
        let file = folder.get_file_handle_with_options(KEY_FILE, &create);
        let file: FileSystemFileHandle = file.await?.unchecked_into();
        let access = file.create_sync_access_handle().await?.unchecked_into();
        Ok(Self(SendWrapper::new(access)))
    }
}

impl Drop for KeyFile {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Slots for KeyFile {
    /// A slot that lies past the end of the file stays all zeros.
    fn read(&self, generation: u64) -> Result<Slot, Error> {
        let mut slot = Slot::new([0; SLOT_BYTES]);
        let read = (self.0).read_with_u8_array_and_options(&mut *slot, &at(generation));
        read.map(|_| slot).map_err(unusable)
    }

    fn write(&self, generation: u64, slot: &Slot) -> Result<(), Error> {
        let written = (self.0).write_with_u8_array_and_options(&**slot, &at(generation));
        if written.map_err(unusable)? != SLOT_BYTES as f64 {
            return Err(failed(Path::new(KEY_FILE), "it was only partly written"));
        }
        self.0.flush().map_err(unusable)
    }
}

fn at(generation: u64) -> FileSystemReadWriteOptions {
    let options = FileSystemReadWriteOptions::new();
    options.set_at(offset(generation) as f64);
    options
}

fn unusable(error: JsValue) -> Error {
    let cause = match error.dyn_ref::<DomException>() {
        Some(it) if it.name() == "NoModificationAllowedError" => {
            return Error::InUse("another worker has the home open".into());
        }
        Some(it) => format!("{}: {}", it.name(), it.message()),
        None => error.as_string().unwrap_or_else(|| format!("{error:?}")),
    };
    Error::Storage(format!(
        "this browser gives the page no lasting storage ({cause}); leave private browsing, allow \
         the site to store data, or free some space"
    ))
}
