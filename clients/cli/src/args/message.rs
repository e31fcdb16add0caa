//! The arguments of the commands about messages.

use std::path::PathBuf;

use clap::Subcommand;

use super::Target;

#[derive(Subcommand)]
pub(crate) enum MessageCommand {
    /// Send a message or a file; exits with 75 if it had to be queued
    Send(Box<SendArgs>),
    /// Print all that has happened in a group, and with --follow what happens next
    Read(ReadArgs),
    /// Print a group's latest messages, with the state of yours
    History {
        #[command(flatten)]
        target: Target,
        /// How many at most, up to 1,000
        #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
        #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000))]
        limit: u32,
        /// Only those before this position, which the last page names
        #[arg(long, value_name = "POSITION")]
        before: Option<u64>,
    },
    /// Print a page of a conversation, with joins and other news between its messages
    Timeline(TimelineArgs),
    /// Find messages, the newest first
    Search(SearchArgs),
    /// Print one message, with who has reacted to it and read it
    Show(MessageTarget),
    /// Save a message's file
    Save {
        #[command(flatten)]
        target: MessageTarget,
        #[command(flatten)]
        place: SavePlace,
    },
    /// Send a copy of a message, with its file, to another conversation
    Forward {
        #[command(flatten)]
        target: MessageTarget,
        /// Where the copy goes, given as GROUP is
        to: String,
        /// Make the command safe to repeat: with the same key, nothing is sent twice
        #[arg(long)]
        key: Option<String>,
    },
    /// Replace the text, or an app's content, of a message of yours
    Edit {
        #[command(flatten)]
        target: MessageTarget,
        /// The new text, in quotes if it has spaces, or - to read it from stdin
        #[arg(allow_hyphen_values = true, required_unless_present = "content_type")]
        text: Option<String>,
        #[command(flatten)]
        unquoted: Unquoted,
        #[command(flatten)]
        custom: CustomArgs,
    },
    /// Delete a message for everybody: one of yours or, as an admin, any
    Delete {
        #[command(flatten)]
        target: MessageTarget,
        /// With --for-me, further messages
        #[arg(value_name = "MESSAGE", requires = "for_me")]
        others: Vec<String>,
        /// Erase it only on your own devices, whoever wrote it
        #[arg(long)]
        for_me: bool,
    },
    /// Show somebody's message to the relay's operator, with proof of who sent it
    Report {
        #[command(flatten)]
        target: MessageTarget,
        /// What the operator should know, in up to 1,024 bytes, or - to read it from stdin
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: Option<String>,
    },
    /// React to a message
    React {
        #[command(flatten)]
        target: MessageTarget,
        /// An emoji, or any text of up to 64 bytes
        #[arg(allow_hyphen_values = true)]
        emoji: String,
        /// Take the reaction back
        #[arg(long)]
        remove: bool,
    },
    /// Mark messages as read, and tell their senders
    MarkRead {
        #[command(flatten)]
        target: Target,
        /// The last one that you have read [default: the newest]
        message: Option<String>,
        /// Tell nobody, not even your other devices
        #[arg(long)]
        no_receipt: bool,
    },
    /// Tell the members who are online that you are typing; it shows for 6 seconds
    Typing {
        #[command(flatten)]
        target: Target,
        /// Tell them that you have stopped
        #[arg(long)]
        stop: bool,
    },
}

#[derive(clap::Args)]
pub(crate) struct MessageTarget {
    #[command(flatten)]
    pub(crate) within: Target,
    /// The message's id, or the start of it
    pub(crate) message: String,
}

