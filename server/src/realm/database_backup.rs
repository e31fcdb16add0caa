//! Backing up, checking and restoring a realm in PostgreSQL. The backup is the same as a folder's.

use std::{
    fs::{File, Permissions},
    io,
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
};

use sheaf_disk::{Disk, Options};
use sheaf_proto::{admin::CheckResponse, authority_fingerprint};
use tempfile::TempDir;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::{
    OpenRealm,
    archive::Kind,
    backup,
    database::{self, Terms},
    folder::{self, Folder},
    invites::Advertised,
    restore::{self, Journal, Loader},
};
use crate::{
    config::Config,
    error::Error,
    storage::{
        StorageError, export,
        journal::Contents,
        kv::{blob_path, inspect},
        postgres::{Connection, schema},
    },
};

/// A database as it was at one moment, while relays go on using it.
pub(crate) struct Snapshot {
    transaction: Connection,
    opened: OpenRealm,
    advertised: Advertised,
}

impl Snapshot {
    pub(crate) async fn take(config: &Config) -> Result<Self, Error> {
        database::check_settings(config)?;
        let storage = database::connect(config)?;
        let mut transaction = storage.database.snapshot().await?;
        schema::require(&mut transaction).await?;
        let (opened, advertised) = database::read(&mut transaction, &storage).await?;
        Ok(Self {
            transaction,
            opened,
            advertised,
        })
    }

    /// Writes a plain backup. It blocks.
    pub(crate) fn back_up(mut self, sink: impl Write) -> io::Result<()> {
        let OpenRealm {
            realm, authority, ..
        } = &self.opened;
        let realm = folder::realm_file(realm.name(), realm.suite().name());
        let realm = realm.map_err(io::Error::other)?;
        let addresses = folder::addresses_file(&self.advertised);
        let files: [(_, &[u8]); folder::FILES.len()] = [
            (folder::AUTHORITY, &authority.certificate),
            (folder::AUTHORITY_KEY, &authority.key),
            (folder::INVITE_KEY, self.opened.invite_key.0.expose()),
            (folder::ADDRESSES, addresses.as_bytes()),
            (folder::REALM, realm.as_bytes()),
        ];
        backup::write(sink, |archive| {
            for (name, contents) in files {
                archive.put(Kind::File, name.as_bytes(), contents)?;
            }
            let mut put =
                |kind, name: &[u8], value: &[u8]| archive.put(kind, name, value).map_err(failed);
            let snapshot = &mut self.transaction;
            let copy = async {
                export::rows(snapshot, &mut |key, value| put(Kind::Row, key, value)).await?;
                export::pieces(snapshot, |id, piece| put(Kind::Piece, &id, piece)).await
            };
            Handle::current().block_on(copy).map_err(io::Error::other)
        })
    }

    /// The journal, as the text of a folder's.
    pub(crate) async fn journal(self) -> Result<String, Error> {
        // The journal needs the connection.
        self.transaction.commit().await?;
        let mut contents =
            Contents::empty(authority_fingerprint(&self.opened.authority.certificate));
        contents.records = self.opened.journal.records().await?;
        Ok(contents.to_text())
    }

    /// Checks a copy of the rows, in a scratch folder. The blobs are read, and only their lengths kept.
    pub(crate) async fn check(mut self) -> Result<CheckResponse, Error> {
        let scratch = scratch()?;
        let disk = Disk::open(&scratch.path().join(folder::STORE), Options::default())?;
        let mut rows = Loader::new(&disk);
        let mut put = |key: &[u8], value: &[u8]| Ok(rows.put(key.into(), value.into())?);
        export::rows(&mut self.transaction, &mut put).await?;
        rows.flush()?;
        let lengthen = |id, piece: &[u8]| {
            let path = blob_path(scratch.path(), id);
            let file = File::options().append(true).create(true).open(&path);
            file.and_then(|it| it.set_len(it.metadata()?.len() + piece.len() as u64))
                .map_err(|cause| failed(Error::file(&path, cause)))
        };
        export::pieces(&mut self.transaction, lengthen).await?;
        self.transaction.commit().await?;
        let (realm, never) = (&self.opened.realm, CancellationToken::new());
        Ok(inspect::check(&disk, realm, scratch.path(), &never)?)
    }
}

/// Unpacks a backup in a scratch folder and checks it. Only a sound one goes into the database.
pub(crate) async fn restore(
    source: impl Read,
    config: &Config,
    journal: Journal<'_>,
    replace: bool,
) -> Result<CheckResponse, Error> {
    // Bad settings should fail before the unpacking, which may take long.
    database::check_settings(config)?;
    drop(database::connect(config)?.database.connection().await?);
    let needs_journal = matches!(journal, Journal::Missing);
    let journal = if needs_journal {
        Journal::Waived
    } else {
        journal
    };
    let (scratch, key_file) = (scratch()?, config.backup_key_file.as_deref());
    restore::restore(source, scratch.path(), key_file, journal).map_err(failed)?;
    let folder = Folder::open_stopped(scratch.path()).await?;
    let report = folder.check(&CancellationToken::new())?;
    if report.problems == 0 {
        let terms = Terms {
            replace,
            needs_journal,
        };
        folder.copy_to_database(config, terms).await?;
    }
    Ok(report)
}

/// A private folder in `TMPDIR`, which is deleted on drop.
fn scratch() -> Result<TempDir, Error> {
    let mut builder = tempfile::Builder::new();
    builder
        .prefix("sheaf-relay-")
        .permissions(Permissions::from_mode(0o700));
    builder
        .tempdir()
        .map_err(|cause| Error::file(&std::env::temp_dir(), cause))
}

fn failed(cause: impl ToString) -> StorageError {
    StorageError::Failed(cause.to_string())
}
