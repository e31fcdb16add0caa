# Written by `make generate` from ../_async/api.py. Do not edit.
# Written by `make generate` from daemon.proto. Do not edit.
"""The calls of daemon.proto, with their generated types."""

from collections.abc import Generator

from ..daemon.v1 import daemon_pb2 as pb
from .session import Session


class Api:
    """Every call of daemon.proto that takes one request. That file describes them."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def get_status(self, request: pb.GetStatusRequest) -> pb.GetStatusResponse:
        return self._session.call(request, pb.GetStatusResponse)

    def init(self, request: pb.InitRequest) -> pb.InitResponse:
        return self._session.call(request, pb.InitResponse)

    def sync(self, request: pb.SyncRequest) -> pb.SyncResponse:
        return self._session.call(request, pb.SyncResponse)

    def catch_up(self, request: pb.CatchUpRequest) -> pb.CatchUpResponse:
        return self._session.call(request, pb.CatchUpResponse)

    def resolve_group(self, request: pb.ResolveGroupRequest) -> pb.ResolveGroupResponse:
        return self._session.call(request, pb.ResolveGroupResponse)

    def list_groups(self, request: pb.ListGroupsRequest) -> Generator[pb.ListGroupsResponse, None]:
        return self._session.stream(request, pb.ListGroupsResponse)

    def list_conversations(self, request: pb.ListConversationsRequest) -> pb.ListConversationsResponse:
        return self._session.call(request, pb.ListConversationsResponse)

    def set_preferences(self, request: pb.SetPreferencesRequest) -> pb.SetPreferencesResponse:
        return self._session.call(request, pb.SetPreferencesResponse)

    def get_group(self, request: pb.GetGroupRequest) -> Generator[pb.GetGroupResponse, None]:
        return self._session.stream(request, pb.GetGroupResponse)

    def create_group(self, request: pb.CreateGroupRequest) -> pb.CreateGroupResponse:
        return self._session.call(request, pb.CreateGroupResponse)

    def open_direct(self, request: pb.OpenDirectRequest) -> pb.OpenDirectResponse:
        return self._session.call(request, pb.OpenDirectResponse)

    def update_group(self, request: pb.UpdateGroupRequest) -> pb.UpdateGroupResponse:
        return self._session.call(request, pb.UpdateGroupResponse)

    def add_members(self, request: pb.AddMembersRequest) -> pb.AddMembersResponse:
        return self._session.call(request, pb.AddMembersResponse)

    def remove_members(self, request: pb.RemoveMembersRequest) -> pb.RemoveMembersResponse:
        return self._session.call(request, pb.RemoveMembersResponse)

    def set_admin(self, request: pb.SetAdminRequest) -> pb.SetAdminResponse:
        return self._session.call(request, pb.SetAdminResponse)

    def set_policy(self, request: pb.SetPolicyRequest) -> pb.SetPolicyResponse:
        return self._session.call(request, pb.SetPolicyResponse)

    def name_heir(self, request: pb.NameHeirRequest) -> pb.NameHeirResponse:
        return self._session.call(request, pb.NameHeirResponse)

    def refound_group(self, request: pb.RefoundGroupRequest) -> pb.RefoundGroupResponse:
        return self._session.call(request, pb.RefoundGroupResponse)

    def rotate_keys(self, request: pb.RotateKeysRequest) -> pb.RotateKeysResponse:
        return self._session.call(request, pb.RotateKeysResponse)

    def leave_group(self, request: pb.LeaveGroupRequest) -> pb.LeaveGroupResponse:
        return self._session.call(request, pb.LeaveGroupResponse)

    def accept_group(self, request: pb.AcceptGroupRequest) -> pb.AcceptGroupResponse:
        return self._session.call(request, pb.AcceptGroupResponse)

    def decline_group(self, request: pb.DeclineGroupRequest) -> pb.DeclineGroupResponse:
        return self._session.call(request, pb.DeclineGroupResponse)

    def export_secret(self, request: pb.ExportSecretRequest) -> pb.ExportSecretResponse:
        return self._session.call(request, pb.ExportSecretResponse)

    def create_invite_link(self, request: pb.CreateInviteLinkRequest) -> pb.CreateInviteLinkResponse:
        return self._session.call(request, pb.CreateInviteLinkResponse)

    def list_invite_links(self, request: pb.ListInviteLinksRequest) -> pb.ListInviteLinksResponse:
        return self._session.call(request, pb.ListInviteLinksResponse)

    def revoke_invite_link(self, request: pb.RevokeInviteLinkRequest) -> pb.RevokeInviteLinkResponse:
        return self._session.call(request, pb.RevokeInviteLinkResponse)

    def join_group(self, request: pb.JoinGroupRequest) -> pb.JoinGroupResponse:
        return self._session.call(request, pb.JoinGroupResponse)

    def list_join_requests(self, request: pb.ListJoinRequestsRequest) -> pb.ListJoinRequestsResponse:
        return self._session.call(request, pb.ListJoinRequestsResponse)

    def answer_join_request(self, request: pb.AnswerJoinRequestRequest) -> pb.AnswerJoinRequestResponse:
        return self._session.call(request, pb.AnswerJoinRequestResponse)

    def send_message(self, request: pb.SendMessageRequest) -> pb.SendMessageResponse:
        return self._session.call(request, pb.SendMessageResponse)

    def forward_message(self, request: pb.ForwardMessageRequest) -> pb.ForwardMessageResponse:
        return self._session.call(request, pb.ForwardMessageResponse)

    def read_attachment(self, request: pb.ReadAttachmentRequest) -> Generator[pb.ReadAttachmentResponse, None]:
        return self._session.stream(request, pb.ReadAttachmentResponse)

    def edit_message(self, request: pb.EditMessageRequest) -> pb.EditMessageResponse:
        return self._session.call(request, pb.EditMessageResponse)

    def delete_message(self, request: pb.DeleteMessageRequest) -> pb.DeleteMessageResponse:
        return self._session.call(request, pb.DeleteMessageResponse)

    def react(self, request: pb.ReactRequest) -> pb.ReactResponse:
        return self._session.call(request, pb.ReactResponse)

    def mark_read(self, request: pb.MarkReadRequest) -> pb.MarkReadResponse:
        return self._session.call(request, pb.MarkReadResponse)

    def set_typing(self, request: pb.SetTypingRequest) -> pb.SetTypingResponse:
        return self._session.call(request, pb.SetTypingResponse)

    def get_message(self, request: pb.GetMessageRequest) -> pb.GetMessageResponse:
        return self._session.call(request, pb.GetMessageResponse)

    def list_messages(self, request: pb.ListMessagesRequest) -> pb.ListMessagesResponse:
        return self._session.call(request, pb.ListMessagesResponse)

    def get_timeline(self, request: pb.GetTimelineRequest) -> pb.GetTimelineResponse:
        return self._session.call(request, pb.GetTimelineResponse)

    def search_messages(self, request: pb.SearchMessagesRequest) -> pb.SearchMessagesResponse:
        return self._session.call(request, pb.SearchMessagesResponse)

    def report_message(self, request: pb.ReportMessageRequest) -> pb.ReportMessageResponse:
        return self._session.call(request, pb.ReportMessageResponse)

    def read_events(self, request: pb.ReadEventsRequest) -> Generator[pb.ReadEventsResponse, None]:
        return self._session.stream(request, pb.ReadEventsResponse)

    def advance_reader(self, request: pb.AdvanceReaderRequest) -> pb.AdvanceReaderResponse:
        return self._session.call(request, pb.AdvanceReaderResponse)

    def list_readers(self, request: pb.ListReadersRequest) -> pb.ListReadersResponse:
        return self._session.call(request, pb.ListReadersResponse)

    def forget_reader(self, request: pb.ForgetReaderRequest) -> pb.ForgetReaderResponse:
        return self._session.call(request, pb.ForgetReaderResponse)

    def delete_for_me(self, request: pb.DeleteForMeRequest) -> pb.DeleteForMeResponse:
        return self._session.call(request, pb.DeleteForMeResponse)

    def clear_history(self, request: pb.ClearHistoryRequest) -> pb.ClearHistoryResponse:
        return self._session.call(request, pb.ClearHistoryResponse)

    def forget_group(self, request: pb.ForgetGroupRequest) -> pb.ForgetGroupResponse:
        return self._session.call(request, pb.ForgetGroupResponse)

    def set_retention(self, request: pb.SetRetentionRequest) -> pb.SetRetentionResponse:
        return self._session.call(request, pb.SetRetentionResponse)

    def back_up(self, request: pb.BackUpRequest) -> Generator[pb.BackUpResponse, None]:
        return self._session.stream(request, pb.BackUpResponse)

    def export(self, request: pb.ExportRequest) -> Generator[pb.ExportResponse, None]:
        return self._session.stream(request, pb.ExportResponse)

    def update_profile(self, request: pb.UpdateProfileRequest) -> pb.UpdateProfileResponse:
        return self._session.call(request, pb.UpdateProfileResponse)

    def get_image(self, request: pb.GetImageRequest) -> pb.GetImageResponse:
        return self._session.call(request, pb.GetImageResponse)

    def name_device(self, request: pb.NameDeviceRequest) -> pb.NameDeviceResponse:
        return self._session.call(request, pb.NameDeviceResponse)

    def set_account_state(self, request: pb.SetAccountStateRequest) -> pb.SetAccountStateResponse:
        return self._session.call(request, pb.SetAccountStateResponse)

    def get_account_state(self, request: pb.GetAccountStateRequest) -> pb.GetAccountStateResponse:
        return self._session.call(request, pb.GetAccountStateResponse)

    def set_blocked(self, request: pb.SetBlockedRequest) -> pb.SetBlockedResponse:
        return self._session.call(request, pb.SetBlockedResponse)

    def list_blocked(self, request: pb.ListBlockedRequest) -> pb.ListBlockedResponse:
        return self._session.call(request, pb.ListBlockedResponse)

    def list_contacts(self, request: pb.ListContactsRequest) -> pb.ListContactsResponse:
        return self._session.call(request, pb.ListContactsResponse)

    def trust_contact(self, request: pb.TrustContactRequest) -> pb.TrustContactResponse:
        return self._session.call(request, pb.TrustContactResponse)

    def distrust_contact(self, request: pb.DistrustContactRequest) -> pb.DistrustContactResponse:
        return self._session.call(request, pb.DistrustContactResponse)

    def offer_link(self, request: pb.OfferLinkRequest) -> Generator[pb.OfferLinkResponse, None]:
        return self._session.stream(request, pb.OfferLinkResponse)

    def join_link(self, request: pb.JoinLinkRequest) -> Generator[pb.JoinLinkResponse, None]:
        return self._session.stream(request, pb.JoinLinkResponse)

    def confirm_link(self, request: pb.ConfirmLinkRequest) -> pb.ConfirmLinkResponse:
        return self._session.call(request, pb.ConfirmLinkResponse)

    def list_devices(self, request: pb.ListDevicesRequest) -> pb.ListDevicesResponse:
        return self._session.call(request, pb.ListDevicesResponse)

    def revoke_device(self, request: pb.RevokeDeviceRequest) -> pb.RevokeDeviceResponse:
        return self._session.call(request, pb.RevokeDeviceResponse)

    def delete_account(self, request: pb.DeleteAccountRequest) -> pb.DeleteAccountResponse:
        return self._session.call(request, pb.DeleteAccountResponse)

    def set_push_token(self, request: pb.SetPushTokenRequest) -> pb.SetPushTokenResponse:
        return self._session.call(request, pb.SetPushTokenResponse)

    def get_recovery_phrase(self, request: pb.GetRecoveryPhraseRequest) -> pb.GetRecoveryPhraseResponse:
        return self._session.call(request, pb.GetRecoveryPhraseResponse)

    def replace_account_key(self, request: pb.ReplaceAccountKeyRequest) -> pb.ReplaceAccountKeyResponse:
        return self._session.call(request, pb.ReplaceAccountKeyResponse)

    def forget_recovery_phrase(self, request: pb.ForgetRecoveryPhraseRequest) -> pb.ForgetRecoveryPhraseResponse:
        return self._session.call(request, pb.ForgetRecoveryPhraseResponse)

    def set_passphrase(self, request: pb.SetPassphraseRequest) -> pb.SetPassphraseResponse:
        return self._session.call(request, pb.SetPassphraseResponse)

    def create_web_link(self, request: pb.CreateWebLinkRequest) -> pb.CreateWebLinkResponse:
        return self._session.call(request, pb.CreateWebLinkResponse)
