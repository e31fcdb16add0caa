//! `sheaf-relay certify`.

use super::Outcome;
use crate::{cli::settings::Settings, net::kemtls};

pub(super) fn run(settings: &Settings) -> Outcome {
    let keys = settings.config.kemtls.as_deref();
    let keys = keys.ok_or("give --kemtls-folder DIR, for the certificate and its key")?;
    Ok(kemtls::certify(settings.config.folder()?, keys)?)
}
