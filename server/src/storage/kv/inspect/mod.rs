//! Reads a whole store that does not change meanwhile, to back it up or to check it.

mod blobs;
mod directory;
mod groups;

use std::{fmt::Display, path::Path};

pub(crate) use blobs::blob_in;
use prost::Message;
use serde::{Deserialize, Serialize};
use sheaf_disk::Store;
use sheaf_proto::Realm;
use tokio_util::sync::CancellationToken;

use super::layout::{Table, rows};
use crate::storage::{StorageError, Stored};

/// What a check went through, and what it found.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Report {
    pub(crate) accounts: u64,
    pub(crate) groups: u64,
    pub(crate) entries: u64,
    pub(crate) blobs: u64,
    pub(crate) problems: u64,
    /// The first of the problems.
    pub(crate) listed: Vec<String>,
}

const LISTED_PROBLEMS: usize = 1_000;

/// Fails only if the store cannot be read or `stop` is cancelled. Damage goes into the report.
pub(crate) fn check(
    store: &dyn Store,
    realm: &Realm,
    blobs: &Path,
    stop: &CancellationToken,
) -> Stored<Report> {
    let mut check = Check {
        store,
        realm,
        stop,
        report: Report::default(),
        subject: String::new(),
    };
    check.directory()?;
    check.groups()?;
    check.blobs(blobs)?;
    Ok(check.report)
}

struct Check<'a> {
    store: &'a dyn Store,
    realm: &'a Realm,
    stop: &'a CancellationToken,
    report: Report,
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
