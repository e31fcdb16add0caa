//! The gRPC service: who is calling, and which part of the relay answers.

use std::{net::IpAddr, sync::Arc};

use futures_util::{StreamExt, TryStreamExt};
use sheaf_proto::{
    Certificate, DeviceId, RELAY_METADATA, Reason, Refusal, TOKEN_METADATA, VERSION, limits, wire,
    wire::relay_service_server::{RelayService, RelayServiceServer},
};
use tonic::{
    Request, Response, Status, Streaming, metadata::BinaryMetadataValue, metadata::MetadataMap,
};

use crate::{
    core::{
        Core,
        failure::{Failure, Outcome},
        pipe_end::Frames,
    },
    service::follow::Deliveries,
};

/// The relay's implementation of `RelayService`.
#[cfg_attr(not(feature = "testing"), allow(unreachable_pub))]
pub struct Service(Arc<Core>);

/// The request extension that says which address a call counts against.
#[derive(Clone, Copy)]
pub(crate) struct Peer(pub(crate) IpAddr);

type Answer<T> = Result<Response<T>, Status>;

// The most that each large answer can be, under the highest limits that an operator can set.
const ACCOUNT_BYTES: usize = 3 << 20;
const LOOKUP_BYTES: usize = 1 << 20;
const KEYS_BYTES: usize = 2 << 20;
const CLAIMS_BYTES: usize = 3 << 20;

impl Core {
    pub(crate) fn service(self: &Arc<Self>) -> RelayServiceServer<Service> {
        RelayServiceServer::new(Service(self.clone()))
    }

    /// The device whose token a call carries.
    pub(crate) fn token_holder(&self, metadata: &MetadataMap) -> Outcome<DeviceId> {
        let token = metadata
            .get_bin(TOKEN_METADATA)
            .and_then(|token| token.to_bytes().ok());
        self.logins.holder(&token.unwrap_or_default(), self.now())
    }
}

impl Service {
    /// What a device needs to know of this relay.
    fn describe(&self) -> wire::LoginResponse {
        wire::LoginResponse {
            token: Vec::new(),
            time: self.0.now(),
            features: sheaf_proto::FEATURES,
            blob_bytes: self.0.limits.blob_bytes,
            pipelining: true,
        }
    }

    fn open<T>(&self, request: Request<T>) -> Outcome<T> {
        self.0.admit_address(address_of(&request))?;
        Ok(request.into_inner())
    }

    async fn authenticated<T>(&self, request: Request<T>) -> Outcome<(Certificate, T)> {
        let device = self.0.token_holder(request.metadata())?;
        let caller = self.0.registered(device).await?;
        self.0.admit_device(device).map_err(Failure::from)?;
        Ok((caller, request.into_inner()))
    }
}

fn address_of<T>(request: &Request<T>) -> Option<IpAddr> {
    request.extensions().get().map(|&Peer(address)| address)
}

#[async_trait::async_trait]
impl RelayService for Service {
    type FollowStream = Deliveries;
    type OpenPipeStream = Frames<wire::OpenPipeResponse>;
    type JoinPipeStream = Frames<wire::JoinPipeResponse>;

    async fn get_realm(
        &self,
        request: Request<wire::GetRealmRequest>,
    ) -> Answer<wire::GetRealmResponse> {
        self.open(request)?;
        // So that a new device moves on to another relay at once.
        self.0
            .check_in_touch()
            .map_err(crate::core::failure::Failure::from)?;
        let (name, suite) = (
            self.0.realm.name().into(),
            self.0.realm.suite().name().into(),
        );
        Ok(Response::new(wire::GetRealmResponse {
            version: VERSION,
            name,
            suite,
            features: sheaf_proto::FEATURES,
        }))
    }

    async fn challenge(
        &self,
        request: Request<wire::ChallengeRequest>,
    ) -> Answer<wire::ChallengeResponse> {
        let wire::ChallengeRequest { version } = self.open(request)?;
        if version > VERSION {
            let problem = format!(
                "the device speaks version {version} of the protocol, and the relay version \
                 {VERSION}; ask its operator to upgrade it"
            );
            return Err(Refusal::new(Reason::Version, problem).into());
        }
        let challenge = self.0.logins.challenge(self.0.now());
        Ok(Response::new(wire::ChallengeResponse { challenge }))
    }

