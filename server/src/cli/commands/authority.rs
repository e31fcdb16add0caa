//! `sheaf-relay authority`.

use std::path::Path;

use crate::{
    cli::{
        common::{Outcome, say},
        settings::Settings,
    },
    config::Config,
    error::Error,
    net::tls::{Authority, pem},
    realm::folder,
};

pub(super) async fn run(settings: Settings) -> Outcome {
    let authority = find(&settings.config).await?;
    say(pem("CERTIFICATE", &authority.certificate).trim_end())
}

async fn find(config: &Config) -> Result<Authority, Error> {
    #[cfg(feature = "cluster")]
    if config.is_clustered() {
        use crate::realm::database::{Opener, open};
        let (opened, _) = open(config, &Default::default(), Opener::Command).await?;
        return Ok(opened.authority);
    }
    in_folder(config.folder()?)
}

pub(super) fn in_folder(data: &Path) -> Result<Authority, Error> {
    if !data.join(folder::REALM).exists() {
        return Err(Error::NoRelay(data.to_owned()));
    }
    folder::authority(data)
}
