//! `sheaf home`: what is done to a home that nothing has open.

use serde_json::json;
use sheaf_daemon::{Config, Daemon};
use sheaf_proto::daemon::Reason;

use crate::{args::FolderCommand, failure::Failure, output::Output};

pub(crate) async fn run(
    FolderCommand::Delete { yes, with_copies }: FolderCommand,
    config: Config,
    output: &Output,
) -> Result<(), Failure> {
    let home = config.home.display().to_string();
    if !yes {
        return Err(Failure::new(format_args!(
            "this erases the keys and the history in {home}"
        ))
        .hint("revoke the device first, and add --yes if you mean it"));
    }
    let deleted = Daemon::delete_home(config, with_copies)
        .await
        .map_err(Failure::from);
    deleted.map_err(|failure| match failure.reason {
        Reason::Keyring => failure.hint("without --with-copies it needs no keyring"),
        Reason::NotRegistered => {
            Failure::new(format_args!("there is no home in {home}")).hint("give another --home")
        }
        _ => failure,
    })?;
    let line = format!("Deleted the home in {home}.");
    output.result(&json!({ "home": home, "deleted": true }), [line])
}
