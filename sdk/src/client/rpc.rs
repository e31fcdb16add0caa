//! The gRPC side of a connection: logging in, timeouts, and the relay's calls.

use std::time::Duration;

use prost::Message;
use sheaf_proto::{
    Reason, Refusal, TOKEN_METADATA, VERSION, limits,
    wire::{self, relay_service_client::RelayServiceClient},
};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout},
};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{
    Code, Request, Response, Status, Streaming, body::Body, metadata::BinaryMetadataValue,
};
use tower::util::BoxCloneSyncService;

use super::shared::Shared;
use crate::{Error, device::RelayInfo, error::printable, group::Identity};

/// Bytes in a piece of a commit.
const PIECE: usize = 256 << 10;
/// The longest that a call sleeps through a rate limit before it is reported as refused.
const BUSY_WAIT: Duration = Duration::from_secs(5);

/// Carries gRPC calls to the relay.
pub(crate) type Channel = BoxCloneSyncService<http::Request<Body>, http::Response<Body>, Status>;

/// The two directions of a call that streams both ways.
pub(super) type Duplex<Q, R> = (mpsc::Sender<Q>, Streaming<R>);

/// Why a call has no answer.
pub(crate) enum Failure {
    /// It has not taken effect.
    Refused(Refusal),
    /// It may have.
    Lost(String),
}

impl Failure {
    pub(super) fn timed_out() -> Self {
        Self::Lost("it did not answer in time".into())
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        match (Refusal::from_status(&status), status.code()) {
            (Some(refusal), _) => Self::Refused(refusal),
            (None, Code::Unimplemented) => {
                Self::Lost("it does not know this call, so it may be of another release".into())
            }
            (None, _) => Self::Lost(printable(status.message())),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(refusal) => refusal.into(),
            Failure::Lost(cause) => Self::Offline(cause),
        }
    }
}

/// A connection to the relay.
#[derive(Clone)]
pub(crate) struct Rpc {
    pub(crate) client: RelayServiceClient<Channel>,
    pub(crate) token: Option<BinaryMetadataValue>,
    /// The size of the largest blob that the relay takes, or 0 if it has not said.
    pub(super) blob_bytes: u64,
    /// What the relay said of itself at the login.
    pub(super) relay: RelayInfo,
    timeout: Duration,
}

macro_rules! unary_calls {
    ($($name:ident($request:ident) -> $response:ident $(of $answer_bytes:expr)?;)*) => {$(
        pub(super) async fn $name(&mut self, request: wire::$request) -> Result<wire::$response, Failure> {
            let call = |mut client: RelayServiceClient<Channel>, it| async move { client.$name(it).await };
            self.call(request.encoded_len() $(+ $answer_bytes)?, || request.clone(), call).await
        }
    )*};
}

impl Rpc {
    pub(super) fn new(channel: Channel, timeout: Duration) -> Self {
        Self {
            client: RelayServiceClient::new(channel),
            token: None,
            blob_bytes: 0,
            relay: RelayInfo::default(),
            timeout,
        }
    }

    /// Connects as the device, to the first relay that can serve it.
    pub(crate) async fn log_in(shared: &Shared) -> Result<Self, Error> {
        let mut dial = shared.dialer.dial();
        loop {
            let mut link = dial.next().await?;
            match link.introduce(shared).await {
                Ok(()) => return Ok(link),
                Err(failure) => dial.pass_over(failure)?,
            }
        }
    }

    /// A relay that was restored from before the device's registration gets that again.
    async fn introduce(&mut self, shared: &Shared) -> Result<(), Failure> {
        match self.authenticate(&shared.me).await {
            Err(Failure::Refused(refusal)) if refusal.reason == Reason::UnknownDevice => {
                self.enrol(&shared.me, shared.dialer.invite.token().to_vec())
                    .await?;
                self.authenticate(&shared.me).await
            }
            other => other,
        }
    }

    pub(super) async fn enrol(
        &mut self,
        me: &Identity,
        invite_token: Vec<u8>,
    ) -> Result<(), Failure> {
        let proof = self.prove(me).await?;
        self.register(wire::RegisterRequest {
            proof,
            invite_token,
        })
        .await
        .map(drop)
    }

    unary_calls! {
        get_realm(GetRealmRequest) -> GetRealmResponse;
        challenge(ChallengeRequest) -> ChallengeResponse;
        register(RegisterRequest) -> RegisterResponse;
        login(LoginRequest) -> LoginResponse;
        get_account(GetAccountRequest) -> GetAccountResponse;
        revoke(RevokeRequest) -> RevokeResponse;
        delete_account(DeleteAccountRequest) -> DeleteAccountResponse;
        set_push_token(SetPushTokenRequest) -> SetPushTokenResponse;
        stock_key_packages(StockKeyPackagesRequest) -> StockKeyPackagesResponse;
        claim_key_packages(ClaimKeyPackagesRequest) -> ClaimKeyPackagesResponse of 3 << 20;
        fetch_keys(FetchKeysRequest) -> FetchKeysResponse of 2 << 20;
        submit(SubmitRequest) -> SubmitResponse;
        send_signal(SendSignalRequest) -> SendSignalResponse;
        put_blob(PutBlobRequest) -> PutBlobResponse;
        get_blob(GetBlobRequest) -> GetBlobResponse of limits::PIECE_BYTES;
        delete_blob(DeleteBlobRequest) -> DeleteBlobResponse;
    }

