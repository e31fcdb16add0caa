//! The demos that run daemons, and the steps that the demo's containers run. The image has no
//! shell, so each step is a subcommand.

use std::{fs, io::Write, path::Path, time::Duration};

use futures_util::future::join_all;
use sheaf_daemon::{Config, Daemon, HomeArgs, Signals, random_token};
use sheaf_proto::daemon::GetStatusRequest;
use tempfile::NamedTempFile;
use tokio::time::{sleep, timeout};

use super::{
    bot,
    running::Running,
    setup,
    setup::Invite,
    visitors::{self, Host},
    web,
};
use crate::{
    args::{DemoArgs, DemoPart},
    failure::Failure,
    output::Output,
};

/// How long a daemon gets to answer a health check, and its requests to reach the relay at the end.
const PATIENCE: Duration = Duration::from_secs(5);

/// Runs until it is done or a signal comes, and returns the exit code.
pub(crate) async fn serve(
    args: &DemoArgs,
    home: &HomeArgs,
    output: &Output,
) -> Result<u8, Failure> {
    let mut signals = Signals::catch().map_err(Failure::new)?;
    let mut running = Running::default();
    let lasting = matches!(
        args.part,
        None | Some(DemoPart::Bot | DemoPart::Visitors(_))
    );
    let outcome = tokio::select! {
        // For what runs until it is stopped, a signal is a normal end.
        code = signals.next() => Ok(if lasting { 0 } else { code }),
        result = run(args, home, &mut running, output) => result.map(|()| 0),
    };
    let daemons = running.daemons.drain(..);
    let stopped = join_all(daemons.map(|it| it.shutdown(sleep(PATIENCE)))).await;
    let code = outcome?;
    stopped.into_iter().collect::<Result<(), _>>()?;
    Ok(code)
}

async fn run(
    args: &DemoArgs,
    home: &HomeArgs,
    running: &mut Running,
    output: &Output,
) -> Result<(), Failure> {
    match &args.part {
        None => web::run(args, running, output).await,
        Some(DemoPart::Token { file }) => write_token(file),
        Some(DemoPart::Health) => check_health(&home.config()?.home).await,
        Some(DemoPart::Bot) => {
            let mut config: Config = home.config()?;
            if let Some(typed) = home.passphrase()? {
                config.unlock_with(&typed)?;
            }
            let folder = config.home.clone();
            running.daemons.push(Daemon::start(config).await?);
            bot::run(&folder).await
        }
        Some(DemoPart::Visitors(args)) => {
            let page = visitors::page_folder(args.web_files.as_deref());
            if !visitors::has_page(&page) {
                visitors::announce_no_page(&page);
                return Ok(());
            }
            let home = home.config()?.home;
            match Host::open(&args.relay, &home, output).await?.run().await {}
        }
        Some(DemoPart::Setup(args)) => {
            let cast = setup::Cast {
                members: &args.members,
                guests: &args.guests,
                bot: args.bot.as_ref(),
                extras: Vec::new(),
            };
            setup::run(&cast, Invite::Command(&args.invite)).await?;
            match args.members.first() {
                Some(founder) => web::announce(&founder.home, output).await,
                None => Ok(()),
            }
        }
    }
}

/// Writes a random token unless the file already has one. The file appears atomically, and only its
/// owner can read it.
fn write_token(path: &Path) -> Result<(), Failure> {
    if fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() > 0) {
        return Ok(());
    }
    let write = || {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        writeln!(file, "{}", random_token().expose())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|it| it.error)
    };
    write().map_err(Failure::io("write", path))
}

async fn check_health(home: &Path) -> Result<(), Failure> {
    let silent = || Failure::new(format_args!("no daemon answers in {}", home.display()));
    let ask = async {
        let mut api = sheaf_daemon::connect(home).await?.ok_or_else(silent)?;
        api.get_status(GetStatusRequest {}).await?;
        Ok(())
    };
    timeout(PATIENCE, ask).await.map_err(|_| silent())?
}
