//! Checks reports against their evidence, and against their reporters' lists.

use sheaf_proto::Evidence;

use super::{Check, Table};
use crate::storage::{Report, Stored};

impl Check<'_> {
    pub(super) fn reports(&mut self) -> Stored<()> {
        self.each(Table::Report, "report", |this, id, value| {
            if let Some(Report { reporter, .. }) = this.decode("its row", value) {
                let key = Table::Reporter.key(&[&reporter, id]);
                this.need_bytes("its place in its reporter's list", &key)?;
            }
            if let Some(evidence) = this.need("its evidence", &Table::Evidence.key(&[id]))? {
                this.valid("its evidence", Evidence::verify(this.realm, &evidence));
            }
            Ok(())
        })?;
        self.each(Table::Reporter, "reporter and report", |this, key, _| {
            let id = key.get(32..).unwrap_or_default();
            this.need_bytes("its row", &Table::Report.key(&[id]))
                .map(drop)
        })
    }
}
