//! The API's calls. Each checks its input, asks the SDK and converts the answer.

use std::{fmt::Display, str::FromStr, sync::Arc, time::Duration};

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use sheaf_proto::{
    Invite,
    daemon::{daemon_service_server::DaemonService, *},
    limits,
};
use sheaf_sdk::{Client, Error as Sdk, GroupId, Passphrase, RecoveryPhrase};
use tonic::{Request, Response, Status};
use zeroize::Zeroizing;

use crate::{
    Error, convert,
    home::{Enrolment, Home},
    resolve::resolve,
    streams,
};

/// Room for the longest title in its longest Unicode form.
const QUERY_BYTES: usize = 4 * limits::TITLE_BYTES;

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

pub(crate) struct Service {
    pub(crate) home: Arc<Home>,
    pub(crate) temporary: bool,
}

impl Service {
    /// Answers with what `call` makes of the client.
    async fn with<T>(&self, call: impl AsyncFnOnce(&Client) -> Result<T, Error>) -> Reply<T> {
        let client = self.home.client().await.map_err(status)?;
        Ok(Response::new(call(&client).await?))
    }
}

#[tonic::async_trait]
impl DaemonService for Service {
    type ListGroupsStream = Replies<ListGroupsResponse>;
    type GetGroupStream = Replies<GetGroupResponse>;
    type ReadEventsStream = Replies<ReadEventsResponse>;

    async fn get_status(&self, _: Request<GetStatusRequest>) -> Reply<GetStatusResponse> {
        let profile = match self.home.client().await {
            Err(Sdk::NotRegistered) => None,
            client => Some(convert::profile(client.map_err(status)?.profile())),
        };
        let version = crate::version().to_owned();
        Ok(Response::new(GetStatusResponse {
            version,
            temporary: self.temporary,
            profile,
        }))
    }

    async fn init(&self, request: Request<InitRequest>) -> Reply<InitResponse> {
        let enrolment = enrolment(request.into_inner()).map_err(status)?;
        let profile = self.home.init(enrolment).await.map_err(status)?;
        Ok(Response::new(InitResponse {
            profile: Some(convert::profile(&profile)),
        }))
    }

    async fn sync(&self, request: Request<SyncRequest>) -> Reply<SyncResponse> {
        let SyncRequest { max_silence_ms } = request.into_inner();
        self.with(async move |client| {
            let limit = Duration::from_millis(max_silence_ms.into());
            tokio::select! {
                synced = self.home.until_stopping(client.sync()) => synced??,
                error = silence(client, limit), if !limit.is_zero() => return Err(error.into()),
            }
            Ok(SyncResponse {})
        })
        .await
    }

    async fn resolve_group(
        &self,
        request: Request<ResolveGroupRequest>,
    ) -> Reply<ResolveGroupResponse> {
        let ResolveGroupRequest { query } = request.into_inner();
        self.with(async move |client| {
            if query.len() > QUERY_BYTES {
                let problem = format!("a group's id or title has at most {QUERY_BYTES} bytes");
                return Err(Sdk::Limit(problem).into());
            }
            Ok(ResolveGroupResponse {
                group: Some(resolve(&query, &groups(client).await?)?),
            })
        })
        .await
    }

    async fn list_groups(&self, _: Request<ListGroupsRequest>) -> Reply<Self::ListGroupsStream> {
        self.with(async move |client| {
            let groups = groups(client).await?.into_iter().map(Some);
            Ok(stream::iter(groups)
                .map(|group| Ok(ListGroupsResponse { group }))
                .boxed())
        })
        .await
    }

    async fn get_group(&self, request: Request<GetGroupRequest>) -> Reply<Self::GetGroupStream> {
        let GetGroupRequest { group } = request.into_inner();
        self.with(async move |client| {
            let info = client.group(group_id(&group)?).await?;
            let group = convert::group(&info);
            let pages = streams::roster(group, info.members.into_iter().map(convert::member));
            Ok(stream::iter(pages).map(Ok).boxed())
        })
        .await
    }

    async fn create_group(
        &self,
        request: Request<CreateGroupRequest>,
    ) -> Reply<CreateGroupResponse> {
        let CreateGroupRequest { title, names } = request.into_inner();
        self.with(async move |client| {
            let created = client.create_group(&title, &names).await?;
            let (skipped, queued) = convert::additions(created.skipped);
            Ok(CreateGroupResponse {
                group: created.id.to_string(),
                skipped,
                queued,
            })
        })
        .await
    }

