# Written by `make generate` from daemon.proto. Do not edit.
"""The calls of daemon.proto, with their generated types."""

from collections.abc import AsyncGenerator

from ..daemon.v1 import daemon_pb2 as pb
from .session import Session


class Api:
    """Every call of daemon.proto that takes one request. That file describes them."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def get_status(self, request: pb.GetStatusRequest) -> pb.GetStatusResponse:
        return await self._session.call(request, pb.GetStatusResponse)

    async def init(self, request: pb.InitRequest) -> pb.InitResponse:
        return await self._session.call(request, pb.InitResponse)

    async def sync(self, request: pb.SyncRequest) -> pb.SyncResponse:
        return await self._session.call(request, pb.SyncResponse)

    async def catch_up(self, request: pb.CatchUpRequest) -> pb.CatchUpResponse:
        return await self._session.call(request, pb.CatchUpResponse)

    async def resolve_group(self, request: pb.ResolveGroupRequest) -> pb.ResolveGroupResponse:
        return await self._session.call(request, pb.ResolveGroupResponse)

    def list_groups(self, request: pb.ListGroupsRequest) -> AsyncGenerator[pb.ListGroupsResponse, None]:
        return self._session.stream(request, pb.ListGroupsResponse)

    async def list_conversations(self, request: pb.ListConversationsRequest) -> pb.ListConversationsResponse:
        return await self._session.call(request, pb.ListConversationsResponse)

    async def set_preferences(self, request: pb.SetPreferencesRequest) -> pb.SetPreferencesResponse:
        return await self._session.call(request, pb.SetPreferencesResponse)

    def get_group(self, request: pb.GetGroupRequest) -> AsyncGenerator[pb.GetGroupResponse, None]:
        return self._session.stream(request, pb.GetGroupResponse)

    async def create_group(self, request: pb.CreateGroupRequest) -> pb.CreateGroupResponse:
        return await self._session.call(request, pb.CreateGroupResponse)

    async def open_direct(self, request: pb.OpenDirectRequest) -> pb.OpenDirectResponse:
        return await self._session.call(request, pb.OpenDirectResponse)

    async def update_group(self, request: pb.UpdateGroupRequest) -> pb.UpdateGroupResponse:
        return await self._session.call(request, pb.UpdateGroupResponse)

    async def add_members(self, request: pb.AddMembersRequest) -> pb.AddMembersResponse:
        return await self._session.call(request, pb.AddMembersResponse)

    async def remove_members(self, request: pb.RemoveMembersRequest) -> pb.RemoveMembersResponse:
        return await self._session.call(request, pb.RemoveMembersResponse)

    async def set_admin(self, request: pb.SetAdminRequest) -> pb.SetAdminResponse:
        return await self._session.call(request, pb.SetAdminResponse)

    async def set_policy(self, request: pb.SetPolicyRequest) -> pb.SetPolicyResponse:
        return await self._session.call(request, pb.SetPolicyResponse)

    async def name_heir(self, request: pb.NameHeirRequest) -> pb.NameHeirResponse:
        return await self._session.call(request, pb.NameHeirResponse)

    async def refound_group(self, request: pb.RefoundGroupRequest) -> pb.RefoundGroupResponse:
        return await self._session.call(request, pb.RefoundGroupResponse)

    async def rotate_keys(self, request: pb.RotateKeysRequest) -> pb.RotateKeysResponse:
        return await self._session.call(request, pb.RotateKeysResponse)

    async def leave_group(self, request: pb.LeaveGroupRequest) -> pb.LeaveGroupResponse:
        return await self._session.call(request, pb.LeaveGroupResponse)

    async def accept_group(self, request: pb.AcceptGroupRequest) -> pb.AcceptGroupResponse:
        return await self._session.call(request, pb.AcceptGroupResponse)

    async def decline_group(self, request: pb.DeclineGroupRequest) -> pb.DeclineGroupResponse:
        return await self._session.call(request, pb.DeclineGroupResponse)

    async def export_secret(self, request: pb.ExportSecretRequest) -> pb.ExportSecretResponse:
        return await self._session.call(request, pb.ExportSecretResponse)

    async def create_invite_link(self, request: pb.CreateInviteLinkRequest) -> pb.CreateInviteLinkResponse:
        return await self._session.call(request, pb.CreateInviteLinkResponse)

    async def list_invite_links(self, request: pb.ListInviteLinksRequest) -> pb.ListInviteLinksResponse:
        return await self._session.call(request, pb.ListInviteLinksResponse)

    async def revoke_invite_link(self, request: pb.RevokeInviteLinkRequest) -> pb.RevokeInviteLinkResponse:
        return await self._session.call(request, pb.RevokeInviteLinkResponse)

    async def join_group(self, request: pb.JoinGroupRequest) -> pb.JoinGroupResponse:
        return await self._session.call(request, pb.JoinGroupResponse)

    async def list_join_requests(self, request: pb.ListJoinRequestsRequest) -> pb.ListJoinRequestsResponse:
        return await self._session.call(request, pb.ListJoinRequestsResponse)

    async def answer_join_request(self, request: pb.AnswerJoinRequestRequest) -> pb.AnswerJoinRequestResponse:
        return await self._session.call(request, pb.AnswerJoinRequestResponse)

    async def send_message(self, request: pb.SendMessageRequest) -> pb.SendMessageResponse:
        return await self._session.call(request, pb.SendMessageResponse)

    async def forward_message(self, request: pb.ForwardMessageRequest) -> pb.ForwardMessageResponse:
        return await self._session.call(request, pb.ForwardMessageResponse)

    def read_attachment(self, request: pb.ReadAttachmentRequest) -> AsyncGenerator[pb.ReadAttachmentResponse, None]:
        return self._session.stream(request, pb.ReadAttachmentResponse)

    async def edit_message(self, request: pb.EditMessageRequest) -> pb.EditMessageResponse:
        return await self._session.call(request, pb.EditMessageResponse)

    async def delete_message(self, request: pb.DeleteMessageRequest) -> pb.DeleteMessageResponse:
        return await self._session.call(request, pb.DeleteMessageResponse)

    async def react(self, request: pb.ReactRequest) -> pb.ReactResponse:
        return await self._session.call(request, pb.ReactResponse)

    async def mark_read(self, request: pb.MarkReadRequest) -> pb.MarkReadResponse:
        return await self._session.call(request, pb.MarkReadResponse)

    async def set_typing(self, request: pb.SetTypingRequest) -> pb.SetTypingResponse:
        return await self._session.call(request, pb.SetTypingResponse)

    async def get_message(self, request: pb.GetMessageRequest) -> pb.GetMessageResponse:
        return await self._session.call(request, pb.GetMessageResponse)

    async def list_messages(self, request: pb.ListMessagesRequest) -> pb.ListMessagesResponse:
        return await self._session.call(request, pb.ListMessagesResponse)

    async def get_timeline(self, request: pb.GetTimelineRequest) -> pb.GetTimelineResponse:
        return await self._session.call(request, pb.GetTimelineResponse)

    async def search_messages(self, request: pb.SearchMessagesRequest) -> pb.SearchMessagesResponse:
        return await self._session.call(request, pb.SearchMessagesResponse)

    async def report_message(self, request: pb.ReportMessageRequest) -> pb.ReportMessageResponse:
        return await self._session.call(request, pb.ReportMessageResponse)

    def read_events(self, request: pb.ReadEventsRequest) -> AsyncGenerator[pb.ReadEventsResponse, None]:
        return self._session.stream(request, pb.ReadEventsResponse)

    async def advance_reader(self, request: pb.AdvanceReaderRequest) -> pb.AdvanceReaderResponse:
        return await self._session.call(request, pb.AdvanceReaderResponse)

    async def list_readers(self, request: pb.ListReadersRequest) -> pb.ListReadersResponse:
        return await self._session.call(request, pb.ListReadersResponse)

    async def forget_reader(self, request: pb.ForgetReaderRequest) -> pb.ForgetReaderResponse:
        return await self._session.call(request, pb.ForgetReaderResponse)

    async def delete_for_me(self, request: pb.DeleteForMeRequest) -> pb.DeleteForMeResponse:
        return await self._session.call(request, pb.DeleteForMeResponse)

    async def clear_history(self, request: pb.ClearHistoryRequest) -> pb.ClearHistoryResponse:
        return await self._session.call(request, pb.ClearHistoryResponse)

    async def forget_group(self, request: pb.ForgetGroupRequest) -> pb.ForgetGroupResponse:
        return await self._session.call(request, pb.ForgetGroupResponse)

    async def set_retention(self, request: pb.SetRetentionRequest) -> pb.SetRetentionResponse:
        return await self._session.call(request, pb.SetRetentionResponse)

    def back_up(self, request: pb.BackUpRequest) -> AsyncGenerator[pb.BackUpResponse, None]:
        return self._session.stream(request, pb.BackUpResponse)

    def export(self, request: pb.ExportRequest) -> AsyncGenerator[pb.ExportResponse, None]:
        return self._session.stream(request, pb.ExportResponse)

    async def update_profile(self, request: pb.UpdateProfileRequest) -> pb.UpdateProfileResponse:
        return await self._session.call(request, pb.UpdateProfileResponse)

    async def get_image(self, request: pb.GetImageRequest) -> pb.GetImageResponse:
        return await self._session.call(request, pb.GetImageResponse)

    async def name_device(self, request: pb.NameDeviceRequest) -> pb.NameDeviceResponse:
        return await self._session.call(request, pb.NameDeviceResponse)

    async def set_account_state(self, request: pb.SetAccountStateRequest) -> pb.SetAccountStateResponse:
        return await self._session.call(request, pb.SetAccountStateResponse)

    async def get_account_state(self, request: pb.GetAccountStateRequest) -> pb.GetAccountStateResponse:
        return await self._session.call(request, pb.GetAccountStateResponse)

    async def set_blocked(self, request: pb.SetBlockedRequest) -> pb.SetBlockedResponse:
        return await self._session.call(request, pb.SetBlockedResponse)

    async def list_blocked(self, request: pb.ListBlockedRequest) -> pb.ListBlockedResponse:
        return await self._session.call(request, pb.ListBlockedResponse)

    async def list_contacts(self, request: pb.ListContactsRequest) -> pb.ListContactsResponse:
        return await self._session.call(request, pb.ListContactsResponse)

    async def trust_contact(self, request: pb.TrustContactRequest) -> pb.TrustContactResponse:
        return await self._session.call(request, pb.TrustContactResponse)

    async def distrust_contact(self, request: pb.DistrustContactRequest) -> pb.DistrustContactResponse:
        return await self._session.call(request, pb.DistrustContactResponse)

    def offer_link(self, request: pb.OfferLinkRequest) -> AsyncGenerator[pb.OfferLinkResponse, None]:
        return self._session.stream(request, pb.OfferLinkResponse)

    def join_link(self, request: pb.JoinLinkRequest) -> AsyncGenerator[pb.JoinLinkResponse, None]:
        return self._session.stream(request, pb.JoinLinkResponse)

    async def confirm_link(self, request: pb.ConfirmLinkRequest) -> pb.ConfirmLinkResponse:
        return await self._session.call(request, pb.ConfirmLinkResponse)

    async def list_devices(self, request: pb.ListDevicesRequest) -> pb.ListDevicesResponse:
        return await self._session.call(request, pb.ListDevicesResponse)

    async def revoke_device(self, request: pb.RevokeDeviceRequest) -> pb.RevokeDeviceResponse:
        return await self._session.call(request, pb.RevokeDeviceResponse)

    async def delete_account(self, request: pb.DeleteAccountRequest) -> pb.DeleteAccountResponse:
        return await self._session.call(request, pb.DeleteAccountResponse)

    async def set_push_token(self, request: pb.SetPushTokenRequest) -> pb.SetPushTokenResponse:
        return await self._session.call(request, pb.SetPushTokenResponse)

    async def get_recovery_phrase(self, request: pb.GetRecoveryPhraseRequest) -> pb.GetRecoveryPhraseResponse:
        return await self._session.call(request, pb.GetRecoveryPhraseResponse)

    async def replace_account_key(self, request: pb.ReplaceAccountKeyRequest) -> pb.ReplaceAccountKeyResponse:
        return await self._session.call(request, pb.ReplaceAccountKeyResponse)

    async def forget_recovery_phrase(self, request: pb.ForgetRecoveryPhraseRequest) -> pb.ForgetRecoveryPhraseResponse:
        return await self._session.call(request, pb.ForgetRecoveryPhraseResponse)

    async def set_passphrase(self, request: pb.SetPassphraseRequest) -> pb.SetPassphraseResponse:
        return await self._session.call(request, pb.SetPassphraseResponse)

    async def create_web_link(self, request: pb.CreateWebLinkRequest) -> pb.CreateWebLinkResponse:
        return await self._session.call(request, pb.CreateWebLinkResponse)
