//! The arguments of the commands about the list of conversations.

use clap::Subcommand;

use super::Target;
use crate::show::duration;

#[derive(Subcommand)]
pub(crate) enum ListCommand {
    /// List the conversations with their last messages, the latest first
    List {
        /// List the archive instead
        #[arg(long)]
        archived: bool,
        /// How many at most, up to 1,000
        #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
        #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000))]
        limit: u32,
        /// Only those after this cursor, which the last page names
        #[arg(long, value_name = "CURSOR")]
        after: Option<String>,
    },
    /// Be notified of nothing but mentions in a conversation
    Mute {
        #[command(flatten)]
        switch: Switch,
        /// For how long, such as 8h or "7 days" [default: for good]
        #[arg(long = "for", value_name = "TIME", value_parser = duration::parse, conflicts_with = "off")]
        time: Option<u64>,
    },
    /// Move a conversation from the list to the archive
    Archive(Switch),
    /// Keep a conversation at the top of the list
    Pin(Switch),
    /// Show a conversation as unread until it is next marked as read
    MarkUnread(Switch),
}

#[derive(clap::Args)]
pub(crate) struct Switch {
    #[command(flatten)]
    pub(crate) target: Target,
    /// Undo that
    #[arg(long)]
    pub(crate) off: bool,
}