    async fn add_members(&self, request: Request<AddMembersRequest>) -> Reply<AddMembersResponse> {
        let AddMembersRequest { group, names } = request.into_inner();
        self.with(async move |client| {
            let (skipped, queued) =
                convert::additions(client.add(group_id(&group)?, &names).await?);
            Ok(AddMembersResponse { skipped, queued })
        })
        .await
    }

    async fn remove_members(
        &self,
        request: Request<RemoveMembersRequest>,
    ) -> Reply<RemoveMembersResponse> {
        let RemoveMembersRequest { group, members } = request.into_inner();
        self.with(async move |client| {
            let (_, queued) = convert::outcome(client.remove(group_id(&group)?, &members).await?);
            Ok(RemoveMembersResponse { queued })
        })
        .await
    }

    async fn set_admin(&self, request: Request<SetAdminRequest>) -> Reply<SetAdminResponse> {
        let SetAdminRequest {
            group,
            members,
            admin,
        } = request.into_inner();
        self.with(async move |client| {
            let group = group_id(&group)?;
            let (_, queued) = convert::outcome(if admin {
                client.promote(group, &members).await?
            } else {
                client.demote(group, &members).await?
            });
            Ok(SetAdminResponse { queued })
        })
        .await
    }

    async fn set_policy(&self, request: Request<SetPolicyRequest>) -> Reply<SetPolicyResponse> {
        let SetPolicyRequest {
            group,
            anyone_may_add,
        } = request.into_inner();
        self.with(async move |client| {
            let outcome = client
                .set_anyone_may_add(group_id(&group)?, anyone_may_add)
                .await?;
            Ok(SetPolicyResponse {
                queued: convert::outcome(outcome).1,
            })
        })
        .await
    }

    async fn rotate_keys(&self, request: Request<RotateKeysRequest>) -> Reply<RotateKeysResponse> {
        let RotateKeysRequest { group } = request.into_inner();
        self.with(async move |client| {
            let (_, queued) = convert::outcome(client.rotate(group_id(&group)?).await?);
            Ok(RotateKeysResponse { queued })
        })
        .await
    }

    async fn leave_group(&self, request: Request<LeaveGroupRequest>) -> Reply<LeaveGroupResponse> {
        let LeaveGroupRequest { group } = request.into_inner();
        self.with(async move |client| {
            let (_, queued) = convert::outcome(client.leave(group_id(&group)?).await?);
            Ok(LeaveGroupResponse { queued })
        })
        .await
    }

    async fn accept_group(
        &self,
        request: Request<AcceptGroupRequest>,
    ) -> Reply<AcceptGroupResponse> {
        let AcceptGroupRequest { group } = request.into_inner();
        self.with(async move |client| {
            client.accept(group_id(&group)?).await?;
            Ok(AcceptGroupResponse {})
        })
        .await
    }

    async fn send_message(
        &self,
        request: Request<SendMessageRequest>,
    ) -> Reply<SendMessageResponse> {
        let SendMessageRequest { group, text } = request.into_inner();
        self.with(async move |client| {
            let sent = client.send(group_id(&group)?, &text).await?;
            let (seq, queued) = convert::outcome(sent.seq);
            Ok(SendMessageResponse {
                id: sent.id.to_string(),
                seq,
                queued,
            })
        })
        .await
    }

    async fn read_events(
        &self,
        request: Request<ReadEventsRequest>,
    ) -> Reply<Self::ReadEventsStream> {
        let ReadEventsRequest {
            group,
            after,
            follow,
        } = request.into_inner();
        self.with(async move |client| {
            let group = client.group(group_id(&group)?).await?.id;
            let events = streams::events(self.home.clone(), client.clone(), group, after, follow);
            let reply = |event| ReadEventsResponse {
                event: Some(convert::event(event)),
            };
            Ok(events.map_ok(reply).map_err(status).boxed())
        })
        .await
    }

    async fn list_contacts(
        &self,
        request: Request<ListContactsRequest>,
    ) -> Reply<ListContactsResponse> {
        let ListContactsRequest { name } = request.into_inner();
        self.with(async move |client| {
            let contacts = client
                .contacts(&name)
                .await?
                .into_iter()
                .map(convert::contact);
            Ok(ListContactsResponse {
                contacts: contacts.collect(),
            })
        })
        .await
    }

