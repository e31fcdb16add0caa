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
        common::{Outcome, path},
        settings::Settings,
    },
    error::Error,
    realm::{backup, folder::Folder},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A new file, or - for standard output. It will hold the realm's keys.
    #[arg(value_parser = path())]
    file: PathBuf,
}

pub(super) async fn run(args: Args, settings: Settings) -> Outcome {
    let (folder, path) = (settings.config.folder()?, &args.file);
    if path == Path::new("-") {
        if io::stdout().is_terminal() {
            return Err("a backup is not for a terminal; give a file, or redirect it".into());
        }
        return write(folder, io::stdout()).await;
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
    let outcome = write(folder, &file).await;
    let outcome = outcome.and_then(|()| Ok(publish(&file, &draft, path).map_err(at)?));
    if outcome.is_err() {
        // The first error is the one to report.
        let _ = fs::remove_file(&draft);
    }
    outcome
}

async fn write(folder: &Path, sink: impl Write) -> Outcome {
    let sink = BufWriter::new(sink);
    let failed = |why| format!("no backup was made: {why}");
    let Some(channel) = client::running(folder).await? else {
        return Ok(Folder::open_stopped(folder)
            .await?
            .back_up(sink)
            .map_err(failed)?);
    };
    let answer = FolderServiceClient::new(channel)
        .back_up(BackUpRequest {})
        .await?;
    let source = Chunks(answer.into_inner(), Cursor::default());
    Ok(block_in_place(|| backup::copy(source, sink)).map_err(failed)?)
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
    File::open(std::path::absolute(path)?.with_file_name(""))?.sync_all()
}
