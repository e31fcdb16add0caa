//! The gRPC side of a connection: logging in, timeouts, and the relay's calls.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use prost::{Message, bytes::Bytes};
use sheaf_core::{Error, RelayInfo, group::Identity, printable};
use sheaf_proto::{
    RELAY_METADATA, Reason, Refusal, TOKEN_METADATA, VERSION, decode_bounded, limits, wire,
};
use tokio::sync::{Semaphore, mpsc};
use tokio_stream::wrappers::{ReceiverStream, UnboundedReceiverStream};
use tonic::{Code, Request, Response, Status, metadata::BinaryMetadataValue};

use super::{
    channel::{Channel, Meter},
    grpc::{self, Requests, Responses, Start},
};
use crate::runtime::{Instant, sleep, timeout};

/// Bytes in a piece of a commit.
const PIECE: usize = 256 << 10;
/// The longest that a call sleeps through a rate limit before it is reported as refused.
const BUSY_WAIT: Duration = Duration::from_secs(5);
/// A relay reserves the largest answer to each call, and refuses a device's calls past 16 MiB. Waiting
/// for room here is quicker than being refused.
const ANSWER_BYTES: usize = 14 << 20;

/// The stream of deliveries, and the means to send barriers up it.
pub(crate) type Following = (
    mpsc::UnboundedSender<wire::FollowRequest>,
    Responses<wire::FollowResponse>,
);

/// The two directions of a call that streams both ways.
pub(crate) type Duplex<Q, R> = (mpsc::Sender<Q>, Responses<R>);

/// A device, and the history that endorses it if its account has replaced its key.
pub(crate) type Credentials<'a> = (&'a Identity, Option<&'a wire::KeyHistory>);

/// Why a call has no answer.
pub(crate) enum Failure {
    /// It has not taken effect.
    Refused(Refusal),
    /// It may have.
    Lost(String),
}

impl Failure {
    pub(crate) fn timed_out() -> Self {
        Self::Lost("it did not answer in time".into())
    }

    /// Whether any other call on the same connection would fail too.
    pub(crate) fn is_of_connection(&self) -> bool {
        use Reason::{Deleted, Login, Revoked, Suspended, UnknownDevice};
        match self {
            Self::Refused(it) => matches!(
                it.reason,
                Login | UnknownDevice | Revoked | Suspended | Deleted
            ),
            Self::Lost(_) => true,
        }
    }

    pub(crate) fn wants_login(&self) -> bool {
        matches!(self, Self::Refused(it) if it.reason == Reason::Login)
    }

    /// Gives a refusal that is about the call itself, and fails with anything else.
    pub(crate) fn into_refusal(self) -> Result<Refusal, Error> {
        match self {
            Self::Refused(ref refusal) if !self.is_of_connection() => Ok(refusal.clone()),
            failure => Err(failure.into()),
        }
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
    pub(crate) channel: Channel,
    pub(crate) token: Option<BinaryMetadataValue>,
    /// What the relay said of itself when the device connected.
    pub(crate) relay: RelayInfo,
    timeout: Duration,
    /// The bytes that are left of [`ANSWER_BYTES`].
    answers: Arc<Semaphore>,
    /// Absent if the channel has no socket.
    meter: Option<Arc<Meter>>,
}

macro_rules! path {
    ($method:ident) => {
        concat!("/sheaf.v1.RelayService/", stringify!($method))
    };
}

macro_rules! unary_calls {
    ($($name:ident = $method:ident($request:ident) -> $response:ident $(of $answer_bytes:expr)?;)*) => {$(
        pub(crate) async fn $name(self, request: wire::$request) -> Result<wire::$response, Failure> {
            $(
                let answers = self.answers.clone();
                let _room = answers.acquire_many(($answer_bytes) as u32).await;
            )?
            let bytes = request.encoded_len() $(+ $answer_bytes)?;
            let answer = self.single(path!($method), bytes, move || vec![request.encode_to_vec()]);
            Ok(decode_bounded(answer.await?)?)
        }
    )*};
}

impl Rpc {
    pub(crate) fn new(channel: Channel, timeout: Duration, meter: Option<Arc<Meter>>) -> Self {
        Self {
            channel,
            token: None,
            relay: RelayInfo::default(),
            timeout,
            answers: Arc::new(Semaphore::new(ANSWER_BYTES)),
            meter,
        }
    }

    /// Gets a token. A relay that was restored from before the device's registration gets that again,
    /// and so does one at which a rival of the account's key has shut the device out.
    pub(crate) async fn log_in(
        &mut self,
        (me, history): Credentials<'_>,
        invite_token: &[u8],
    ) -> Result<(), Failure> {
        match self.authenticate(me).await {
            Err(Failure::Refused(refusal))
                if refusal.reason == Reason::UnknownDevice
                    || refusal.reason == Reason::Revoked && history.is_some() =>
            {
                self.enrol((me, history), invite_token.to_vec()).await?;
                self.authenticate(me).await
            }
            other => other,
        }
    }

