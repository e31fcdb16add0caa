//! Visitors, who join the demo as devices of their own in a browser.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::json;
use sheaf_proto::{
    Address, Invite, Transport,
    admin::{IssueInviteRequest, ListAccountsRequest, admin_service_client::AdminServiceClient},
    daemon::*,
};
use tokio::time::sleep;
use tonic::{Status, transport::Channel};

use super::{cast::TITLE, setup::patiently};
use crate::{
    failure::Failure,
    output::Output,
    terminal::{BOLD, Line, tell},
};

/// How many can register with one printed link.
const VISITORS: u32 = 1_000;
const PAUSE: Duration = Duration::from_millis(500);

/// Adds each account that registers to the demo's group.
pub(super) struct Host<'a> {
    /// The relay's folder.
    relay: &'a Path,
    /// The home of the group's admin.
    home: &'a Path,
    group: Option<String>,
    /// The ids of those who were there first or have been added, so that a removal lasts.
    known: BTreeSet<String>,
}

/// The folder of the static web chat: the one that is given, or else that of this program's checkout.
pub(super) fn page_folder(given: Option<&Path>) -> PathBuf {
    let built = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("web");
    given.map_or_else(|| built.join("dist"), Into::into)
}

pub(super) fn has_page(folder: &Path) -> bool {
    folder.join("index.html").is_file()
}

/// Says how to get the page that `folder` lacks.
pub(super) fn announce_no_page(folder: &Path) {
    let how = "To join as a device of your own, run `make web` and start the demo again";
    tell("note", &format!("{how}; {} has no page.", folder.display()));
}

impl<'a> Host<'a> {
    /// Notes who is there already, and prints the visitors' link.
    pub(super) async fn open(
        relay: &'a Path,
        home: &'a Path,
        output: &Output,
    ) -> Result<Self, Failure> {
        let mut host = Self {
            relay,
            home,
            group: None,
            known: BTreeSet::new(),
        };
        host.known = patiently(async || host.accounts().await)
            .await?
            .into_keys()
            .collect();
        let link = patiently(async || host.link().await).await?;
        let line = Line::from("Or join as a device of your own: ").then(BOLD, &link);
        output.result(&json!({ "visitor_url": link }), [line])?;
        Ok(host)
    }

    /// Outlasts restarts of the relay and of the admin's daemon.
    pub(super) async fn run(mut self) -> Infallible {
        let mut told = None;
        loop {
            let problem = self.add_newcomers().await.err().map(|it| it.message);
            if let Some(problem) = problem.as_ref().filter(|_| problem != told) {
                tell("note", &format!("cannot add visitors: {problem}"));
            }
            told = problem;
            sleep(PAUSE).await;
        }
    }

    async fn link(&self) -> Result<String, Failure> {
        let request = IssueInviteRequest {
            uses: Some(VISITORS),
            lifetime: None,
            note: "the demo's visitors".into(),
            ..Default::default()
        };
        let issued = self.admin().await?.issue_invite(request).await;
        let url = issued.map_err(from_relay)?.into_inner().url;
        let invite: Invite = url.parse().map_err(Failure::new)?;
        let mut addresses = invite.addresses().iter().flat_map(|it| Address::parse(it));
        let page = addresses.find_map(
            |Address {
                 transport,
                 host,
                 port,
             }| match transport {
                Transport::Direct => None,
                Transport::Wss => Some(format!("https://{host}:{port}")),
                Transport::Ws => Some(format!("http://{host}:{port}")),
            },
        );
        let page = page.ok_or_else(|| Failure::new("the relay has no web.listen"))?;
        Ok(format!("{page}/#invite={url}"))
    }

    async fn add_newcomers(&mut self) -> Result<(), Failure> {
        let mut newcomers = self.accounts().await?;
        newcomers.retain(|id, _| !self.known.contains(id));
        if newcomers.is_empty() && self.group.is_some() {
            return Ok(());
        }
        let api = sheaf_daemon::connect(self.home).await?;
        let mut api = api.ok_or_else(|| Failure::new("the admin's daemon does not answer"))?;
        // It is looked up at once, since the admin may give it another title.
        let group = match &self.group {
            Some(group) => group,
            None => {
                let query = TITLE.into();
                let found = api.resolve_group(ResolveGroupRequest { query }).await?;
                self.group
                    .insert(found.into_inner().group.unwrap_or_default().id)
            }
        };
        for (id, name) in newcomers {
            let request = AddMembersRequest {
                group: group.clone(),
                names: vec![name.clone()],
            };
            let skipped = api.add_members(request).await?.into_inner().skipped;
            // A device publishes its key packages just after it registers.
            if (skipped.iter()).any(|it| it.reason() == SkipReason::NoKeyPackage) {
                continue;
            }
            self.known.insert(id);
            if skipped.is_empty() {
                let request = SendMessageRequest {
                    group: group.clone(),
                    text: format!("Welcome, {name}!"),
                    ..Default::default()
                };
                api.send_message(request).await?;
            }
        }
        Ok(())
    }

    /// The name of each account, by its id.
    async fn accounts(&self) -> Result<BTreeMap<String, String>, Failure> {
        let (mut admin, mut accounts) = (self.admin().await?, BTreeMap::new());
        let mut request = ListAccountsRequest {
            page_size: VISITORS,
            page_token: String::new(),
        };
        loop {
            let page = admin.list_accounts(request.clone()).await;
            let page = page.map_err(from_relay)?.into_inner();
            accounts.extend(page.accounts.into_iter().map(|it| (it.id, it.name)));
            if page.next_page_token.is_empty() {
                return Ok(accounts);
            }
            request.page_token = page.next_page_token;
        }
    }

    async fn admin(&self) -> Result<AdminServiceClient<Channel>, Failure> {
        let admin = sheaf_relay::cli::running_admin(self.relay).await;
        admin.map_err(Failure::new)?.ok_or_else(|| {
            let problem = format!("no relay answers in {}", self.relay.display());
            Failure::because(Reason::Stopping, problem)
        })
    }
}

fn from_relay(status: Status) -> Failure {
    Failure::new(format_args!("the relay says: {}", status.message()))
}
