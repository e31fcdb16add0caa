//! What the commands share: their result, and the forms of paths and dates.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use sheaf_proto::path::expand_home;

pub(super) type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// A unit or a crontab may give an argument with a `~` that no shell has expanded.
pub(super) fn path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(expand_home)
}

/// In UTC, to the minute.
pub(super) fn date(seconds: u64) -> String {
    let time = i64::try_from(seconds)
        .ok()
        .and_then(|it| time::OffsetDateTime::from_unix_timestamp(it).ok());
    time.map_or_else(
        || seconds.to_string(),
        |it| {
            format!(
                "{}-{:02}-{:02}T{:02}:{:02}Z",
                it.year(),
                u8::from(it.month()),
                it.day(),
                it.hour(),
                it.minute()
            )
        },
    )
}
