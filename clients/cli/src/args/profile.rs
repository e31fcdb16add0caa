//! The arguments of `profile`.

use std::path::PathBuf;

use clap::Subcommand;

use super::SavePlace;

#[derive(Subcommand)]
pub(crate) enum ProfileCommand {
    /// Show a display name, and whether there is an avatar
    Show {
        /// An account that shares a conversation with you [default: yours]
        name: Option<String>,
    },
    /// Change what the members of your conversations see of you
    Set(ProfileSettings),
    /// Save an avatar
    SaveAvatar {
        /// Your account, or one that shares a conversation with you
        name: String,
        #[command(flatten)]
        place: SavePlace,
    },
}

#[derive(clap::Args)]
#[group(required = true)]
pub(crate) struct ProfileSettings {
    /// A display name of up to 128 bytes, or "" for none
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub(crate) name: Option<String>,
    /// A PNG, JPEG, WebP or GIF file under 256 KiB, or - for stdin
    #[arg(long, value_name = "PATH")]
    pub(crate) avatar: Option<PathBuf>,
    /// Have no avatar
    #[arg(long, conflicts_with = "avatar")]
    pub(crate) no_avatar: bool,
}