    async fn trust_contact(
        &self,
        request: Request<TrustContactRequest>,
    ) -> Reply<TrustContactResponse> {
        let TrustContactRequest { name, account } = request.into_inner();
        self.with(async move |client| {
            client
                .trust(&name, id(&account, "an account id is 64")?)
                .await?;
            Ok(TrustContactResponse {})
        })
        .await
    }

    async fn list_devices(&self, _: Request<ListDevicesRequest>) -> Reply<ListDevicesResponse> {
        self.with(async move |client| {
            let devices = self.home.until_stopping(client.devices()).await??;
            Ok(ListDevicesResponse {
                devices: devices.iter().map(ToString::to_string).collect(),
            })
        })
        .await
    }

    async fn revoke_device(
        &self,
        request: Request<RevokeDeviceRequest>,
    ) -> Reply<RevokeDeviceResponse> {
        let RevokeDeviceRequest {
            device,
            recovery_phrase,
        } = request.into_inner();
        self.with(async move |client| {
            let phrase = phrase(recovery_phrase)?;
            client
                .revoke_device(id(&device, "a device id is 64")?, phrase)
                .await?;
            Ok(RevokeDeviceResponse {})
        })
        .await
    }

    async fn get_recovery_phrase(
        &self,
        _: Request<GetRecoveryPhraseRequest>,
    ) -> Reply<GetRecoveryPhraseResponse> {
        self.with(async move |client| {
            let recovery_phrase = client
                .recovery_phrase()
                .await?
                .map(|it| it.words().join(" "));
            Ok(GetRecoveryPhraseResponse { recovery_phrase })
        })
        .await
    }

    async fn forget_recovery_phrase(
        &self,
        _: Request<ForgetRecoveryPhraseRequest>,
    ) -> Reply<ForgetRecoveryPhraseResponse> {
        self.with(async move |client| {
            client.forget_recovery_phrase().await?;
            Ok(ForgetRecoveryPhraseResponse {})
        })
        .await
    }

    async fn set_passphrase(
        &self,
        request: Request<SetPassphraseRequest>,
    ) -> Reply<SetPassphraseResponse> {
        let passphrase = passphrase(request.into_inner().passphrase).map_err(status)?;
        self.home.set_passphrase(passphrase).await.map_err(status)?;
        Ok(Response::new(SetPassphraseResponse {}))
    }
}

fn status(error: Sdk) -> Status {
    Error::from(error).into()
}

async fn groups(client: &Client) -> Result<Vec<Group>, Sdk> {
    Ok(client.groups().await?.iter().map(convert::group).collect())
}

/// Ends once no byte has come from the relay for `limit`, or at most a quarter longer.
async fn silence(client: &Client, limit: Duration) -> Sdk {
    let (mut received, mut quarters) = (client.traffic().received, 0);
    while quarters < 4 {
        tokio::time::sleep(limit / 4).await;
        let before = std::mem::replace(&mut received, client.traffic().received);
        quarters = if before == received { quarters + 1 } else { 0 };
    }
    Sdk::Offline(format!("it has been silent for {limit:?}"))
}

/// Checks everything first, since registering again closes the client that is there.
fn enrolment(request: InitRequest) -> Result<Enrolment, Sdk> {
    let (phrase, passphrase) = (
        phrase(request.recovery_phrase),
        passphrase(request.passphrase),
    );
    let name = request.name.parse().map_err(invalid)?;
    request.invite.parse::<Invite>().map_err(invalid)?;
    Ok(Enrolment {
        name,
        invite: request.invite,
        phrase: phrase?,
        passphrase: passphrase?,
    })
}

fn invalid(problem: impl Display) -> Sdk {
    Sdk::Invalid(problem.to_string())
}

fn group_id(text: &str) -> Result<GroupId, Sdk> {
    id(text, "a group id is 32")
}

fn id<T: FromStr>(text: &str, length: &str) -> Result<T, Sdk> {
    text.parse()
        .map_err(|_| invalid(format_args!("{length} hexadecimal digits")))
}

fn phrase(text: Option<String>) -> Result<Option<RecoveryPhrase>, Sdk> {
    text.map(|text| Zeroizing::new(text).parse()).transpose()
}

fn passphrase(text: Option<String>) -> Result<Option<Passphrase>, Sdk> {
    text.map(|text| Passphrase::new(&Zeroizing::new(text)))
        .transpose()
}
