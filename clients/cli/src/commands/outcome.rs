//! Reporting how a request ended: carried out, or queued.

use serde_json::Value;
use sheaf_proto::daemon::{Queued, Reason};

use crate::{
    failure::{Exit, Failure},
    output::Output,
    terminal::{Line, tell},
};

/// For a result that has JSON but no text.
pub(super) const SILENT: [Line; 0] = [];

/// For [`Session::flush`](crate::session::Session::flush), after a change that concerns only this account.
pub(super) const OTHER_DEVICES: &str = "any other devices of yours learn of it later";

/// If the request was queued, tells the user so. Returns the exit code for either case.
pub(super) fn announce(queued: Option<&Queued>, what: &str) -> Exit {
    let Some(queued) = queued else {
        return Exit::Success;
    };
    tell(
        "queued",
        &format!("{what} is stored, but has to wait: {}", queued.message),
    );
    let when = if queued.reason() == Reason::Offline {
        "the relay is back"
    } else {
        "it can"
    };
    let hint =
        format!("do not repeat it; sheafd or any command (`sheaf sync`) sends it once {when}");
    tell("hint", &hint);
    Exit::Queued
}

/// Prints the result of a request. If printing fails, a queued request still exits as queued, and a
/// closed stdout is not an error.
pub(super) fn conclude(
    exit: Exit,
    output: &Output,
    value: &Value,
    lines: impl IntoIterator<Item = impl Into<Line>>,
) -> Result<Exit, Failure> {
    match output.result(value, lines) {
        Err(failure) if exit == Exit::Success && !failure.is_unread() => Err(failure),
        Err(failure) => {
            failure.report();
            Ok(exit)
        }
        Ok(()) => Ok(exit),
    }
}
