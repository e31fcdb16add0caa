//! `sheaf-relay backup`.

use std::{
    fs,
    fs::File,
    io,
    io::{BufReader, BufWriter, IsTerminal, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use super::Outcome;
use crate::{
    Error,
    admin::operations,
    cli::settings::Settings,
    home::{Folder, backup},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A new file, or - for standard output. It will hold the realm's keys.
    #[arg(value_parser = super::path())]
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
    let Some(relay) = operations::ask(folder, "backup").await? else {
        return Ok(Folder::open_stopped(folder)
            .await?
            .back_up(sink)
            .map_err(failed)?);
    };
    let relay = relay.into_std()?;
    relay.set_nonblocking(false)?;
    Ok(backup::copy(BufReader::new(relay), sink).map_err(failed)?)
}

fn publish(file: &File, draft: &Path, path: &Path) -> io::Result<()> {
    file.sync_all()?;
    fs::rename(draft, path)?;
    File::open(std::path::absolute(path)?.with_file_name(""))?.sync_all()
}
