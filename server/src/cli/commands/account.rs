//! `sheaf-relay account`.

use sheaf_proto::admin::*;

use crate::cli::{
    client,
    client::Api,
    common::{Outcome, date, say},
    settings::Settings,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the accounts.
    List,
    /// Show an account and its devices.
    Show { name: String },
    /// Shut an account's devices out, and keep all that it has.
    Suspend { name: String },
    /// Lift a suspension.
    #[command(alias = "reinstate")]
    Resume { name: String },
    /// Delete an account for good, and tell its groups.
    Delete {
        name: String,
        /// Let a new account take the name. Otherwise nobody ever can.
        #[arg(long)]
        free_name: bool,
        /// Confirm that this cannot be undone.
        #[arg(long)]
        yes: bool,
    },
}

pub(super) async fn run(args: Args, settings: Settings) -> Outcome {
    let work = async |mut api: Api| match args.command {
        Command::List => list(api).await,
        Command::Show { name } => show(api, name).await,
        Command::Suspend { name } => {
            let answer = api.suspend_account(SuspendAccountRequest { name }).await?;
            done("Suspended", answer.into_inner().account)
        }
        Command::Resume { name } => {
            let answer = api.resume_account(ResumeAccountRequest { name }).await?;
            done("Resumed", answer.into_inner().account)
        }
        Command::Delete {
            name,
            free_name,
            yes,
        } => delete(api, name, free_name, yes).await,
    };
    client::with(&settings.config, work).await
}

async fn list(mut api: Api) -> Outcome {
    let mut request = ListAccountsRequest::default();
    say("STATUS     CREATED            DEVICES  NAME")?;
    loop {
        let page = api.list_accounts(request.clone()).await?.into_inner();
        for it in &page.accounts {
            let (status, created) = (status(it), date(it.created));
            say(format!(
                "{status:9}  {created}  {:7}  {}",
                it.device_count, it.name
            ))?;
        }
        if page.next_page_token.is_empty() {
            return Ok(());
        }
        request.page_token = page.next_page_token;
    }
}

async fn show(mut api: Api, name: String) -> Outcome {
    let request = GetAccountRequest { name };
    let found = api.get_account(request).await?.into_inner();
    let account = found.account.unwrap_or_default();
    say(format!("name     {}", account.name))?;
    say(format!("id       {}", account.id))?;
    say(format!("status   {}", status(&account)))?;
    say(format!(
        "created  {} by invite {}",
        date(account.created),
        account.invite
    ))?;
    say(format!(
        "groups   {}, as the only admin in {}",
        found.groups, found.groups_as_only_admin
    ))?;
    for device in found.devices {
        let push = if device.has_push_token {
            ", with a push token"
        } else {
            ""
        };
        say(format!(
            "device   {} since {}{push}",
            device.id,
            date(device.registered)
        ))?;
    }
    Ok(())
}

async fn delete(mut api: Api, name: String, free_name: bool, yes: bool) -> Outcome {
    let request = GetAccountRequest { name };
    let found = api.get_account(request).await?.into_inner();
    let Account { name, id, .. } = found.account.clone().unwrap_or_default();
    if !yes {
        let orphans = match found.groups_as_only_admin {
            0 => String::new(),
            count => format!(", and leaves {count} of its groups without an admin"),
        };
        return Err(
            format!("deleting {name} cannot be undone{orphans}; add --yes if you mean it").into(),
        );
    }
    api.delete_account(DeleteAccountRequest {
        name,
        id: Some(id),
        free_name,
    })
    .await?;
    done("Deleted", found.account)
}

fn done(what: &str, account: Option<Account>) -> Outcome {
    say(format!("{what} {}.", account.unwrap_or_default().name))
}

fn status(account: &Account) -> &'static str {
    if account.suspended {
        "suspended"
    } else {
        "active"
    }
}
