//! `sheaf-relay invite`.

use std::time::SystemTime;

use sheaf_proto::{
    Name,
    admin::{Invite, InviteStatus, IssueInviteRequest, ListInvitesRequest, RevokeInviteRequest},
};

use crate::{
    cli::{
        client,
        client::Api,
        common::{Outcome, date, say},
        settings::Settings,
    },
    config::Config,
    realm::{folder, invites::INVITE_LIFETIME},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// How many accounts it is good for [default: 1].
    #[arg(long, value_name = "N")]
    uses: Option<u32>,
    /// How long it lasts, such as 30m, 12h or 7d [default: 30d].
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    lifetime: Option<u64>,
    /// A line for `invite list`, such as whom it is for.
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// The name that the account must have [default: any].
    #[arg(long, value_name = "NAME")]
    name: Option<Name>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the invites that the relay knows of.
    List,
    /// Keep an invite from making more accounts.
    Revoke {
        /// Its id or its URL.
        invite: String,
    },
}

pub(super) async fn run(args: Args, Settings { config, .. }: Settings) -> Outcome {
    let Args {
        command,
        uses,
        lifetime,
        note,
        name,
    } = args;
    let request = IssueInviteRequest {
        uses,
        lifetime,
        note: note.unwrap_or_default(),
        name: name.map(|it| it.to_string()).unwrap_or_default(),
    };
    match command {
        None => issue(&config, request).await,
        Some(_) if request != IssueInviteRequest::default() => {
            Err("--uses, --lifetime, --note and --name are for a new invite".into())
        }
        Some(Command::List) => client::with(&config, list).await,
        Some(Command::Revoke { invite }) => {
            let revoke = async |mut api: Api| {
                let answer = api.revoke_invite(RevokeInviteRequest { invite }).await?;
                let Invite { id, used, .. } = answer.into_inner().invite.unwrap_or_default();
                say(format!("Revoked {id}. Accounts that it has made: {used}."))
            };
            client::with(&config, revoke).await
        }
    }
}

async fn issue(config: &Config, request: IssueInviteRequest) -> Outcome {
    let (uses, plain) = (
        request.uses.unwrap_or(1),
        request.lifetime.is_none() && request.note.is_empty() && request.name.is_empty(),
    );
    let ask = async |mut api: Api| {
        let url = api.issue_invite(request).await?.into_inner().url;
        say(url)
    };
    if !plain || config.is_clustered() {
        return client::with(config, ask).await;
    }
    match client::running(config.folder()?).await? {
        Some(channel) => ask(Api::new(channel)).await,
        // `invite.key` is enough, and locking the store could keep a relay from starting.
        None => {
            let expires = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() + INVITE_LIFETIME;
            say(folder::inviter(config.folder()?)?.invite(uses, Some(expires))?)
        }
    }
}

async fn list(mut api: Api) -> Outcome {
    let mut request = ListInvitesRequest::default();
    say("ID                        STATUS   USED         EXPIRES            NOTE")?;
    loop {
        let page = api.list_invites(request.clone()).await?.into_inner();
        for invite in &page.invites {
            let status = match invite.status() {
                InviteStatus::Open => "open",
                InviteStatus::UsedUp => "used-up",
                InviteStatus::Expired => "expired",
                InviteStatus::Revoked => "revoked",
                InviteStatus::Unspecified => "unknown",
            };
            let used = format!("{}/{}", invite.used, invite.uses);
            let expires = invite.expires.map_or("never".into(), date);
            let name = match invite.name.as_str() {
                "" => String::new(),
                name => format!(" for the name {name}"),
            };
            say(format!(
                "{}  {status:7}  {used:11}  {expires:17}  {:?}{name}",
                invite.id, invite.note
            ))?;
        }
        if page.next_page_token.is_empty() {
            return Ok(());
        }
        request.page_token = page.next_page_token;
    }
}

fn seconds(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let in_unit = |(unit, seconds)| {
        text.strip_suffix(unit)?
            .trim_end()
            .parse::<u64>()
            .ok()?
            .checked_mul(seconds)
    };
    let units = [('s', 1), ('m', 60), ('h', 60 * 60), ('d', 24 * 60 * 60)];
    units
        .into_iter()
        .find_map(in_unit)
        .ok_or("give a whole number and s, m, h or d, such as 7d")
}
