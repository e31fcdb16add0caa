//! `sheaf-relay restore`.

use std::{
    fs::File,
    io,
    io::BufReader,
    path::{Path, PathBuf},
};

use super::check;
use crate::{
    cli::{
        common::{Outcome, path},
        settings::Settings,
    },
    error::Error,
    realm::backup,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The backup, or - for standard input.
    #[arg(value_parser = path())]
    file: PathBuf,
}

pub(super) async fn run(args: Args, settings: Settings) -> Outcome {
    let (folder, path) = (settings.config.folder()?, &args.file);
    if path == Path::new("-") {
        backup::restore(io::stdin().lock(), folder)?;
    } else {
        let file = File::open(path).map_err(|cause| Error::file(path, cause))?;
        backup::restore(BufReader::new(file), folder)?;
    }
    let checked = check::stopped(folder).await;
    checked.map_err(|why| format!("the backup is restored, but {why}").into())
}