    pub(crate) fn set_token(&mut self, token: &[u8]) {
        self.token
            .insert(BinaryMetadataValue::from_bytes(token))
            .set_sensitive(true);
    }

    pub(crate) fn token_bytes(&self) -> Option<Vec<u8>> {
        Some(self.token.as_ref()?.to_bytes().ok()?.into())
    }

    pub(crate) async fn enrol(
        &self,
        (me, history): Credentials<'_>,
        invite_token: Vec<u8>,
    ) -> Result<(), Failure> {
        let proof = self.prove(me).await?;
        self.clone()
            .register(wire::RegisterRequest {
                proof,
                invite_token,
                history: history.cloned(),
            })
            .await
            .map(drop)
    }

    unary_calls! {
        get_realm = GetRealm(GetRealmRequest) -> GetRealmResponse;
        challenge = Challenge(ChallengeRequest) -> ChallengeResponse;
        register = Register(RegisterRequest) -> RegisterResponse;
        login = Login(LoginRequest) -> LoginResponse;
        get_account = GetAccount(GetAccountRequest) -> GetAccountResponse;
        revoke = Revoke(RevokeRequest) -> RevokeResponse;
        replace_key = ReplaceKey(ReplaceKeyRequest) -> ReplaceKeyResponse;
        find_key = FindKey(FindKeyRequest) -> FindKeyResponse;
        look_up = LookUp(LookUpRequest) -> LookUpResponse;
        delete_account = DeleteAccount(DeleteAccountRequest) -> DeleteAccountResponse;
        set_push_token = SetPushToken(SetPushTokenRequest) -> SetPushTokenResponse;
        stock_key_packages = StockKeyPackages(StockKeyPackagesRequest) -> StockKeyPackagesResponse;
        claim_key_packages = ClaimKeyPackages(ClaimKeyPackagesRequest) -> ClaimKeyPackagesResponse of 3 << 20;
        fetch_keys = FetchKeys(FetchKeysRequest) -> FetchKeysResponse of 2 << 20;
        submit = Submit(SubmitRequest) -> SubmitResponse;
        send_signal = SendSignal(SendSignalRequest) -> SendSignalResponse;
        put_blob = PutBlob(PutBlobRequest) -> PutBlobResponse;
        get_blob = GetBlob(GetBlobRequest) -> GetBlobResponse of limits::PIECE_BYTES;
        copy_blob = CopyBlob(CopyBlobRequest) -> CopyBlobResponse;
        knock = Knock(KnockRequest) -> KnockResponse;
        report = Report(ReportRequest) -> ReportResponse;
        delete_blob = DeleteBlob(DeleteBlobRequest) -> DeleteBlobResponse;
    }

    /// `turn` is a fetch that must succeed first.
    pub(crate) async fn submit_commit(
        self,
        turn: Option<wire::FetchKeysRequest>,
        commit: &wire::CommitSubmission,
    ) -> Result<wire::SubmitCommitResponse, Failure> {
        if let Some(turn) = turn {
            self.clone().fetch_keys(turn).await?;
        }
        let bytes = commit.encode_to_vec();
        let answer = self.single(path!(SubmitCommit), bytes.len(), move || {
            let piece = |it: &[u8]| wire::SubmitCommitRequest { piece: it.to_vec() };
            Vec::from_iter(bytes.chunks(PIECE).map(|it| piece(it).encode_to_vec()))
        });
        Ok(decode_bounded(answer.await?)?)
    }

    /// Opens the stream of deliveries, and takes what the relay says of itself there.
    pub(crate) async fn follow(
        &mut self,
        first: wire::FollowRequest,
    ) -> Result<Following, Failure> {
        let mut sender = None;
        let mut requests = || {
            let (requests, stream) = mpsc::unbounded_channel();
            let _ = sender.insert(requests).send(first.clone());
            Requests::new(UnboundedReceiverStream::new(stream))
        };
        let response = self
            .call(grpc::streaming, path!(Follow), 0, &mut requests)
            .await?;
        let about = response
            .metadata()
            .get_bin(RELAY_METADATA)
            .and_then(|it| it.to_bytes().ok());
        if let Some(Ok(about)) = about.map(wire::LoginResponse::decode) {
            self.relay = RelayInfo::from(&about);
        }
        Ok((
            sender.ok_or_else(Failure::timed_out)?,
            Responses::new(response.into_inner()),
        ))
    }

    pub(crate) async fn open_pipe(
        &self,
        id: Vec<u8>,
    ) -> Result<Duplex<wire::OpenPipeRequest, wire::OpenPipeResponse>, Failure> {
        let frame = Vec::new();
        self.duplex(path!(OpenPipe), wire::OpenPipeRequest { id, frame })
            .await
    }