#[derive(clap::Args)]
pub(crate) struct SendArgs {
    #[command(flatten)]
    pub(crate) target: Target,
    /// The message, in quotes if it has spaces, or - to read it from stdin
    #[arg(allow_hyphen_values = true, required_unless_present_any = ["file", "content_type"])]
    pub(crate) text: Option<String>,
    #[command(flatten)]
    unquoted: Unquoted,
    /// Attach a file, or with - what is on stdin
    #[arg(long, value_name = "PATH")]
    pub(crate) file: Option<PathBuf>,
    /// The name that others see for the file [default: its own]
    #[arg(long, requires = "file")]
    pub(crate) name: Option<String>,
    /// The file's media type [default: by its name]
    #[arg(long, value_name = "TYPE", requires = "file")]
    pub(crate) media_type: Option<String>,
    /// Answer this message
    #[arg(long, value_name = "MESSAGE")]
    pub(crate) reply_to: Option<String>,
    /// Address this account, which hears of it even if it has muted the conversation
    #[arg(long = "mention", value_name = "NAME")]
    pub(crate) mentions: Vec<String>,
    /// Make it count as neither unread nor activity
    #[arg(long)]
    pub(crate) silent: bool,
    #[command(flatten)]
    pub(crate) custom: CustomArgs,
    /// Make the command safe to repeat: with the same key, nothing is sent twice
    #[arg(long)]
    pub(crate) key: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct CustomArgs {
    /// Give it content of an app's own type, such as example.org/poll
    #[arg(long = "type", value_name = "TYPE", requires = "content")]
    pub(crate) content_type: Option<String>,
    /// That content
    #[arg(
        long,
        group = "content",
        requires = "content_type",
        allow_hyphen_values = true
    )]
    pub(crate) data: Option<String>,
    /// That content, from a file or with - from stdin
    #[arg(
        long,
        value_name = "PATH",
        group = "content",
        requires = "content_type"
    )]
    pub(crate) data_file: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct SavePlace {
    /// A folder, the file to make, or - for stdout
    #[arg(default_value = ".")]
    pub(crate) path: PathBuf,
    /// Replace the file at PATH; in a folder nothing is ever replaced
    #[arg(long)]
    pub(crate) force: bool,
}

#[derive(clap::Args)]
pub(crate) struct SearchArgs {
    /// The words that a message's text or file name must all have, in any letter case
    #[arg(value_name = "TEXT", required = true)]
    pub(crate) words: Vec<String>,
    /// Search only this conversation
    #[arg(long = "in", value_name = "GROUP")]
    pub(crate) group: Option<String>,
    /// How many at most, up to 1,000
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000))]
    pub(crate) limit: u32,
    /// Only those before this position, which the last page names
    #[arg(long, value_name = "POSITION")]
    pub(crate) before: Option<u64>,
}

#[derive(clap::Args)]
pub(crate) struct TimelineArgs {
    #[command(flatten)]
    pub(crate) target: Target,
    /// How many rows at most, up to 1,000
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000))]
    pub(crate) limit: u32,
    /// Those just before this position, which another page names
    #[arg(long, value_name = "POSITION", group = "anchor")]
    pub(crate) before: Option<u64>,
    /// Those just after this position; 0 gives the oldest
    #[arg(long, value_name = "POSITION", group = "anchor")]
    pub(crate) after: Option<u64>,
    /// Those around this message
    #[arg(long, value_name = "MESSAGE", group = "anchor")]
    pub(crate) around: Option<String>,
    /// Those around the first unread message
    #[arg(long, group = "anchor")]
    pub(crate) unread: bool,
    /// Also the silent messages
    #[arg(long)]
    pub(crate) with_silent: bool,
}

#[derive(clap::Args)]
pub(crate) struct ReadArgs {
    /// The group's title, its id or the start of that, or @NAME [default: all groups]
    pub(crate) group: Option<String>,
    /// Keep printing what arrives, who is typing and whether the relay is in reach
    #[arg(long, short)]
    pub(crate) follow: bool,
    /// Start after the event that has this "cursor" in the JSON
    #[arg(long, value_name = "CURSOR")]
    pub(crate) after: Option<u64>,
    /// Leave out what has happened so far
    #[arg(long, requires = "follow", conflicts_with = "after")]
    pub(crate) from_now: bool,
}

/// Explains the commonest slip. Joining the words instead would send a mistyped option as text.
#[derive(clap::Args)]
pub(crate) struct Unquoted {
    #[arg(hide = true, value_name = "MORE", value_parser = refuse_more)]
    more: Vec<String>,
}

fn refuse_more(_: &str) -> Result<String, &'static str> {
    Err("the text is one argument, so put it in quotes; or is an option misspelt?")
}
