//! Devices that speak to the relay through the generated client.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::stream;
use prost::Message;
use sheaf_crypto::{Secret, suite::Signer};
use sheaf_proto::{
    AccountKeys, Certificate, Cursor, Draft, KeyKind, KeyPackage, PublicState, Realm, Reason,
    Refusal, Revocation, TOKEN_METADATA, Verified, header_message,
    wire::{self, follow_response::Kind, relay_service_client::RelayServiceClient},
};
use tonic::{Request, Status, Streaming, body::Body, codegen::http, metadata::MetadataValue};
use tower::util::BoxCloneSyncService;

pub(crate) type Client =
    RelayServiceClient<BoxCloneSyncService<http::Request<Body>, http::Response<Body>, Status>>;
pub(crate) type Answer<T> = Result<T, Status>;

pub(crate) const DAY: u64 = 24 * 60 * 60;

pub(crate) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

pub(crate) fn random_id() -> Vec<u8> {
    rand::random::<[u8; 16]>().into()
}

#[track_caller]
pub(crate) fn refused<T>(answer: Answer<T>, reason: Reason) -> Refusal {
    let status = answer.map(drop).unwrap_err();
    let refusal = Refusal::from_status(&status);
    assert_eq!(
        refusal.as_ref().map(|it| it.reason),
        Some(reason),
        "{status:?}"
    );
    refusal.unwrap()
}

/// A connection to a relay, with an invite to it.
#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) client: Client,
    pub(crate) realm: Realm,
    pub(crate) invite: Vec<u8>,
}

impl Api {
    pub(crate) async fn new(mut client: Client, invite: &[u8]) -> Self {
        let realm = client
            .get_realm(wire::GetRealmRequest {})
            .await
            .unwrap()
            .into_inner();
        Self {
            client,
            realm: Realm::new(&realm.name, &realm.suite).unwrap(),
            invite: invite.into(),
        }
    }

    /// The first device of a new account, not yet registered.
    pub(crate) fn device(&self, name: &str) -> Device {
        self.certify(name, self.signer(), self.signer())
    }

    pub(crate) async fn user(&self, name: &str) -> Device {
        self.device(name).enrol().await
    }

    pub(crate) fn certify(&self, name: &str, account: Key, key: Key) -> Device {
        // Signed here, since `Certificate::issue` takes only canonical names.
        let fields = [name.as_bytes(), account.public_key(), key.public_key()];
        let message = fields
            .iter()
            .fold(self.realm.encode("certificate"), |it, f| it.bytes(f));
        let wire = wire::Certificate {
            name: name.into(),
            account_key: account.public_key().into(),
            device_key: key.public_key().into(),
            signature: account.sign(&message.finish()),
        };
        let certificate = Certificate::verify(&self.realm, &wire).unwrap();
        Device {
            api: self.clone(),
            account,
            key,
            certificate,
            token: Vec::new(),
        }
    }

    pub(crate) fn signer(&self) -> Key {
        self.realm
            .suite()
            .signatures()
            .signer(&Secret::random(&mut rand::rng()))
            .into()
    }

    pub(crate) fn public_key(&self, kind: KeyKind) -> Vec<u8> {
        self.realm
            .scheme(kind)
            .public_key(&Secret::random(&mut rand::rng()))
    }
}

type Key = Arc<dyn Signer>;

#[derive(Clone)]
pub(crate) struct Device {
    pub(crate) api: Api,
    pub(crate) account: Key,
    pub(crate) key: Key,
    pub(crate) certificate: Certificate,
    pub(crate) token: Vec<u8>,
}

/// Makes a call with a device's token.
macro_rules! call {
    ($device:expr, $method:ident, $message:expr) => {
        async {
            let answer = $device
                .api
                .client
                .clone()
                .$method($device.request($message))
                .await;
            answer.map(tonic::Response::into_inner)
        }
    };
}
pub(crate) use call;

