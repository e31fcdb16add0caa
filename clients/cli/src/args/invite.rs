//! The arguments of `invite` and `join`.

use clap::Subcommand;

use super::{Names, Target};
use crate::show::duration;

#[derive(Subcommand)]
pub(crate) enum InviteCommand {
    /// Make a link by which anybody on this relay can join a group
    Create {
        #[command(flatten)]
        target: Target,
        /// How long it works, such as 1h or "30 days", or never to keep it until it is revoked
        #[arg(long, value_name = "TIME", value_parser = duration::parse, default_value = "7d")]
        expires: u64,
        /// How many accounts it lets in [default: any number]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        uses: Option<u32>,
        /// Let in only those whom an admin approves
        #[arg(long)]
        approval: bool,
    },
    /// List a group's links that still work
    List(Target),
    /// End a link, and the requests that came by it
    Revoke {
        #[command(flatten)]
        target: Target,
        /// The link, its id or the start of that, or - to read it from stdin
        #[arg(required = true)]
        link: Vec<String>,
    },
    /// List who waits for an admin's approval
    Requests(Target),
    /// Let in accounts that wait
    Approve(Names),
    /// Turn down accounts that wait
    Decline(Names),
}

#[derive(clap::Args)]
pub(crate) struct JoinArgs {
    /// What `sheaf invite create` printed, or - to read it from stdin
    #[arg(required = true)]
    pub(crate) url: Vec<String>,
    /// How long to wait to be let in [default: 3s, or not at all if an admin has to approve]
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    pub(crate) wait: Option<u64>,
}
