//! The arguments that `group state` and `account state` share.

use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct StateArgs {
    /// The key to print or change [default: list them all]
    pub(crate) key: Option<String>,
    /// Its new value, or - to read it from stdin
    #[arg(allow_hyphen_values = true, group = "change")]
    pub(crate) value: Option<String>,
    /// Its new value as the bytes of a file, or with - of stdin
    #[arg(long, value_name = "PATH", group = "change", requires = "key")]
    pub(crate) file: Option<PathBuf>,
    /// Remove the key
    #[arg(long, group = "change", requires = "key")]
    pub(crate) remove: bool,
}
