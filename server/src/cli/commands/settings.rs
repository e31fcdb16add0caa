//! `sheaf-relay settings`.

use crate::cli::{
    common::{Outcome, say},
    settings::Settings,
};

pub(super) fn run(settings: Settings) -> Outcome {
    for (key, (value, source)) in &settings.given {
        say(format!("{key} = {value}  # {source}"))?;
    }
    Ok(())
}