    pub(super) async fn submit_commit(
        &mut self,
        commit: &wire::CommitSubmission,
    ) -> Result<wire::SubmitCommitResponse, Failure> {
        let bytes = commit.encode_to_vec();
        let pieces = || {
            let pieces = bytes
                .chunks(PIECE)
                .map(|it| wire::SubmitCommitRequest { piece: it.to_vec() });
            tokio_stream::iter(pieces.collect::<Vec<_>>())
        };
        self.call(bytes.len(), pieces, |mut client, it| async move {
            client.submit_commit(it).await
        })
        .await
    }

    /// Opens the stream of deliveries, and gives the means to send barriers up it.
    pub(super) async fn follow(
        &mut self,
        cursors: Vec<wire::GroupCursor>,
    ) -> Result<Duplex<wire::FollowRequest, wire::FollowResponse>, Failure> {
        let first = wire::FollowRequest {
            cursors,
            barrier: 0,
        };
        self.duplex(
            first,
            |mut client, it| async move { client.follow(it).await },
        )
        .await
    }

    pub(super) async fn open_pipe(
        &mut self,
        id: Vec<u8>,
    ) -> Result<Duplex<wire::OpenPipeRequest, wire::OpenPipeResponse>, Failure> {
        let frame = Vec::new();
        let call =
            |mut client: RelayServiceClient<Channel>, it| async move { client.open_pipe(it).await };
        self.duplex(wire::OpenPipeRequest { id, frame }, call).await
    }

    pub(super) async fn join_pipe(
        &mut self,
        id: Vec<u8>,
    ) -> Result<Duplex<wire::JoinPipeRequest, wire::JoinPipeResponse>, Failure> {
        let frame = Vec::new();
        let call =
            |mut client: RelayServiceClient<Channel>, it| async move { client.join_pipe(it).await };
        self.duplex(wire::JoinPipeRequest { id, frame }, call).await
    }

    /// How long a call may take that moves so many bytes. Keepalives find a dead connection much sooner; this
    /// is for a relay that is there and does not answer.
    pub(super) fn patience(&self, bytes: usize) -> Duration {
        self.timeout.saturating_mul(3 + (bytes / PIECE) as u32)
    }

    pub(super) async fn authenticate(&mut self, me: &Identity) -> Result<(), Failure> {
        let proof = self.prove(me).await?;
        let login = self.login(wire::LoginRequest { proof }).await?;
        self.blob_bytes = login.blob_bytes;
        self.relay = RelayInfo {
            time: Some(login.time).filter(|time| *time > 0),
            features: login.features,
        };
        let mut token = BinaryMetadataValue::from_bytes(&login.token);
        token.set_sensitive(true);
        self.token = Some(token);
        Ok(())
    }

    async fn prove(&mut self, me: &Identity) -> Result<Option<wire::Proof>, Failure> {
        let challenge = self
            .challenge(wire::ChallengeRequest { version: VERSION })
            .await?
            .challenge;
        Ok(Some(me.certificate.prove(
            &me.realm,
            &*me.signer,
            challenge,
        )))
    }

    async fn duplex<Q: Clone, R, F: Future<Output = Result<Response<Streaming<R>>, Status>>>(
        &mut self,
        first: Q,
        call: impl Fn(RelayServiceClient<Channel>, Request<ReceiverStream<Q>>) -> F,
    ) -> Result<Duplex<Q, R>, Failure> {
        let mut sender = None;
        let requests = || {
            // The first request and one more are all that can be waiting.
            let (requests, stream) = mpsc::channel(2);
            let _ = sender.insert(requests).try_send(first.clone());
            ReceiverStream::new(stream)
        };
        let responses = self.call(0, requests, call).await?;
        Ok((sender.ok_or_else(Failure::timed_out)?, responses))
    }

    async fn call<Q, R, F: Future<Output = Result<Response<R>, Status>>>(
        &mut self,
        bytes: usize,
        mut message: impl FnMut() -> Q,
        call: impl Fn(RelayServiceClient<Channel>, Request<Q>) -> F,
    ) -> Result<R, Failure> {
        let deadline = Instant::now() + BUSY_WAIT;
        loop {
            let mut request = Request::new(message());
            if let Some(token) = &self.token {
                request
                    .metadata_mut()
                    .insert_bin(TOKEN_METADATA, token.clone());
            }
            let answer = timeout(self.patience(bytes), call(self.client.clone(), request)).await;
            match answer
                .map_err(|_| Failure::timed_out())?
                .map_err(Failure::from)
            {
                Err(Failure::Refused(refusal))
                    if refusal.reason == Reason::Busy
                        && Instant::now() + refusal.retry_after < deadline =>
                {
                    sleep(refusal.retry_after.max(Duration::from_millis(10))).await;
                }
                answer => return answer.map(Response::into_inner),
            }
        }
    }
}
