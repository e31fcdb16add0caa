//! Checks a snapshot of a store for damage, for `sheaf-relay check`.

mod blobs;
mod directory;
mod groups;
mod reports;

use std::{fmt::Display, path::Path};

use prost::Message;
use sheaf_disk::Store;
use sheaf_proto::{Realm, admin::CheckResponse};
use tokio_util::sync::CancellationToken;

use super::layout::{Table, rows};
use crate::storage::{Blob, BlobId, StorageError, Stored};

const LISTED_PROBLEMS: usize = 1_000;

/// Fails only if the store cannot be read or `stop` is cancelled. Damage goes into the report.
pub(crate) fn check(
    store: &dyn Store,
    realm: &Realm,
    blobs: &Path,
    stop: &CancellationToken,
) -> Stored<CheckResponse> {
    let mut check = Check {
        store,
        realm,
        stop,
        report: CheckResponse::default(),
        subject: String::new(),
    };
    check.directory()?;
    check.groups()?;
    check.blobs(blobs)?;
    check.reports()?;
    Ok(check.report)
}

/// The blob that a row describes, if it describes one.
pub(crate) fn blob_in(key: &[u8], value: &[u8]) -> Option<(BlobId, Blob)> {
    let id = key.strip_prefix(&[Table::Blob as u8])?;
    Some((id.try_into().ok()?, Blob::decode(value).ok()?))
}

struct Check<'a> {
    store: &'a dyn Store,
    realm: &'a Realm,
    stop: &'a CancellationToken,
    report: CheckResponse,
    /// What the next problems are about.
    subject: String,
}

impl Check<'_> {
    /// Visits a table's rows, each with its key less the table's byte.
    fn each(
        &mut self,
        table: Table,
        noun: &str,
        mut visit: impl FnMut(&mut Self, &[u8], &[u8]) -> Stored<()>,
    ) -> Stored<()> {
        for row in rows(self.store, table.range(&[])) {
            let (key, value) = row?;
            self.go_on()?;
            self.subject = format!("{noun} {}", hex::encode(&key[1..]));
            visit(self, &key[1..], &value)?;
        }
        Ok(())
    }

    fn go_on(&self) -> Stored<()> {
        if self.stop.is_cancelled() {
            return Err(StorageError::Failed("the check was stopped".into()));
        }
        Ok(())
    }

    fn problem(&mut self, what: impl Display) {
        self.report.problems += 1;
        if self.report.listed.len() < LISTED_PROBLEMS {
            let line = format!("{}: {what}", self.subject);
            self.report.listed.push(line.replace(char::is_control, " "));
        }
    }

    fn expect(&mut self, holds: bool, otherwise: &str) {
        if !holds {
            self.problem(otherwise);
        }
    }

    fn valid<T>(&mut self, what: &str, outcome: Result<T, impl Display>) -> Option<T> {
        outcome
            .map_err(|why| self.problem(format_args!("{what} is not valid: {why}")))
            .ok()
    }

    fn decode<T: Message + Default>(&mut self, what: &str, value: &[u8]) -> Option<T> {
        self.valid(what, T::decode(value))
    }

    /// A row that must be there.
    fn need_bytes(&mut self, what: &str, key: &[u8]) -> Stored<Option<Vec<u8>>> {
        let value = self.store.get(key)?;
        if value.is_none() {
            self.problem(format_args!("{what} is missing"));
        }
        Ok(value)
    }

    fn need<T: Message + Default>(&mut self, what: &str, key: &[u8]) -> Stored<Option<T>> {
        let value = self.need_bytes(what, key)?;
        Ok(value.and_then(|value| self.decode(what, &value)))
    }
}