impl Device {
    pub(crate) fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request
            .metadata_mut()
            .insert_bin(TOKEN_METADATA, MetadataValue::from_bytes(&self.token));
        request
    }

    /// Another device of the same account, not yet registered and without an invite.
    pub(crate) fn sibling(&self) -> Self {
        let api = Api {
            invite: Vec::new(),
            ..self.api.clone()
        };
        api.certify(self.certificate.name(), self.account.clone(), api.signer())
    }

    pub(crate) async fn proof(&self) -> wire::Proof {
        let challenge = call!(self, challenge, wire::ChallengeRequest::default())
            .await
            .unwrap()
            .challenge;
        self.certificate
            .prove(&self.api.realm, &*self.key, challenge)
    }

    pub(crate) async fn register(&self) -> Answer<()> {
        let (proof, invite_token) = (Some(self.proof().await), self.api.invite.clone());
        call!(
            self,
            register,
            wire::RegisterRequest {
                history: None,
                proof,
                invite_token
            }
        )
        .await
        .map(drop)
    }

    pub(crate) async fn login(&self) -> Answer<Vec<u8>> {
        let proof = Some(self.proof().await);
        Ok(call!(self, login, wire::LoginRequest { proof })
            .await?
            .token)
    }

    pub(crate) async fn enrol(self) -> Self {
        self.register().await.unwrap();
        self.on(&self.api).await
    }

    /// The same device, logged in on another connection.
    pub(crate) async fn on(&self, api: &Api) -> Self {
        let moved = Self {
            api: api.clone(),
            ..self.clone()
        };
        Self {
            token: moved.login().await.unwrap(),
            ..moved
        }
    }

    pub(crate) async fn account(&self, name: &str) -> Answer<wire::GetAccountResponse> {
        call!(
            self,
            get_account,
            wire::GetAccountRequest { name: name.into() }
        )
        .await
    }

    pub(crate) fn revocation(&self) -> wire::Revocation {
        Revocation::issue(&self.api.realm, &*self.account, self.key.public_key())
            .as_wire()
            .clone()
    }

    /// Replaces the account's first key, and keeps only this device.
    pub(crate) async fn replace_key(&self, first: Box<dyn Signer>) {
        let keys = AccountKeys {
            first,
            current: None,
        };
        let (new, kept) = (self.api.signer(), [self.certificate.device()].into());
        let history = keys.replace(&self.api.realm, &[], (&*new, vec![]), (&*self.key, &kept));
        let history = Some(history.unwrap().as_wire().clone());
        call!(self, replace_key, wire::ReplaceKeyRequest { history })
            .await
            .unwrap();
    }

    pub(crate) async fn revoke(&self, other: &Self) -> Answer<()> {
        let revocation = Some(other.revocation());
        call!(self, revoke, wire::RevokeRequest { revocation })
            .await
            .map(drop)
    }

    pub(crate) fn bundle(&self, days: u64, last_resort: bool) -> wire::KeyBundle {
        let keys = [KeyKind::Tree, KeyKind::Welcome].map(|kind| self.api.public_key(kind));
        let (realm, expires) = (&self.api.realm, now() + days * DAY);
        KeyPackage::issue(
            realm,
            &self.certificate,
            &*self.key,
            keys,
            expires,
            last_resort,
        )
    }

    pub(crate) async fn publish(
        &self,
        bundles: &[wire::KeyBundle],
    ) -> Answer<wire::StockKeyPackagesResponse> {
        let request = wire::StockKeyPackagesRequest {
            publish: bundles.into(),
            ..Default::default()
        };
        call!(self, stock_key_packages, request).await
    }

    pub(crate) async fn claim(&self, names: &[&str]) -> Answer<Vec<wire::Claim>> {
        let names = names.iter().map(|&name| name.into()).collect();
        let request = wire::ClaimKeyPackagesRequest {
            names,
            skip: vec![],
        };
        Ok(call!(self, claim_key_packages, request).await?.claims)
    }

    /// The commit of epoch 0. It has no recipient, so it takes no secret.
    pub(crate) fn founding(&self, time: u64) -> Group {
        let (realm, founder) = (&self.api.realm, Some(self.certificate.as_wire().clone()));
        let founding = Some(wire::Founding {
            founder,
            ..Default::default()
        });
        let mut core = wire::Core {
            group: random_id(),
            time,
            founding,
            ..Default::default()
        };
        let [key, repair_key] = [KeyKind::Tree, KeyKind::Repair].map(|it| self.api.public_key(it));
        let key_hash = realm.key_hash(KeyKind::Tree, &key);
        let mut draft = Draft::founding(realm, &core).unwrap();
        let sign = |message: &[u8]| {
            let path = wire::Path {
                key_hashes: key_hash.into(),
                leaf_signature: self.key.sign(message),
                features: 0,
            };
            core.path.insert(path).leaf_signature.clone()
        };
        draft.set_path(&[key_hash], 0, sign).unwrap();
        let mut header = wire::Header {
            core: core.encode_to_vec(),
            ..Default::default()
        };
        header.state_hash = draft.hashes(&header.core).unwrap().0.into();
        header.tag = realm.key_hash(KeyKind::Repair, &repair_key).into();
        header.signature = self
            .key
            .sign(&header_message(realm, &self.certificate, &header));
        let body = wire::Body {
            path_keys: vec![key],
            repair_key,
            ..Default::default()
        };
        Group {
            id: core.group,
            state: Verified::founding(realm, &header).unwrap().state().clone(),
            start: Cursor::default().after_commit(realm, &header),
            founding: wire::CommitSubmission {
                renewal: None,
                id: random_id(),
                commit: Some(wire::Commit {
                    header: Some(header),
                    body: Some(body),
                }),
                seen: None,
            },
        }
    }

    pub(crate) async fn found(&self) -> Group {
        let group = self.founding(now());
        assert_eq!(self.commit(&group.founding).await.unwrap(), 1);
        group
    }

    pub(crate) async fn commit(&self, submission: &wire::CommitSubmission) -> Answer<u64> {
        self.upload(&submission.encode_to_vec()).await
    }

    pub(crate) async fn upload(&self, bytes: &[u8]) -> Answer<u64> {
        let piece = |piece: &[u8]| wire::SubmitCommitRequest {
            piece: piece.into(),
        };
        let pieces: Vec<_> = bytes.chunks(bytes.len() / 16 + 1).map(piece).collect();
        Ok(call!(self, submit_commit, stream::iter(pieces)).await?.seq)
    }

    pub(crate) async fn submit(&self, request: &wire::SubmitRequest) -> Answer<u64> {
        Ok(call!(self, submit, request.clone()).await?.seq)
    }

    /// Asks for a barrier of 1 with the cursors.
    pub(crate) async fn follow(&self, cursors: Vec<wire::GroupCursor>) -> Answer<Following> {
        self.follow_with(vec![wire::FollowRequest {
            cursors,
            barrier: 1,
        }])
        .await
    }

    pub(crate) async fn follow_with(
        &self,
        requests: Vec<wire::FollowRequest>,
    ) -> Answer<Following> {
        call!(self, follow, stream::iter(requests))
            .await
            .map(Following)
    }

    /// All that the relay has after the cursors.
    pub(crate) async fn read(&self, cursors: Vec<wire::GroupCursor>) -> Vec<Kind> {
        self.follow(cursors).await.unwrap().catch_up().await
    }
}

