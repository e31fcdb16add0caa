//! `sheaf-relay backup`.

use std::{
    fs,
    fs::File,
    io,
    io::{BufWriter, Cursor, IsTerminal, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use sheaf_proto::admin::{
    BackUpRequest, BackUpResponse, folder_service_client::FolderServiceClient,
};
use tokio::{runtime::Handle, task::block_in_place};
use tonic::Streaming;

use crate::{
    cli::{
        client,
        common::{Outcome, note, path},
        settings::Settings,
    },
    config::Config,
    error::Error,
    realm::{
        backup,
        backup_key::BackupKey,
        folder::{self, Folder},
    },
};

const NO_KEY: &str = "a backup holds the realm's keys; name a file for the key that encrypts it with \
    --backup-key-file FILE, which is made if it is missing, or give --plain";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A new file, or - for standard output.
    #[arg(value_parser = path())]
    file: PathBuf,
    /// Do not encrypt it. Whoever has it can then pose as the relay.
    #[arg(long)]
    plain: bool,
    /// Write only a cluster's journal, which a restore into a new database needs. It holds no keys,
    /// and is not encrypted.
    #[cfg(feature = "cluster")]
    #[arg(long, conflicts_with = "plain")]
    only_journal: bool,
}

pub(super) async fn run(args: Args, settings: Settings) -> Outcome {
    let (config, path) = (&settings.config, &args.file);
    if path == Path::new("-") {
        if io::stdout().is_terminal() {
            return Err("a backup is not for a terminal; give a file, or redirect it".into());
        }
        return write(config, &args, io::stdout()).await;
    }
    if path.symlink_metadata().is_ok() {
        return Err(format!("{path:?} exists; give a new name").into());
    }
    // Only a whole backup gets the name.
    let draft = path.with_added_extension(format!("{:08x}.partial", rand::random::<u32>()));
    let at = |cause| Error::file(path, cause);
    let mut options = File::options();
    let file = options
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&draft);
    let file = file.map_err(at)?;
    let outcome = write(config, &args, &file).await;
    let outcome = outcome.and_then(|()| Ok(publish(&file, &draft, path).map_err(at)?));
    if outcome.is_err() {
        // The first error is the one to report.
        let _ = fs::remove_file(&draft);
    }
    outcome
}

async fn write(config: &Config, args: &Args, sink: impl Write) -> Outcome {
    let sink = BufWriter::new(sink);
    // It is called only once a realm has been found, since it may make a file.
    let key = || (!args.plain).then(|| key(config)).transpose();
    let failed = |why| format!("no backup was made: {why}");
    #[cfg(feature = "cluster")]
    if args.only_journal && !config.is_clustered() {
        return Err("--only-journal is for a cluster; a folder's journal is a file to copy".into());
    } else if config.is_clustered() {
        let snapshot = crate::realm::database_backup::Snapshot::take(config).await?;
        if args.only_journal {
            let mut sink = sink;
            sink.write_all(snapshot.journal().await?.as_bytes())?;
            return Ok(sink.flush()?);
        }
        let key = key()?;
        let copy = || backup::seal(sink, key.as_ref(), |sink| snapshot.back_up(sink));
        return Ok(block_in_place(copy).map_err(failed)?);
    }
    let folder = config.folder()?;
    let Some(channel) = client::running(folder).await? else {
        let folder = Folder::open_stopped(folder).await?;
        let outcome = backup::seal(sink, key()?.as_ref(), |sink| folder.back_up(sink));
        return Ok(outcome.map_err(failed)?);
    };
    let answer = FolderServiceClient::new(channel)
        .back_up(BackUpRequest {})
        .await?;
    let source = Chunks(answer.into_inner(), Cursor::default());
    let key = key()?;
    let copy = || backup::seal(sink, key.as_ref(), |sink| backup::copy(source, sink));
    Ok(block_in_place(copy).map_err(failed)?)
}

/// Reads or makes the key. It has no default: one in the folder would be lost just when it is needed.
fn key(config: &Config) -> Outcome<BackupKey> {
    let path = config.backup_key_file.as_ref().ok_or(NO_KEY)?;
    if BackupKey::make_if_missing(path)? {
        note(format!(
            "the backup is encrypted with a new key, {path:?}, and cannot be restored without it; \
             keep a copy of that file on another machine, apart from the backups"
        ));
    }
    Ok(BackupKey::read(path)?)
}

/// Reads a running relay's backup, blocking while it waits. The second field is the latest chunk.
struct Chunks(Streaming<BackUpResponse>, Cursor<Vec<u8>>);

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.1.position() == self.1.get_ref().len() as u64 {
            let next = Handle::current().block_on(self.0.message());
            let lost = |_| io::Error::other("the relay stopped before the end of it");
            match next.map_err(lost)? {
                Some(BackUpResponse { chunk }) => self.1 = Cursor::new(chunk),
                None => break,
            }
        }
        self.1.read(buffer)
    }
}

fn publish(file: &File, draft: &Path, path: &Path) -> io::Result<()> {
    file.sync_all()?;
    fs::rename(draft, path)?;
    folder::sync_name(path)
}
