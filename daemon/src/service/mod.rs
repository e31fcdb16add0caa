//! The API's calls, by area. Each checks its input, asks the SDK and converts the answer.

mod account;
mod attachments;
mod contacts;
mod events;
mod groups;
mod input;
mod linking;
mod members;
mod messages;
mod readers;

use std::sync::Arc;

use futures_util::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use sheaf_proto::daemon::{daemon_service_server::DaemonService, *};
use tonic::{Request, Response, Status, Streaming};

use crate::{Error, home::Home};

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

pub(crate) struct Service(pub(crate) Arc<Home>);

/// A trait is implemented in one block, so that block only hands each call to its area.
macro_rules! route {
    ($($area:ident::$call:ident($request:ty) -> $response:ty;)*) => {
        #[tonic::async_trait]
        impl DaemonService for Service {
            type GetGroupStream = Replies<GetGroupResponse>;
            type JoinLinkStream = Replies<JoinLinkResponse>;
            type ListGroupsStream = Replies<ListGroupsResponse>;
            type OfferLinkStream = Replies<OfferLinkResponse>;
            type ReadAttachmentStream = Replies<ReadAttachmentResponse>;
            type ReadEventsStream = Replies<ReadEventsResponse>;

            $(async fn $call(&self, call: Request<$request>) -> Reply<$response> {
                Ok(Response::new($area::$call(&self.0, call.into_inner()).await?))
            })*
        }
    };
}

route! {
    account::get_status(GetStatusRequest) -> GetStatusResponse;
    account::init(InitRequest) -> InitResponse;
    account::sync(SyncRequest) -> SyncResponse;
    account::list_devices(ListDevicesRequest) -> ListDevicesResponse;
    account::revoke_device(RevokeDeviceRequest) -> RevokeDeviceResponse;
    account::delete_account(DeleteAccountRequest) -> DeleteAccountResponse;
    account::set_push_token(SetPushTokenRequest) -> SetPushTokenResponse;
    account::get_recovery_phrase(GetRecoveryPhraseRequest) -> GetRecoveryPhraseResponse;
    account::forget_recovery_phrase(ForgetRecoveryPhraseRequest) -> ForgetRecoveryPhraseResponse;
    account::set_passphrase(SetPassphraseRequest) -> SetPassphraseResponse;

    attachments::send_attachment(Streaming<SendAttachmentRequest>) -> SendAttachmentResponse;
    attachments::read_attachment(ReadAttachmentRequest) -> Replies<ReadAttachmentResponse>;

    contacts::set_blocked(SetBlockedRequest) -> SetBlockedResponse;
    contacts::list_blocked(ListBlockedRequest) -> ListBlockedResponse;
    contacts::list_contacts(ListContactsRequest) -> ListContactsResponse;
    contacts::trust_contact(TrustContactRequest) -> TrustContactResponse;
    contacts::distrust_contact(DistrustContactRequest) -> DistrustContactResponse;

    events::read_events(ReadEventsRequest) -> Replies<ReadEventsResponse>;

    groups::resolve_group(ResolveGroupRequest) -> ResolveGroupResponse;
    groups::list_groups(ListGroupsRequest) -> Replies<ListGroupsResponse>;
    groups::get_group(GetGroupRequest) -> Replies<GetGroupResponse>;
    groups::create_group(CreateGroupRequest) -> CreateGroupResponse;
    groups::open_direct(OpenDirectRequest) -> OpenDirectResponse;
    groups::update_group(UpdateGroupRequest) -> UpdateGroupResponse;
    groups::rotate_keys(RotateKeysRequest) -> RotateKeysResponse;
    groups::export_secret(ExportSecretRequest) -> ExportSecretResponse;

    linking::offer_link(OfferLinkRequest) -> Replies<OfferLinkResponse>;
    linking::join_link(JoinLinkRequest) -> Replies<JoinLinkResponse>;
    linking::confirm_link(ConfirmLinkRequest) -> ConfirmLinkResponse;

    members::add_members(AddMembersRequest) -> AddMembersResponse;
    members::remove_members(RemoveMembersRequest) -> RemoveMembersResponse;
    members::set_admin(SetAdminRequest) -> SetAdminResponse;
    members::set_policy(SetPolicyRequest) -> SetPolicyResponse;
    members::leave_group(LeaveGroupRequest) -> LeaveGroupResponse;
    members::accept_group(AcceptGroupRequest) -> AcceptGroupResponse;
    members::decline_group(DeclineGroupRequest) -> DeclineGroupResponse;

    messages::send_message(SendMessageRequest) -> SendMessageResponse;
    messages::edit_message(EditMessageRequest) -> EditMessageResponse;
    messages::delete_message(DeleteMessageRequest) -> DeleteMessageResponse;
    messages::react(ReactRequest) -> ReactResponse;
    messages::mark_read(MarkReadRequest) -> MarkReadResponse;
    messages::set_typing(SetTypingRequest) -> SetTypingResponse;
    messages::get_message(GetMessageRequest) -> GetMessageResponse;
    messages::list_messages(ListMessagesRequest) -> ListMessagesResponse;

    readers::advance_reader(AdvanceReaderRequest) -> AdvanceReaderResponse;
    readers::list_readers(ListReadersRequest) -> ListReadersResponse;
    readers::forget_reader(ForgetReaderRequest) -> ForgetReaderResponse;
}

fn status(error: sheaf_sdk::Error) -> Status {
    Error::from(error).into()
}

fn replies<T>(
    stream: impl Stream<Item = Result<T, sheaf_sdk::Error>> + Send + 'static,
) -> Replies<T> {
    stream.map_err(status).boxed()
}