/// A group that has its founder alone.
pub(crate) struct Group {
    pub(crate) id: Vec<u8>,
    pub(crate) state: PublicState,
    pub(crate) start: Cursor,
    pub(crate) founding: wire::CommitSubmission,
}

impl Group {
    pub(crate) fn at(&self, cursor: Cursor) -> Vec<wire::GroupCursor> {
        vec![wire::GroupCursor {
            group: self.id.clone(),
            cursor: Some(cursor.to_wire()),
        }]
    }

    pub(crate) fn message(&self, bytes: usize) -> wire::SubmitRequest {
        self.submission(wire::submit_request::Kind::Message(sealed(bytes)))
    }

    pub(crate) fn submission(&self, kind: wire::submit_request::Kind) -> wire::SubmitRequest {
        let (group, seen) = (self.id.clone(), Some(self.start.to_wire()));
        wire::SubmitRequest {
            id: random_id(),
            group,
            seen,
            kind: Some(kind),
            more: Vec::new(),
        }
    }
}

pub(crate) fn sealed(bytes: usize) -> wire::SealedMessage {
    wire::SealedMessage {
        id: random_id(),
        ciphertext: vec![7; bytes],
        ..Default::default()
    }
}

#[derive(Debug)]
pub(crate) struct Following(Streaming<wire::FollowResponse>);

impl Following {
    pub(crate) async fn next(&mut self) -> Answer<Kind> {
        Ok(self.response().await?.kind.unwrap())
    }

    pub(crate) async fn response(&mut self) -> Answer<wire::FollowResponse> {
        let next = tokio::time::timeout(Duration::from_secs(120), self.0.message()).await;
        Ok(next.expect("a delivery")?.expect("an open stream"))
    }

    pub(crate) async fn catch_up(&mut self) -> Vec<Kind> {
        let mut all = Vec::new();
        loop {
            match self.next().await.unwrap() {
                Kind::CaughtUp(_) => return all,
                kind => all.push(kind),
            }
        }
    }
}

/// The delivery of a submission.
pub(crate) fn entry(seq: u64, submission: &wire::SubmitRequest) -> Kind {
    let kind = match submission.kind.clone().unwrap() {
        wire::submit_request::Kind::Message(it) => wire::entry::Kind::Message(it),
        wire::submit_request::Kind::Request(it) => wire::entry::Kind::Request(it),
    };
    Kind::Entry(wire::Entry {
        seq,
        kind: Some(kind),
    })
}

#[track_caller]
pub(crate) fn past<T>(answer: Answer<T>, reason: Reason, limit: u64, key: &str) {
    let refusal = refused(answer, reason);
    let (message, waits) = (refusal.message, !refusal.retry_after.is_zero());
    assert!(
        message.contains(&format!(" {limit} ")) && message.contains(key),
        "{message}"
    );
    assert_eq!(waits, reason == Reason::Busy);
}

/// Waits for what the relay frees only once it has noticed that its holder is gone.
pub(crate) async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(120), wait)
        .await
        .unwrap();
}
