//! `sheaf-relay settings`.

use std::{io, io::Write};

use super::Outcome;
use crate::cli::settings::Settings;

pub(super) fn run(settings: Settings) -> Outcome {
    for (key, (value, source)) in &settings.given {
        writeln!(io::stdout(), "{key} = {value}  # {source}")?;
    }
    Ok(())
}
