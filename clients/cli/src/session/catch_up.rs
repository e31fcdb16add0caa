//! Catching up with the relay, and doing without it.

use sheaf_proto::daemon::{Reason, SyncRequest};

use super::{Api, Session, Wait};
use crate::{failure::Failure, terminal::tell};

/// How long catching up waits for a silent relay, if the command can do without it.
const BRIEF_SILENCE_MS: u32 = 3_000;

impl Session {
    /// Catches up with the relay. If that fails but the home can still be used, the cause is
    /// returned as `Ok(Some(_))`.
    pub(crate) async fn catch_up(&mut self, wait: Wait) -> Result<Option<Failure>, Failure> {
        let max_silence_ms = match wait {
            Wait::Fully => 0,
            Wait::Briefly => BRIEF_SILENCE_MS,
        };
        match self.ask(Api::sync, SyncRequest { max_silence_ms }).await {
            Ok(_) => Ok(None),
            Err(failure) if is_about_the_relay(&failure) => Ok(Some(failure)),
            // A home that is open can still be read on a full disk.
            Err(failure) if failure.reason == Reason::Storage && self.api.is_some() => {
                Ok(Some(failure))
            }
            Err(failure) => Err(failure),
        }
    }

    /// Catches up before something is shown, and says so if it cannot.
    pub(crate) async fn catch_up_to_show(&mut self, wait: Wait) -> Result<(), Failure> {
        if let Some(failure) = self.catch_up(wait).await? {
            tell(
                "note",
                &format!("this may be out of date: {}", failure.message),
            );
        }
        Ok(())
    }

    /// Gives requests that were queued in the background a chance to be sent before the command
    /// ends.
    pub(crate) async fn flush(&mut self, what: &str) -> Result<(), Failure> {
        if let Some(failure) = self.catch_up(Wait::Briefly).await? {
            tell("note", &format!("{what}: {}", failure.message));
        }
        Ok(())
    }
}

fn is_about_the_relay(failure: &Failure) -> bool {
    matches!(
        failure.reason,
        Reason::Offline
            | Reason::Relay
            | Reason::Incompatible
            | Reason::Revoked
            | Reason::Suspended
            | Reason::Deleted
            | Reason::Limit
    )
}