    async fn register(
        &self,
        request: Request<wire::RegisterRequest>,
    ) -> Answer<wire::RegisterResponse> {
        self.0.register(self.open(request)?).await?;
        Ok(Response::new(wire::RegisterResponse {}))
    }

    async fn login(&self, request: Request<wire::LoginRequest>) -> Answer<wire::LoginResponse> {
        let token = self.0.login(self.open(request)?).await?;
        Ok(Response::new(wire::LoginResponse {
            token,
            ..self.describe()
        }))
    }

    async fn get_account(
        &self,
        request: Request<wire::GetAccountRequest>,
    ) -> Answer<wire::GetAccountResponse> {
        let (caller, request) = self.authenticated(request).await?;
        let room = self.0.answers.reserve(&caller, ACCOUNT_BYTES)?;
        Ok(room.fill(self.0.get_account(&caller, &request.name).await?))
    }

    async fn revoke(&self, request: Request<wire::RevokeRequest>) -> Answer<wire::RevokeResponse> {
        let (caller, request) = self.authenticated(request).await?;
        self.0.revoke(&caller, request).await?;
        Ok(Response::new(wire::RevokeResponse {}))
    }

    async fn replace_key(
        &self,
        request: Request<wire::ReplaceKeyRequest>,
    ) -> Answer<wire::ReplaceKeyResponse> {
        let shut_out = self.0.replace_key(self.open(request)?.history).await?;
        Ok(Response::new(wire::ReplaceKeyResponse { shut_out }))
    }

    async fn find_key(
        &self,
        request: Request<wire::FindKeyRequest>,
    ) -> Answer<wire::FindKeyResponse> {
        let history = self.0.find_key(self.open(request)?).await?;
        Ok(Response::new(wire::FindKeyResponse { history }))
    }

    async fn look_up(&self, request: Request<wire::LookUpRequest>) -> Answer<wire::LookUpResponse> {
        let (caller, request) = self.authenticated(request).await?;
        let room = self.0.answers.reserve(&caller, LOOKUP_BYTES)?;
        Ok(room.fill(self.0.look_up(&caller, request).await?))
    }

    async fn delete_account(
        &self,
        request: Request<wire::DeleteAccountRequest>,
    ) -> Answer<wire::DeleteAccountResponse> {
        let (caller, request) = self.authenticated(request).await?;
        self.0.delete_own_account(caller, request).await?;
        Ok(Response::new(wire::DeleteAccountResponse {}))
    }

    async fn set_push_token(
        &self,
        request: Request<wire::SetPushTokenRequest>,
    ) -> Answer<wire::SetPushTokenResponse> {
        let (caller, request) = self.authenticated(request).await?;
        self.0
            .set_push_token(caller.device(), request.token)
            .await?;
        Ok(Response::new(wire::SetPushTokenResponse {}))
    }

    async fn stock_key_packages(
        &self,
        request: Request<wire::StockKeyPackagesRequest>,
    ) -> Answer<wire::StockKeyPackagesResponse> {
        let (caller, request) = self.authenticated(request).await?;
        Ok(Response::new(self.0.stock(&caller, request).await?))
    }

    async fn claim_key_packages(
        &self,
        request: Request<wire::ClaimKeyPackagesRequest>,
    ) -> Answer<wire::ClaimKeyPackagesResponse> {
        let (caller, request) = self.authenticated(request).await?;
        let room = self.0.answers.reserve(&caller, CLAIMS_BYTES)?;
        let claims = self.0.claim(&caller, request).await?;
        Ok(room.fill(wire::ClaimKeyPackagesResponse { claims }))
    }

    async fn fetch_keys(
        &self,
        request: Request<wire::FetchKeysRequest>,
    ) -> Answer<wire::FetchKeysResponse> {
        let (caller, request) = self.authenticated(request).await?;
        let room = self.0.answers.reserve(&caller, KEYS_BYTES)?;
        Ok(room.fill(self.0.fetch_keys(&caller, request).await?))
    }

    async fn submit_commit(
        &self,
        request: Request<Streaming<wire::SubmitCommitRequest>>,
    ) -> Answer<wire::SubmitCommitResponse> {
        let (caller, mut pieces) = self.authenticated(request).await?;
        let mut upload = self.0.begin_upload(caller.device())?;
        while let Some(wire::SubmitCommitRequest { piece }) = pieces.message().await? {
            self.0.extend_upload(&mut upload, &piece)?;
        }
        let seq = self.0.submit_commit(caller.device(), upload).await?;
        Ok(Response::new(wire::SubmitCommitResponse { seq }))
    }