    pub(crate) async fn join_pipe(
        &self,
        id: Vec<u8>,
    ) -> Result<Duplex<wire::JoinPipeRequest, wire::JoinPipeResponse>, Failure> {
        let frame = Vec::new();
        self.duplex(path!(JoinPipe), wire::JoinPipeRequest { id, frame })
            .await
    }

    /// How long a call may take that moves so many bytes. [`Self::dead`] ends sooner; this is
    /// for a relay that is there and does not answer.
    pub(crate) fn patience(&self, bytes: usize) -> Duration {
        self.timeout.saturating_mul(3 + (bytes / PIECE) as u32)
    }

    /// Ends when not a byte has come for two timeouts, although the relay was probed meanwhile. An idle
    /// connection is probed seldom, so whoever waits for the relay waits for this too.
    pub(crate) async fn dead(&self) -> Failure {
        let Some(meter) = &self.meter else {
            return std::future::pending().await;
        };
        loop {
            let before = meter.read().received;
            sleep(self.timeout / 2).await;
            if meter.read().received == before {
                let request = Requests::encoded(vec![wire::GetRealmRequest {}.encode_to_vec()]);
                let probe =
                    grpc::single(self.channel.clone(), path!(GetRealm), Request::new(request));
                // Any bytes will do, a refusal's too.
                let _ = timeout(self.timeout * 3 / 2, probe).await;
            }
            if meter.read().received == before {
                return Failure::timed_out();
            }
        }
    }

    pub(crate) async fn authenticate(&mut self, me: &Identity) -> Result<(), Failure> {
        let attempt = async || {
            let proof = self.prove(me).await?;
            self.clone().login(wire::LoginRequest { proof }).await
        };
        let login = match attempt().await {
            // A relay that restarts forgets its challenges.
            Err(failure) if failure.wants_login() => attempt().await?,
            other => other?,
        };
        self.relay = RelayInfo::from(&login);
        self.set_token(&login.token);
        Ok(())
    }

    async fn prove(&self, me: &Identity) -> Result<Option<wire::Proof>, Failure> {
        let challenge = self
            .clone()
            .challenge(wire::ChallengeRequest { version: VERSION })
            .await?
            .challenge;
        Ok(Some(me.certificate.prove(
            &me.realm,
            &*me.signer,
            challenge,
        )))
    }

    async fn duplex<Q: Message + Clone + 'static, R: Message + Default + 'static>(
        &self,
        path: &'static str,
        first: Q,
    ) -> Result<Duplex<Q, R>, Failure> {
        let mut sender = None;
        let mut requests = || {
            // The first request and one more are all that can be waiting.
            let (requests, stream) = mpsc::channel(2);
            let _ = sender.insert(requests).try_send(first.clone());
            Requests::new(ReceiverStream::new(stream))
        };
        let response = self.call(grpc::streaming, path, 0, &mut requests).await?;
        let responses = Responses::new(response.into_inner());
        Ok((sender.ok_or_else(Failure::timed_out)?, responses))
    }

    /// A call with one response. `requests` encodes them for each attempt, so no copy is kept.
    fn single(
        self,
        path: &'static str,
        bytes: usize,
        requests: impl Fn() -> Vec<Vec<u8>> + Send + 'static,
    ) -> BoxFuture<'static, Result<Bytes, Failure>> {
        self.single_boxed(path, bytes, Box::new(move || Requests::encoded(requests())))
    }

    fn single_boxed(
        self,
        path: &'static str,
        bytes: usize,
        mut requests: Box<dyn FnMut() -> Requests + Send>,
    ) -> BoxFuture<'static, Result<Bytes, Failure>> {
        Box::pin(async move {
            let response = self.call(grpc::single, path, bytes, &mut *requests).await?;
            Ok(response.into_inner())
        })
    }

    async fn call<R>(
        &self,
        start: Start<R>,
        path: &'static str,
        bytes: usize,
        requests: &mut (dyn FnMut() -> Requests + Send),
    ) -> Result<Response<R>, Failure> {
        let deadline = Instant::now() + BUSY_WAIT;
        loop {
            let mut request = Request::new(requests());
            if let Some(token) = &self.token {
                request
                    .metadata_mut()
                    .insert_bin(TOKEN_METADATA, token.clone());
            }
            let answer = timeout(
                self.patience(bytes),
                start(self.channel.clone(), path, request),
            );
            let answer = tokio::select! {
                biased;
                answer = answer => answer.map_err(|_| Failure::timed_out())?,
                failure = self.dead() => return Err(failure),
            };
            match answer.map_err(Failure::from) {
                Err(Failure::Refused(refusal))
                    if refusal.reason == Reason::Busy
                        && Instant::now() + refusal.retry_after < deadline =>
                {
                    sleep(refusal.retry_after.max(Duration::from_millis(10))).await;
                }
                answer => return answer,
            }
        }
    }
}
