//! Calls about who is in a group, and in which role.

use sheaf_proto::daemon::*;

use crate::{convert, error::Error, home::Lease, input};

pub(crate) async fn add_members(
    client: Lease,
    request: AddMembersRequest,
) -> Result<AddMembersResponse, Error> {
    let group = input::group(&request.group)?;
    let (skipped, queued) = convert::additions(client.add(group, &request.names).await?);
    Ok(AddMembersResponse { skipped, queued })
}

pub(crate) async fn remove_members(
    client: Lease,
    request: RemoveMembersRequest,
) -> Result<RemoveMembersResponse, Error> {
    let group = input::group(&request.group)?;
    let queued = convert::queued(client.remove(group, &request.members).await?);
    Ok(RemoveMembersResponse { queued })
}

pub(crate) async fn set_admin(
    client: Lease,
    request: SetAdminRequest,
) -> Result<SetAdminResponse, Error> {
    let group = input::group(&request.group)?;
    let queued = convert::queued(if request.admin {
        client.promote(group, &request.members).await?
    } else {
        client.demote(group, &request.members).await?
    });
    Ok(SetAdminResponse { queued })
}

pub(crate) async fn set_policy(
    client: Lease,
    request: SetPolicyRequest,
) -> Result<SetPolicyResponse, Error> {
    let group = input::group(&request.group)?;
    let nothing = || sheaf_sdk::Error::Invalid("the request sets no policy".into());
    let may = request.anyone_may_add.ok_or_else(nothing)?;
    let queued = convert::queued(client.set_anyone_may_add(group, may).await?);
    Ok(SetPolicyResponse { queued })
}

pub(crate) async fn name_heir(
    client: Lease,
    request: NameHeirRequest,
) -> Result<NameHeirResponse, Error> {
    let named = client.name_heir(input::group(&request.group)?, request.member.as_deref());
    let queued = convert::queued(named.await?);
    Ok(NameHeirResponse { queued })
}

pub(crate) async fn leave_group(
    client: Lease,
    request: LeaveGroupRequest,
) -> Result<LeaveGroupResponse, Error> {
    let queued = convert::queued(client.leave(input::group(&request.group)?).await?);
    Ok(LeaveGroupResponse { queued })
}

pub(crate) async fn accept_group(
    client: Lease,
    request: AcceptGroupRequest,
) -> Result<AcceptGroupResponse, Error> {
    client.accept(input::group(&request.group)?).await?;
    Ok(AcceptGroupResponse {})
}

pub(crate) async fn decline_group(
    client: Lease,
    request: DeclineGroupRequest,
) -> Result<DeclineGroupResponse, Error> {
    client.decline(input::group(&request.group)?).await?;
    Ok(DeclineGroupResponse {})
}