    async fn submit(&self, request: Request<wire::SubmitRequest>) -> Answer<wire::SubmitResponse> {
        let (caller, request) = self.authenticated(request).await?;
        Ok(Response::new(self.0.submit(caller, request).await?))
    }

    async fn follow(&self, request: Request<Streaming<wire::FollowRequest>>) -> Answer<Deliveries> {
        let keepalive = request.extensions().get().cloned();
        let (caller, requests) = self.authenticated(request).await?;
        let confirm = self.0.confirm_presence(keepalive);
        let batches = self.0.follow(&caller, requests, confirm);
        let mut response = Response::new(batches.clone().into_deliveries());
        response.extensions_mut().insert(batches);
        let about =
            BinaryMetadataValue::from_bytes(&prost::Message::encode_to_vec(&self.describe()));
        response.metadata_mut().insert_bin(RELAY_METADATA, about);
        Ok(response)
    }

    async fn send_signal(
        &self,
        request: Request<wire::SendSignalRequest>,
    ) -> Answer<wire::SendSignalResponse> {
        let (caller, request) = self.authenticated(request).await?;
        self.0.signal(&caller, request).await?;
        Ok(Response::new(wire::SendSignalResponse {}))
    }

    async fn knock(&self, request: Request<wire::KnockRequest>) -> Answer<wire::KnockResponse> {
        let (caller, request) = self.authenticated(request).await?;
        Ok(Response::new(self.0.knock(&caller, request).await?))
    }

    async fn report(&self, request: Request<wire::ReportRequest>) -> Answer<wire::ReportResponse> {
        let (caller, request) = self.authenticated(request).await?;
        self.0.report(&caller, request).await?;
        Ok(Response::new(wire::ReportResponse {}))
    }

    async fn put_blob(
        &self,
        request: Request<wire::PutBlobRequest>,
    ) -> Answer<wire::PutBlobResponse> {
        let (caller, request) = self.authenticated(request).await?;
        let stored = self.0.put_blob(&caller, request).await?;
        Ok(Response::new(wire::PutBlobResponse { stored }))
    }

    async fn get_blob(
        &self,
        request: Request<wire::GetBlobRequest>,
    ) -> Answer<wire::GetBlobResponse> {
        let (caller, request) = self.authenticated(request).await?;
        let room = self.0.answers.reserve(&caller, limits::PIECE_BYTES)?;
        let piece = self.0.get_blob(&caller, request).await?;
        Ok(room.fill(wire::GetBlobResponse { piece }))
    }

    async fn copy_blob(
        &self,
        request: Request<wire::CopyBlobRequest>,
    ) -> Answer<wire::CopyBlobResponse> {
        let (caller, request) = self.authenticated(request).await?;
        self.0.copy_blob(&caller, request).await?;
        Ok(Response::new(wire::CopyBlobResponse {}))
    }

    async fn delete_blob(
        &self,
        request: Request<wire::DeleteBlobRequest>,
    ) -> Answer<wire::DeleteBlobResponse> {
        let (caller, request) = self.authenticated(request).await?;
        self.0.delete_blob(&caller, request).await?;
        Ok(Response::new(wire::DeleteBlobResponse {}))
    }

    async fn open_pipe(
        &self,
        request: Request<Streaming<wire::OpenPipeRequest>>,
    ) -> Answer<Self::OpenPipeStream> {
        let (caller, requests) = self.authenticated(request).await?;
        let requests = requests.map_ok(|it| (it.id, it.frame)).boxed();
        let frames = self.0.open_pipe(&caller, requests)?;
        Ok(Response::new(
            frames
                .map_ok(|frame| wire::OpenPipeResponse { frame })
                .boxed(),
        ))
    }

    async fn join_pipe(
        &self,
        request: Request<Streaming<wire::JoinPipeRequest>>,
    ) -> Answer<Self::JoinPipeStream> {
        let address = address_of(&request);
        let requests = self.open(request)?.map_ok(|it| (it.id, it.frame)).boxed();
        let frames = self.0.join_pipe(address, requests)?;
        Ok(Response::new(
            frames
                .map_ok(|frame| wire::JoinPipeResponse { frame })
                .boxed(),
        ))
    }
}
