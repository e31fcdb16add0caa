//! Calls about who is in a group, and in which role.

use sheaf_proto::daemon::*;

use super::input;
use crate::{Error, convert, home::Home};

pub(super) async fn add_members(
    home: &Home,
    request: AddMembersRequest,
) -> Result<AddMembersResponse, Error> {
    let client = home.request_client().await?;
    let group = input::group(&request.group)?;
    let (skipped, queued) = convert::additions(client.add(group, &request.names).await?);
    Ok(AddMembersResponse { skipped, queued })
}

pub(super) async fn remove_members(
    home: &Home,
    request: RemoveMembersRequest,
) -> Result<RemoveMembersResponse, Error> {
    let client = home.request_client().await?;
    let group = input::group(&request.group)?;
    let queued = convert::queued(client.remove(group, &request.members).await?);
    Ok(RemoveMembersResponse { queued })
}

pub(super) async fn set_admin(
    home: &Home,
    request: SetAdminRequest,
) -> Result<SetAdminResponse, Error> {
    let client = home.request_client().await?;
    let group = input::group(&request.group)?;
    let queued = convert::queued(if request.admin {
        client.promote(group, &request.members).await?
    } else {
        client.demote(group, &request.members).await?
    });
    Ok(SetAdminResponse { queued })
}

pub(super) async fn set_policy(
    home: &Home,
    request: SetPolicyRequest,
) -> Result<SetPolicyResponse, Error> {
    let client = home.request_client().await?;
    let group = input::group(&request.group)?;
    let nothing = || sheaf_sdk::Error::Invalid("the request sets no policy".into());
    let may = request.anyone_may_add.ok_or_else(nothing)?;
    let queued = convert::queued(client.set_anyone_may_add(group, may).await?);
    Ok(SetPolicyResponse { queued })
}

pub(super) async fn leave_group(
    home: &Home,
    request: LeaveGroupRequest,
) -> Result<LeaveGroupResponse, Error> {
    let client = home.request_client().await?;
    let queued = convert::queued(client.leave(input::group(&request.group)?).await?);
    Ok(LeaveGroupResponse { queued })
}

pub(super) async fn accept_group(
    home: &Home,
    request: AcceptGroupRequest,
) -> Result<AcceptGroupResponse, Error> {
    let client = home.request_client().await?;
    client.accept(input::group(&request.group)?).await?;
    Ok(AcceptGroupResponse {})
}

pub(super) async fn decline_group(
    home: &Home,
    request: DeclineGroupRequest,
) -> Result<DeclineGroupResponse, Error> {
    let client = home.request_client().await?;
    client.decline(input::group(&request.group)?).await?;
    Ok(DeclineGroupResponse {})
}
