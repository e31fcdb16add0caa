//! A `sheafd` process, and the calls that the workloads make to it.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::{StreamExt, stream};
use sheaf_proto::daemon::{
    self as api, daemon_service_client::DaemonServiceClient, read_attachment_response::Kind,
};
use sheaf_sdk::{GroupId, MessageId};
use tonic::transport::Channel;

use crate::load::child::{self, Child};

/// How many bytes of a file go into one request.
const PIECE: usize = 256 << 10;

pub(super) struct Daemon {
    process: Child,
    api: DaemonServiceClient<Channel>,
}

impl Daemon {
    pub(super) async fn start(program: &Path, home: &Path) -> Result<Self> {
        let mut command = child::command(program);
        command.arg("--until-stdin-closes").arg("--home").arg(home);
        let (process, _) = Child::start(&mut command, "").await?;
        let api = sheaf_daemon::connect(home).await?;
        let api = api.context("sheafd does not answer on its socket")?;
        Ok(Self { process, api })
    }

    pub(super) async fn stop(self) -> Result<()> {
        drop(self.api);
        self.process.stop().await
    }

    pub(super) async fn register(&self, name: &str, invite: &str) -> Result<()> {
        let request = api::InitRequest {
            name: name.into(),
            invite: invite.into(),
            ..Default::default()
        };
        self.api().init(request).await?;
        Ok(())
    }

    pub(super) async fn is_online(&self) -> Result<bool> {
        let status = self
            .api()
            .get_status(api::GetStatusRequest::default())
            .await?;
        Ok(status.into_inner().online)
    }

    pub(super) async fn sync(&self) -> Result<()> {
        self.api().sync(api::SyncRequest::default()).await?;
        Ok(())
    }

    pub(super) async fn create_group(&self, title: &str, other: &str) -> Result<GroupId> {
        let request = api::CreateGroupRequest {
            title: title.into(),
            names: vec![other.into()],
            ..Default::default()
        };
        let created = self.api().create_group(request).await?.into_inner();
        acknowledged(created.queued)?;
        ensure!(
            created.skipped.is_empty(),
            "check failed: {other} was not added"
        );
        Ok(created.group.parse()?)
    }

    /// The inner result is an error if the message was only queued.
    pub(super) async fn send(&self, group: GroupId, text: String) -> Result<Result<()>> {
        let request = api::SendMessageRequest {
            group: group.to_string(),
            text,
            ..Default::default()
        };
        let sent = self.api().send_message(request).await?.into_inner();
        Ok(acknowledged(sent.queued))
    }

    pub(super) async fn newest_texts(&self, group: GroupId, limit: usize) -> Result<Vec<String>> {
        let request = api::ListMessagesRequest {
            group: group.to_string(),
            limit: limit.try_into()?,
            ..Default::default()
        };
        let page = self.api().list_messages(request).await?.into_inner();
        Ok(page.messages.into_iter().map(|it| it.text).collect())
    }

    pub(super) async fn send_file(&self, group: GroupId, content: Vec<u8>) -> Result<MessageId> {
        let first = api::SendAttachmentRequest {
            message: Some(api::SendMessageRequest {
                group: group.to_string(),
                ..Default::default()
            }),
            name: "file".into(),
            ..Default::default()
        };
        let pieces = (0..content.len()).step_by(PIECE).map(move |start| {
            let end = content.len().min(start + PIECE);
            api::SendAttachmentRequest {
                data: content[start..end].to_vec(),
                last: end == content.len(),
                ..Default::default()
            }
        });
        let requests = stream::iter([first]).chain(stream::iter(pieces));
        let sent = self.api().send_attachment(requests).await?.into_inner();
        acknowledged(sent.queued)?;
        Ok(sent.id.parse()?)
    }

    pub(super) async fn read_file(&self, group: GroupId, message: MessageId) -> Result<Vec<u8>> {
        let request = api::ReadAttachmentRequest {
            group: group.to_string(),
            message: message.to_string(),
        };
        let mut responses = self.api().read_attachment(request).await?.into_inner();
        let mut content = Vec::new();
        while let Some(response) = responses.message().await? {
            if let Some(Kind::Data(data)) = response.kind {
                content.extend_from_slice(&data);
            }
        }
        Ok(content)
    }

    pub(super) async fn count_groups(&self) -> Result<usize> {
        let groups = self.api().list_groups(api::ListGroupsRequest {}).await?;
        Ok(groups.into_inner().count().await)
    }

    /// Makes the home of `new` a further device of this one's account.
    pub(super) async fn link(&self, new: &Self) -> Result<()> {
        use api::{join_link_response::Step as Joining, offer_link_response::Step as Offering};

        let offer = self
            .api()
            .offer_link(api::OfferLinkRequest::default())
            .await;
        let mut offer = offer?.into_inner();
        let Some(Offering::Link(link)) = offer.message().await?.and_then(|it| it.step) else {
            bail!("there is no link");
        };
        let request = api::JoinLinkRequest {
            link,
            passphrase: None,
        };
        let mut join = new.api().join_link(request).await?.into_inner();
        let Some(Joining::Code(code)) = join.message().await?.and_then(|it| it.step) else {
            bail!("there is no code");
        };
        offer.message().await?;
        for side in [self, new] {
            let request = api::ConfirmLinkRequest {
                code: code.clone(),
                matches: true,
            };
            side.api().confirm_link(request).await?;
        }
        tokio::try_join!(offer.message(), join.message())?;
        Ok(())
    }

    /// The user and system time of its process so far.
    pub(super) fn cpu(&self) -> Result<Duration> {
        Ok(self.process.usage()?.cpu)
    }

    /// The clones share one connection, so calls can be in flight together.
    fn api(&self) -> DaemonServiceClient<Channel> {
        self.api.clone()
    }
}

fn acknowledged(queued: Option<api::Queued>) -> Result<()> {
    queued.map_or(Ok(()), |it| Err(anyhow!(it.message)))
}
