//! `sheaf-relay settings`.

use std::{io, io::Write};

use crate::cli::{common::Outcome, settings::Settings};

pub(super) fn run(settings: Settings) -> Outcome {
    for (key, (value, source)) in &settings.given {
        writeln!(io::stdout(), "{key} = {value}  # {source}")?;
    }
    Ok(())
}
