//! Calls that are declared, and refused until they are built.

use crate::{
    error::Error,
    home::{Home, Lease},
};
use sheaf_proto::daemon::*;
use std::sync::Arc;

pub(crate) async fn create_invite_link(
    _: Lease,
    _: CreateInviteLinkRequest,
) -> Result<CreateInviteLinkResponse, Error> {
    Err(Error::UnknownMethod("CreateInviteLink".into()))
}

pub(crate) async fn list_invite_links(
    _: Arc<Home>,
    _: ListInviteLinksRequest,
) -> Result<ListInviteLinksResponse, Error> {
    Err(Error::UnknownMethod("ListInviteLinks".into()))
}

pub(crate) async fn revoke_invite_link(
    _: Lease,
    _: RevokeInviteLinkRequest,
) -> Result<RevokeInviteLinkResponse, Error> {
    Err(Error::UnknownMethod("RevokeInviteLink".into()))
}

pub(crate) async fn join_group(
    _: Arc<Home>,
    _: JoinGroupRequest,
) -> Result<JoinGroupResponse, Error> {
    Err(Error::UnknownMethod("JoinGroup".into()))
}

pub(crate) async fn list_join_requests(
    _: Arc<Home>,
    _: ListJoinRequestsRequest,
) -> Result<ListJoinRequestsResponse, Error> {
    Err(Error::UnknownMethod("ListJoinRequests".into()))
}

pub(crate) async fn answer_join_request(
    _: Lease,
    _: AnswerJoinRequestRequest,
) -> Result<AnswerJoinRequestResponse, Error> {
    Err(Error::UnknownMethod("AnswerJoinRequest".into()))
}

pub(crate) async fn forward_message(
    _: Lease,
    _: ForwardMessageRequest,
) -> Result<ForwardMessageResponse, Error> {
    Err(Error::UnknownMethod("ForwardMessage".into()))
}

pub(crate) async fn report_message(
    _: Lease,
    _: ReportMessageRequest,
) -> Result<ReportMessageResponse, Error> {
    Err(Error::UnknownMethod("ReportMessage".into()))
}

pub(crate) async fn update_profile(
    _: Arc<Home>,
    _: UpdateProfileRequest,
) -> Result<UpdateProfileResponse, Error> {
    Err(Error::UnknownMethod("UpdateProfile".into()))
}

pub(crate) async fn get_image(_: Arc<Home>, _: GetImageRequest) -> Result<GetImageResponse, Error> {
    Err(Error::UnknownMethod("GetImage".into()))
}

pub(crate) async fn name_device(
    _: Arc<Home>,
    _: NameDeviceRequest,
) -> Result<NameDeviceResponse, Error> {
    Err(Error::UnknownMethod("NameDevice".into()))
}

pub(crate) async fn set_account_state(
    _: Arc<Home>,
    _: SetAccountStateRequest,
) -> Result<SetAccountStateResponse, Error> {
    Err(Error::UnknownMethod("SetAccountState".into()))
}

pub(crate) async fn get_account_state(
    _: Arc<Home>,
    _: GetAccountStateRequest,
) -> Result<GetAccountStateResponse, Error> {
    Err(Error::UnknownMethod("GetAccountState".into()))
}

pub(crate) async fn back_up(
    _: Arc<Home>,
    _: BackUpRequest,
) -> Result<crate::call::Replies<BackUpResponse>, Error> {
    Err(Error::UnknownMethod("BackUp".into()))
}

pub(crate) async fn export(
    _: Arc<Home>,
    _: ExportRequest,
) -> Result<crate::call::Replies<ExportResponse>, Error> {
    Err(Error::UnknownMethod("Export".into()))
}

pub(crate) async fn restore(
    _: crate::home::TransferLease,
    _: crate::call::Requests<RestoreRequest>,
) -> Result<RestoreResponse, Error> {
    Err(Error::UnknownMethod("Restore".into()))
}
