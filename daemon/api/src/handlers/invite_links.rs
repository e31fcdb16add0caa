//! Calls about the links by which people join a group.

use std::{sync::Arc, time::Duration};

use sheaf_proto::daemon::*;
use sheaf_sdk::LinkTerms;

use crate::{
    convert,
    error::Error,
    home::{Home, Lease},
    input,
};

pub(crate) async fn create_invite_link(
    client: Lease,
    request: CreateInviteLinkRequest,
) -> Result<CreateInviteLinkResponse, Error> {
    let terms = LinkTerms::default()
        .expires_after(Duration::from_secs(request.expires_after))
        .uses(request.uses)
        .needs_approval(request.needs_approval);
    let created = client
        .create_invite_link(input::group(&request.group)?, terms)
        .await?;
    Ok(CreateInviteLinkResponse {
        link: Some(convert::invite_link(created.link)),
        queued: convert::queued(created.opened),
    })
}

pub(crate) async fn list_invite_links(
    home: Arc<Home>,
    request: ListInviteLinksRequest,
) -> Result<ListInviteLinksResponse, Error> {
    let (client, group) = (home.client().await?, input::group(&request.group)?);
    let links = client.invite_links(group).await?.into_iter();
    Ok(ListInviteLinksResponse {
        links: links.map(convert::invite_link).collect(),
    })
}

pub(crate) async fn revoke_invite_link(
    client: Lease,
    request: RevokeInviteLinkRequest,
) -> Result<RevokeInviteLinkResponse, Error> {
    let group = input::group(&request.group)?;
    let queued = convert::queued(client.revoke_invite_link(group, &request.link).await?);
    Ok(RevokeInviteLinkResponse { queued })
}

pub(crate) async fn join_group(
    client: Lease,
    request: JoinGroupRequest,
) -> Result<JoinGroupResponse, Error> {
    let joining = client.join_group(&request.url).await?;
    Ok(JoinGroupResponse {
        group: joining.group.to_string(),
        joined: joining.joined,
        needs_approval: joining.needs_approval,
    })
}

pub(crate) async fn list_join_requests(
    home: Arc<Home>,
    request: ListJoinRequestsRequest,
) -> Result<ListJoinRequestsResponse, Error> {
    let (client, group) = (home.client().await?, input::group(&request.group)?);
    let requests = client.join_requests(group).await?.into_iter();
    Ok(ListJoinRequestsResponse {
        requests: requests.map(convert::join_request).collect(),
    })
}

pub(crate) async fn answer_join_request(
    client: Lease,
    request: AnswerJoinRequestRequest,
) -> Result<AnswerJoinRequestResponse, Error> {
    let group = input::group(&request.group)?;
    let answered = client.answer_join_request(group, &request.name, request.approve);
    Ok(AnswerJoinRequestResponse {
        queued: convert::queued(answered.await?),
    })
}
