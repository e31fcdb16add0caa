//! `sheaf-relay restore`.

use std::{
    fs::File,
    io,
    io::{BufReader, Read},
    path::{Path, PathBuf},
};

use super::check;
use crate::{
    cli::{
        common::{Outcome, note, path},
        settings::Settings,
    },
    error::Error,
    realm::{
        journal::exists,
        restore::{Journal, restore},
    },
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The backup, or - for standard input.
    #[arg(value_parser = path())]
    file: PathBuf,
    /// The relay's latest journal, if the setting journal.file does not name it.
    #[arg(long, value_name = "FILE", value_parser = path())]
    journal: Option<PathBuf>,
    /// Go on if there is no journal. That undoes the suspensions, deletions and revoked invites
    /// since the backup.
    #[arg(long, conflicts_with = "journal")]
    without_journal: bool,
    /// In a cluster, replace the same realm if the database holds it. Its journal stays.
    #[cfg(feature = "cluster")]
    #[arg(long)]
    replace: bool,
}

pub(super) async fn run(args: Args, settings: Settings) -> Outcome {
    let path = &args.file;
    let key_file = settings.config.backup_key_file.as_deref();
    let journal = match (&args.journal, &settings.config.journal_file) {
        (Some(given), _) => Journal::At(given),
        (None, Some(set)) if exists(set)? => Journal::At(set),
        _ if args.without_journal => Journal::Waived,
        _ => Journal::Missing,
    };
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin().lock())
    } else {
        let file = File::open(path).map_err(|cause| Error::file(path, cause))?;
        Box::new(BufReader::new(file))
    };
    #[cfg(feature = "cluster")]
    if settings.config.is_clustered() {
        use crate::realm::database_backup::restore;
        let report = restore(source, &settings.config, journal, args.replace).await?;
        return check::print_of("nothing is restored, since the backup", &report);
    } else if args.replace {
        return Err("--replace is for a cluster; move the folder aside instead".into());
    }
    let folder = settings.config.folder()?;
    restore(source, folder, key_file, journal)?;
    if let Journal::Missing = journal {
        note(
            "the backup is of version 1, which kept no journal, so the suspensions, deletions and \
             revoked invites since then are undone; if the relay has been upgraded since, copy its \
             file `journal` into the new folder before you start it",
        );
    }
    let checked = check::stopped(folder).await;
    checked.map_err(|why| format!("the backup is restored, but {why}").into())
}
