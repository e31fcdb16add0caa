//! `sheaf web`: a new link to the web chat.

use std::path::Path;

use serde_json::json;
use sheaf_proto::daemon::CreateWebLinkRequest;

use crate::{failure::Failure, output::Output};

pub(crate) async fn print_link(home: &Path, output: &Output) -> Result<(), Failure> {
    let url = link(home).await?;
    output.result(&json!({ "url": url }), [url.as_str()])
}

/// It starts no daemon, since one that ends with the command serves no page.
pub(crate) async fn link(home: &Path) -> Result<String, Failure> {
    let mut api = sheaf_daemon::connect(home).await?.ok_or_else(|| {
        Failure::new(format_args!("no daemon answers in {}", home.display()))
            .hint("start `sheafd --web` on this home, or give another --home")
    })?;
    let made = api.create_web_link(CreateWebLinkRequest {}).await?;
    Ok(made.into_inner().url)
}
