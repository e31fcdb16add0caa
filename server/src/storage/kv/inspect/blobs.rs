//! Checks blobs against their files, and against what is counted of them.

use std::{collections::BTreeMap, fs::File, io, path::Path};

use super::{Check, Table, blob_in};
use crate::storage::{
    Stored,
    kv::{blob_path, blobs::UsageRow},
};

impl Check<'_> {
    pub(super) fn blobs(&mut self, folder: &Path) -> Stored<()> {
        // Bytes and blobs by owner, and under no owner for all.
        let mut usage = BTreeMap::<Vec<u8>, (u64, u64)>::new();
        self.each(Table::Blob, "blob", |this, id, value| {
            this.report.blobs += 1;
            let Some((id, blob)) = blob_in(&Table::Blob.key(&[id]), value) else {
                this.problem("its row is not valid");
                return Ok(());
            };
            this.expect(blob.stored <= blob.size, "it holds more than its size");
            this.blob_file(&blob_path(folder, id), blob.stored);
            for owner in [blob.owner, Vec::new()] {
                let (bytes, blobs) = usage.entry(owner).or_default();
                (*bytes, *blobs) = (bytes.saturating_add(blob.size), *blobs + 1);
            }
            Ok(())
        })?;
        self.each(Table::BlobUsage, "blobs of", |this, owner, value| {
            if owner.is_empty() {
                this.subject = "all blobs".into();
            }
            let found = usage.remove(owner).unwrap_or_default();
            if let Some(row) = this.decode::<UsageRow>("their count", value) {
                this.expect((row.bytes, row.blobs) == found, "their count is wrong");
            }
            Ok(())
        })?;
        self.subject = "all blobs".into();
        self.expect(usage.is_empty(), "some are not counted");
        Ok(())
    }

    /// Reads every byte, so that a failing disk shows.
    fn blob_file(&mut self, path: &Path, stored: u64) {
        match File::open(path).and_then(|mut file| io::copy(&mut file, &mut io::sink())) {
            Ok(found) if found >= stored => {}
            Ok(found) => self.problem(format_args!("its file has {found} of {stored} bytes")),
            Err(_) if stored == 0 => {}
            Err(cause) => self.problem(format_args!("its file cannot be read: {cause}")),
        }
    }
}
