//! What the commands share: their result, and the forms of paths and dates.

use std::{fmt::Display, io, io::Write, path::PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use sheaf_proto::path::expand_home;
use time::OffsetDateTime;

pub(super) type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Parses a path. It expands `~`, since no shell does so for a systemd unit or a crontab.
pub(super) fn path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(expand_home)
}

/// Formats seconds since 1970 in UTC, to the minute.
pub(super) fn date(seconds: u64) -> String {
    let Ok(Ok(time)) = i64::try_from(seconds).map(OffsetDateTime::from_unix_timestamp) else {
        return seconds.to_string();
    };
    format!("{}T{:02}:{:02}Z", time.date(), time.hour(), time.minute())
}

/// Prints a line. Unlike `println!`, it gives an error and no panic if standard output is closed.
pub(super) fn say(line: impl Display) -> Outcome {
    Ok(writeln!(io::stdout(), "{line}")?)
}

/// Tells the operator something on standard error, whatever the log's level.
pub(super) fn note(line: impl Display) {
    // There is nowhere to report a closed stderr.
    let _ = writeln!(io::stderr(), "note: {line}");
}
