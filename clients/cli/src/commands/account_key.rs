//! `sheaf account replace-key`.

use serde_json::json;
use sheaf_proto::daemon::{Reason, ReplaceAccountKeyRequest};

use super::{account::with_phrase, device};
use crate::{
    failure::Failure,
    input,
    output::Output,
    session::{Api, Session},
    terminal::tell,
};

pub(super) async fn replace(
    typed: &[String],
    yes: bool,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    let keep = match device::list(session).await {
        // A device that a thief has shut out cannot ask, so it needs whole ids.
        Err(failure) if failure.reason == Reason::Revoked => typed.to_vec(),
        listed => {
            let mut devices = listed?;
            let keep = typed
                .iter()
                .map(|it| Ok(device::find(&devices, it)?.id.clone()));
            let keep = keep.collect::<Result<Vec<_>, Failure>>()?;
            devices.retain(|it| !it.this_device && !keep.contains(&it.id));
            if !yes && !devices.is_empty() {
                return Err(Failure::new("this would revoke these devices for good")
                    .details(devices.iter().map(device::describe))
                    .hint("name your own with --keep DEVICE, and add --yes to revoke the rest"));
            }
            keep
        }
    };
    let call = async |recovery_phrase| {
        let request = ReplaceAccountKeyRequest {
            keep: keep.clone(),
            recovery_phrase,
        };
        session.ask(Api::replace_account_key, request).await
    };
    let phrase = with_phrase(input::recovery_phrase, call)
        .await?
        .recovery_phrase;
    tell(
        "note",
        "write down these words; the old ones are no longer the account",
    );
    output.result(&json!({ "phrase": phrase }), [phrase])
}
